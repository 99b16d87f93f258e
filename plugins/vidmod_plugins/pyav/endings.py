"""Telling whether a video stops inside a packet, in the formats where FFmpeg does not say."""

import io
import struct
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from vidmod_plugins.pyav.sound.heads import Head

_EDGE_BYTES = 1 << 17  # more than any Ogg page or MPEG pack
HEAD_BYTES = 12
MATROSKA_PARENTS = (0x18538067, 0x1F43B675)  # Segment and Cluster, which may state no size
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def stops_midway(file: BinaryIO, format_name: str) -> bool:
    check = _CHECKS.get(format_name.partition(",")[0])
    return check is not None and check(file, file.seek(0, io.SEEK_END))


def _read(file: BinaryIO, start: int, count: int = _EDGE_BYTES) -> bytes:
    file.seek(max(0, start))
    return file.read(count)


def _matroska(file: BinaryIO, size: int) -> bool:
    at = 0
    while at < size and (step := _element_step(_read(file, at, HEAD_BYTES))):
        at += step[0]
        if step[1]:
            break
    return at > size


class Element(NamedTuple):
    """The head of a Matroska element."""

    name: int
    head_bytes: int
    length: int | None  # of what follows the head, if it is stated


def read_element(head: bytes) -> Element | None:
    """None for padding."""
    head = head.ljust(HEAD_BYTES + 1, b"\x80")
    id_length = 9 - head[0].bit_length()
    size_length = 9 - head[id_length].bit_length()
    if id_length > 4 or size_length > 8:
        return None
    unknown = (1 << 7 * size_length) - 1
    length = int.from_bytes(head[id_length : id_length + size_length]) & unknown
    name = int.from_bytes(head[:id_length])
    is_open = length == unknown and name in MATROSKA_PARENTS
    return Element(name, id_length + size_length, None if is_open else length)


def _element_step(head: bytes) -> tuple[int, bool] | None:
    """How far it is to the next element, and whether the file ends there. None for padding."""
    if (element := read_element(head)) is None:
        return None
    is_last = element.name == MATROSKA_PARENTS[0] and element.length is not None
    return element.head_bytes + (element.length or 0), is_last


class Passage(io.RawIOBase):
    """Reads from a pipe, and remembers enough of what has passed to judge how it ends."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.count, self.head, self.tail = file, 0, Head(), b""
        # The bytes are walked as Matroska until they prove to be something else.
        self._next_element, self._is_walking = 0, True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        self.head.feed(data)
        self.tail, self.count = self.tail[-1024:] + data, self.count + len(data)
        while self._is_walking and self.count - self._next_element >= (HEAD_BYTES if data else 1):
            step = _element_step(self.tail[self._next_element - self.count :][:HEAD_BYTES])
            self._next_element += step[0] if step else 0
            self._is_walking = bool(step and not step[1])
        return len(data)

    def stops_midway(self, format_name: str) -> bool:
        if format_name.startswith("matroska"):
            return self._next_element > self.count
        return format_name == "mpegts" and _transport_stream(io.BytesIO(self.tail), len(self.tail))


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
    return not found or at > len(pack)


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Its size says nothing, since it may start midway. Its last three packets must be whole."""
    tail = _read(file, size - 3 * 204)
    return not any(
        tail[-last::-n][:3] == b"GGG" for n, last in ((188, 188), (192, 188), (204, 204))
    )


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
