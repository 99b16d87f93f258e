"""Telling a library something through the environment, and leaving the host's as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def switched_on(variable: str) -> Iterator[None]:
    """`unittest.mock.patch.dict` would empty the environment for a moment, under other threads."""
    was_set = variable in os.environ
    os.environ.setdefault(variable, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(variable, None)
