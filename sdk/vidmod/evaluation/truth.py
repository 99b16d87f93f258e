"""Reading the true copies, and the pairs to leave out."""

from pathlib import Path

from vidmod.evaluation.metrics import Claim, Pair
from vidmod.tables.file_names import Names
from vidmod.tables.reader import Row, read_table
from vidmod.tables.vsc import PAIR_COLUMNS, TIME_COLUMNS
from vidmod_core import QueryError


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
    return queries.find(row, "query_id").id, refs.find(row, "ref_id").id
