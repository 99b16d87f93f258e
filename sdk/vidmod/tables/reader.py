"""Reading text files and CSV tables as editors and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidmod_core import QueryError

_MOST_BYTES = 256 << 20
_MOST_TITLE_LINES = 20
_END = "\0"  # which no file that was read holds


def read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise QueryError(f"{path} is over {_MOST_BYTES >> 20} MB. Split it.")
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


def read_table(
    path: Path, columns: Sequence[str], aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """The rows under the first line that names all these columns, each with all of them filled.

    An alias stands in for a column that the header lacks.
    """
    lines = read_lines(path)
    try:
        for first, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
            for delimiter in ",;\t|":
                written = _names(
                    next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                )
                header = list(written)
                for alias, column in (aliases or {}).items():
                    if alias in header and column not in header:
                        header[header.index(alias)] = column
                if all(header.count(column) == 1 for column in columns):
                    records = _records(path, lines, first, delimiter)
                    below = (record for record in records if _names(record[1]) != written)
                    return [_row(*r, header, columns, delimiter) for r in below if any(r[1])]
    except csv.Error as error:
        raise QueryError(f"{path} is not CSV: {error}.") from error
    raise QueryError(f"{path} needs a header line that names each of {', '.join(columns)} once.")


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _row(
    place: str, cells: list[str], header: list[str], columns: Sequence[str], delimiter: str
) -> Row:
    if any(cells[len(header) :]):
        raise QueryError(f'{place} has too many cells. Quote any that holds "{delimiter}".')
    named: dict[str, str] = {}
    for number, (name, cell) in enumerate(zip(header, cells, strict=False), 1):
        if named.get(name) and cell and cell != named[name]:
            raise QueryError(f'{place} has two cells under "{name}". Rename one of the columns.')
        named[name or f"column_{number}"] = cell or named.get(name, "")
    if missing := [column for column in columns if not named.get(column)]:
        raise QueryError(f"{place} has no {missing[0]}. Fill it in, or delete the line.")
    return Row(place, named)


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
