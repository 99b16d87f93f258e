"""Writing matches in the columns of the 2022 Video Similarity Challenge (VSC22)."""

import csv
from pathlib import Path, PurePosixPath
from typing import Self

from vidmod._support.atomic_write import check_output
from vidmod.media.sources import PathLike
from vidmod.results import Verdict
from vidmod_core import QueryError

PAIR_COLUMNS = ("query_id", "ref_id")
TIME_COLUMNS = ("query_start", "query_end", "ref_start", "ref_end")


class MatchWriter:
    """Writes matches to a CSV file in the columns of VSC22, as `vidmod check --csv` does.

    The columns are `query_id,ref_id,score,query_start,query_end,ref_start,ref_end`. Each match is
    one row. A file that could not be checked may have no row, so read each verdict's status too.

    ```python
    with vidmod.MatchWriter("matches.csv", include_weak=True, plain_ids=True) as writer:
        for verdict in store.check_many("queries", include_weak=True):
            writer.write(verdict)
    ```
    """

    def __init__(
        self, path: PathLike, *, include_weak: bool = False, plain_ids: bool = False
    ) -> None:
        """Create or overwrite the file, and write its header.

        `include_weak` also writes the matches that are not flagged, and adds a column `flagged`
        that holds 1 or 0.

        `plain_ids` writes a file that the challenge's own scorer reads. Ids lose their folders and
        their suffix, so `queries/Q100001.mp4` becomes `Q100001`, and there is no `flagged` column.
        The scorer requires a query's id to start with Q and an item's with R. A name that is a
        number gets the id that the scorer would give it: the query `7.mp4` becomes `Q000007`.

        Raises QueryError if the folder is missing, or if `path` holds another kind of file.
        """
        path = Path(path)
        if not (path.is_fifo() or path.is_char_device()):
            check_output(path, (".csv",), PAIR_COLUMNS[0].encode())
        self._include_weak, self._plain_ids = include_weak, plain_ids
        self._has_flagged_column = include_weak and not plain_ids
        self._owners: dict[str, str] = {}  # For each plain id, the file or item that has it.
        self._file = path.open("w", newline="", encoding="utf-8")
        self._writer = csv.writer(self._file)
        header = [*PAIR_COLUMNS, "score", *TIME_COLUMNS]
        self._writer.writerow([*header, "flagged"] if self._has_flagged_column else header)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. Leaving a `with` block does this too."""
        self._file.close()

    def write(self, verdict: Verdict) -> None:
        """Write a verdict's matches, and flush them to the file.

        With `plain_ids`, this raises QueryError if the scorer would reject an id, or if two files
        would get the same id. None of that verdict's matches is then written.
        """
        query_id = self._id_of(verdict.query, verdict.query_bank, "Q")
        rows = []
        for match in verdict.matches:
            if match.flagged or self._include_weak:
                times = match.query_start, match.query_end, match.item_start, match.item_end
                row = [query_id, self._id_of(match.item, match.bank, "R"), match.score, *times]
                rows.append([*row, int(match.flagged)] if self._has_flagged_column else row)
        self._writer.writerows(rows)
        self._file.flush()

    def _id_of(self, name: str, bank: str | None, first_letter: str) -> str:
        if not self._plain_ids:
            return _escape_formula(name)
        owner = f'"{name}" in the bank "{bank}"' if bank else f'"{name}"'
        plain_id = PurePosixPath(name.replace("\\", "/")).stem
        if plain_id.isascii() and plain_id.isdigit():
            plain_id = first_letter + plain_id.lstrip("0").zfill(6)
        if not plain_id.startswith(first_letter):
            raise QueryError(
                f"the VSC22 scorer would reject {owner}, because its name neither starts with "
                f"{first_letter} nor is a number. Give it the name that the ground truth uses, "
                "or write the file without plain ids."
            )
        if self._owners.setdefault(plain_id, owner) != owner:
            raise QueryError(
                f'{self._owners[plain_id]} and {owner} would both get the id "{plain_id}". '
                "Rename one of them, or write the file without plain ids."
            )
        return plain_id


def _escape_formula(cell: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
