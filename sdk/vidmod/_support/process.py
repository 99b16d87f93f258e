"""Settings for a process that is vidmod's alone: the command line, a worker or a decoder."""

import ctypes
import gc
import os
import platform
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
_PARENT_POLL_SECONDS = 0.25


def end_with_parent(parent: int) -> None:
    """Make this process end as soon as the process that started it has gone."""

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def loading_modules() -> Iterator[None]:
    """Modules last as long as the process, so the garbage collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_process() -> None:
    # Work comes in bursts between stretches of decoding, and idle thread pools spin at full CPU.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if "numpy" in sys.modules:  # Then its BLAS has read the variable already.
            from threadpoolctl import threadpool_limits  # importing it sets a variable

            threadpool_limits(1, "blas")
    # Large buffers come and go with every batch; keeping them saves faulting their pages in again.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 512 << 20)
