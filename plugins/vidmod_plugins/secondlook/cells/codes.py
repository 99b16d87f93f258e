"""How a store keeps the cells of a frame: (CELLS + 1, BITS / 8) uint8.

Each line but the last holds the signs of one cell's code, or zeros if the cell is blank. The last
marks the weights that made them. Neither brightness nor colour is kept, not even which side of an
edge is the brighter.
"""

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import BITS, CELLS

_ALIKE = 0.7
# (256, 8): the signs that each byte stands for.
_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1


def packed(codes: Array, has_texture: Array, mark: bytes) -> Array:
    rows = np.empty((len(codes), CELLS + 1, BITS // 8), np.uint8)
    rows[:, :CELLS] = np.packbits((codes > 0) & has_texture[..., None], axis=2)
    rows[:, CELLS] = np.frombuffer(mark, np.uint8)
    return rows


def unpacked(rows: Array) -> tuple[Array, Array]:
    """Return (N, CELLS, BITS) signs, which are 0 in blank cells, and which cells have texture."""
    cells = np.ascontiguousarray(rows[:, :CELLS])
    has_texture = cells.view(np.uint32)[..., 0] != 0
    signs = _SIGNS.take(cells, axis=0).reshape(-1, CELLS, BITS)
    signs[~has_texture] = 0
    return signs, has_texture.astype(np.float32)


def maker_of(rows: Array) -> bytes:
    return bytes(rows[0, CELLS])


def distinct_cells(signs: Array, agreements: Array) -> float:
    """Count the agreeing cells of one frame, where cells with alike codes share one count.

    signs: (CELLS, BITS). agreements: (CELLS,). A cell counts in full from an agreement of 0.85, and
    not at all up to 0.45.
    """
    twins = (signs @ signs.T >= _ALIKE * BITS).sum(axis=1).clip(1)
    return float((((agreements - 0.45) / 0.4).clip(0, 1) / twins).sum())
