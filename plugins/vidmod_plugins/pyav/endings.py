"""Whether a file stops in the middle of its own structure, in formats where FFmpeg stays silent."""

import io
import struct
from collections.abc import Callable
from typing import BinaryIO

_EDGE_BYTES = 1 << 17  # more than any Ogg page or MPEG pack
_MATROSKA_PARENTS = (0x18538067, 0x1F43B675)  # Segment and Cluster, which may state no size
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def stops_midway(file: BinaryIO, format_name: str) -> bool:
    check = _CHECKS.get(format_name.partition(",")[0])
    return check is not None and check(file, file.seek(0, io.SEEK_END))


def _read(file: BinaryIO, start: int, count: int = _EDGE_BYTES) -> bytes:
    file.seek(max(0, start))
    return file.read(count)


def _matroska(file: BinaryIO, size: int) -> bool:
    at = 0
    while at < size:
        head = _read(file, at, 12).ljust(13, b"\x80")
        id_length = 9 - head[0].bit_length()
        size_length = 9 - head[id_length].bit_length()
        if id_length > 4 or size_length > 8:
            return False  # padding
        unknown = (1 << 7 * size_length) - 1
        length = int.from_bytes(head[id_length : id_length + size_length]) & unknown
        name = int.from_bytes(head[:id_length])
        at += id_length + size_length
        if length != unknown or name not in _MATROSKA_PARENTS:
            at += length
            if name == _MATROSKA_PARENTS[0]:
                break
    return at > size


def _asf(file: BinaryIO, size: int) -> bool:
    _, _, properties = _read(file, 0).partition(_ASF_FILE_PROPERTIES)
    is_live = len(properties) < 76 or properties[72] & 1
    return not is_live and bool(struct.unpack_from("<Q", properties, 24)[0] > size)


def _ogg(file: BinaryIO, size: int) -> bool:
    page = _read(file, size - _EDGE_BYTES).rpartition(b"OggS\0")[2]
    return len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]])


def _program_stream(file: BinaryIO, size: int) -> bool:
    _, found, pack = _read(file, size - _EDGE_BYTES).rpartition(b"\0\0\1\xba")
    at = pack.find(b"\0\0\1")
    while at >= 0 and pack[at : at + 3] == b"\0\0\1" and pack[at + 3 : at + 4] > b"\xba":
        at += 6 + int.from_bytes(pack[at + 4 : at + 6])
    return bool(found) and at > len(pack)


def fills_packets(size: int) -> bool:
    """Whether so many bytes can be a whole transport stream."""
    return any(size % packet == 0 for packet in (188, 192, 204))


def _transport_stream(file: BinaryIO, size: int) -> bool:
    # A size may fit one kind of packet by chance, so the last packet must start as one does.
    starts = {188: 188, 192: 188, 204: 204}
    return not any(size % n == 0 and _read(file, size - at, 1) == b"G" for n, at in starts.items())


def _riff(file: BinaryIO, size: int) -> bool:
    at = 0
    while (head := _read(file, at, 8))[:4] == b"RIFF" and head[4:] not in (b"\xff" * 4, bytes(4)):
        at += 8 + int.from_bytes(head[4:], "little")
    return at > size


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "matroska": _matroska,
    "asf": _asf,
    "avi": _riff,
    "ogg": _ogg,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
}
