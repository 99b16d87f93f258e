"""Reading a table of captions, for training and for evaluation."""

from collections.abc import Sequence
from pathlib import Path

from vidmod.media.walk import Entry
from vidmod.tables.file_names import Names
from vidmod.tables.reader import Row, read_table
from vidmod_core import Caption, QueryError

_MOST_PROBLEMS = 10


def read_captions(path: Path, videos: Sequence[Entry]) -> list[Caption]:
    """The columns are video and caption, and optionally start and end. Bad rows are all named."""
    names, captions, problems = Names(videos), [], []
    for row in read_table(path, ["video", "caption"]):
        try:
            text = " ".join(row.cells["caption"].split())
            captions.append(Caption(names.find(row, "video").path, text, _span(row), row.place))
        except QueryError as error:
            problems.append(str(error))
    if more := problems[_MOST_PROBLEMS:]:
        problems[_MOST_PROBLEMS:] = [f"and {len(more)} more"]
    if problems or not captions:
        raise QueryError("\n  ".join(problems) or f"{path} has no captions under its header.")
    return captions


def _span(row: Row) -> tuple[float, float] | None:
    given = [column for column in ("start", "end") if row.cells.get(column)]
    if not given:
        return None
    if len(given) == 1:
        raise QueryError(f"{row.place} has only its {given[0]}. Give start and end, or neither.")
    start, end = row.number("start"), row.number("end")
    if not 0 <= start < end:
        raise QueryError(f"{row.place}: the moment must start at 0 or later, and before its end.")
    return start, end
