"""Recognising a still or animated picture by its content, and reading all that it could show."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.animations import pillow_reels
from vidmod_plugins.pyav.heif import heif_contents, is_heif
from vidmod_plugins.pyav.jpeg import jpeg_contents
from vidmod_plugins.pyav.jpeg_xl import is_jpeg_xl, jpeg_xl_frames
from vidmod_plugins.pyav.limits import too_large
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.reels import Clip, Reel
from vidmod_plugins.pyav.showing import Showing

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF")  # none starts another program
_DAMAGE = (
    *(OSError, EOFError, SyntaxError, RuntimeError, struct.error),
    *(ValueError, TypeError, LookupError, ArithmeticError),
)


def is_image(file: BinaryIO) -> bool:
    if is_heif(file) or is_jpeg_xl(file):
        return True
    file.seek(0)
    try:
        Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        return False
    except (Image.DecompressionBombError, *_DAMAGE):
        pass  # It is a picture all the same, and reading it says what is wrong.
    return True


def read_image(
    file: BinaryIO, playback: Playback, start_seconds: float, side: int | None = None
) -> Iterator[Played]:
    """A still lasts no time. Only a clip inside the file is read from `start_seconds`.

    With `side`, a JPEG is decoded at a reduced size whose longer side has at least so many pixels.
    """
    options, showing = playback.options, Showing(playback)
    try:
        for content in _contents(file, options, side):
            if isinstance(content, Clip):
                yield from showing.clip(content, start_seconds)
            else:
                yield from showing.reel(content)
        if not showing.track_count:
            raise ValueError("it holds no frame")
    except MediaError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large(options) from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split())
        raise MediaError(f"the picture is damaged ({cause}). Get a complete copy.") from error


def _contents(file: BinaryIO, options: PyAVOptions, side: int | None) -> Iterator[Reel | Clip]:
    """What most viewers show comes first."""
    if is_heif(file):
        return heif_contents(_whole(file), options)
    if is_jpeg_xl(file):
        return iter([partial(jpeg_xl_frames, _whole(file), options)])
    file.seek(0)
    format = Image.open(file, formats=_FORMATS).format or ""
    if format in ("JPEG", "MPO"):
        return jpeg_contents(_whole(file), options, side)
    return pillow_reels(file, format, options)


def _whole(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()
