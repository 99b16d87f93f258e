"""A cached property that threads do not have to wait for."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    """Like `functools.cached_property`, for objects that only one thread uses.

    In Python 3.11, `cached_property` holds one lock for all instances of a class while it computes
    a value. Threads that work on different videos would then take turns.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:  # It is being looked up on the class, as `help` does.
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
