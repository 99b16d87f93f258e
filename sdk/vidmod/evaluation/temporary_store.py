"""The temporary store that an evaluation runs in."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vidmod._support.progress import Track
from vidmod.deployments.load import DeploymentLike, choose_plan
from vidmod.media.sources import PathLike
from vidmod.media.walk import Entry
from vidmod.results import Failed
from vidmod.store import Store
from vidmod_core import DeploymentError, QueryError


@contextmanager
def trial_store(preset: str | None, deployment: DeploymentLike | None) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        if choose_plan(preset, deployment).deployment.catalog:
            raise DeploymentError(
                "an evaluation would add its items to the shared catalog. "
                "Use a deployment without `catalog`."
            )
        store.init(preset=preset, deployment=deployment)
        # With a known secret, uploads are sampled as in any store, and yet alike in every run.
        store._engine.catalog.database.set("store_id", "evaluation")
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
    """Bank the items, and return what went wrong, by file."""
    outcomes = store.add_many(items, advise=False, track=track)
    return {failed.source: failed.error for failed in outcomes if isinstance(failed, Failed)}
