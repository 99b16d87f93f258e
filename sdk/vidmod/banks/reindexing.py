"""Building a store's indexes anew, for its own deployment or for another. All or nothing."""

import logging
import uuid
from contextlib import closing, suppress

from vidmod._support.progress import Track, untracked
from vidmod.banks.completing import Completer, FetchSource
from vidmod.engine import Engine
from vidmod.policies.moving import PolicyMover
from vidmod.results import Item
from vidmod.storage import audit
from vidmod.storage.coverage import is_unheard, lanes_in_use
from vidmod.storage.folder import settings_for
from vidmod.storage.indexes.abandoned import note_abandoned
from vidmod.storage.indexes.generation import Generation
from vidmod_core import DeploymentError, StoreError, VidmodError
from vidmod_core.plan import Plan

log = logging.getLogger(__name__)
_ROUNDS = 10
_WAIT_SECONDS = 5  # for a process that is only erasing old indexes


def reindex(
    engine: Engine, plan: Plan, fetch: FetchSource | None, skip_missing: bool, track: Track
) -> list[Item]:
    """Returns the items that were skipped. Others can use and change the store meanwhile."""
    database, shared = engine.catalog.database, plan.deployment.catalog
    database.check_writable()
    if (shared.url if shared else engine.folder.catalog) != database.place:
        raise DeploymentError(
            "reindex keeps the catalog where it is, and this deployment names another. "
            "To move it, `vidmod export` the banks and `vidmod import` them into a new store."
        )
    before = None
    try:
        with database.reindexing(_WAIT_SECONDS) as has_turn:
            if not has_turn:
                raise StoreError("another process is reindexing this store. Wait for it to finish.")
            with suppress(VidmodError):  # A deployment that no longer loads is a reason to reindex.
                before = engine.pipeline().plan
            with closing(Completer(engine, plan, before, fetch, skip_missing)) as completer:
                _move(engine, plan, before, completer, track)
    except BaseException:
        with suppress(VidmodError):
            engine.indexes.settle()  # This erases the indexes that were being built.
        raise
    # Opening the new indexes mends them with the changes made meanwhile, and erases the old ones.
    engine.indexes.open(list(lanes_in_use(plan, engine.catalog.held_coverages()).values()))
    held = engine.catalog.held_coverages() if plan.deployment.sounds else ()
    if any(is_unheard(coverage, plan) for coverage in held):
        log.warning("the sound of some items could not be read. `vidmod info` counts them.")
    log.info("reindexed %s, skipping %d items", engine.folder.path, len(completer.skipped))
    return completer.skipped


def _move(
    engine: Engine, plan: Plan, before: Plan | None, completer: Completer, track: Track
) -> None:
    """New features and indexes are written beside the old, and one commit moves to them."""
    catalog, database = engine.catalog, engine.catalog.database

    def generation(name: str, plan: Plan) -> Generation:
        return Generation(name, plan, catalog, engine.folder.indexes, engine.component_lock)

    new = generation(uuid.uuid4().hex, plan)
    old = generation(database.settings()["generation"], before) if before else None
    try:
        policies = PolicyMover(catalog, completer.pipeline)
        policies.prepare()
        completer.run(track)
        note_abandoned(new)
        with closing(new):
            for place in new.used_places:
                new.open(place)
        engine.folder.stage(plan, new.name)
        # Items that others add meanwhile are read outside the commit, which would block writers.
        # Only if they keep coming does the last round read them inside it.
        for rounds_left in reversed(range(_ROUNDS)):
            with database.writing():
                if not (rounds_left and completer.is_behind()):
                    completer.run(untracked)
                    policies.commit()
                    catalog.trim_features(plan)
                    completer.disable_skipped()
                    for name, value in settings_for(plan, new.name).items():
                        database.set(name, value)
                    if old:
                        note_abandoned(old)
                    details = {"skipped": len(completer.skipped)}
                    audit.record(database, "store.reindexed", {}, details)
                    return
            completer.run(track)
    except BaseException:
        with suppress(VidmodError), database.writing():
            # The commit may have gone through, so the store is asked which plan it has.
            catalog.trim_features(engine.pipeline().plan)
        raise
