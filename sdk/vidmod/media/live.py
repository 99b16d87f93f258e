"""The bytes of a pipe or of a growing file, as they arrive."""

import io
import os
import queue
import re
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from vidmod.media.sources import PathLike, name_of
from vidmod_core import MediaError

LiveSource = PathLike | BinaryIO
"""A URL, the path of a growing file or a named pipe, or a binary file such as a pipe."""

_BLOCK_BYTES = 1 << 16
_POLL_SECONDS = 0.1


def is_url(source: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", source))


def live_name(source: LiveSource) -> str:
    """Of a URL, only the scheme and the host: its other parts often hold a password or a key."""
    if isinstance(source, str) and is_url(source):
        scheme, _, rest = source.partition("://")
        authority, *others = re.split("[/?#]", rest, maxsplit=1)
        # With an @ further on, there is no telling where a password ends.
        return f"{scheme}://{'...' if '@' in ''.join(others) else authority.rpartition('@')[2]}"
    name = name_of(source)
    return "<pipe>" if name == "<bytes>" else name


class Tap(io.RawIOBase):
    """Reads end, rather than wait for ever, once nothing has come for `idle_seconds`.

    That is how a growing file ends. For a pipe that is still open it is a failure.
    """

    def __init__(self, source: LiveSource, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._is_file = isinstance(source, str | os.PathLike) and Path(source).is_file()
        self._blocks: queue.Queue[bytes] = queue.Queue(64)
        self._rest, self._has_ended = b"", False
        self._failure: str | None = None
        threading.Thread(target=self._pump, args=[source], daemon=True).start()

    @property
    def file(self) -> BinaryIO:
        return cast(BinaryIO, self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._rest or self._has_ended):
            try:
                self._rest = self._blocks.get(timeout=self._idle_seconds)
            except queue.Empty:
                if not self._is_file:
                    self._failure = f"dropped: nothing came for {self._idle_seconds:g} s."
            self._has_ended = not self._rest
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    def raise_failure(self) -> None:
        if self._failure:
            raise MediaError(self._failure)

    def _pump(self, source: LiveSource) -> None:
        try:
            with ExitStack() as stack:
                file: Any = source
                if isinstance(source, str | os.PathLike):
                    file = stack.enter_context(Path(source).open("rb", buffering=0))
                read = getattr(file, "read1", file.read)  # `read` would wait for a full block
                while not self.closed:
                    if block := read(_BLOCK_BYTES):
                        self._put(block)
                    elif not self._is_file:
                        break
                    elif _was_replaced(Path(file.name), file):
                        raise OSError("the file was cut or replaced")
                    else:
                        time.sleep(_POLL_SECONDS)
        except Exception as error:  # a caller's file object may raise anything
            self._failure = f"dropped: {getattr(error, 'strerror', None) or error}."
        self._put(b"")

    def _put(self, block: bytes) -> None:
        while not self.closed:
            with suppress(queue.Full):
                return self._blocks.put(block, timeout=_POLL_SECONDS)
        return None


def _was_replaced(path: Path, file: BinaryIO) -> bool:
    """A recorder may rename its finished file.

    It is an error only if a different file appears at the path.
    """
    with suppress(FileNotFoundError):
        now = path.stat()
        return not os.path.samestat(now, os.fstat(file.fileno())) or now.st_size < file.tell()
    return False
