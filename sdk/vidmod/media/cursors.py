"""Letting several threads read one open file, each at a place of its own."""

import io
import threading
from typing import BinaryIO, cast


class SharedFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, threading.Lock()
        self.size = file.seek(0, io.SEEK_END)

    def cursor(self) -> BinaryIO:
        """A file object with the same bytes, which can only `seek` and `read`."""
        return cast(BinaryIO, _Cursor(self))

    def read(self, at: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(at)
            return self._file.read(count)


class _Cursor:
    def __init__(self, shared: SharedFile) -> None:
        self._shared, self._at = shared, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._shared.size)[whence]
        return self._at

    def read(self, count: int) -> bytes:
        data = self._shared.read(self._at, count)
        self._at += len(data)
        return data
