"""An item's rows as the catalog keeps them: a safetensors blob for each window of each stream."""

import math
import zlib
from dataclasses import dataclass, replace

import numpy as np
from safetensors import numpy as safetensors

from vidmod_core import Embeddings, RowKind

MOST_CHUNK_BYTES = 256 << 20


@dataclass(frozen=True)
class Chunk:
    recipe: str
    first_row: int
    row_count: int
    start_seconds: float
    end_seconds: float
    data: bytes


def pack(rows: Embeddings, kind: RowKind) -> bytes:
    """Floats are halved to float16, except in `packed` rows, which may hold any numbers."""
    columns = rows.columns()
    is_float = rows.vectors.dtype.kind == "f"
    if is_float and kind != "packed":
        columns["vectors"] = rows.vectors.astype(np.float16)
    tensors = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    # Floats hardly shrink, and inflating them would slow every query, so they get only a checksum.
    return zlib.compress(safetensors.save(tensors), 0 if is_float else 1)


def unpack(data: bytes, space: str, start: float = -math.inf, end: float = math.inf) -> Embeddings:
    """The rows that touch a stretch. Float16 is widened to float32."""
    inflater = zlib.decompressobj()
    tensors = inflater.decompress(data, MOST_CHUNK_BYTES)
    if not inflater.eof:
        raise zlib.error("a chunk of features is cut short, or too large")
    rows = Embeddings(space=space, **safetensors.load(tensors)).between(start, end)
    is_half = rows.vectors.dtype == np.float16
    return replace(rows, vectors=rows.vectors.astype(np.float32)) if is_half else rows
