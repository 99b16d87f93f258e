"""Alignment by dynamic programming (Chou et al. 2015).

With c = S[i, j] - floor, D[i, j] = max(D[i-1, j-1] + c, D[i-1, j] + c/2, D[i, j-1] + c/2).

VCSL takes c = S + 1, so that every cell adds to a path. Measuring from the floor instead makes the
path end where the copy ends. A cell under the floor costs its full amount. A sideways step gains a
little less than half of what a diagonal step does, so that a path through a still scene stays
straight.
"""

from collections.abc import Iterator

import numpy as np

from vidmod_core import Array
from vidmod_plugins.align import DynamicOptions
from vidmod_plugins.align.base import PathMatcher
from vidmod_plugins.kit.alignment.similarity import SimilarityMap

_SIDESTEP_COST = 0.1
Cell = tuple[int, int]


class Aligner(PathMatcher[DynamicOptions]):
    def paths(self, similarity: SimilarityMap) -> Iterator[Array]:
        gains = similarity.cells - self.options.floor
        while gains.max() > 0:
            path = self._best(gains)
            yield path
            gains[path[:, 0]] = -np.inf

    def _best(self, gains: Array) -> Array:
        # For each cell that a path reaches, this holds the path's total, the number of weak cells
        # that it has just crossed, and the cell before.
        table: dict[Cell, tuple[float, int, Cell | None]] = {}
        live: list[int] = []
        for i, row in enumerate(gains.tolist()):
            first = min([*live[:1], *np.flatnonzero(gains[i] > 0)[:1].tolist()], default=len(row))
            live = []
            for j in range(first, len(row)):
                gain = row[j]
                aside = min(gain, gain / 2) - _SIDESTEP_COST
                best: tuple[float, int, Cell | None] = (gain, 0, None)
                for parent, step in (
                    ((i - 1, j - 1), gain),
                    ((i - 1, j), aside),
                    ((i, j - 1), aside),
                ):
                    if parent in table:
                        total, weak, _ = table[parent]
                        weak = 0 if gain > 0 else weak + 1
                        if weak <= self.options.max_weak and total + step > best[0]:
                            best = total + step, weak, parent
                if best[0] > 0:
                    table[i, j] = best
                    live.append(j)
        path = [max(table, key=lambda cell: table[cell][0])]
        while (before := table[path[-1]][2]) is not None:
            path.append(before)
        return np.array(path[::-1])
