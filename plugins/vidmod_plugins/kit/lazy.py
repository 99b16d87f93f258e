"""Building something costly on first use, when several threads may ask for it at once."""

import threading
from collections.abc import Callable
from functools import cache
from typing import TypeVar

T = TypeVar("T")


def once(build: Callable[[], T]) -> Callable[[], T]:
    """Return a function that gives what `build` made. A build that fails is tried again."""
    lock, cached = threading.Lock(), cache(build)

    def built() -> T:
        with lock:
            return cached()

    return built
