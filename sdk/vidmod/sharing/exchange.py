"""Exporting and importing, in whichever format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

from vidmod.banks.committing import prepare
from vidmod.engine import Engine
from vidmod.media.sources import as_text
from vidmod.media.walk import Files, list_files
from vidmod.results import Added, Failed
from vidmod.sharing import archive, hashes
from vidmod_core import ItemError, QueryError

ExportFormat = Literal["features", "vpdq-text", "vpdq-json"]


def export_bank(engine: Engine, bank: str, path: Path, format: ExportFormat) -> int:
    if format not in get_args(ExportFormat):
        raise QueryError(f'no format "{format}" (known: {", ".join(get_args(ExportFormat))}).')
    if format == "features":
        return archive.export_features(engine, bank, path)
    lists = hashes.export_lists(engine, bank, path, "json" if format == "vpdq-json" else "text")
    return len(list(lists))


def import_all(
    engine: Engine, paths: Files, bank: str | None, purpose: str | None, replace: bool
) -> Iterator[Added | Failed]:
    taken: set[str] = set()
    for entry in list_files(paths, lambda path: not path.name.startswith("."), "files").entries:
        path = entry.path
        try:
            if entry.error:
                raise QueryError(entry.error)
            with path.open("rb") as file:
                is_archive = file.read(len(archive.MAGIC)) == archive.MAGIC
            if is_archive:
                yield from archive.import_features(engine, path, bank, purpose, replace)
                continue
            id = hashes.id_of_list(entry.id)
            request = prepare(bank or "default", id, None, purpose, replace and id not in taken)
            yield hashes.import_list(engine, path, request)
            taken.add(id)
        except OSError as error:
            yield Failed(source=as_text(path), error=f"cannot be read: {error.strerror}.")
        except (ItemError, QueryError) as error:
            yield Failed(source=as_text(path), error=str(error))
