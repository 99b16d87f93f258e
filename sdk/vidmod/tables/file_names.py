"""Finding the file that a cell of a table names."""

import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from vidmod.media.walk import Entry
from vidmod.tables.reader import Row
from vidmod_core import QueryError


class FileFinder:
    """Finds which of some files a cell names.

    A cell may leave out the suffix and the outer folders. The folders that it does give must agree
    with those in the file's id.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_name: dict[str, list[tuple[PurePosixPath, Entry]]] = defaultdict(list)
        for entry in entries:
            path = _normalised(entry.id)
            for name in {path.name, path.stem}:
                self._by_name[name].append((path, entry))

    def find(self, row: Row, column: str) -> Entry:
        """Return the file that fits the cell best. Raise QueryError if none fits, or if two tie."""
        text = row.cells[column]
        name = _normalised(text)
        cell_folders = name.parent.parts[::-1]
        # A file ranks higher if the cell has its suffix, then if more of their innermost folders
        # agree, and then if the cell has exactly the folders of its id.
        fits: dict[tuple[bool, int, bool], list[Entry]] = defaultdict(list)
        for path, entry in self._by_name.get(name.name, []):
            file_folders = _normalised(os.path.normpath(entry.path.absolute())).parent.parts[::-1]
            agreeing = sum(takewhile(bool, map(operator.eq, cell_folders, file_folders)))
            if agreeing >= min(len(cell_folders), max(1, len(path.parent.parts))):
                fits[path.name == name.name, agreeing, path.parent == name.parent].append(entry)
        if not fits:
            raise QueryError(
                f'{row.place}: {column} "{text}" is not in its folder. '
                "Add the file, or correct the name."
            )
        best, *others = fits[max(fits)]
        if others:
            both = f"{best.name} and {others[0].name}"
            raise QueryError(f'{row.place}: "{text}" fits {both}. Give its path and suffix.')
        return best


def _normalised(name: str) -> PurePosixPath:
    """Spell a path in one way, whichever system wrote it.

    Windows uses backslashes, and macOS stores an accent as a character of its own.
    """
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
