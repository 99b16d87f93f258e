"""Opening what callers pass as media, and walking their folders."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, cast

from vidmod.results import Metadata
from vidmod_core import Decoder, MediaError
from vidmod_core.deployment import Limits

PathLike = str | os.PathLike[str]
Source = PathLike | bytes | bytearray | memoryview | BinaryIO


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
    """A pipe gives its bytes once, and opening it again could wait for ever."""
    if isinstance(source, str | os.PathLike):
        return os.path.isfile(source)  # noqa: PTH113 (Path.is_file raises when access is denied)
    if isinstance(source, bytes | bytearray | memoryview):
        return True
    return (
        not getattr(source, "closed", False) and hasattr(source, "seekable") and source.seekable()
    )


def class_of(path: Path) -> str:
    """What a file shows, in a set that is sorted into folders."""
    return as_text(Path(os.path.normpath(path.absolute())).parent.name).casefold()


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
    for _ in range(0, size, 1 << 20):  # a device may have no end
        hasher.update(file.read(1 << 20))
    return hasher.hexdigest()


@contextmanager
def open_unchanged(path: Path | None, sha256: str, limits: Limits) -> Iterator[BinaryIO]:
    """The file that an item was added from, or a MediaError that says why not."""
    if path is None:
        raise MediaError("it was added without a file.")
    if not is_rereadable(path):
        raise MediaError("its source file cannot be reached.")
    with open_source(path, limits) as file:
        if sha256_of(file) != sha256:
            raise MediaError("its source file has changed since it was added.")
        yield file


@dataclass(frozen=True)
class Entry:
    """One file of a batch."""

    path: Path  # as walked from the path given
    id: str  # below the folder given, or the file's name
    error: str | None = None  # for a folder that cannot be listed or holds no media
    bank: str | None = None  # this and `metadata` may come from a manifest
    metadata: Metadata = field(default_factory=dict)

    @property
    def name(self) -> str:
        return as_text(self.path)


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    skipped: int = 0  # files in folders that are not media


Files = PathLike | Iterable[PathLike | Entry]
"""A file or folder, or any number of them. An `Entry` stands for itself."""


def walk(paths: Files, decoder: Decoder, without: Path | None = None) -> Listing:
    """The files named, and the media in the folders named, leaving out the folder `without`."""
    listing = Listing()

    def visit(folder: Path, root: Path, barred: set[Path]) -> None:
        try:
            children = sorted(folder.iterdir())
        except OSError as error:
            listing.entries.append(Entry(folder, "", f"cannot be listed: {error.strerror}."))
            return
        for child in children:
            if os.path.isdir(child):  # noqa: PTH112 (Path.is_dir raises when access is denied)
                if child.resolve() not in barred:  # a link may lead back up
                    visit(child, root, barred | {child.resolve()})
            elif _may_be_media(child, decoder):
                listing.entries.append(Entry(child, as_text(child.relative_to(root).as_posix())))
            else:
                listing.skipped += 1

    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if isinstance(given, Entry):
            listing.entries.append(given)
            continue
        path, before = Path(given), len(listing.entries)
        if given == "":  # as an unset shell variable gives; Path would read it as "."
            raise MediaError("a path is empty. Name a file or a folder.")
        if not os.path.isdir(path):  # noqa: PTH112
            listing.entries.append(Entry(path, as_text(path.name)))
            continue
        visit(path, path, {folder.resolve() for folder in (path, without) if folder})
        if len(listing.entries) == before:
            listing.entries.append(Entry(path, "", "holds no videos or pictures. Check the path."))
    return listing


def _may_be_media(path: Path, decoder: Decoder) -> bool:
    try:
        if path.exists() and not path.is_file():  # opening a pipe could wait for ever
            return False
        with path.open("rb") as file:
            return decoder.recognises(file, path.name)
    except OSError:
        return True  # unreadable, which is reported when its turn comes
