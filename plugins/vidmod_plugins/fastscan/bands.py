"""A segment's binary rows in order of their last byte, so that a search reads only one band."""

from collections.abc import Iterator

import numpy as np

from vidmod_core import Array
from vidmod_plugins.fastscan.codes import nearest_bits
from vidmod_plugins.fastscan.segment import Segment

_GROUP_STEPS = 8  # Vectors whose last bytes are this close share a band.


class Bands:
    """They are kept in memory, and made again once the segment has grown."""

    def __init__(self, segment: Segment, reach: int) -> None:
        held = segment.rows["vector"]
        self.count, self._reach = len(held), reach
        self._rows = np.argsort(held[:, -1], kind="stable")
        self._held = held[self._rows]
        self._keys = self._held[:, -1].astype(np.int16)

    def best(self, vectors: Array, top: int, is_chosen: Array) -> tuple[Array, Array]:
        """The scores and the numbers of the best chosen rows, padded with minus infinity."""
        rows, held, keys = self._rows, self._held, self._keys
        if not is_chosen.all():
            places = np.flatnonzero(is_chosen[rows])
            rows, held, keys = rows[places], held.take(places, axis=0), keys[places]
        scores = np.full((len(vectors), top), -np.inf, np.float32)
        numbers = np.zeros(scores.shape, np.int64)
        for group, band in self._bands(vectors[:, -1], keys):
            if count := min(top, band.stop - band.start):
                scores[group, :count], places = nearest_bits(vectors[group], held[band], count)
                numbers[group, :count] = rows[band][places]
        return scores, numbers

    def _bands(self, asked: Array, keys: Array) -> Iterator[tuple[Array, slice]]:
        lows = asked // _GROUP_STEPS * _GROUP_STEPS
        for low in np.unique(lows).tolist():
            edges = np.array([low - self._reach, low + _GROUP_STEPS + self._reach], keys.dtype)
            yield np.flatnonzero(lows == low), slice(*keys.searchsorted(edges).tolist())
