"""The matcher: landmarks say where to look, and the sketches say whether it is a copy."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from vidmod_core import Inputs, Segment
from vidmod_plugins.fingerprint import FingerprintMatcherOptions
from vidmod_plugins.fingerprint.aligning import Aligner, Line
from vidmod_plugins.fingerprint.scoring import Agreement, agreement
from vidmod_plugins.fingerprint.seeds import Pairs, Seed
from vidmod_plugins.fingerprint.sketch import Sketch
from vidmod_plugins.fingerprint.spectrum import BINS_PER_OCTAVE, FRAMES_PER_SECOND

_SECONDS_PER_TRY = 60  # A longer stretch of an item may have one more seed that leads nowhere.
# From these scores up, a line is fitted with care, and other places in the item are tried.
_WORTH_GROWING, _WORTH_MOVING = 0.12, 0.2
_FOUND = 0.5  # From this score up, no other place is sought for the same seconds of the query.


class FingerprintMatcher:
    def __init__(self, options: FingerprintMatcherOptions) -> None:
        self._agreement = partial(agreement, either_way=options.either_way)

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        return [list(self._segments(query, item)) for item in items]

    def _segments(self, query: Inputs, item: Inputs) -> Iterator[Segment]:
        pairs = Pairs(query[0], item[0])
        tries = 1 + np.ptp(item[0].starts) // _SECONDS_PER_TRY
        aligner = None  # The item's sketch is read only if there is a seed.
        while tries and (seed := pairs.take_seed()):
            aligner = aligner or Aligner(Sketch(query[1]), Sketch(item[1]))
            line, found = self._placing(aligner, seed)
            if found.score >= _FOUND:
                pairs.close(line.first, line.end)
            else:
                tries -= 1
            if found.strength > 0:
                yield _segment(aligner, line, found)

    def _placing(self, aligner: Aligner, seed: Seed) -> tuple[Line, Agreement]:
        """Music repeats, and the right place agrees most closely and for longest."""
        line = aligner.spread(aligner.through(seed), 0)
        found = self._agreement(aligner, line)
        if found.score >= _WORTH_GROWING:
            line = aligner.grown(line)
            found = self._agreement(aligner, line)
        others = map(aligner.grown, aligner.repeats(line) if found.score >= _WORTH_MOVING else ())
        placings = [(line, found), *((other, self._agreement(aligner, other)) for other in others)]
        return max(placings, key=lambda placing: placing[1].strength)


def _segment(aligner: Aligner, line: Line, found: Agreement) -> Segment:
    frames = np.array([line.first, line.end]) - 0.5
    ours, theirs = (
        (at / FRAMES_PER_SECOND).clip(side.start_seconds, side.end_seconds).tolist()
        for at, side in ((frames, aligner.query), (line.item_at(frames), aligner.item))
    )
    return Segment(
        score=found.score,
        query_start=ours[0],
        query_end=ours[1],
        item_start=theirs[0],
        item_end=theirs[1],
        evidence={
            "speed": line.speed,
            "tempo": line.speed,
            "pitch": 2 ** (line.shift / BINS_PER_OCTAVE),
            "likeness": found.likeness,
            "notes": found.notes,
        },
    )
