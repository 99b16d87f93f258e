"""Putting an error off, so that one part which cannot be read does not hide the other parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from vidmod_core import MediaError

_Item = TypeVar("_Item")


class Faults:
    def __init__(self) -> None:
        self.first: MediaError | None = None

    def add(self, error: MediaError) -> None:
        self.first = self.first or error

    @contextmanager
    def deferred(self) -> Iterator[None]:
        try:
            yield
        except MediaError as error:
            self.add(error)

    def until_fault(self, items: Iterator[_Item]) -> Iterator[_Item]:
        with self.deferred():
            yield from items

    def check(self) -> None:
        if self.first:
            raise self.first
