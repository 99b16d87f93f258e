"""What the readers of all picture formats give: reels of upright frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.limits import too_large

PAGE_SECONDS = 1.0
BROWSER_SECONDS = 0.1  # for which browsers show a frame whose own time is 10 ms or less


@dataclass(frozen=True)
class Frame:
    image: Image.Image  # upright, RGB or RGBA
    seconds: float = 0.0  # how long it is shown; a still lasts no time


Reel = Callable[[], Iterable[Frame]]
"""A still or an animation. It is decoded when it is called, and may be called again."""


@dataclass(frozen=True)
class Clip:
    """A video that is part of a picture file."""

    file: BinaryIO


def browser_seconds(stated_seconds: float) -> float:
    return stated_seconds if stated_seconds > 0.0105 else BROWSER_SECONDS


def check_size(size: tuple[int, int], options: PyAVOptions) -> None:
    if size[0] * size[1] > options.max_pixels:
        raise too_large(options)


def decoded(image: Image.Image, options: PyAVOptions) -> Image.Image:
    """The current frame of an opened picture, upright and in 8-bit RGB or RGBA."""
    check_size(image.size, options)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def still(image: Image.Image, options: PyAVOptions) -> Iterator[Frame]:
    yield Frame(decoded(image, options))


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's `convert` would clip such values to white or to black."""
    values = np.asarray(image)
    if image.mode.startswith("I;16") and values.max() >= 1 << 12:
        levels = values >> 8
    else:  # the range in use is unknown, so it is stretched as viewers of such data do
        levels = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        levels -= levels.min()
        levels *= 255 / (float(levels.max()) or 1)
    grey = Image.fromarray(levels.astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
