"""How surely two aligned sketches are of one recording.

Correlation alone cannot say. Music under a loud voice correlates with its original no more than
two pieces do that share instruments and chords. But the copy has all of the item's notes, and what
it adds is not notes. The other piece lacks some of the item's, and has its own.
"""

import math
from dataclasses import dataclass

import numpy as np

from vidmod_core import Array
from vidmod_plugins.fingerprint.aligning import Aligner, Line
from vidmod_plugins.fingerprint.spectrum import FRAMES_PER_SECOND, blurred

_NOTE_FRAMES, _NOTE_HEIGHT = 1.5, 0.3  # A note is still this high after a blur of these frames.
_ENOUGH_SECONDS = 12  # Two pieces may share an accompaniment for any length of time.
_FEWEST_SECONDS = 1.5  # Anything shorter may be one stock note or word.
_SCALE = 10  # Log odds of 10 score 0.875. Scores approach 0 and 1 slowly, so that they still rank.


@dataclass(frozen=True)
class Agreement:
    seconds: float = 0.0  # in which both sides have sound, and the item's is not plain
    likeness: float = 0.0  # the correlation of the sketches
    detail: float = 0.0  # that of their narrowest peaks and valleys
    notes: float = 0.0  # the share of the item's lasting peaks that the query has too
    height: float = 0.0  # how high the query is at all of the item's peaks
    tonality: float = 0.0  # the share of the query's sketch that lasts as notes do

    @property
    def strength(self) -> float:
        """It grows with both likeness and length, and so tells which of two placings is better."""
        return self.likeness * math.sqrt(self.seconds)

    @property
    def score(self) -> float:
        """From 0 to 1, by the higher of two log odds. See docs/methods/sound.md."""
        seconds = min(self.seconds, _ENOUGH_SECONDS)
        # The first suffices for a clear copy. The second finds one under noise or a voice.
        plainly = 3.6 * _log(seconds) + 9.1 * _log(self.likeness) - 1
        through_cover = (
            2.8 * _log(seconds)
            - 14.8 / (seconds + 0.03)
            + 6.5 * self.likeness
            + 6.7 * _log(self.detail)
            + 26.8 * self.notes
            + 10.0 * self.height
            - 25.6 * _log(max(self.tonality, 0.25))
            - 42.8
        )
        odds = min(max(plainly, through_cover), 20 * (self.seconds - _FEWEST_SECONDS))
        if odds > 0:  # Of two sure placings, the longer one ranks first.
            odds *= math.sqrt(self.seconds / seconds)
        return 0.5 + 0.5 * math.copysign(1 - (1 + abs(odds) / _SCALE) ** -2, odds)


def agreement(aligner: Aligner, line: Line, either_way: bool) -> Agreement:
    """The query is taken to be the edited side. With `either_way`, the item is tried too."""
    sides = aligner.sides(line)
    counts = ~aligner.item.are_plain(line.item_at(np.arange(line.first, line.end)))
    counts &= sides[0].any(axis=1) & sides[1].any(axis=1)
    if not counts.any():
        return Agreement()
    ours, theirs = (side[counts] for side in sides)
    seconds = len(ours) / FRAMES_PER_SECOND * min(1, line.speed)
    ways = [(ours, theirs), (theirs, ours)] if either_way else [(ours, theirs)]
    return max((_measured(*way, seconds) for way in ways), key=lambda found: found.score)


def _measured(ours: Array, theirs: Array, seconds: float) -> Agreement:
    our_notes, their_notes = (blurred(side, _NOTE_FRAMES, 0) for side in (ours, theirs))
    notes, is_peak = np.maximum(their_notes - _NOTE_HEIGHT, 0), theirs > 2 * _NOTE_HEIGHT
    return Agreement(
        seconds=seconds,
        likeness=_cosine(ours, theirs),
        detail=_cosine(*(side - blurred(side, 0, 1) for side in (ours, theirs))),
        notes=float(notes[our_notes > 0.05].sum() / (notes.sum() + 1e-3)),
        height=float(ours[is_peak].sum() / (is_peak.sum() + 1)),
        tonality=float(np.vdot(our_notes, our_notes) / np.vdot(ours, ours)),
    )


def _cosine(one: Array, other: Array) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


def _log(value: float) -> float:
    return math.log(max(value, 0) + 0.03)
