"""Writing files without losing any."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from vidmod_core import QueryError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, whole, unless the block fails."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_output(path: Path, suffixes: tuple[str, ...], opening: bytes) -> None:
    """Refuse to overwrite another kind of file, as `check --csv *.mp4` would the first video."""
    if path.is_dir() or not path.parent.is_dir():
        raise QueryError(f"cannot write {path}: name a file in a folder that exists.")
    if path.is_file() and path.suffix.lower() not in suffixes:
        with path.open("rb") as file:
            if not opening.startswith(file.read(len(opening))):
                raise QueryError(f"{path} exists and is another kind of file. Name a new one.")
