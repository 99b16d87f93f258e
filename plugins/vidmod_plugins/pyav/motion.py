"""Finding the clip inside a motion photo.

Each maker points to the clip in its own way, and editors strip or outdate those pointers. So
clips are found by their own first bytes, and a pointer only adds those that begin otherwise.
"""

import io
import re
from collections.abc import Iterator

from vidmod_plugins.pyav.boxes import Box, boxes, track_kinds
from vidmod_plugins.pyav.reels import Clip

_LONGEST_FILE_TYPE = 1024  # bytes of an `ftyp` box
_SHORTEST_CLIP = 256  # bytes; Samsung's trailer may hold a mere pointer where the clip once was
_OTHER_BEGINNINGS = re.compile(rb"\x1a\x45\xdf\xa3|....(?:moov|mdat|wide|free|skip)", re.DOTALL)
# Google's two kinds of XMP state the clip's length, counted back from the end of the file.
_MICRO_VIDEO = re.compile(rb"MicroVideoOffset\W{1,8}(\d{1,12})")
_CONTAINER_ITEM = re.compile(rb"Mime\W{1,8}video/")
_ITEM_LENGTH = re.compile(rb":Length\W{1,8}(\d{1,12})")
_SAMSUNG_LABEL = re.compile(rb"MotionPhoto_Data(?!mpv2)")


def motion_clips(data: bytes, pictures_end: int) -> Iterator[Clip]:
    """The clips in a file whose pictures end at `pictures_end`. They may be damaged."""
    file = io.BytesIO(data)
    spans: list[range] = []
    position = 8  # past the file type of a HEIC picture
    while (found := data.find(b"ftyp", position)) >= 0:
        parts = _parts(file, found - 4, len(data))
        position = found + 4
        if parts and 12 <= parts[0].end - parts[0].start <= _LONGEST_FILE_TYPE:
            spans.append(range(parts[0].start, parts[-1].end))
            position = parts[-1].end
            if _may_show_video(parts, len(data)):
                yield Clip(io.BytesIO(data[parts[0].start : parts[-1].end]))
    for start in sorted(_stated_starts(data)):
        if 0 < start <= len(data) - _SHORTEST_CLIP and not any(start in span for span in spans):
            is_damaged = not spans and start >= pictures_end
            if is_damaged or _OTHER_BEGINNINGS.match(data, start):
                spans.append(range(start, len(data)))
                yield Clip(io.BytesIO(data[start:]))


def _parts(file: io.BytesIO, start: int, size: int) -> list[Box]:
    """The boxes of one MP4, without whatever a phone wrote behind it."""
    parts: list[Box] = []
    for box in boxes(file, start):
        is_stray = box.end > size and box.kind not in (b"moov", b"moof", b"mdat")
        if is_stray or (parts and box.kind == b"ftyp"):
            break
        parts.append(box)
    return parts


def _may_show_video(parts: list[Box], size: int) -> bool:
    """It does unless it is plainly something else: a recording of sound, or a HEIC preview."""
    movies = [box for box in parts if box.kind == b"moov"]
    if not movies:
        return not any(box.kind == b"meta" for box in parts)
    kinds = {kind for movie in movies for kind in track_kinds(movie)}
    return kinds != {b"soun"} or parts[-1].end > size


def _stated_starts(data: bytes) -> set[int]:
    lengths = _MICRO_VIDEO.findall(data)
    for item in _CONTAINER_ITEM.finditer(data):
        lengths += _ITEM_LENGTH.findall(_element_around(data, item.start()))
    starts = {len(data) - int(length) for length in lengths}
    starts |= {label.end() for label in _SAMSUNG_LABEL.finditer(data)}
    return starts | {box.body_start for box in boxes(io.BytesIO(data)) if box.kind == b"mpvd"}


def _element_around(data: bytes, position: int) -> bytes:
    """The XMP between the nearest mentions of `Container:Item` on either side."""
    before, after = data[max(0, position - 512) : position], data[position : position + 512]
    return before.rpartition(b"Container:Item")[2] + after.partition(b"Container:Item")[0]
