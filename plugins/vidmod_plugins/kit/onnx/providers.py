"""What this machine offers, found out without importing torch where that is possible."""

import ctypes
import os
import sys

import cv2


def has_cuda() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def thread_count() -> int:
    """What OMP_NUM_THREADS allows, as for torch; otherwise every core but the decoder's."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else max(1, cv2.getNumberOfCPUs() - 1)
