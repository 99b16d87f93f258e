"""Calling one component from several threads at once, to test its claim to be `thread_safe`."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any, TypeVar

from vidmod_core.testing.harness import Harness

T = TypeVar("T")
_SEEDS = (1, 2, 3)
_ROUNDS = 2
_SWITCH_SECONDS = 1e-5


def alone_and_together(harness: Harness, job: Callable[[Any, int], T]) -> list[tuple[T, T]]:
    """Pair what `job(component, seed)` gives alone with what it gives beside other threads.

    The threads share a new instance, so they also race through whatever it sets up on first use.
    A race may not happen in every run, so equal results do not prove that there is none.
    """
    alone = [job(harness.built, seed) for seed in _SEEDS]
    shared, start = harness.part.build(), Barrier(len(_SEEDS))

    def rounds(seed: int) -> list[T]:
        start.wait()
        return [job(shared, seed) for _ in range(_ROUNDS)]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)  # Frequent switches make a race far more likely.
    try:
        with ThreadPoolExecutor(len(_SEEDS)) as pool:
            together = list(pool.map(rounds, _SEEDS))
    finally:
        sys.setswitchinterval(usual)
    return [(one, other) for one, others in zip(alone, together, strict=True) for other in others]
