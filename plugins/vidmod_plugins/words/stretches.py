"""Joining one policy's sightings into stretches, in bounded memory."""

from collections.abc import Iterable
from dataclasses import replace

from vidmod_core import Sighting

_JOINED_WITHIN_SECONDS = 1.0  # so that one frame that could not be read does not end a stretch
_MOST_STRETCHES = 1000


class Stretches:
    """A stretch has the score, region and text of its best sighting."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._flagged: list[Sighting] = []
        self._best_weak: list[Sighting] = []  # at most one

    def add(self, sightings: Iterable[Sighting]) -> None:
        """Take the sightings of the next window."""
        for new in sorted(sightings, key=lambda sighting: sighting.start):
            if new.score < self._threshold:
                self._best_weak = [max([*self._best_weak, new], key=_score)]
                continue
            while self._flagged and new.start <= self._flagged[-1].end + _JOINED_WITHIN_SECONDS:
                old = self._flagged.pop()
                start, end = min(old.start, new.start), max(old.end, new.end)
                new = replace(max(old, new, key=_score), start=start, end=end)
            self._flagged.append(new)
            if len(self._flagged) > _MOST_STRETCHES:  # A live source still needs the latest.
                del self._flagged[_MOST_STRETCHES // 2]

    def sightings(self) -> list[Sighting]:
        """Those that reach the threshold, or else the best one."""
        return list(self._flagged or self._best_weak)


def _score(sighting: Sighting) -> float:
    return sighting.score
