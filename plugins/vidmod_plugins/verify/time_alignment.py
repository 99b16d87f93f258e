"""Finding the line in time along which a query's and an item's changes agree most."""

from collections.abc import Callable, Sequence

import numpy as np

from vidmod_core import Array, Span
from vidmod_plugins.verify.timing import SPAN, STEP, Comparison, Line

_SPEED_COST = 0.12
# Appearance has this weight beside motion, which is enough to place a scene that stands still.
_LOOKS_WEIGHT = 0.1

Looks = Callable[[Array, Array], Array]
"""Gives how alike the videos look, about -1 to 1, at query and item times that broadcast."""


class Ballot:
    """Counts votes for lines through a query's and an item's span, caching what poses share."""

    def __init__(self, query_span: Span, item_span: Span, looks: Looks) -> None:
        self._query_span, self._looks = query_span, looks
        self._item_seconds = np.arange(item_span[0], item_span[1] + STEP, STEP)
        self._items: dict[bytes, Array] = {}  # The key says which cells are seen.
        self._looks_votes: dict[float, Array] = {}  # The key is the speed.

    def best_line(self, comparison: Comparison, speeds: Sequence[float]) -> tuple[Line, float]:
        """Return the line with the most votes, and their number."""
        item, (first, last) = self._item(comparison), self._query_span
        best = Line(1, 0), -np.inf
        for speed in speeds:
            seconds = np.arange(first, last + STEP / speed, STEP / speed)
            query, _ = comparison.directions(comparison.query.change(seconds, SPAN / speed))
            votes = _diagonal_sums((query @ item.T).clip(0) ** 2) + self._by_looks(seconds, speed)
            votes *= STEP / speed * (1 - _SPEED_COST * (speed != 1))
            if votes.max() > best[1]:
                start = self._item_seconds[0] + (votes.argmax() - len(query) + 1) * STEP
                best = Line(speed, float(start - speed * first)), float(votes.max())
        return best

    def _item(self, comparison: Comparison) -> Array:
        if (key := comparison.is_seen.tobytes()) not in self._items:
            rows, moves = comparison.directions(comparison.item.change(self._item_seconds, SPAN))
            self._items[key] = rows * np.sqrt(moves)[:, None]
        return self._items[key]

    def _by_looks(self, seconds: Array, speed: float) -> Array:
        if speed not in self._looks_votes:
            looks = self._looks(seconds[:, None], self._item_seconds).clip(0)
            self._looks_votes[speed] = _LOOKS_WEIGHT * _diagonal_sums(looks)
        return self._looks_votes[speed]


def _diagonal_sums(cells: Array) -> Array:
    """Sum each diagonal, from the bottom left corner to the top right."""
    rows, columns = cells.shape
    padded = np.zeros((rows, rows + columns), cells.dtype)
    padded[:, :columns] = cells[::-1]
    # Reshaping to rows that are one shorter shifts each row one place further than the last.
    return np.asarray(padded.ravel()[:-rows].reshape(rows, -1).sum(axis=0))
