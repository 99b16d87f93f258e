"""Reading a table of the files to bank."""

from pathlib import Path

from vidmod.media.sources import PathLike
from vidmod.media.walk import Entry
from vidmod.tables.reader import Row, read_table
from vidmod_core import QueryError

_FILE_COLUMNS = ("path", "file", "file_path", "filename", "file_name", "video")


def read_manifest(path: PathLike) -> list[Entry]:
    """The rows of a CSV file, for `Store.add_many`.

    The column `path` names a file, relative to the manifest. `id` and `bank` are optional, and
    every other column becomes metadata, as text.
    """
    table = Path(path)
    rows = read_table(table, ["path"], aliases=dict.fromkeys(_FILE_COLUMNS, "path"))
    if not rows:
        raise QueryError(f"{table} has no files under its header.")
    return [_entry(row, table.parent) for row in rows]


def _entry(row: Row, folder: Path) -> Entry:
    cells = {column: text for column, text in row.cells.items() if text}
    written = cells.pop("path")
    name = Path(written.replace("\\", "/"))  # as Windows writes it
    outside = name.is_absolute() or ".." in name.parts
    id = cells.pop("id", name.name if outside else name.as_posix())
    return Entry(folder / name, id, bank=cells.pop("bank", None), metadata=dict(cells))
