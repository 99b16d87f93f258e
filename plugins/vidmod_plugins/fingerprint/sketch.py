"""What is kept to verify a match: how the relief changes, in four levels, a row for each second.

It has no phase, loudness or tone colour, and nothing that lasts for more than about a second.
"""

from functools import cache

import numpy as np

from vidmod_core import Array, Embeddings
from vidmod_plugins.fingerprint.plain import REACH_SECONDS
from vidmod_plugins.fingerprint.spectrum import BINS, FRAMES_PER_SECOND, blurred

_EDGES = (-0.3, 0.3, 0.9)
_LEVELS = np.array([-0.65, 0, 0.55, 1.25], np.float32)
_LASTING_FRAMES = 8
_SECOND_BYTES = FRAMES_PER_SECOND * BINS // 4  # One more byte says whether the second is plain.


def changes(relief: Array) -> Array:
    return np.asarray(relief - blurred(relief, _LASTING_FRAMES, 0))


def packed(changes: Array, is_plain: Array) -> Array:
    """(seconds, bytes) for whole seconds of `changes`."""
    codes = np.sum([changes > edge for edge in _EDGES], axis=0, dtype=np.uint8)
    fours = codes.reshape(-1, _SECOND_BYTES, 4)
    data = fours[..., 0] | fours[..., 1] << 2 | fours[..., 2] << 4 | fours[..., 3] << 6
    return np.column_stack([data, is_plain.astype(np.uint8)])


class Sketch:
    """Some rows of a sketch, which are unpacked only where they are read.

    Frames are numbered from the start of the track, and those that no row has are zeros.
    """

    def __init__(self, rows: Embeddings) -> None:
        self._data, self._seconds = rows.vectors, np.rint(rows.starts).astype(int)
        self.start_seconds, self.end_seconds = float(rows.starts[0]), float(rows.ends[-1])
        self.first = int(self._seconds[0]) * FRAMES_PER_SECOND
        self.end = int(np.ceil(self.end_seconds * FRAMES_PER_SECOND))

    def frames(self, first: int, end: int) -> Array:
        """(end - first, BINS) float32."""
        start, skipped = divmod(first, FRAMES_PER_SECOND)
        count = -(-end // FRAMES_PER_SECOND) - start
        rows = slice(*self._seconds.searchsorted([start, start + count]))
        table = np.zeros((count, _SECOND_BYTES, 4), np.float32)
        table[self._seconds[rows] - start] = _fours().take(self._data[rows, :-1], axis=0)
        return table.reshape(-1, BINS)[skipped : skipped + end - first]

    def are_plain(self, frames: Array) -> Array:
        """Which of these frames lie among the seconds that were together judged plain."""
        marked, seconds = self._seconds[self._data[:, -1] > 0], frames // FRAMES_PER_SECOND
        firsts = marked.searchsorted(seconds - REACH_SECONDS)
        return np.asarray(firsts < marked.searchsorted(seconds + REACH_SECONDS, "right"))


@cache
def _fours() -> Array:
    """The four levels in each value of a byte."""
    return np.asarray(_LEVELS[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3])
