"""Recognising a full disk behind the many errors that libraries raise for one."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from vidmod_core import StoreError

_NEARLY_FULL_BYTES = 1 << 20
_SIGNS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "disk is full")


def full_disk_error(error: BaseException, folder: Path) -> StoreError | None:
    """The error to raise in place of `error`, if the disk that holds `folder` is full."""
    if any(sign in str(error) for sign in _SIGNS) or _is_nearly_full(folder):
        return StoreError(f"the disk is full at {folder}. Free some space, and try again.")
    return None


def _is_nearly_full(folder: Path) -> bool:
    with suppress(OSError):
        return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return False
