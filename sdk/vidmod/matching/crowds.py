"""Crowds: all the banked moments that look about as like a query's row as its nearest one does.

An index cannot tell many moments of one talking head apart, so the matcher must see them all.
Scores are read as cosines, for which 0 means nothing in common and 1 means the same picture.

A rival is close if its score is still meaningful once the row's bias is added, and otherwise faint.
A large bank has thousands of faint ones by chance, so those are compared only while that pays.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from vidmod.matching.findings import Finding
from vidmod.matching.lanes import PLACES_PER_ITEM, Candidates, LaneRunner
from vidmod.matching.scope import Scope
from vidmod_core import Array, Embeddings, Neighbours, spans

MOST_RIVALS = 512  # the items that are compared with one window of an upload, at most
_NEARLY = 0.8  # A rival has this share of its row's best score,
_MEANINGFUL = 0.5  # and is at least halfway from nothing in common to the same picture.
# A matcher that gives this share of its threshold has seen a likeness.
_LIKENESS = 0.05
_FIRST_FAINT_ITEMS, _ROUND_ITEMS = 16, 32
_PAYING_SHARE = 1 / 16  # Chance gives a likeness to fewer of the items, and a crowd to far more.
_PAGE_ROWS = 1024


class _Rivals:
    """Those of some rows of a query, gathered from the index's answers."""

    def __init__(self, bars: Array, biases: Array) -> None:
        """A rival reaches its row's bar. Both arrays have a number for each row of the query."""
        self._bars, self._biases = bars, biases
        self.places: Candidates = defaultdict(list)
        self.best: dict[int, float] = {}  # by item, with the row's bias added

    def take(self, near: Neighbours, rows: Array) -> Array:
        """Note the rivals in an answer about these rows. Returns the rows that may have more."""
        is_rival = (near.items >= 0) & (near.scores >= self._bars[rows, None])
        table = near.items, near.seconds, near.scores + self._biases[rows, None]
        for item, seconds, score in zip(*(one[is_rival].tolist() for one in table), strict=True):
            self.places[item].append(seconds)
            self.best[item] = max(score, self.best.get(item, score))
        return np.asarray(rows[is_rival.all(axis=1) & is_rival.any(axis=1)])

    def ranked(self) -> list[int]:
        return sorted(self.best, key=lambda item: -self.best[item])


class Crowd:
    """The rivals for one window of a query.

    Those in the index's usual answer cost no further call. The index is asked for the rest only
    if they fill that answer and the matcher, too, sees a likeness in one of them.
    """

    def __init__(self, lane: LaneRunner, rows: Embeddings, scope: Scope) -> None:
        self._lane, self._rows, self._scope = lane, rows, scope
        self._near = near = lane.preview(rows.vectors, scope)
        is_binary = lane.indexed.kind == "binary"
        nothing = 0.5 if is_binary else 0.0  # Half of all bits agree by chance.
        # The biases of hashes are not on the scale of their scores.
        self._biases = np.zeros(len(rows)) if is_binary else rows.biases
        self._close = nothing + _MEANINGFUL * (1 - nothing)
        best = np.where(near.items >= 0, near.scores, nothing).max(axis=1, initial=nothing)
        bars = np.maximum(nothing + _NEARLY * (best - nothing), self._close)
        self._bars = bars.clip(lane.lane.min_similarity or nothing)
        rivals = _Rivals(self._bars, self._biases)
        rivals.take(near, np.arange(len(rows)))
        count = sum(score >= self._close for score in rivals.best.values()) + _FIRST_FAINT_ITEMS
        self.nearest = {item: rivals.places[item] for item in rivals.ranked()[:count]}
        self.seen = set(self.nearest)  # the rivals that the matcher has been given
        self.is_cut_short = False  # whether `rest` left out some that were worth a look

    def rest(
        self,
        candidates: Sequence[Candidates],
        found: Sequence[Finding],
        compare: Callable[[Candidates], list[Finding]],
    ) -> list[Finding]:
        """Compare further rivals, given what was found among the candidates and `nearest`."""
        # Every library video is owed its own verdict, so a rescan leaves none out.
        most = None if self._lane.is_stored else MOST_RIVALS
        rivals = self._rivals_of(self._rows_like(found), most)
        unseen, more = self._unseen(rivals, candidates), list[Finding]()
        left_out = set(rivals.ranked()[most:] if most else ()) - self.seen
        waiting = [item for item in unseen if item not in left_out]

        def is_worth_a_look(item: int, compared: int) -> bool:
            alike = {finding.stored.key for finding in self._likenesses(more)}
            return rivals.best[item] >= self._close or len(alike) >= _PAYING_SHARE * compared

        for first in range(0, len(waiting), _ROUND_ITEMS):
            if not is_worth_a_look(waiting[first], first):
                return more
            items = waiting[first : first + _ROUND_ITEMS]
            more += compare({item: unseen[item] for item in items})
            self.seen.update(items)
        self.is_cut_short = any(is_worth_a_look(item, len(waiting)) for item in left_out)
        return more

    def _likenesses(self, found: Iterable[Finding]) -> list[Finding]:
        return [one for one in found if one.segment.score >= _LIKENESS * self._lane.lane.threshold]

    def _rows_like(self, found: Iterable[Finding]) -> Array:
        """The rows at whose time the matcher saw a likeness to one of their own neighbours."""
        rows, is_alike = self._rows, np.zeros(len(self._rows), bool)
        for finding in self._likenesses(found):
            start, end = finding.segment.query_span
            is_neighbour = (self._near.items == finding.stored.key).any(axis=1)
            is_alike |= is_neighbour & (rows.ends >= start) & (rows.starts <= end)
        return np.flatnonzero(is_alike)

    def _rivals_of(self, rows: Array, most: int | None) -> _Rivals:
        """The index is asked until it has named all of them, or more than `most` items."""
        rivals, skip = _Rivals(self._bars, self._biases), set[int]()
        rows = rivals.take(self._near.of_rows(rows), rows)
        while len(rows) and not (most and len(skip) > most):
            page = self._lane.page(self._rows.vectors[rows], self._scope, _PAGE_ROWS, skip)
            rows = rivals.take(page, rows)
            skip.update(rivals.places)
        return rivals

    def _unseen(self, rivals: _Rivals, candidates: Sequence[Candidates]) -> Candidates:
        """The rivals' moments that the matcher has not been shown, the best item first."""
        shown = defaultdict(list, {item: list(at) for item, at in self.nearest.items()})
        for of_row in candidates:
            for item, seconds in of_row.items():
                shown[item] += seconds[:PLACES_PER_ITEM]
        reach = self._lane.lane.context_seconds / 2
        unseen = {key: _beyond(rivals.places[key], shown[key], reach) for key in rivals.ranked()}
        return {item: seconds for item, seconds in unseen.items() if seconds}


def _beyond(moments: Sequence[float], shown: Iterable[float], reach: float) -> list[float]:
    """The moments that lie further than `reach` seconds from all that were shown."""
    around = spans.merged(spans.widened((at, at), reach) for at in shown)
    return [at for at in set(moments) if not any(spans.contains(span, at) for span in around)]
