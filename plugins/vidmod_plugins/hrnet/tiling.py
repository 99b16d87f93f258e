"""Reading a map of any size in overlapping tiles. The paper cuts videos off at one tile."""

from collections.abc import Callable
from itertools import product

import numpy as np

from vidmod_core import Array

TILE = 128
STRIDE = 96


def tiled(cells: Array, read: Callable[[Array], Array]) -> Array:
    """Apply `read` to each tile, and average the results where tiles overlap."""
    total, count = np.zeros(cells.shape, np.float32), np.zeros(cells.shape, np.float32)
    for top, left in product(*(range(0, max(1, n - TILE + STRIDE), STRIDE) for n in cells.shape)):
        tile = np.s_[top : top + TILE, left : left + TILE]
        total[tile] += read(cells[tile])
        count[tile] += 1
    return total / count
