"""How a store keeps the cells of a frame: (CELLS + 1, BITS / 8) uint8.

Each line but the last holds the signs of one cell's code, or zeros if the cell is blank. The last
marks the weights that made them. Neither brightness nor colour is kept, not even which side of an
edge is the brighter.
"""

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import BITS, CELLS

_ALIKE = 0.7


def packed(codes: Array, has_texture: Array, mark: bytes) -> Array:
    rows = np.empty((len(codes), CELLS + 1, BITS // 8), np.uint8)
    rows[:, :CELLS] = np.packbits((codes > 0) & has_texture[..., None], axis=2)
    rows[:, CELLS] = np.frombuffer(mark, np.uint8)
    return rows


def unpacked(rows: Array) -> tuple[Array, Array]:
    """Return (N, CELLS, BITS) signs, which are 0 in blank cells, and which cells have texture."""
    has_texture = np.asarray(rows[:, :CELLS].any(axis=2))
    bits = np.unpackbits(rows[:, :CELLS]).reshape(-1, CELLS, BITS).view(np.int8)
    return (2 * bits - has_texture[..., None]).astype(np.float32), has_texture.astype(np.float32)


def maker_of(rows: Array) -> bytes:
    return bytes(rows[0, CELLS])


def distinct_cells(signs: Array, agreements: Array) -> float:
    """Count the agreeing cells of one frame, where cells with alike codes share one count.

    signs: (CELLS, BITS). agreements: (CELLS,). A cell counts in full from an agreement of 0.85, and
    not at all up to 0.45.
    """
    twins = (signs @ signs.T >= _ALIKE * BITS).sum(axis=1).clip(1)
    return float((((agreements - 0.45) / 0.4).clip(0, 1) / twins).sum())
