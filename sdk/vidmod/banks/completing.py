"""Giving items the features that a deployment stores and that they lack."""

import logging
from collections.abc import Callable
from dataclasses import replace

from vidmod._support.progress import Track
from vidmod.banks.adding import spool_file
from vidmod.engine import Engine
from vidmod.media.sources import Source, SourceGoneError, is_rereadable, open_unchanged
from vidmod.pipeline.stages import Pipeline
from vidmod.results import Item
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import (
    FALLBACK,
    HASH_LIST,
    ORIGINS,
    PICTURES,
    SOUND,
    Coverage,
    complete,
    fitting,
    is_checkable,
    is_sound_file,
    lacking,
    marked,
    sound_mark,
    streams_of,
    to_make,
)
from vidmod.storage.spool import spooling
from vidmod_core import MediaError, StoreError
from vidmod_core.plan import Plan

log = logging.getLogger(__name__)
_MOST_NAMED = 10
_REMEDY = (
    "Add these again from where they are now, or remove them. --skip-missing skips gone files."
)

FetchSource = Callable[[Item], Source | None]
"""Gives an item's file as a path, bytes or a binary file. None means where it was added from."""


class Completer:
    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        before: Plan | None,
        fetch: FetchSource | None,
        skip_missing: bool,
    ) -> None:
        """`before` is the store's plan until now, if that can still be loaded."""
        self._catalog, self._plan = engine.catalog, plan
        self.pipeline = Pipeline(plan, engine.component_lock)
        self._fetch, self._skip_missing = fetch, skip_missing
        self._present = set(engine.catalog.database.settings()["recipes"])
        self._usual = complete(PICTURES, before) - ORIGINS if before else self._present
        self._seen: set[int] = set()
        self._skipped: set[int] = set()

    @property
    def skipped(self) -> list[Item]:
        return [stored.item for stored in self._catalog.items(self._skipped)]

    def close(self) -> None:
        self.pipeline.decoder.close()

    def run(self, track: Track) -> None:
        """Complete the items that this has not seen yet, with a commit for each."""
        items = [stored for stored in self._catalog.items() if stored.key not in self._seen]
        if faults := [f"{_title(one)}: {fault}" for one in items if (fault := self._obstacle(one))]:
            lines = ["nothing was changed, because of:", *faults[:_MOST_NAMED]]
            if len(faults) > _MOST_NAMED:
                lines.append(f"and {len(faults) - _MOST_NAMED} more")
            raise StoreError("\n  ".join([*lines, _REMEDY]))
        unfinished = (one for one in items if self._may_skip(one))
        wanted = to_make(self._plan, (marked(one.coverage, self._plan) for one in unfinished))
        for stored in track(items, "reindexing", len(items)):
            if HASH_LIST not in stored.coverage:
                recipes = fitting(wanted, stored.coverage, self._plan) - stored.coverage
                self._describe(stored, recipes)
            elif recipes := lacking(stored.coverage, self._plan):
                self._copy_hashes(stored, recipes)
            self._seen.add(stored.key)

    def is_behind(self) -> bool:
        """Whether items that lack features have been added since the last `run`."""
        new = (stored for stored in self._catalog.items() if stored.key not in self._seen)
        return any(lacking(stored.coverage, self._plan) for stored in new)

    def disable_skipped(self) -> None:
        """Disable the skipped items that `check` cannot find, so that none seems to be in force."""
        for stored in self._catalog.items(self._skipped):
            if not is_checkable(stored.coverage, self._plan):
                item = stored.item.model_copy(update={"enabled": False})
                self._catalog.update(replace(stored, item=item))

    def _obstacle(self, stored: StoredItem) -> str | None:
        """What is known to stop the move, before any file is read."""
        if is_sound_file(stored.coverage) and not self._plan.deployment.sounds:
            return "it is a sound file, and the deployment reads no sound."
        if HASH_LIST in stored.coverage:
            has_lane = complete(HASH_LIST, self._plan) != {HASH_LIST}
            return (
                None if has_lane else "it is a hash list, and the deployment has no lane for those."
            )
        needs_file = lacking(stored.coverage, self._plan) and not self._may_skip(stored)
        if needs_file and not (self._fetch or is_rereadable(stored.source or "")):
            return "it has no source file that can be reached."
        return None

    def _may_skip(self, stored: StoredItem) -> bool:
        """Whether the item's file may be gone.

        It may if an earlier `reindex` skipped and disabled the item, or if a fallback lane finds
        it both before and after this one.
        """
        is_usual = PICTURES not in stored.coverage or self._usual <= stored.coverage
        was_skipped = not (stored.item.enabled or is_usual)
        stays_on_fallback = FALLBACK in stored.coverage & marked(stored.coverage, self._plan)
        return self._skip_missing or was_skipped or stays_on_fallback

    def _copy_hashes(self, stored: StoredItem, recipes: Coverage) -> None:
        """A PDQ hash is the same whatever the decoder, so a hash list's one stream is copied."""
        features, old = self._catalog.features, min(stored.coverage - ORIGINS)
        with self._catalog.database.writing():
            if self._extend(stored, recipes, stored.item.tracks, stored.item.seconds):
                for recipe in recipes:
                    chunks = features.chunks(stored.key, old)
                    features.put(stored.key, (replace(chunk, recipe=recipe) for chunk in chunks))

    def _describe(self, stored: StoredItem, recipes: Coverage) -> None:
        if not (recipes and (bank := self._catalog.banks().get(stored.bank_key))):
            return  # It needs nothing, or it has been deleted meanwhile.
        streams = streams_of(recipes, self._plan)
        try:
            with (
                open_unchanged(
                    self._source(stored), stored.sha256, self._plan.deployment.limits
                ) as file,
                spooling() as spool,
            ):
                seconds = spool_file(self.pipeline, file, bank, streams, spool)
                sound = sound_mark(+spool.row_counts, self._plan)
                with self._catalog.database.writing():
                    if self._extend(stored, recipes | sound, spool.tracks, seconds):
                        self._catalog.features.put(stored.key, spool.chunks())
        except MediaError as error:
            # A read that fails may well succeed next time, so it is no reason to skip an item.
            is_gone = isinstance(error, SourceGoneError)
            if is_gone and not lacking(stored.coverage, self._plan):
                return  # It can do without sound, and without the features of fallback lanes.
            of_sound = recipes & complete(SOUND, self._plan)
            if of_sound and not is_gone and SOUND not in stored.coverage:
                self._describe(stored, recipes - of_sound)
                log.warning("left the sound of %s unread: %s", _title(stored), error)
                return
            if not (is_gone and self._may_skip(stored)):
                raise StoreError(
                    f"nothing was changed, because of {_title(stored)}: {error}\n  {_REMEDY}"
                ) from error
            log.warning("skipped %s: %s", _title(stored), error)
            self._skipped.add(stored.key)

    def _source(self, stored: StoredItem) -> Source | None:
        try:
            fetched = self._fetch(stored.item) if self._fetch else None
        except FileNotFoundError as error:
            raise SourceGoneError("its source file is gone.") from error
        return stored.source if fetched is None else fetched

    def _extend(self, stored: StoredItem, recipes: Coverage, tracks: int, seconds: float) -> bool:
        """Record that an item has these streams. Returns False if it has been removed meanwhile."""
        for now in self._catalog.items([stored.key]):
            longest = max(round(seconds, 3), now.item.seconds)  # Sound may outlast the pictures.
            changes = {"tracks": max(tracks, now.item.tracks), "seconds": longest}
            item = now.item.model_copy(update=changes)
            self._catalog.update(replace(now, item=item, coverage=now.coverage | recipes))
            if recipes & self._present:
                self._catalog.mark_pending(now.key)
            return True
        return False


def _title(stored: StoredItem) -> str:
    return f'"{stored.item.item}" in bank "{stored.item.bank}"'
