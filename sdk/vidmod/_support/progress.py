"""The callbacks that report the progress of slow work."""

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[float], None]
"""A function that is called with the seconds of video that have been read so far."""

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""A function that wraps a loop, for example in a progress bar.

It is given the steps, a label and the number of steps, and it must yield the same steps.
"""


def quiet(seconds: float) -> None:
    """Report nothing. This is the default `Progress`."""


def untracked(steps: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    """Return the steps as they are. This is the default `Track`."""
    return steps
