"""What this machine offers to run a network on. Nothing is imported unless it has a GPU driver."""

import ctypes
import os
import sys
from importlib.util import find_spec
from typing import Any

import cv2

from vidmod_plugins.kit.environment import switched_on

Provider = tuple[str, dict[str, Any]]
"""The name of one of ONNX Runtime's execution providers, and its options."""

_CUDA = "CUDAExecutionProvider"
# ONNX Runtime's official builds report usage to Microsoft, unless this is set when they start.
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"


def cuda_providers(device: str) -> list[Provider]:
    """ONNX Runtime's provider for this GPU. The list is empty unless it is `onnxruntime-gpu`."""
    if device == "cpu" or not _has_nvidia_driver():
        return []
    with switched_on(NO_TELEMETRY):
        import onnxruntime

        if _CUDA not in onnxruntime.get_available_providers():
            return []
    return [(_CUDA, {"device_id": int(device.partition(":")[2] or 0)})]


def torch_has_cuda() -> bool:
    if not (_has_nvidia_driver() and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()


def thread_count() -> int:
    """What OMP_NUM_THREADS allows, as for torch. Without it, one core is left to the decoder."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else max(1, cv2.getNumberOfCPUs() - 1)


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
