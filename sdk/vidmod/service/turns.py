"""Calls that decode or run a model. Few run at once, so that other routes never wait for them."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from vidmod.review.errors import BusyError

T = TypeVar("T")


class Turns:
    def __init__(self, noun: str, at_once: int, waiting: int) -> None:
        self._noun, self._limiter, self._most = noun, CapacityLimiter(at_once), at_once + waiting
        self._admitted = 0

    async def __call__(self, work: Callable[[], T]) -> T:
        """Run it in a thread when its turn comes. Raises BusyError if too many wait already."""
        if self._admitted >= self._most:
            raise BusyError(f"{self._most} {self._noun} are under way, which is the limit.")
        self._admitted += 1
        try:
            return await to_thread.run_sync(work, limiter=self._limiter)
        finally:
            self._admitted -= 1
