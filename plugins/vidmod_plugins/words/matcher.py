"""The matcher of word patterns."""

from collections.abc import Sequence
from typing import NamedTuple

from vidmod_core import Inputs, Options, PolicyInputs, Sighting
from vidmod_plugins.words.passages import Passages
from vidmod_plugins.words.patterns import parse
from vidmod_plugins.words.searching import Hit, PatternSet, Text
from vidmod_plugins.words.stretches import Stretches


class _Policy(NamedTuple):
    patterns: PatternSet
    threshold: float


class WordsMatcher:
    def __init__(self, options: Options) -> None:
        pass

    def prepare(self, policy: PolicyInputs) -> _Policy:
        patterns = (pattern for typed in dict.fromkeys(policy.words) for pattern in parse(typed))
        return _Policy(PatternSet(patterns), policy.threshold)

    def begin(self, policies: Sequence[_Policy]) -> "_Labelling":
        return _Labelling(policies)


class _Labelling:
    def __init__(self, policies: Sequence[_Policy]) -> None:
        self._policies, self._passages = policies, Passages()
        self._stretches = [Stretches(policy.threshold) for policy in policies]

    def push(self, inputs: Inputs) -> None:
        hits: dict[str, list[list[Hit]]] = {}  # A caption is searched once for all its frames.
        found: list[list[Sighting]] = [[] for _ in self._policies]
        for passage in self._passages.of(inputs[0]):
            if passage.text not in hits:
                text = Text(passage.text)
                hits[passage.text] = [policy.patterns.find(text) for policy in self._policies]
            for sightings, own in zip(found, hits[passage.text], strict=True):
                sightings += passage.sightings(own)
        for stretches, sightings in zip(self._stretches, found, strict=True):
            stretches.add(sightings)

    def sightings(self) -> list[list[Sighting]]:
        return [stretches.sightings() for stretches in self._stretches]
