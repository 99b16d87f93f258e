"""Ending a run on time, with its learning rate decayed, however fast the machine turns out."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from vidmod_core import Workshop

T = TypeVar("T")


class Paced:
    """A workshop whose `track` passes over the steps that the clock has overtaken."""

    def __init__(
        self, workshop: Workshop, deadline: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._workshop, self._deadline, self._clock = workshop, deadline, clock

    def __getattr__(self, name: str) -> Any:
        return getattr(self._workshop, name)

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        began, taken = self._clock(), 0
        for number, step in enumerate(self._workshop.track(steps, label, total), 1):
            due = began + (self._deadline - began) * number / total
            if self._clock() < due or number == total:
                taken += 1
                yield step
        self._workshop.tell(f"{label}: there was time for {taken} of {total} steps")
