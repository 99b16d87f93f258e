"""The small pictures that a bank may opt into, kept as JPEG beside an item's features."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from vidmod.storage.chunks import Spool
from vidmod_core import Array, Embeddings, Sampling, Window
from vidmod_core.plan import Stream

THUMBNAILS = Stream("Thumbnails", "jpeg", "packed", "thumbnails", "")  # no stage has a capital
SAMPLINGS = {THUMBNAILS.source: Sampling(fps=1, size=240)}
_ROW_BYTES = 1 << 16  # more than noise needs at that size; the padding is compressed away


def jpeg(image: Array, quality: int = 75) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def spooled(windows: Iterable[Window], spool: Spool) -> Iterator[Window]:
    """The windows without their thumbnails, which go to the spool."""
    for window in windows:
        others = dict(window.frames)
        if frames := others.pop(THUMBNAILS.source, None):
            files = [np.frombuffer(jpeg(image, 60), np.uint8) for image in frames.images]
            padded = np.array([np.pad(file, (0, _ROW_BYTES - len(file))) for file in files])
            spool.append(THUMBNAILS.recipe, Embeddings.like(frames, padded))
        yield replace(window, frames=others)


def thumbnail_at(rows: Embeddings, seconds: float) -> tuple[float, bytes]:
    """The nearest one's time, and its JPEG file."""
    nearest = int(np.abs(rows.starts - seconds).argmin())
    return float(rows.starts[nearest]), rows.vectors[nearest].tobytes().rstrip(b"\0")
