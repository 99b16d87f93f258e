"""The length that an MP3 or WAV file states. FFmpeg gives it mixed up with estimates of its own."""

import re
import struct
from contextlib import suppress
from typing import BinaryIO, Self

_KEPT_BYTES = 1 << 16
_MP3_COUNT = re.compile(
    rb"\xff([\xe2\xe3\xf2\xf3\xfa\xfb])(.).{10,35}?(?:(?:Xing|Info)\0\0\0(.)|VBRI.{10})(.{4})",
    re.DOTALL,
)
_MP3_RATES_HZ = (44_100, 48_000, 32_000)
_PLAIN_WAV_CODES = (1, 3, 6, 7, 0xFFFE)  # whose bytes a second are exact
_UNKNOWN_WAV_SIZES = (1 << 31, 1 << 32)  # Programs that write to a pipe state one near these.


def tag_bytes(data: bytes) -> int:
    """The length of the ID3v2 or APE tag with which `data` starts, or 0."""
    if data.startswith(b"ID3") and len(data) >= 10:
        return 10 + sum((byte & 0x7F) << 7 * n for n, byte in enumerate(data[9:5:-1]))
    return 32 + int.from_bytes(data[12:16], "little") if data.startswith(b"APETAGEX") else 0


class Head:
    """The first bytes of a file that follow its tags."""

    def __init__(self) -> None:
        self._data, self._unwanted = b"", 0

    @classmethod
    def of(cls, file: BinaryIO) -> Self:
        head = cls()
        file.seek(0)
        while len(head._data) < _KEPT_BYTES and (data := file.read(_KEPT_BYTES)):
            head.feed(data)
        return head

    def feed(self, data: bytes) -> None:
        if len(self._data) < _KEPT_BYTES:
            self._data += data
            while self._data and (count := self._unwanted or tag_bytes(self._data)):
                self._data, self._unwanted = self._data[count:], max(0, count - len(self._data))

    def stated_seconds(self, format_name: str) -> float:
        """0 if it states none."""
        with suppress(struct.error, IndexError, ZeroDivisionError):
            if format_name == "mp3":
                return _mp3_seconds(self._data.lstrip(b"\0"))
            if format_name == "wav":
                return _wav_seconds(self._data)
        return 0.0


def _mp3_seconds(head: bytes) -> float:
    """A first frame that is no sound may count the others."""
    if (found := _MP3_COUNT.match(head)) is None:
        return 0.0
    version, rate, flags, count = found.groups()
    if flags and not flags[0] & 1:
        return 0.0
    halvings = (2, 0, 1, 0)[version[0] >> 3 & 3]
    frame_samples = 576 if halvings else 1152
    return int.from_bytes(count) * frame_samples * 2.0**halvings / _MP3_RATES_HZ[rate[0] >> 2 & 3]


def _wav_seconds(head: bytes) -> float:
    at, bytes_a_second, long_size = 12, 0, 0
    while True:
        name, size = struct.unpack_from("<4sI", head, at)
        if name == b"ds64":
            (long_size,) = struct.unpack_from("<Q", head, at + 16)
        elif name == b"fmt ":
            code, _, _, stated = struct.unpack_from("<HHII", head, at + 8)
            bytes_a_second = stated if code in _PLAIN_WAV_CODES else 0
        elif name == b"data":
            is_unknown = any(abs(size - unknown) < 1 << 20 for unknown in _UNKNOWN_WAV_SIZES)
            return float((long_size if is_unknown else size) / bytes_a_second)
        at += 8 + size + size % 2
