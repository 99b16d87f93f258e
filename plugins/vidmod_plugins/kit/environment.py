"""Setting an environment variable for a library, and then leaving the environment as it was."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()


@contextmanager
def switched_on(variable: str) -> Iterator[None]:
    """Set the variable to 1 within the block, unless the user has set it.

    Threads take turns, so that none unsets it while another still relies on it.
    """
    with _LOCK:
        was_set = variable in os.environ
        os.environ.setdefault(variable, "1")
        try:
            yield
        finally:
            if not was_set:
                os.environ.pop(variable, None)
