"""Reading the formats that Pillow can animate: GIF, PNG, WebP, AVIF, and TIFF with pages."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import BinaryIO

from PIL import Image

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.reels import (
    BROWSER_SECONDS,
    PAGE_SECONDS,
    Frame,
    Reel,
    browser_seconds,
    check_size,
    decoded,
    still,
)

_DISPLAY_GAMMA = 2.2
_USUAL_GAMMAS = 0.2, 1.5  # as a PNG states them; 0.45 is the norm


def pillow_reels(file: BinaryIO, format: str, options: PyAVOptions) -> Iterator[Reel]:
    image = _open(file, format)
    # An animated PNG may hold a further picture for viewers that cannot animate.
    has_cover = bool(image.info.get("default_image")) and getattr(image, "is_animated", False)
    frames = partial(_frames, file, format, int(has_cover), options)
    yield frames
    if has_cover:
        yield lambda: still(_open(file, format), options)
    # Some viewers apply a PNG's gamma, and an extreme one brings out another picture.
    gamma = image.info.get("gamma")
    if gamma and not _USUAL_GAMMAS[0] <= gamma <= _USUAL_GAMMAS[1]:
        yield lambda: (_with_gamma(frame, gamma) for frame in frames())


def _open(file: BinaryIO, format: str) -> Image.Image:
    file.seek(0)
    return Image.open(file, formats=[format])


def _frames(file: BinaryIO, format: str, first: int, options: PyAVOptions) -> Iterator[Frame]:
    image = _open(file, format)
    if not getattr(image, "is_animated", False):
        yield from still(image, options)
        return
    check_size(image.size, options)  # since seeking decodes the frames on the way
    if first and image.mode in ("RGBA", "LA"):  # Pillow would draw the frames over the cover
        image.paste(0, (0, 0, *image.size))
    elapsed = 0.0
    for number in count(first):
        try:
            image.seek(number)
        except EOFError:
            if format == "PNG" and number < getattr(image, "n_frames", 0):
                raise
            return
        frame = Frame(decoded(image, options), _seconds(image, elapsed))
        elapsed += frame.seconds
        yield frame


def _seconds(image: Image.Image, elapsed: float) -> float:
    """How long the frame that was just decoded is shown."""
    if image.format == "TIFF":
        return PAGE_SECONDS
    seconds: float = image.info.get("duration", 0) / 1000
    if image.format == "GIF":  # of which no player shows a frame for less
        return browser_seconds(seconds)
    if image.format == "AVIF":  # Pillow rounds each duration, and the errors would add up
        return float(max(image.info["timestamp"] / 1000 + seconds - elapsed, 1e-4))
    return seconds or BROWSER_SECONDS


def _with_gamma(frame: Frame, gamma: float) -> Frame:
    curve = [round(255 * (level / 255) ** (1 / gamma / _DISPLAY_GAMMA)) for level in range(256)]
    alpha = list(range(256)) if frame.image.mode == "RGBA" else []
    return Frame(frame.image.point(curve * 3 + alpha), frame.seconds)
