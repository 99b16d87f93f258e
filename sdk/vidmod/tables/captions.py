"""Reading a table of captions, for training and for evaluation."""

from collections.abc import Sequence
from pathlib import Path

from vidmod.media.walk import Entry
from vidmod.tables.file_names import FileFinder
from vidmod.tables.reader import Row, read_table
from vidmod_core import Caption, QueryError, Span

_MAX_PROBLEMS_SHOWN = 10


def read_captions(path: Path, videos: Sequence[Entry]) -> list[Caption]:
    """Read a table with the columns `video` and `caption`, and optionally `start` and `end`.

    Each row must name one of `videos`. One QueryError lists the first ten rows that are wrong.
    """
    finder, captions, problems = FileFinder(videos), [], []
    for row in read_table(path, ["video", "caption"]):
        try:
            text = " ".join(row.cells["caption"].split())
            captions.append(Caption(finder.find(row, "video").path, text, _span(row), row.place))
        except QueryError as error:
            problems.append(str(error))
    if more := problems[_MAX_PROBLEMS_SHOWN:]:
        problems[_MAX_PROBLEMS_SHOWN:] = [f"There are more rows with mistakes: {len(more)}."]
    if problems or not captions:
        raise QueryError(
            "\n  ".join(problems) or f"{path} has no captions under its header. Add some."
        )
    return captions


def _span(row: Row) -> Span | None:
    """Return the seconds that the caption describes, or None if the row gives no times."""
    given = [column for column in ("start", "end") if row.cells.get(column)]
    if not given:
        return None
    if len(given) == 1:
        raise QueryError(f"{row.place} has only its {given[0]}. Give start and end, or neither.")
    start, end = row.number("start"), row.number("end")
    if not 0 <= start < end:
        raise QueryError(f"{row.place}: the moment must start at 0 or later, and before its end.")
    return start, end
