"""Reading and writing Meta's vPDQ hash lists.

The text format has a line `frame,quality,hash,seconds` for each frame. The JSON format is an array
of strings, each of which is `hash,quality,seconds`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vidmod.tables.reader import read_lines
from vidmod_core import QueryError

Format = Literal["text", "json"]
MIN_QUALITY = 50  # Meta's matchers drop a hash whose quality is lower than this.
_MAX_SECONDS = 1e6
_HEX = re.compile(r"[0-9a-f]{64}")


class FrameHash(NamedTuple):
    """The PDQ hash of one frame."""

    hex: str
    """The 256 bits of the hash, as 64 lower-case hex digits."""
    quality: int
    """How much detail the frame has, from 0 to 100."""
    seconds: float
    """When the frame is shown."""


def write_list(hashes: Sequence[FrameHash], format: Format) -> str:
    """Return the content of a hash list.

    The text format's frame numbers count the hashes rather than the video's frames. No matcher
    reads that column.
    """
    if format == "json":
        return json.dumps([f"{h.hex},{h.quality},{h.seconds:.3f}" for h in hashes]) + "\n"
    return "".join(f"{n},{h.quality},{h.hex},{h.seconds:.3f}\n" for n, h in enumerate(hashes))


def read_list(path: Path) -> list[FrameHash]:
    """Read a hash list in either format, and return its hashes in order of time.

    This also reads Meta's older JSON, which is an object keyed by frame number.
    """
    lines = read_lines(path)
    is_json = "".join(lines[:100]).lstrip().startswith(("[", "{"))
    rows = _json_rows(path, "".join(lines)) if is_json else _text_rows(lines)
    hashes = sorted((_parse_hash(path, *row) for row in rows), key=lambda found: found.seconds)
    if not hashes:
        raise QueryError(f"{path} lists no hashes. Name a vPDQ list that has some.")
    return list(_spread_rounded_times(hashes))


def _text_rows(lines: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip(",; \t\r\n"):
            cells = [cell.strip(' "') for cell in re.split("[,;\t]", line.strip(",; \t\r\n"))]
            yield f"line {number}", [cells[2], cells[1], cells[3]] if len(cells) == 4 else []


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, list[Any]]]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise QueryError(f"{path} is not valid JSON: {error}.") from error
    for number, entry in enumerate(value.values() if isinstance(value, dict) else value, 1):
        if isinstance(entry, dict):
            yield f"entry {number}", [entry.get(key) for key in ("hash", "quality", "timestamp")]
        else:
            yield f"entry {number}", str(entry).split(",")


def _parse_hash(path: Path, place: str, cells: list[Any]) -> FrameHash:
    try:
        text, quality, seconds = cells
        found = FrameHash(text.strip().lower(), int(quality), float(seconds))
        if (
            _HEX.fullmatch(found.hex)
            and 0 <= found.quality <= 100
            and 0 <= found.seconds < _MAX_SECONDS
        ):
            return found
    except (ValueError, TypeError, AttributeError, OverflowError):
        pass
    raise QueryError(
        f"{path}, {place} is not a vPDQ hash. Write frame,quality,hash,seconds in a text list, "
        "or hash,quality,seconds in JSON. A hash has 64 hex digits, a quality is from 0 to 100, "
        "and seconds are a number such as 1.5."
    )


def _spread_rounded_times(hashes: Sequence[FrameHash]) -> Iterator[FrameHash]:
    """Give distinct times back to frames whose times were rounded to the same value.

    Meta's JSON keeps three significant digits, so from 100 seconds on, several frames can share a
    time. They are spread evenly over the seconds that round to it.
    """
    groups = [list(group) for _, group in groupby(hashes, key=lambda found: found.seconds)]
    for number, group in enumerate(groups):
        at = group[0].seconds
        if len(group) == 1 or at < 100:
            yield from group
            continue
        step = 10.0 ** (len(str(int(at))) - 3)  # Times were rounded to a multiple of this.
        first = max(at - step / 2, (groups[number - 1][0].seconds + at) / 2 if number else 0)
        for place, found in enumerate(group):
            yield found._replace(seconds=first + place * (at + step / 2 - first) / len(group))
