"""The matcher of a classifier's classes."""

from collections.abc import Sequence
from typing import NamedTuple

from vidmod_core import Detections, Inputs, Options, PolicyInputs, QueryError, Region, Sighting
from vidmod_core.errors import suggest
from vidmod_plugins.words.stretches import Stretches


class _Policy(NamedTuple):
    names: frozenset[str]
    threshold: float


class ClassesMatcher:
    def __init__(self, options: Options) -> None:
        pass

    def prepare(self, policy: PolicyInputs) -> _Policy:
        names = frozenset(map(_plain, policy.classes))
        if "" in names:
            raise QueryError("a class has no name. Give it as the classifier does.")
        known = {name for label in policy.known_classes or () for name in _names(label)}
        if known and (unknown := min(names - known, default=None)):
            raise QueryError(
                f'the classifier has no class "{unknown}" ({suggest(unknown, known)}).'
            )
        return _Policy(names, policy.threshold)

    def begin(self, policies: Sequence[_Policy]) -> "_Labelling":
        return _Labelling(policies)


class _Labelling:
    def __init__(self, policies: Sequence[_Policy]) -> None:
        self._policies = policies
        self._stretches = [Stretches(policy.threshold) for policy in policies]

    def push(self, inputs: Inputs) -> None:
        rows: Detections = inputs[0]
        names = list(map(_names, rows.texts))
        for policy, stretches in zip(self._policies, self._stretches, strict=True):
            stretches.add(_sighting(rows, n) for n, own in enumerate(names) if own & policy.names)

    def sightings(self) -> list[list[Sighting]]:
        return [stretches.sightings() for stretches in self._stretches]


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _names(label: str) -> set[str]:
    """A label may list several names for its class, as "revolver, six-gun, six-shooter" does."""
    return set(map(_plain, [label, *label.split(",")]))


def _sighting(rows: Detections, row: int) -> Sighting:
    return Sighting(
        score=float(rows.scores[row]),
        start=float(rows.starts[row]),
        end=float(rows.ends[row]),
        region=Region(*rows.regions[row].tolist()),
        text=rows.texts[row],
    )
