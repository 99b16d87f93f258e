"""Reading a manifest, which is a table of the files to add to a store."""

from pathlib import Path

from vidmod.media.sources import PathLike
from vidmod.media.walk import Entry
from vidmod.tables.reader import Row, read_table
from vidmod_core import QueryError

_PATH_COLUMN_NAMES = ("path", "file", "file_path", "filename", "file_name", "video")


def read_manifest(path: PathLike) -> list[Entry]:
    """Read a CSV file that lists videos, and return entries to pass to `Store.add_many`.

    The column `path` names a file, relative to the manifest's folder. The columns `id` and `bank`
    are optional, and every other column becomes metadata, as text. Raises QueryError, with the
    line and the cause, if the table cannot be read.
    """
    table = Path(path)
    rows = read_table(table, ["path"], aliases=dict.fromkeys(_PATH_COLUMN_NAMES, "path"))
    if not rows:
        raise QueryError(f"{table} has no files under its header. List one on each line.")
    return [_entry(row, table.parent) for row in rows]


def _entry(row: Row, folder: Path) -> Entry:
    cells = {column: text for column, text in row.cells.items() if text}
    written = cells.pop("path")
    name = Path(written.replace("\\", "/"))  # Windows separates folders with backslashes.
    is_outside_folder = name.is_absolute() or ".." in name.parts
    id = cells.pop("id", name.name if is_outside_folder else name.as_posix())
    return Entry(folder / name, id, bank=cells.pop("bank", None), metadata=dict(cells))
