"""A time limit for one check, which the slow steps test as they go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vidmod_core import MediaError

_limit: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline_after(seconds: float | None) -> Iterator[None]:
    """Make `check_deadline` raise, in this thread and block, once so many seconds have passed."""
    token = _limit.set(None if seconds is None else (time.monotonic() + seconds, seconds))
    try:
        yield
    finally:
        _limit.reset(token)


def check_deadline() -> None:
    """Raises MediaError, so that running out of time ends a check as a broken file does."""
    if (limit := _limit.get()) and time.monotonic() > limit[0]:
        raise MediaError(
            f"the deadline of {limit[1]:g} s passed before it was checked to its end. "
            "Allow more time."
        )
