"""Crowds: all the banked moments that look about as like a query's row as its nearest one does.

An index cannot tell many moments of one talking head apart, so the matcher must see them all.
Scores are read as cosines, for which 0 means nothing in common and 1 means the same picture.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from vidmod.matching.findings import Finding
from vidmod.matching.lanes import Candidates, LaneRunner
from vidmod.matching.scope import Scope
from vidmod_core import Array, Embeddings, Neighbours, spans

MOST_RIVALS = 512  # the items that are compared with one window of an upload, at most
_NEARLY = 0.8  # A rival has this share of its row's best score,
_MEANINGFUL = 0.5  # and is at least halfway from nothing in common to the same picture.
# A matcher that gives this share of its threshold has seen a likeness, and not mere chance.
_LIKENESS = 0.05
_PAGE_ROWS = 1024


class Crowd:
    """The rivals for one window of a query.

    Those in the index's usual answer cost no further call. The index is asked for the rest only
    if they fill that answer and the matcher, too, sees a likeness.
    """

    def __init__(self, lane: LaneRunner, rows: Embeddings, scope: Scope) -> None:
        self._lane, self._rows, self._scope = lane, rows, scope
        self._places: Candidates = defaultdict(list)
        self._best: dict[int, float] = {}  # by item
        near = lane.preview(rows.vectors, scope)
        nothing = 0.5 if lane.indexed.kind == "binary" else 0.0  # Half of all bits agree by chance.
        best = np.where(near.items >= 0, near.scores, nothing).max(axis=1, initial=nothing)
        bars = nothing + np.maximum(_NEARLY * (best - nothing), _MEANINGFUL * (1 - nothing))
        self._bars = bars.clip(lane.lane.min_similarity or nothing)
        self._is_full = self._take(near, self._bars)
        self.nearest = {item: list(seconds) for item, seconds in self._places.items()}
        self.is_cut_short = False  # whether `rest` left some rivals out

    def rest(self, found: Iterable[Finding]) -> Candidates:
        """The rivals beyond `nearest`, given what the matcher found among those."""
        starts, is_alike = self._rows.starts, np.zeros(len(self._rows), bool)
        for finding in found:
            if finding.segment.score >= _LIKENESS * self._lane.lane.threshold:
                start, end = finding.segment.query_span
                is_alike |= (self._rows.ends >= start) & (starts <= end)
        # Every library video is owed its own verdict, so a rescan leaves none out.
        most = None if self._lane.is_stored else MOST_RIVALS
        waiting, skip = np.flatnonzero(self._is_full & is_alike), set[int]()
        while len(waiting) and not (most and len(self._places) > most):
            page = self._lane.page(self._rows.vectors[waiting], self._scope, _PAGE_ROWS, skip)
            waiting = waiting[self._take(page, self._bars[waiting])]
            skip.update(self._places)
        ranked = sorted(self._best, key=lambda item: -self._best[item])
        self.is_cut_short = bool(most and any(item not in self.nearest for item in ranked[most:]))
        reach = self._lane.lane.context_seconds / 2
        unseen = {
            item: _beyond(self._places[item], self.nearest.get(item, ()), reach)
            for item in ranked[:most]
        }
        return {item: seconds for item, seconds in unseen.items() if seconds}

    def _take(self, near: Neighbours, bars: Array) -> Array:
        """Note the rivals in an answer, and say for each row whether there may be more."""
        is_rival = (near.items >= 0) & (near.scores >= bars[:, None])
        columns = (column[is_rival].tolist() for column in (near.items, near.seconds, near.scores))
        for item, seconds, score in zip(*columns, strict=True):
            self._places[item].append(seconds)
            self._best[item] = max(score, self._best.get(item, score))
        return np.asarray(is_rival.all(axis=1) & is_rival.any(axis=1))


def _beyond(moments: Sequence[float], shown: Iterable[float], reach: float) -> list[float]:
    """The moments that lie further than `reach` seconds from all that were shown."""
    around = spans.merged(spans.widened((at, at), reach) for at in shown)
    return [at for at in set(moments) if not any(spans.contains(span, at) for span in around)]
