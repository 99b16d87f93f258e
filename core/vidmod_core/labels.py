"""Judging an upload by policies: what was read in it, what a policy holds, and what breaks it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

import numpy as np

from vidmod_core.protocols import Inputs
from vidmod_core.records import WHOLE, Array, Embeddings, Region, Rows

PolicyPart = Literal["sentences", "examples", "words", "classes"]
"""What a policy can be made of. "examples" stands for its counter-examples too."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Detections(Rows):
    """Texts that were read or heard, or the classes that a classifier gives."""

    texts: Array  # (N,) objects, each a str
    scores: Array  # (N,) float32, how sure the component is, from 0 to 1

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        starts: Sequence[float] | Array,
        ends: Sequence[float] | Array,
        scores: Sequence[float] | Array | None = None,
        regions: Sequence[Region] | Array | None = None,
    ) -> Self:
        """Rows that are certain, and about the whole frame, unless it is said otherwise."""
        boxes = [WHOLE] * len(texts) if regions is None else regions
        return cls(
            texts=np.fromiter(texts, object, len(texts)),
            scores=np.asarray(np.ones(len(texts)) if scores is None else scores, np.float32),
            starts=np.asarray(starts, np.float64),
            ends=np.asarray(ends, np.float64),
            regions=np.asarray(boxes, np.float32).reshape(-1, 4),
        )

    def fault(self, kind: str = "detections") -> str | None:
        """Return why these rows are not valid, worded to follow "rows that"."""
        if not all(isinstance(text, str) for text in self.texts):
            return "hold a text that is no str"
        if not ((self.scores >= 0) & (self.scores <= 1)).all():
            return "have scores outside 0 to 1"
        if not all(np.isfinite(c).all() for c in (self.starts, self.ends, self.regions)):
            return "have no finite times or regions"
        return None if (np.diff(self.starts) >= 0).all() else "are not in order of time"


@dataclass(frozen=True, kw_only=True)
class PolicyInputs:
    """The parts of one policy that a matcher's component `judges`. The others are empty."""

    threshold: float  # the score from which it flags
    sentences: Sequence[Embeddings] = ()  # for each sentence, a row for each of its prompts
    examples: Sequence[Inputs] = ()  # for each file, all its rows of the matcher's inputs
    unlike: Sequence[Inputs] = ()  # the same for the counter-examples
    words: Sequence[str] = ()
    classes: Sequence[str] = ()
    known_classes: Sequence[str] | None = None  # the `names` of the stage before, if it has any


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A stretch of an upload, and how surely it breaks a policy."""

    score: float  # 0 to 1, comparable across policies and uploads
    start: float
    end: float
    region: Region = WHOLE
    text: str | None = None  # what was read or heard there, or the name of a class


class Labelling(Protocol):
    """A policy matcher's progress through one track of one upload."""

    def push(self, inputs: Inputs) -> None:
        """Take the next window, whose first input is never empty."""

    def sightings(self) -> Sequence[Sequence[Sighting]]:
        """For each policy, the stretches so far that reach its threshold, or else the best one.

        It may be called after any window. A score may fall as the upload grows longer, since a
        longer upload has more chances to look like anything.
        """


class PolicyMatcher(Protocol):
    """A matcher whose component declares `judges`. Policies take the place of banked items.

    One that judges sentences may also have `prompts(sentence)`, which returns the texts to encode
    for a sentence. Without it, the sentence is encoded as it stands.

    One with several inputs may have `reads(prepared)`, which returns the places of those that a
    policy needs. An input that no policy needs, other than the first, may then come empty.
    """

    def prepare(self, policy: PolicyInputs) -> Any:
        """Do the work that is the same for every upload. Raises QueryError for a faulty policy."""

    def begin(self, policies: Sequence[Any]) -> Labelling:
        """Start on a new track, with what `prepare` returned for each policy."""
