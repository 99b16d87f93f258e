"""An item's rows as the catalog keeps them: a safetensors blob for each window of each stream."""

import math
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
from safetensors import numpy as safetensors

from vidmod_core import Embeddings, StoreError

MOST_CHUNK_BYTES = 256 << 20


@dataclass(frozen=True)
class Chunk:
    recipe: str
    first_row: int
    row_count: int
    start_seconds: float
    end_seconds: float
    data: bytes


def pack(rows: Embeddings) -> bytes:
    columns = rows.columns()
    is_float = rows.vectors.dtype.kind == "f"
    if is_float:
        columns["vectors"] = rows.vectors.astype(np.float16)
    tensors = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    # Floats hardly shrink, and inflating them would slow every query. They get the checksum alone.
    return zlib.compress(safetensors.save(tensors), 0 if is_float else 1)


def unpack(data: bytes, space: str, start: float = -math.inf, end: float = math.inf) -> Embeddings:
    """The rows that touch a stretch."""
    inflater = zlib.decompressobj()
    tensors = inflater.decompress(data, MOST_CHUNK_BYTES)
    if not inflater.eof:
        raise zlib.error("a chunk of features is cut short, or too large")
    rows = Embeddings(space=space, **safetensors.load(tensors)).between(start, end)
    is_float = rows.vectors.dtype.kind == "f"
    return replace(rows, vectors=rows.vectors.astype(np.float32)) if is_float else rows


class Spool:
    """Chunks that wait for their item's one commit; on disk, if the video is long."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunks: list[tuple[Chunk, int]] = []
        self.row_counts: Counter[str] = Counter()
        self.shapes: set[tuple[str, tuple[int, ...]]] = set()  # of one row, by recipe

    def append(self, recipe: str, rows: Embeddings) -> None:
        if len(rows):
            span = float(rows.starts.min()), float(rows.ends.max())
            chunk = Chunk(recipe, self.row_counts[recipe], len(rows), *span, b"")
            try:
                self._chunks.append((chunk, self._file.write(pack(rows))))
                self._file.flush()
            except OSError as error:
                raise StoreError(
                    f"cannot write to {tempfile.gettempdir()}: {error.strerror}. Free some space."
                ) from error
            self.row_counts[recipe] += len(rows)
            self.shapes.add((recipe, rows.vectors.shape[1:]))

    def __iter__(self) -> Iterator[Chunk]:
        self._file.seek(0)
        return (replace(chunk, data=self._file.read(size)) for chunk, size in self._chunks)


@contextmanager
def spooling() -> Iterator[Spool]:
    with tempfile.SpooledTemporaryFile(32 << 20) as file:
        yield Spool(file)
