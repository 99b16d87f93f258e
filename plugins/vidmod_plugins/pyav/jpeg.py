"""The pictures in a JPEG file: the first, and the further views that cameras put behind it."""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from PIL import Image
from PIL.MpoImagePlugin import MpoImageFile

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.motion import motion_clips
from vidmod_plugins.pyav.reels import Clip, Frame, Reel, check_size, still

_START, _END = b"\xff\xd8\xff", b"\xff\xd9"
_MOST_PARTS = 64
_MOST_UNLISTED_VIEWS = 2  # more are the frames of a video
# What the metadata of a gain map, a depth map or a matte says of it.
_MAP = re.compile(rb"hdr-gain-map|iso:ts:21496|HDRGainMap|AuxiliaryImageType|depthData")


def jpeg_contents(data: bytes, options: PyAVOptions, side: int | None) -> Iterator[Reel | Clip]:
    """With `side`, a picture may come smaller, as long as its longer side keeps so many pixels."""
    first = _open(io.BytesIO(data))
    yield partial(_still, data, options, side)
    roles = _listed_roles(_open(io.BytesIO(data)))
    waiting, seen = [0, *roles], set()
    most_views = getattr(first, "n_frames", 1) - 1 + _MOST_UNLISTED_VIEWS
    pictures_end = views = 0
    while waiting:
        start = waiting.pop(0)
        if start in seen or not data.startswith(_START, start):
            continue
        seen.add(start)
        try:
            image = _open(part := io.BytesIO(data[start:]))
        except OSError:  # no viewer could show it either
            continue
        header = data[start : start + part.tell()]
        end = data.find(_END, start + len(header))
        pictures_end = max(pictures_end, len(data) if end < 0 else end + len(_END))
        waiting += [] if end < 0 else [end + len(_END)]
        is_view = start > 0 and _is_view(image, header, roles.get(start), first)
        views += is_view
        if views > most_views or len(seen) > _MOST_PARTS:
            raise MediaError("a raw Motion JPEG stream cannot be read. Convert it to MP4.")
        if is_view:
            yield partial(_still, data[start:], options, side)
    yield from motion_clips(data, pictures_end)


def _still(data: bytes, options: PyAVOptions, side: int | None) -> Iterator[Frame]:
    image = _open(io.BytesIO(data))
    check_size(image.size, options)
    if side:
        share = side / max(image.size)
        image.draft(None, (math.ceil(image.width * share), math.ceil(image.height * share)))
    return still(image, options)


def _open(file: io.BytesIO) -> Image.Image:
    return Image.open(file, formats=["JPEG"])


def _listed_roles(image: Image.Image) -> dict[int, str]:
    """What an MPO file's index says that each further picture is, by where the picture starts."""
    roles = {}
    if isinstance(image, MpoImageFile) and image.mpinfo:
        for number, entry in enumerate(image.mpinfo[0xB002][1 : _MOST_PARTS + 1], 1):
            # An editor may drop the pictures and keep the index.
            with suppress(SyntaxError, ValueError, OSError, IndexError, struct.error):
                image.seek(number)
                roles[image.offset] = entry["Attribute"]["MPType"]
    return roles


def _is_view(image: Image.Image, header: bytes, role: str | None, first: Image.Image) -> bool:
    """Whether a picture behind the first is content, and not a preview or a map."""
    if role and role.startswith(("Multi-Frame", "Baseline")):
        return True
    if _MAP.search(header) or (image.mode == "L" and first.mode != "L"):
        return False
    if role:
        return "Thumbnail" not in role
    return image.width * image.height >= first.width * first.height
