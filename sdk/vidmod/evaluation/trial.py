"""The temporary store that an evaluation runs in."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vidmod.progress import Track
from vidmod.sources import Entry, PathLike
from vidmod.store import Store
from vidmod_core import MediaError, QueryError


@contextmanager
def trial_store(preset: str | None, deployment: PathLike | None) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        store.init(preset=preset, deployment=deployment)
        yield store


def entries_in(store: Store, folder: PathLike) -> list[Entry]:
    if not Path(folder).is_dir():
        raise QueryError(f"{folder} is not a folder. Check the path.")
    entries = store.walk([folder]).entries
    for entry in entries:
        if entry.error:
            raise QueryError(f"{entry.name}: {entry.error}")
    return entries


def add_all(store: Store, items: Sequence[Entry], track: Track) -> dict[str, str]:
    """What went wrong, by file."""
    errors = {}
    for entry in track(items, "adding", len(items)):
        try:
            store.add(entry.path, id=entry.id)
        except MediaError as error:
            errors[entry.name] = str(error)
    return errors
