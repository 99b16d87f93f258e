"""Recognising a full disk behind the many errors that libraries raise for one."""

import errno
import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from vidmod_core import StoreError

_NEARLY_FULL_BYTES = 1 << 20
_SIGNS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "disk is full")


def full_disk_error(error: BaseException, folder: Path) -> StoreError | None:
    """The error to raise in place of `error`, if the disk that holds `folder` is full."""
    is_nearly_full = os.access(folder, os.W_OK) and free_bytes(folder) < _NEARLY_FULL_BYTES
    if is_nearly_full or any(sign in str(error) for sign in _SIGNS):
        return StoreError(f"the disk is full at {folder}. Free some space, and try again.")
    return None


def write_error(error: OSError, folder: Path, remedy: str = "Check its permissions.") -> StoreError:
    """The error to raise when writing to `folder` has failed."""
    return full_disk_error(error, folder) or StoreError(
        f"cannot write to {folder}: {error.strerror}. {remedy}"
    )


def free_bytes(folder: Path) -> float:
    """The room that is left for this folder, or infinity if its file system does not say."""
    with suppress(OSError):
        if (usage := shutil.disk_usage(folder)).total:
            return usage.free
    return math.inf
