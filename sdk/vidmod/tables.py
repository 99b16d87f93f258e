"""Reading text files and CSV tables as editors and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidmod_core import QueryError

_MOST_TITLE_LINES = 20
_END = "\0"  # which no file that was read holds


def read_lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except OSError as error:
        raise QueryError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise QueryError(f"{path} is not text in UTF-8. Save it as UTF-8.") from error
    return [f"{line}\n" for line in text.split("\n")]


@dataclass(frozen=True)
class Row:
    place: str  # file and line, for messages
    cells: dict[str, str]

    def number(self, column: str) -> float:
        """A number with a decimal point or a decimal comma."""
        text = self.cells[column]
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise QueryError(f'{self.place}: {column} "{text}" is ambiguous. Use a decimal point.')
        try:
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise QueryError(f'{self.place}: {column} is "{text}". Write a plain number, as 12.5.')


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first line that names all these columns, each with all of them filled."""
    lines = read_lines(path)
    try:
        for first, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
            for delimiter in ",;\t|":
                header = _names(
                    next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                )
                if all(header.count(column) == 1 for column in columns):
                    return _rows(path, lines, first, delimiter, header, columns)
    except csv.Error as error:
        raise QueryError(f"{path} is not CSV: {error}.") from error
    raise QueryError(f"{path} needs a header line that names each of {', '.join(columns)} once.")


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _rows(
    path: Path,
    lines: list[str],
    first: int,
    delimiter: str,
    header: list[str],
    columns: Sequence[str],
) -> list[Row]:
    rows = []
    for place, cells in _records(path, lines, first, delimiter):
        if not any(cells) or _names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise QueryError(f'{place} has too many cells. Quote any that holds "{delimiter}".')
        named = dict(zip(header, cells, strict=False))
        if missing := [column for column in columns if not named.get(column)]:
            raise QueryError(f"{place} has no {missing[0]}. Fill it in, or delete the line.")
        rows.append(Row(place, named))
    return rows


def _records(
    path: Path, lines: list[str], first: int, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Each record after the header, with the place where it starts."""
    # An open quote would swallow the rest of the file. This last line tells whether one did.
    reader = csv.reader([*lines[first:], _END], delimiter=delimiter, skipinitialspace=True)
    place = f"{path}, line {first + 1}"
    for raw in reader:
        if raw == [_END]:
            return
        if raw and raw[-1].endswith(_END):
            raise QueryError(f"{place} opens a quote that is never closed. Close it or delete it.")
        yield place, [cell.strip() for cell in raw]
        place = f"{path}, line {first + reader.line_num + 1}"
