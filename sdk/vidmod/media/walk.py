"""The files of a batch, from the paths that callers name."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from vidmod.media.sources import PathLike, as_text
from vidmod.results import Metadata
from vidmod_core import Decoder, MediaError, QueryError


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
"""A file or folder, or several. An `Entry` is used as it is."""


def walk(paths: Files, decoder: Decoder, without: Path | None = None) -> Listing:
    """The files named, and the media in the folders named, leaving out the folder `without`."""
    return list_files(
        paths, lambda path: _may_be_media(path, decoder), "videos or pictures", without
    )


def list_files(
    paths: Files, is_wanted: Callable[[Path], bool], noun: str, without: Path | None = None
) -> Listing:
    """The files named, and the wanted files in the folders named. `noun` says what those are."""
    listing = Listing()

    def visit(folder: Path, root: Path, barred: set[Path]) -> None:
        try:
            children = sorted(folder.iterdir())
        except OSError as error:
            listing.entries.append(Entry(folder, "", f"cannot be listed: {error.strerror}."))
            return
        for child in children:
            if os.path.isdir(child):  # noqa: PTH112 (Path.is_dir raises when access is denied)
                if child.resolve() not in barred:  # A link may lead back up the tree.
                    visit(child, root, barred | {child.resolve()})
            elif is_wanted(child):
                listing.entries.append(Entry(child, as_text(child.relative_to(root).as_posix())))
            else:
                listing.skipped += 1

    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if isinstance(given, Entry):
            listing.entries.append(given)
            continue
        if not isinstance(given, str | os.PathLike):
            raise QueryError(f"a batch takes paths, not {type(given).__name__}. Pass those singly.")
        path, before = Path(given), len(listing.entries)
        if given == "":  # An unset shell variable gives this, and Path would read it as ".".
            raise MediaError("a path is empty. Name a file or a folder.")
        if not os.path.isdir(path):  # noqa: PTH112
            listing.entries.append(Entry(path, as_text(path.name)))
            continue
        visit(path, path, {folder.resolve() for folder in (path, without) if folder})
        if len(listing.entries) == before:
            listing.entries.append(Entry(path, "", f"holds no {noun}. Check the path."))
    return listing


def _may_be_media(path: Path, decoder: Decoder) -> bool:
    try:
        if path.exists() and not path.is_file():  # Opening a pipe could wait for ever.
            return False
        with path.open("rb") as file:
            return decoder.recognises(file, path.name)
    except OSError:
        return True  # It cannot be read, which is reported when its turn comes.


def class_of(path: Path) -> str:
    """A file's class in a data set that has a folder for each: the name of its folder."""
    return as_text(Path(os.path.normpath(path.absolute())).parent.name).casefold()
