"""Exporting and importing, in whichever format."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, get_args

from vidmod.banks import adding
from vidmod.engine import Engine
from vidmod.media.sources import PathLike, as_text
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
    engine: Engine, paths: Iterable[PathLike], bank: str | None, purpose: str | None, replace: bool
) -> Iterator[Added | Failed]:
    taken: set[str] = set()
    for path, name in (found for given in paths for found in _files(given)):
        try:
            with path.open("rb") as file:
                is_archive = file.read(len(archive.MAGIC)) == archive.MAGIC
            if is_archive:
                yield from archive.import_features(engine, path, bank, purpose, replace)
                continue
            id = hashes.id_of_list(name)
            request = adding.prepare(
                bank or "default", id, None, purpose, replace and id not in taken
            )
            yield hashes.import_list(engine, path, request)
            taken.add(id)
        except IsADirectoryError:
            yield Failed(source=as_text(path), error="holds no files. Check the path.")
        except OSError as error:
            yield Failed(source=as_text(path), error=f"cannot be read: {error.strerror}.")
        except (ItemError, QueryError) as error:
            yield Failed(source=as_text(path), error=str(error))


def _files(given: PathLike) -> list[tuple[Path, str]]:
    """Each file with its name below the folder given. Hidden files are left out."""
    if given == "":
        raise QueryError("a path is empty. Name a file or a folder.")
    root = Path(given)
    unreadable: list[OSError] = []
    paths = [
        Path(folder, name)
        for folder, _, names in (os.walk(root, onerror=unreadable.append) if root.is_dir() else ())
        for name in names
        if not name.startswith(".")
    ]
    paths += [Path(error.filename) for error in unreadable]
    named = [(path, as_text(path.relative_to(root).as_posix())) for path in sorted(paths)]
    return named or [(root, as_text(root.name))]
