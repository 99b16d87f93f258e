"""Temporal Hough voting, which finds the straight runs through a similarity map."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.alignment.similarity import SimilarityMap

SPEEDS = (1.0, 1.25, 0.75, 1.5, 0.5, 2.0)
# Speeds other than 1 lose this share, because most copies keep their speed, and in a still scene
# every slope fits equally well.
_SPEED_COST = 0.1
_PEAKS = 3  # This many offsets are followed at each speed.


def straight_runs(
    similarity: SimilarityMap, floor: float, speeds: Sequence[float] = SPEEDS
) -> Iterator[Array]:
    """Yield paths of (N, 2) cells that rise above `floor`, best first.

    No two paths share a query moment. For each speed, cells vote for the offset `item time - speed
    * query time`. VCSL tries only speed 1 and returns whole diagonals. Here the line of each peak
    is trimmed to its best run.
    """
    gains = similarity.cells - floor
    query_times, item_times = similarity.query.starts, similarity.item.starts
    period = float(np.median(np.diff(item_times))) if len(item_times) > 1 else 1.0
    moments = np.arange(len(query_times))
    while gains.max() > 0:
        rows, columns = np.nonzero(gains > 0)
        best, best_total = np.array([np.unravel_index(gains.argmax(), gains.shape)]), gains.max()
        for speed in speeds:
            offsets = item_times[columns] - speed * query_times[rows]
            bins, members = np.unique(np.round(offsets / period), return_inverse=True)
            votes = np.bincount(members, gains[rows, columns] ** 2)
            for offset in bins[np.argsort(-votes)[:_PEAKS]] * period:
                times = offset + speed * query_times
                line = np.abs(times[:, None] - item_times).argmin(axis=1)
                is_inside = np.abs(item_times[line] - times) <= period * 0.75
                run, total = best_run(np.where(is_inside, gains[moments, line], -1))
                total *= 1 - _SPEED_COST * (speed != 1)
                if total > best_total:
                    best, best_total = np.column_stack([moments[run], line[run]]), total
        yield best
        gains[best[:, 0]] = -np.inf


def best_run(gains: Array) -> tuple[slice, float]:
    """Return the stretch with the largest sum, and that sum."""
    sums = np.concatenate([[0], np.cumsum(np.maximum(gains, -1e6), dtype=np.float64)])
    rises = sums[1:] - np.minimum.accumulate(sums[:-1])
    last = int(rises.argmax())
    return slice(int(sums[: last + 1].argmin()), last + 1), float(rises[last])
