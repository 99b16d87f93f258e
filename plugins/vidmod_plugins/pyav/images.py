"""Reading still and animated pictures with Pillow."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.limits import too_large
from vidmod_plugins.pyav.sampler import Picture

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")  # none starts another program
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError, RuntimeError)


def is_image(file: BinaryIO) -> bool:
    file.seek(0)
    try:
        Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        return False
    except (Image.DecompressionBombError, *_DAMAGE):
        pass  # a picture all the same; reading it says what is wrong
    return True


def read_image(file: BinaryIO, options: PyAVOptions) -> Iterator[Picture]:
    """A still image lasts no time. The pages of a TIFF last a second each."""
    file.seek(0)
    seconds = 0.0
    try:
        image = Image.open(file, formats=_FORMATS)
        if image.format == "JPEG" and _is_motion_jpeg(file.read(1 << 24), image):
            raise MediaError("a raw Motion JPEG stream cannot be read. Convert it to MP4.")
        # A camera's MPO file is one photo with previews or depth maps behind it.
        is_animated = getattr(image, "is_animated", False) and image.format != "MPO"
        for frame in ImageSequence.Iterator(image) if is_animated else [image]:
            if frame.width * frame.height > options.max_pixels:
                raise Image.DecompressionBombError
            yield Picture(seconds, partial(_render, _upright_rgb(frame)))
            if is_animated:
                milliseconds = frame.info.get("duration", 1000)
                seconds += (milliseconds if milliseconds > 10 else 100) / 1000  # as browsers do
    except Image.DecompressionBombError as error:
        raise too_large(options) from error
    except _DAMAGE as error:
        raise MediaError(f"the picture is damaged ({error}). Get a complete copy.") from error
    yield Picture(seconds)


def _is_motion_jpeg(data: bytes, first: Image.Image) -> bool:
    """A photo may have pictures behind it too, such as depth maps, but those are smaller."""
    size = b"\x08" + first.height.to_bytes(2) + first.width.to_bytes(2)
    return sum(size in picture[:2048] for picture in data.split(b"\xff\xd9\xff\xd8\xff")[1:]) > 2


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _render(image: Image.Image, sampling: Sampling) -> Array:
    scaled = image.resize(sampling.fit(*image.size), Image.Resampling.BOX)
    return np.asarray(scaled.convert("L") if sampling.grey else scaled)
