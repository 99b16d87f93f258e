"""Building a store's indexes anew, for its own deployment or for another. All or nothing."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from vidmod._support.progress import Track
from vidmod.banks.adding import spool_streams
from vidmod.banks.thumbnails import THUMBNAILS
from vidmod.engine import Engine
from vidmod.media.sources import is_rereadable, open_unchanged
from vidmod.pipeline.stages import Pipeline
from vidmod.storage.catalog import StoredItem
from vidmod.storage.chunks import spooling
from vidmod.storage.folder import settings_for
from vidmod.storage.indexes import Indexes
from vidmod_core import DeploymentError, MediaError, StoreError, VidmodError
from vidmod_core.plan import Plan, Stream

log = logging.getLogger(__name__)
_MOST_NAMED = 10


def reindex(engine: Engine, plan: Plan, track: Track) -> None:
    """New features and indexes are written beside the old, and one commit moves to them."""
    database, folder, generation = engine.catalog.database, engine.folder, uuid.uuid4().hex
    shared = plan.deployment.catalog
    if (shared.url if shared else folder.catalog) != database.place:
        raise DeploymentError(
            "reindex keeps the catalog where it is, and this deployment names another. "
            "To move it, `vidmod export` the banks and `vidmod import` them into a new store."
        )
    with engine.lock, _alone(engine):
        old, former = database.settings(), None
        with suppress(VidmodError):  # a deployment that no longer loads is a reason to reindex
            former = engine.own_indexes
            former.close()
        indexes = Indexes(plan, engine.catalog, folder, generation)
        migration = _Migration(engine, plan, set(old["recipes"]))
        try:
            migration.discard_others()
            migration.run(track)
            with closing(indexes):
                indexes.open(list(plan.deployment.lanes.values()))
            folder.stage(plan, generation)
            with database.writing():
                migration.run(track)  # for what other hosts have added meanwhile
                for name, value in settings_for(plan, generation).items():
                    database.set(name, value)
                engine.catalog.features.keep_only({*plan.recipes, THUMBNAILS.recipe})
        except BaseException:
            with suppress(VidmodError):
                if database.settings()["generation"] != generation:
                    migration.discard_others()
                    indexes.drop(generation)
            raise
        else:
            _drop(former, old["generation"])
        finally:
            migration.pipeline.decoder.close()
            with suppress(VidmodError):
                folder.tidy(database.settings()["generation"])
            engine.forget_plan()


@contextmanager
def _alone(engine: Engine) -> Iterator[None]:
    """Two at once would discard each other's work."""
    if not engine.catalog.database.is_shared:
        engine.folder.claim()
    with engine.catalog.database.reindexing():
        yield


def _drop(indexes: Indexes | None, generation: str) -> None:
    try:
        if indexes:
            indexes.drop(generation)
    except VidmodError as error:
        log.warning("the old indexes are left over: %s", error)


class _Migration:
    """Gives every item the streams that a plan stores and the catalog lacks."""

    def __init__(self, engine: Engine, plan: Plan, stored: set[str]) -> None:
        self.catalog, self.pipeline, self.stored = engine.catalog, Pipeline(plan), stored
        self.missing = [stream for stream in plan.stored if stream.recipe not in stored]
        hashed = (lane.input for lane in plan.deployment.lanes.values() if lane.hash_lists)
        self.hashes: list[Stream] = plan.named(hashed)
        self._done: set[int] = set()

    def discard_others(self) -> None:
        self.catalog.features.keep_only({*self.stored, THUMBNAILS.recipe})

    def run(self, track: Track) -> None:
        records = [record for record in self.catalog.records() if record.key not in self._done]
        if faults := [fault for record in records if (fault := self._obstacle(record))]:
            more = [f"and {len(faults) - _MOST_NAMED} more"] * (len(faults) > _MOST_NAMED)
            raise StoreError(
                "\n  ".join(["nothing was changed, because of:", *faults[:_MOST_NAMED], *more])
                + "\n  Add these again from where they are now, or remove them."
            )
        for record in track(records, "reindexing", len(records)):
            if record.item.is_hash_list:
                self._copy_hashes(record)
            elif self.missing:
                self._describe(record)
            self._done.add(record.key)

    def _obstacle(self, record: StoredItem) -> str | None:
        if record.item.is_hash_list:
            return None if self.hashes else f"{_title(record)}: no lane would read this hash list."
        if self.missing and not is_rereadable(record.source or ""):
            return f"{_title(record)}: it has no source file that can be reached."
        return None

    def _copy_hashes(self, record: StoredItem) -> None:
        """PDQ is PDQ, whatever decodes for it. A list has the one stream."""
        features = self.catalog.features
        held = features.recipes(record.key)
        for old in list(held)[:1]:
            for recipe in {stream.recipe for stream in self.hashes} - held:
                chunks = features.chunks(record.key, old)
                features.put(record.key, (replace(chunk, recipe=recipe) for chunk in chunks))

    def _describe(self, record: StoredItem) -> None:
        limits = self.pipeline.plan.deployment.limits
        try:
            with open_unchanged(record.source, record.sha256, limits) as file, spooling() as spool:
                spool_streams(self.pipeline, file, self.missing, spool)
                if self.catalog.records([record.key]):  # unless another host has removed it
                    self.catalog.features.put(record.key, spool)
        except MediaError as error:
            raise StoreError(
                f"nothing was changed, because of {_title(record)}: {error}"
            ) from error


def _title(record: StoredItem) -> str:
    return f'"{record.item.item}" in bank "{record.item.bank}"'
