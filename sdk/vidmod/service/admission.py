"""Whether an upload may begin. Each refusal comes before any of its body is read."""

import math
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastapi import HTTPException

from vidmod.review.desk import NOTHING_TO_CHECK, Desk
from vidmod.review.tokens import Caller
from vidmod.service.failures import LATER
from vidmod.service.settings import Settings
from vidmod.storage.disk import free_bytes


class Admission:
    def __init__(self, desk: Desk, settings: Settings) -> None:
        self._desk, self._settings, self._lock = desk, settings, threading.Lock()
        self._allowances: dict[str, tuple[float, float]] = {}  # uploads left, and when that was so
        self._files: set[Path] = set()  # those of the requests that are under way

    def admit(self, caller: Caller, size: int, *, is_check: bool) -> None:
        """Raises, unless an upload of about this many bytes may begin."""
        self._count(caller)
        if is_check and not self._desk.can_flag():
            raise HTTPException(503, NOTHING_TO_CHECK, LATER)
        if is_check:
            self._desk.checks.require_room(caller.name, self._settings.max_queue)
        self.require_disk(size)

    def require_disk(self, size: int = 0) -> None:
        if not self.has_room(size):
            raise HTTPException(507, "the service's disk has no room for this upload.", LATER)

    def has_room(self, size: int = 0) -> bool:
        uploads = self._desk.media.uploads
        is_writable = os.access(uploads, os.W_OK)
        return is_writable and free_bytes(uploads) >= size + self._settings.spare_bytes

    @contextmanager
    def new_file(self) -> Iterator[Path]:
        """A path among the uploads, which no host takes for a stray until the block ends."""
        self._files.add(path := self._desk.media.uploads / uuid.uuid4().hex)
        try:
            yield path
        finally:
            self._files.remove(path)

    def touch_files(self) -> None:
        for path in self._files.copy():
            with suppress(FileNotFoundError):
                os.utime(path)

    def _count(self, caller: Caller) -> None:
        """A token may spend a whole minute's uploads at once, and regains them steadily."""
        rate, now = self._settings.rate, time.monotonic()
        with self._lock:
            left, then = self._allowances.get(caller.name, (rate, now))
            left = min(rate, left + (now - then) * rate / 60)
            self._allowances[caller.name] = left - (left >= 1), now
        if left < 1:
            later = {"Retry-After": str(math.ceil((1 - left) * 60 / rate))}
            raise HTTPException(429, f"a token may send {rate:,} uploads a minute.", later)
