"""Finding the holes in a container that FFmpeg passes over without a word.

Timestamps cannot tell a hole from a frame that stays up. The framing can: each piece of a file says
where the next begins, and in MPEG-TS the pieces are counted.
"""

import io
from collections.abc import Collection
from contextlib import suppress
from typing import BinaryIO, cast

from vidmod_plugins.pyav.framings import Walk, walk_of

_MOST_HELD_BYTES = 1 << 25  # while FFmpeg finds out what the format is


class HoleFinder(io.RawIOBase):
    """A file that walks the framing of the bytes that are read from it, so none is read twice."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, file.tell() if file.seekable() else 0
        self._held, self._held_from = bytearray(), 0
        self._walk: Walk | None = None
        self._wanted: tuple[int, int] | None = (0, _MOST_HELD_BYTES)
        self._hole: int | None = None

    @property
    def file(self) -> BinaryIO:
        return cast(BinaryIO, self)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = self._file.seek(offset, whence)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        if self._wanted:
            self._hold(data, self._wanted[0])
            self._go_on()
        self._position += len(data)
        return data

    def begin(self, format_name: str, stream_ids: Collection[int]) -> None:
        """Call it once the format is known."""
        self._walk = walk_of(format_name, stream_ids) if self._wanted else None
        self._wanted = next(self._walk) if self._walk else None
        self._go_on()

    def first_hole(self) -> int | None:
        """Where it lies, once all has been read. Other data at the end of a file counts as one."""
        with suppress(IndexError):  # The last piece may be cut short, which is no hole.
            self._go_on(is_last=True)
        return self._hole

    def _hold(self, data: bytes, wanted_from: int) -> None:
        end = self._held_from + len(self._held)
        if self._position <= end:
            self._held += data[end - self._position :]
        elif self._position <= wanted_from:
            self._held, self._held_from = bytearray(data), self._position

    def _go_on(self, *, is_last: bool = False) -> None:
        while self._wanted:
            at, count = self._wanted[0] - self._held_from, self._wanted[1]
            if at + (1 if is_last else count) > len(self._held):
                self._held_from += min(at, len(self._held))
                del self._held[:at]
                return
            self._wanted = None
            if self._walk:
                try:
                    self._wanted = self._walk.send(bytes(self._held[at : at + count]))
                except StopIteration as stop:
                    self._hole = stop.value
        self._held.clear()
