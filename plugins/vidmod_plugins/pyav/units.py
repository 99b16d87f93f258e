"""Telling what an H.264 or HEVC packet holds from the headers of its NAL units, without decoding.

A container's own keyframe flag is not believed, since a file may set it on any packet.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
from av.video import VideoStream

_LENGTH_BYTES = 4
_WORDS_APART = 16  # Coded pictures look random, so words this far apart never repeat.


class Contents(NamedTuple):
    picture_bytes: int = 0  # without padding and remarks
    starts_afresh: bool = False  # No later frame needs any that came before this one.
    is_plain: bool = False  # It looks whole, and holds nothing that outlasts the next fresh start.


@dataclass(frozen=True)
class Syntax:
    """The types of a codec's NAL units. The type is in the bits of `mask`, in the first two bytes.

    The mask also covers the bits that are 0 in a whole unit of the base layer.
    """

    mask: int
    shift: int
    fresh_slices: Collection[int]
    other_slices: Collection[int]
    remarks: Collection[int]  # SEI, delimiters, padding and Dolby Vision's metadata

    @staticmethod
    def of(stream: VideoStream) -> "Syntax | None":
        """None unless four bytes state each unit's length, as in MP4, Matroska and FLV."""
        codec = stream.codec_context
        if codec.name not in _SYNTAXES:
            return None
        (syntax, at), header = _SYNTAXES[codec.name], codec.extradata or b""
        has_lengths = len(header) > at and header[0] == 1 and header[at] % 4 == _LENGTH_BYTES - 1
        return syntax if has_lengths else None

    def contents(self, packet: "av.Packet[Any]") -> Contents:
        data, at = memoryview(packet), 0
        fresh_bytes = other_bytes = 0
        is_plain = not packet.is_corrupt and not packet.has_sidedata("new_extradata")
        while at < len(data):
            start = at + _LENGTH_BYTES
            at = start + int.from_bytes(data[at:start])
            if not start + 2 <= at <= len(data):
                return Contents()
            kind = (int.from_bytes(data[start : start + 2]) & self.mask) / (1 << self.shift)
            if kind in self.fresh_slices:
                fresh_bytes += at - start
            elif kind in self.other_slices:
                other_bytes += at - start
                is_plain = is_plain and not _is_overwritten(data[start:at])
            elif kind not in self.remarks:
                is_plain = False
        if fresh_bytes:
            return Contents(fresh_bytes, starts_afresh=not other_bytes)
        return Contents(other_bytes, is_plain=is_plain and other_bytes > 0)


# Tables 7-1 of ITU-T H.264 and H.265, and where each codec's header gives the size of a length.
_SYNTAXES = {
    "h264": (Syntax(0x9F00, 8, {5}, {1}, {6, 9, 12}), 4),
    "hevc": (Syntax(0xFFF8, 9, set(range(16, 22)), set(range(10)), {35, 38, 39, 40, 62}), 21),
}


def _is_overwritten(unit: memoryview) -> bool:
    """Whether a stretch of it is filled with one value, as an unfinished download leaves it."""
    words = unit[: len(unit) // 8 * 8].cast("Q")[::_WORDS_APART].tolist()
    return len(set(words)) < len(words)
