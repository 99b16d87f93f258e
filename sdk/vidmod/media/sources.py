"""Opening what callers pass as media."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from vidmod._support.deadline import check_deadline
from vidmod_core import MediaError
from vidmod_core.deployment import Limits

PathLike = str | os.PathLike[str]
Source = PathLike | bytes | bytearray | memoryview | BinaryIO


class SourceGoneError(MediaError):
    """The file that an item was added from is no longer there, or has other content."""


def path_of(source: Source) -> Path | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name) if isinstance(name, str | os.PathLike) else None


def as_text(path: PathLike) -> str:
    """A path that can be printed and stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def name_of(source: Source) -> str:
    path = source if isinstance(source, str) else path_of(source)
    return "<bytes>" if path is None else as_text(path)


def is_rereadable(source: Source) -> bool:
    """Whether it can be read again. A pipe cannot, and opening one could wait for ever."""
    if isinstance(source, str | os.PathLike):
        return os.path.isfile(source)  # noqa: PTH113 (Path.is_file raises when access is denied)
    if isinstance(source, bytes | bytearray | memoryview):
        return True
    return (
        not getattr(source, "closed", False) and hasattr(source, "seekable") and source.seekable()
    )


@contextmanager
def open_source(source: Source, limits: Limits) -> Iterator[BinaryIO]:
    """A seekable file, at its start. A caller's own file object is left open."""
    with ExitStack() as stack:
        try:
            file: BinaryIO
            if isinstance(source, str | os.PathLike):
                file = stack.enter_context(Path(source).open("rb"))
            elif isinstance(source, bytes | bytearray | memoryview):
                file = io.BytesIO(source)
            elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
                raise TypeError(f"expected a path, bytes or a binary file, not {type(source)}")
            else:
                file = source
            if not (hasattr(file, "seekable") and file.seekable()):
                copy = stack.enter_context(tempfile.TemporaryFile())
                while copy.tell() <= limits.max_bytes and (block := file.read(1 << 20)):
                    check_deadline()
                    copy.write(block)
                file = cast(BinaryIO, copy)
            file.seek(0, io.SEEK_END)
            if file.tell() > limits.max_bytes:
                raise MediaError(
                    f"larger than {limits.max_bytes:,} bytes. Split it, or raise limits.max_bytes."
                )
            file.seek(0)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise MediaError(f"cannot be opened: {reason}. Check the path.") from error
        yield file


def sha256_of(file: BinaryIO) -> str:
    hasher = hashlib.sha256()
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        for _ in range(0, size, 1 << 20):  # The size bounds the loop, since a device has no end.
            check_deadline()
            hasher.update(file.read(1 << 20))
    except MediaError:
        raise
    except Exception as error:  # A caller's file object may raise anything.
        raise MediaError(f"reading it failed: {error}.") from error
    return hasher.hexdigest()


@contextmanager
def open_unchanged(source: Source | None, sha256: str, limits: Limits) -> Iterator[BinaryIO]:
    """The file that an item was added from, or a MediaError that says why not."""
    if source is None:
        raise SourceGoneError("it was added without a file.")
    if isinstance(source, str | os.PathLike) and not is_rereadable(source):
        raise SourceGoneError("its source file cannot be reached.")
    with open_source(source, limits) as file:
        if sha256_of(file) != sha256:
            raise SourceGoneError("its source file has changed since it was added.")
        yield file
