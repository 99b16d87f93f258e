"""Reading text files and CSV tables as editors and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidmod_core import QueryError

_MAX_BYTES = 256 << 20
_MAX_TITLE_LINES = 20
_END_MARK = "\0"  # No line can hold this character, because `read_lines` refuses files that do.
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def read_lines(path: Path) -> list[str]:
    """Read a UTF-8 text file. Every line that is returned ends with a newline."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise QueryError(f"{path} is over {_MAX_BYTES >> 20} MB. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise QueryError(
                f"{path} has NUL characters, so it is not plain text. Save it as UTF-8."
            )
    except OSError as error:
        raise QueryError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise QueryError(f"{path} is not text in UTF-8. Save it as UTF-8.") from error
    return [f"{line}\n" for line in text.split("\n")]


@dataclass(frozen=True)
class Row:
    """One row of a table."""

    place: str  # The file and the line, as messages name them.
    cells: dict[str, str]  # The keys are the normalised names of the columns.

    def number(self, column: str) -> float:
        """Read a cell as a number, which may have a decimal point or a decimal comma."""
        text = self.cells[column].translate(_FULL_WIDTH_TO_ASCII)
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise QueryError(f'{self.place}: {column} "{text}" is ambiguous. Use a decimal point.')
        try:
            # Python would read "1_5" as 15.
            if "_" not in text and math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise QueryError(f'{self.place}: {column} is "{text}". Write a plain number, such as 12.5.')


def read_table(
    path: Path, columns: Sequence[str], aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """Read the rows of a table that must have these columns, and a value in each of them.

    The header is the first line that names all the columns, so a title may come before it. Empty
    rows and repeats of the header are skipped. `aliases` maps other names to the columns that they
    stand for, and is used only when the header lacks the column itself.
    """
    lines = read_lines(path)
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if not filled:
        raise QueryError(f"{path} is empty. Write a header line, and the rows under it.")
    if lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
        lines = lines[: filled[-1]]  # The table was pasted with a Markdown fence around it.
    try:
        for header_line, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
            for delimiter in ",;\t|":
                written = _column_names(
                    next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                )
                header = list(written)
                for alias, column in (aliases or {}).items():
                    if alias in header and column not in header:
                        header[header.index(alias)] = column
                if all(header.count(column) == 1 for column in columns):
                    records = _records(path, lines, header_line, delimiter)
                    below = (record for record in records if _column_names(record[1]) != written)
                    return [_row(*r, header, columns, delimiter) for r in below if any(r[1])]
    except csv.Error as error:
        raise QueryError(f"{path} is not a CSV table: {error}. Save it as CSV.") from error
    raise QueryError(
        f"{path} needs a header line with these columns, once each: {', '.join(columns)}."
    )


def _column_names(cells: list[str]) -> list[str]:
    """Normalise a header's cells, so that "File Name" becomes "file_name"."""
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _row(
    place: str, cells: list[str], header: list[str], columns: Sequence[str], delimiter: str
) -> Row:
    if any(cells[len(header) :]):
        raise QueryError(
            f'{place} has too many cells. Put quotes around any cell that holds "{delimiter}".'
        )
    named: dict[str, str] = {}
    for number, (name, cell) in enumerate(zip(header, cells, strict=False), 1):
        if named.get(name) and cell and cell != named[name]:
            raise QueryError(f'{place} has two cells under "{name}". Rename one of the columns.')
        named[name or f"column_{number}"] = cell or named.get(name, "")
    if missing := [column for column in columns if not named.get(column)]:
        raise QueryError(f"{place} has no {missing[0]}. Fill it in, or delete the line.")
    return Row(place, named)


def _records(
    path: Path, lines: list[str], header_line: int, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield the cells of each record after the header, with the place where the record starts."""
    # A quote that is never closed takes in the rest of the file. We detect that by adding a last
    # line, which then turns up inside a cell.
    reader = csv.reader(
        [*lines[header_line:], _END_MARK], delimiter=delimiter, skipinitialspace=True
    )
    place = f"{path}, line {header_line + 1}"
    for raw in reader:
        if raw == [_END_MARK]:
            return
        if raw and raw[-1].endswith(_END_MARK):
            raise QueryError(f"{place} opens a quote that is never closed. Close it or delete it.")
        yield place, [cell.strip() for cell in raw]
        place = f"{path}, line {header_line + reader.line_num + 1}"
