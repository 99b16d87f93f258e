"""Short codes of a segment's settled rows, by which FAISS guesses scores at about 1 ns a row.

A code has four bits for every four numbers of a vector, and is scanned with SIMD table lookups
(André, Kermarrec and Le Scouarnec, "Cache locality is not enough", VLDB 2015). An inverted index
would be no faster at the same recall, because an edited copy is too far from its original to fall
into the same lists.
"""

import logging
import os
from contextlib import suppress
from typing import Any

import faiss
import numpy as np

from vidmod_core import Array
from vidmod_plugins.fastscan.segment import Segment

log = logging.getLogger("vidmod.fastscan")
_BITS = 4
_MOST_NUMBERS_PER_PART = 4
_FEWEST_PARTS = 64  # A narrow vector gets more bits for each of its numbers.
_TRAINING_ROWS = 4096
_BLOCK_ROWS = 8192


class Codes:
    """They are kept in `NAME.codes`, and made again if that is missing, damaged or behind."""

    def __init__(self, segment: Segment) -> None:
        self.count, self._path = segment.settled, segment.path.with_suffix(".codes")
        vectors = segment.rows["vector"][: self.count]
        self._index = self._read() or self._make(vectors)

    def best(self, vectors: Array, top: int, is_chosen: Array) -> tuple[Array, Array]:
        """The guessed scores and the numbers of the best chosen rows, padded with row -1."""
        bits = np.packbits(is_chosen[: self.count], bitorder="little")
        choice = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore
        scores, rows = self._index.search(_padded(vectors, self._index.d), top, params=choice)
        return np.where(rows >= 0, scores, -np.inf), rows

    def _read(self) -> Any:
        # FAISS itself cannot open a path that is not UTF-8.
        with suppress(OSError, RuntimeError, MemoryError), self._path.open("rb") as file:
            index = faiss.read_index(faiss.PyCallbackIOReader(file.read))  # type: ignore
            if isinstance(index, faiss.IndexPQFastScan) and index.ntotal == self.count:
                return index
        return None

    def _make(self, vectors: Array) -> Any:
        numbers = int(np.clip(vectors.shape[1] // _FEWEST_PARTS, 1, _MOST_NUMBERS_PER_PART))
        parts = -(-vectors.shape[1] // numbers)
        index = faiss.IndexPQFastScan(parts * numbers, parts, _BITS, faiss.METRIC_INNER_PRODUCT)
        index.pq.cp.min_points_per_centroid = 1  # FAISS would otherwise print advice.
        index.train(_padded(vectors[:: max(1, len(vectors) // _TRAINING_ROWS)], index.d))
        for first in range(0, len(vectors), _BLOCK_ROWS):
            index.add(_padded(vectors[first : first + _BLOCK_ROWS], index.d))
        try:
            self._save(index)
        except OSError as error:  # A full disk need not stop a search.
            log.warning("could not write %s: %s", self._path, error)
        return index

    def _save(self, index: Any) -> None:
        draft = self._path.with_suffix(".draft")
        with draft.open("wb") as file:
            file.write(faiss.serialize_index(index).data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)


def nearest_bits(vectors: Array, rows: Array, top: int) -> tuple[Array, Array]:
    """The share of equal bits and the numbers of the `top` nearest rows, found exactly."""
    vectors, rows = np.ascontiguousarray(vectors), np.ascontiguousarray(rows)
    distances, numbers = faiss.knn_hamming(vectors, rows, top)
    return 1 - distances / np.float32(8 * rows.shape[1]), numbers


def _padded(vectors: Array, width: int) -> Array:
    padded = np.zeros((len(vectors), width), np.float32)
    padded[:, : vectors.shape[1]] = vectors
    return padded
