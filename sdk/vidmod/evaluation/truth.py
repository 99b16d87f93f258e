"""Reading truth files, whose ids may lack the folders and the suffix of the files they name."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from vidmod.evaluation.metrics import Claim, Pair
from vidmod.sources import Entry
from vidmod.tables import Row, read_table
from vidmod.vsc import PAIR_COLUMNS, TIME_COLUMNS
from vidmod_core import QueryError


class Names:
    """The files of one folder, by any name that tells them apart."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._ids: dict[str, set[str]] = defaultdict(set)
        for entry in entries:
            for alias in _aliases(entry.id):
                self._ids[alias].add(entry.id)

    def find(self, row: Row, column: str) -> str:
        name = row.cells[column]
        for alias in _aliases(name.replace("\\", "/")):
            if len(ids := self._ids.get(alias, set())) == 1:
                return next(iter(ids))
            if ids:
                fits = " and ".join(sorted(ids)[:2])
                raise QueryError(f'{row.place}: "{name}" fits {fits}. Give its path and suffix.')
        raise QueryError(f'{row.place}: {column} "{name}" is not in its folder. Add or correct it.')


def _aliases(name: str) -> list[str]:
    """From the most exact to the least."""
    path = PurePosixPath(name)
    return [name, str(path.parent / path.stem), path.name, path.stem]


def read_truth(path: Path, queries: Names, refs: Names) -> list[Claim]:
    claims = []
    for row in read_table(path, PAIR_COLUMNS + TIME_COLUMNS):
        query_start, query_end, ref_start, ref_end = map(row.number, TIME_COLUMNS)
        if not (0 <= query_start <= query_end and 0 <= ref_start <= ref_end):
            raise QueryError(f"{row.place}: a segment starts before 0 or after its end.")
        pair = _pair(row, queries, refs)
        claims.append(Claim(pair, (query_start, query_end), (ref_start, ref_end)))
    return claims


def read_pairs(path: Path, queries: Names, refs: Names) -> set[Pair]:
    return {_pair(row, queries, refs) for row in read_table(path, PAIR_COLUMNS)}


def _pair(row: Row, queries: Names, refs: Names) -> Pair:
    return queries.find(row, "query_id"), refs.find(row, "ref_id")
