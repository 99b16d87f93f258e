"""From the margins of frames to stretches with scores, however long the upload is."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from vidmod_core import Array, Region, Sighting

_SCORE_SCALE = 2.0  # log-odds of a margin for each of a score
_EDGE_SLACK = 1.0  # A stretch takes in frames that are this far short of the threshold.
_GAP_SECONDS, _MOST_STRETCHES = 1.5, 1000
_REMEMBERED, _MOST_LOOKS = 256, 1000.0
_SAME_BELOW, _NEW_FROM = 0.04, 0.5  # as shares of the distance between unrelated frames


class Moment(NamedTuple):
    """One frame of an upload, as each policy sees it."""

    start: float
    end: float
    margins: Sequence[float]
    regions: Array  # (P, 4), where each policy's margin is highest
    allowance: float  # for the looks up to here


class Variety:
    """Counts an upload's distinct looks. Repeats add nothing, and the count has a ceiling."""

    def __init__(self, mean_frame: Array) -> None:
        self.count = 0.0
        self._unrelated = max(1e-6, 1 - float(mean_frame @ mean_frame))
        self._recent, self._kept = np.zeros((_REMEMBERED, len(mean_frame)), np.float32), 0

    def add(self, vector: Array) -> None:
        nearest = float((self._recent[: max(1, self._kept)] @ vector).max())
        novelty = ((1 - nearest) / self._unrelated - _SAME_BELOW) / (_NEW_FROM - _SAME_BELOW)
        if novelty > 0:
            self.count = min(self.count + min(1.0, novelty), _MOST_LOOKS)
            self._recent[self._kept % _REMEMBERED] = vector
            self._kept += 1


class _Stretch(NamedTuple):
    peak: float
    start: float
    end: float
    region: Region


class Stretches:
    """One policy's stretches. Only those that flag are kept, and the best of all."""

    def __init__(self, policy: int, threshold: float) -> None:
        self._policy, share = policy, min(max(threshold, 1e-9), 1 - 1e-9)
        self._level = _SCORE_SCALE * math.log(share / (1 - share))
        self._closed: list[_Stretch] = []
        self._open: _Stretch | None = None
        self._best: _Stretch | None = None

    def add(self, moment: Moment) -> None:
        margin, level = moment.margins[self._policy], self._level + moment.allowance
        is_near = margin >= level - _EDGE_SLACK
        if not is_near and self._best and margin <= self._best.peak:
            return
        region = Region(*moment.regions[self._policy].tolist())
        stretch = _Stretch(margin, moment.start, moment.end, region)
        if is_near:
            if (last := self._open) and moment.start - last.end <= _GAP_SECONDS:
                stretch = max(last, stretch)._replace(start=last.start, end=moment.end)
            elif last and last.peak >= level:
                self._closed.append(last)
                if len(self._closed) > _MOST_STRETCHES:  # A live source still needs the latest.
                    self._closed.remove(min(self._closed[:-1]))
            self._open = stretch
        if not self._best or stretch.peak >= self._best.peak:
            self._best = stretch

    def sightings(self, unsettled: Sequence[Moment], allowance: float) -> list[Sighting]:
        """What is found if the upload ends after these moments. They are not taken in."""
        ended = copy(self)
        ended._closed = list(self._closed)
        for moment in unsettled:
            ended.add(moment)
        stretches = filter(None, [*ended._closed, ended._open])
        flagging = [one for one in stretches if one.peak - allowance >= self._level]
        return [
            Sighting(score=_score(peak - allowance), start=start, end=end, region=region)
            for peak, start, end, region in flagging or filter(None, [ended._best])
        ]


def _score(margin: float) -> float:
    return 0.5 + 0.5 * math.tanh(margin / _SCORE_SCALE / 2)
