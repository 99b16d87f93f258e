"""Writing files so that each appears whole or not at all, and overwrites nothing by mistake."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from vidmod_core import QueryError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a new file that replaces `path` once the block has ended without an error."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def copy_whole(source: Path, target: Path) -> None:
    """Copy a file, making the target's folder if needed. No reader ever sees part of the copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)


def check_output(path: Path, suffixes: tuple[str, ...], opening: bytes = b"") -> None:
    """Refuse to overwrite another kind of file, as `check --csv *.mp4` would the first video.

    A file is of the right kind if it has one of these suffixes or starts with `opening`.
    """
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise QueryError(f"cannot write {path}: name an ordinary file in a folder that exists.")
    if path.exists() and path.suffix.lower() not in suffixes:
        with path.open("rb") as file:
            if not opening.startswith(file.read(len(opening) or 1)):
                raise QueryError(f"{path} exists and is another kind of file. Name a new one.")
