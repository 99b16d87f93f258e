"""A time limit for one check, which the slow steps test as they go."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vidmod_core import MediaError


class Deadline:
    """The moment that lies so many seconds from now."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.ends = seconds, time.monotonic() + seconds


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline_at(deadline: Deadline | None) -> Iterator[None]:
    """Make `check_deadline` test this deadline, within this thread and block."""
    token = _current.set(deadline)
    try:
        yield
    finally:
        _current.reset(token)


def seconds_left() -> float:
    deadline = _current.get()
    return max(0.0, deadline.ends - time.monotonic()) if deadline else math.inf


def check_deadline() -> None:
    """Raises MediaError, so that running out of time ends a check as a broken file does."""
    if (deadline := _current.get()) and not seconds_left():
        raise MediaError(
            f"the check did not finish within its deadline of {deadline.seconds:g} s. "
            "Allow more time."
        )
