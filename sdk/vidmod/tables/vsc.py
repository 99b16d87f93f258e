"""Writing matches in the columns of the 2022 Video Similarity Challenge."""

import csv
from pathlib import Path
from typing import Self

from vidmod._support.atomic_write import check_output
from vidmod.results import Verdict

PAIR_COLUMNS = ("query_id", "ref_id")
TIME_COLUMNS = ("query_start", "query_end", "ref_start", "ref_end")


class MatchWriter:
    """Flagged matches; or, `with_weak`, all of them and a column that tells which is which."""

    def __init__(self, path: Path, with_weak: bool) -> None:
        if not (path.is_fifo() or path.is_char_device()):
            check_output(path, (".csv",), PAIR_COLUMNS[0].encode())
        self._with_weak = with_weak
        self._file = path.open("w", newline="", encoding="utf-8")
        self._writer = csv.writer(self._file)
        self._writer.writerow([*PAIR_COLUMNS, "score", *TIME_COLUMNS] + ["flagged"] * with_weak)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, verdict: Verdict) -> None:
        for m in verdict.matches:
            if m.flagged or self._with_weak:
                times = m.query_start, m.query_end, m.item_start, m.item_end
                row = [_as_text(verdict.query), _as_text(m.item), m.score, *times]
                self._writer.writerow(row + [int(m.flagged)] * self._with_weak)
        self._file.flush()


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
