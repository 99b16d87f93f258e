"""Finding the line in time along which a query's and an item's changes agree most."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from vidmod_core import Array, Span
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.timing import Comparison, Line, span_at
from vidmod_plugins.verify.tuning import STEP

Looks = Callable[[Array, Array], Array]
"""Gives how alike the videos look, about -1 to 1, at query and item times that broadcast."""


class Ballot:
    """Counts votes for ways through a query's and an item's span."""

    def __init__(self, query_span: Span, item_span: Span, looks: Looks) -> None:
        self._query_span, self._looks = query_span, looks
        self._item_seconds = np.arange(item_span[0], item_span[1] + STEP, STEP)

    def best_line(self, comparison: Comparison, speeds: Sequence[float]) -> tuple[Line, float]:
        """Return the line with the most votes, and their number."""
        best = Line(1, 0), -np.inf
        for speed, seconds, cells in self._votes(comparison, speeds):
            votes = _diagonal_sums(cells)
            if votes.max() > best[1]:
                start = self._item_seconds[0] + (votes.argmax() - len(seconds) + 1) * STEP
                best = Line(speed, float(start - speed * seconds[0])), float(votes.max())
        return best

    def best_path(
        self, comparison: Comparison, speeds: Sequence[float]
    ) -> tuple[float, Array, Array]:
        """Like `best_line`, but it may jump. Return the speed, moments and the offset at each."""
        paths = [(*_viterbi(c), speed, at) for speed, at, c in self._votes(comparison, speeds)]
        _, columns, speed, seconds = max(paths, key=lambda path: path[0])
        return speed, seconds, self._item_seconds[columns] - speed * seconds

    def _votes(
        self, comparison: Comparison, speeds: Sequence[float]
    ) -> Iterator[tuple[float, Array, Array]]:
        """Yield each speed, the query's moments at it, and their votes for each of the item's.

        A vote is in seconds of full agreement, and a line runs down a diagonal.
        """
        (first, last), items = self._query_span, {}
        for speed in speeds:
            if (span := span_at(speed)) not in items:
                rows, moves = comparison.directions(
                    comparison.item.change(self._item_seconds, span)
                )
                items[span] = rows * np.sqrt(moves)[:, None]
            seconds = np.arange(first, last + STEP / speed / 2, STEP / speed)
            query, _ = comparison.directions(comparison.query.change(seconds, span / speed))
            cells = (query @ items[span].T).clip(0) ** 2
            cells += tuning.LOOKS_WEIGHT * self._looks(seconds[:, None], self._item_seconds).clip(0)
            cost = tuning.SLOW_COST if speed < 1 / tuning.PLAIN_SPEED else tuning.SPEED_COST
            lasts = last + STEP - first
            cells *= (lasts - (cost * lasts + tuning.SPEED_COST_SECONDS) * (speed != 1)) / len(
                seconds
            )
            yield speed, seconds, cells


def _viterbi(cells: Array) -> tuple[float, Array]:
    """Find the best path that goes down a diagonal or pays to jump: its total, and its columns."""
    totals = cells.copy()
    for row in range(1, len(cells)):
        jumped = totals[row - 1].max() - tuning.JUMP_SECONDS
        totals[row] += np.maximum(jumped, np.append(jumped, totals[row - 1, :-1]))
    columns = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        column = columns[-1] - 1
        stays = column >= 0 and before[column] >= before.max() - tuning.JUMP_SECONDS
        columns.append(column if stays else int(before.argmax()))
    return float(totals[-1].max()), np.array(columns[::-1])


def _diagonal_sums(cells: Array) -> Array:
    """Sum each diagonal, from the bottom left corner to the top right."""
    rows, columns = cells.shape
    padded = np.zeros((rows, rows + columns), cells.dtype)
    padded[:, :columns] = cells[::-1]
    # Reshaping to rows that are one shorter shifts each row one place further than the last.
    return np.asarray(padded.ravel()[:-rows].reshape(rows, -1).sum(axis=0))
