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


class Names:
    """A name may lack the suffix and the outer folders, but contradicts none of the file's id."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_name: dict[str, list[tuple[PurePosixPath, Entry]]] = defaultdict(list)
        for entry in entries:
            path = _path(entry.id)
            for name in {path.name, path.stem}:
                self._by_name[name].append((path, entry))

    def find(self, row: Row, column: str) -> Entry:
        text = row.cells[column]
        name = _path(text)
        given = name.parent.parts[::-1]
        fits: dict[tuple[bool, int, bool], list[Entry]] = defaultdict(list)
        for path, entry in self._by_name.get(name.name, []):
            real = _path(os.path.normpath(entry.path.absolute())).parent.parts[::-1]
            shared = sum(takewhile(bool, map(operator.eq, given, real)))  # innermost folders
            if shared >= min(len(given), max(1, len(path.parent.parts))):
                fits[path.name == name.name, shared, path.parent == name.parent].append(entry)
        if not fits:
            raise QueryError(
                f'{row.place}: {column} "{text}" is not in its folder. Add or correct it.'
            )
        best, *others = fits[max(fits)]
        if others:
            both = f"{best.name} and {others[0].name}"
            raise QueryError(f'{row.place}: "{text}" fits {both}. Give its path and suffix.')
        return best


def _path(name: str) -> PurePosixPath:
    """macOS spells accents in file names otherwise than a keyboard does."""
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
