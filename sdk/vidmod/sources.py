"""Opening what callers pass as media, and walking their folders."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, cast

from vidmod_core import Decoder, MediaError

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


def class_of(path: Path) -> str:
    """What a file shows, in a set that is sorted into folders."""
    return as_text(Path(os.path.normpath(path.absolute())).parent.name).casefold()


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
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
                shutil.copyfileobj(file, copy)
                file = cast(BinaryIO, copy)
            file.seek(0)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise MediaError(f"cannot be opened: {reason}. Check the path.") from error
        yield file


@dataclass(frozen=True)
class Entry:
    path: Path  # as walked from the path given
    id: str  # below the folder given, or the file's name
    error: str | None = None  # for a folder that cannot be listed or holds no media

    @property
    def name(self) -> str:
        return as_text(self.path)


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    skipped: int = 0  # files in folders that are not media


def walk(paths: Iterable[PathLike], decoder: Decoder, without: Path | None = None) -> Listing:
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

    for given in paths:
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
