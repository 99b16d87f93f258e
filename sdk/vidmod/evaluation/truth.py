"""Reading the table of true copies, and the table of pairs that an evaluation ignores."""

from pathlib import Path

from vidmod.evaluation.metrics import CopiedSegment, Pair
from vidmod.tables.file_names import FileFinder
from vidmod.tables.reader import Row, read_table
from vidmod.tables.vsc import PAIR_COLUMNS, TIME_COLUMNS
from vidmod_core import QueryError


def read_truth(path: Path, queries: FileFinder, refs: FileFinder) -> list[CopiedSegment]:
    """Read the true copies from a table in the columns of VSC22."""
    segments = []
    for row in read_table(path, PAIR_COLUMNS + TIME_COLUMNS):
        query_start, query_end, ref_start, ref_end = map(row.number, TIME_COLUMNS)
        if not (0 <= query_start <= query_end and 0 <= ref_start <= ref_end):
            raise QueryError(
                f"{row.place}: a segment must start at 0 or later, and not after its end."
            )
        pair = _pair(row, queries, refs)
        segments.append(CopiedSegment(pair, (query_start, query_end), (ref_start, ref_end)))
    return segments


def read_pairs(path: Path, queries: FileFinder, refs: FileFinder) -> set[Pair]:
    """Read a table with the columns `query_id` and `ref_id`."""
    return {_pair(row, queries, refs) for row in read_table(path, PAIR_COLUMNS)}


def _pair(row: Row, queries: FileFinder, refs: FileFinder) -> Pair:
    return queries.find(row, "query_id").id, refs.find(row, "ref_id").id
