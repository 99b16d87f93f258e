"""The callbacks through which long work shows how far it is."""

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[float], None]
"""Called with the seconds of video read so far."""

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Given steps, a label and their number, yields the steps."""


def quiet(seconds: float) -> None:
    pass


def untracked(steps: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    return steps
