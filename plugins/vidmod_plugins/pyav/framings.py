"""Walking the framing of the containers in which FFmpeg finds its place again after a hole."""

import re
import zlib
from collections.abc import Collection, Generator

import numpy as np

from vidmod_core import Array
from vidmod_plugins.pyav.endings import HEAD_BYTES, MATROSKA_PARENTS, read_element

Walk = Generator[tuple[int, int], bytes, int | None]
"""It asks for the bytes at a position, and returns where the first hole is, if it finds one."""

_FLV_TAGS = (8, 9, 15, 18)
_MATROSKA_OTHERS = (  # all else that can stand at the top, in a Segment or in a Cluster
    *(0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770),
    *(0x1254C367, 0xEC, 0xBF, 0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),
)
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_TS_SYNC = re.compile(rb"G(?:(.{187}G){4}|(.{191}G){4}|(.{203}G){4})", re.DOTALL)
_TS_PACKETS_AT_ONCE = 2000


def walk_of(format_name: str, stream_ids: Collection[int]) -> Walk | None:
    """In MPEG-TS, only the streams with these ids count."""
    if format_name == "mpegts":
        return _transport_stream(stream_ids)
    walks = {"flv": _flv, "live_flv": _flv, "matroska,webm": _matroska, "ogg": _ogg}
    return walks[format_name]() if format_name in walks else None


def _flv() -> Walk:
    at = 0
    while True:
        head = yield at, 11
        if head.startswith(b"FLV"):  # which comes again where files were joined
            at += max(9, int.from_bytes(head[5:9])) + 4
        elif head[0] & 0x1F in _FLV_TAGS and not any(head[8:]):
            at += 11 + int.from_bytes(head[1:4]) + 4
        else:
            return at


def _matroska() -> Walk:
    at = 0
    while element := read_element((yield at, HEAD_BYTES)):
        if element.name not in MATROSKA_PARENTS and element.name not in _MATROSKA_OTHERS:
            break
        at += element.head_bytes + (0 if element.name in MATROSKA_PARENTS else element.length or 0)
    return at


def _ogg() -> Walk:
    """FFmpeg also drops a page whose checksum is wrong."""
    at = 0
    while (head := (yield at, 27)).startswith(b"OggS"):
        head = yield at, 27 + head[26]
        page = yield at, len(head) + sum(head[27:])
        # It is zlib's checksum with the bits in reverse order, and with neither end inverted.
        summed = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED)
        checksum = zlib.crc32(summed, 0xFFFFFFFF) ^ 0xFFFFFFFF
        if checksum.to_bytes(4).translate(_REVERSED) != page[22:26]:
            break
        at += len(page)
    return at


def _transport_stream(stream_ids: Collection[int]) -> Walk:
    if not (sync := _TS_SYNC.search((yield 0, 188 * _TS_PACKETS_AT_ONCE))):
        return None
    at, size = sync.start(), (len(sync[0]) - 1) // 4
    counts = {stream_id: _Count(stream_id) for stream_id in stream_ids}
    while len(data := (yield at, size * _TS_PACKETS_AT_ONCE)) >= size:
        packets = np.frombuffer(data, np.uint8, len(data) // size * size).reshape(-1, size)
        heads = packets[:, :6].astype(np.int32)
        ids = (heads[:, 1] & 0x1F) << 8 | heads[:, 2]
        is_broken = heads[:, 0] != 0x47
        for count in counts.values():
            is_broken[count.breaks(heads, ids)] = True
        if is_broken.any():
            return at + size * int(is_broken.argmax())
        at += packets.size
    return None


class _Count:
    """Follows the counter, from 0 to 15, in the packets of one stream of MPEG-TS.

    It may start anew where that is announced, and where files were joined. There the table of
    programmes comes first, and then the start of a frame.
    """

    def __init__(self, stream_id: int) -> None:
        self._id = stream_id
        self._last = np.zeros(0, np.int32)  # its last counter, if it has had one
        self._follows_table = False

    def breaks(self, heads: Array, ids: Array) -> Array:
        """The rows before which packets are missing."""
        tables = np.cumsum(ids == 0) + self._follows_table
        rows = np.flatnonzero(ids == self._id)
        self._follows_table = bool(tables[-1] > (tables[rows[-1]] if len(rows) else 0))
        if not len(rows):
            return rows
        own, counters = heads[rows], heads[rows, 3] & 15
        steps = np.diff(counters, prepend=self._last if len(self._last) else counters[:1]) & 15
        self._last = counters[-1:]
        is_announced = (own[:, 3] & 0x20 > 0) & (own[:, 4] > 0) & (own[:, 5] & 0x80 > 0)
        is_join = (own[:, 1] & 0x40 > 0) & (np.diff(tables[rows], prepend=0) > 0)
        is_bare = own[:, 3] & 0x10 == 0  # It holds only the time, and is not counted.
        return np.asarray(rows[(steps > 1) & ~(is_announced | is_join | is_bare)])
