"""Making the small pictures that a bank may opt into."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace

from PIL import Image

from vidmod.storage.spool import Spool
from vidmod.storage.thumbnails import Thumbnail
from vidmod_core import Array, Sampling, Window

_NAME = "Thumbnails"  # No sampling of a deployment can have a capital letter.
SAMPLINGS = {_NAME: Sampling(fps=1, size=240)}


def jpeg(image: Array, quality: int = 75) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def spooled(windows: Iterable[Window], spool: Spool) -> Iterator[Window]:
    """The windows without their thumbnails, which go to the spool."""
    for window in windows:
        others = dict(window.frames)
        if frames := others.pop(_NAME, None):
            for seconds, image in zip(frames.starts.tolist(), frames.images, strict=True):
                spool.append_thumbnail(Thumbnail(window.track, seconds, jpeg(image, 60)))
        yield replace(window, frames=others)
