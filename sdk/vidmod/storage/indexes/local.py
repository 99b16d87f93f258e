"""The indexes that this process has open, kept in step with the catalog."""

import shutil
import tempfile
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from vidmod._support.errors import StoreChangedError
from vidmod.storage.catalog import Catalog
from vidmod.storage.current_plan import CurrentPlan
from vidmod.storage.folder import Settings, StoreFolder
from vidmod.storage.indexes.abandoned import erase_abandoned
from vidmod.storage.indexes.generation import Generation, Lookup, Place
from vidmod_core import Neighbours
from vidmod_core.deployment import Lane


class LocalIndexes:
    """Each add or removal commits a row to the `pending` table, and `settle` applies those rows.

    A read-only store is the exception: it has a private copy of its indexes, which is compared
    with the whole catalog whenever that has changed. Only one thread at a time may call this.
    """

    def __init__(
        self,
        folder: StoreFolder,
        catalog: Catalog,
        plans: CurrentPlan,
        component_lock: AbstractContextManager[Any],
    ) -> None:
        self._folder, self._catalog, self._database = folder, catalog, catalog.database
        self._plans, self._component_lock = plans, component_lock
        self._generation: Generation | None = None
        self._private: tempfile.TemporaryDirectory[str] | None = None
        self._revision = ""
        self._can_erase = True

    def open(self, lanes: Collection[Lane]) -> int:
        """Open these lanes' indexes. Returns how many items any index has had to have mended."""
        generation = self.settle()
        for lane in lanes:
            self._opened(generation, lane)
        return len(generation.mended)

    def search(self, lane: Lane, recipe: str, lookup: Lookup) -> Neighbours:
        """`recipe` is that of the rows which the caller expects the lane's index to hold."""
        while True:
            generation = self.settle()
            place = self._opened(generation, lane)
            if place.stream.recipe != recipe:
                raise _changed()
            near = generation.search(place, lookup)
            # Another host may have reindexed meanwhile, and erased the index that was searched.
            if not self._database.is_shared or self._is_current(self._database.settings()):
                return near

    def settle(self) -> Generation:
        """Write the changes that the indexes do not show yet, whoever made them."""
        settings = self._database.settings()
        generation = self._follow(settings)
        if self._database.is_read_only:
            if settings["revision"] != self._revision:
                generation.mend()
                self._revision = settings["revision"]
            return generation
        if self._catalog.pending():
            with self._database.indexing():
                # Read the pending rows before the generation. If a reindex commits in between, its
                # indexes are opened afterwards and compared with the whole catalog, so they get
                # these changes too.
                changes = self._catalog.pending()
                generation = self._follow(self._database.settings())
                for place in generation.used_places:
                    generation.open(place, leave_pending=True)
                generation.apply(changes.values())
                self._catalog.clear_pending(changes)
            self._can_erase = True
        if self._can_erase and (settings["abandoned"] or self._folder.leftovers(generation.name)):
            self._can_erase = erase_abandoned(self._database, self._folder, self._component_lock)
        return generation

    def close(self) -> None:
        generation, self._generation = self._generation, None
        try:
            if generation:
                generation.close()
        finally:
            if self._private:
                self._private.cleanup()

    def _opened(self, generation: Generation, lane: Lane) -> Place:
        if lane.index not in generation.plan.indexes or lane.input not in generation.plan.streams:
            raise _changed()
        if (place := generation.place_of(lane)) not in generation.places:
            raise _changed()
        generation.open(place, leave_pending=not self._database.is_read_only)
        return place

    def _is_current(self, settings: Settings) -> bool:
        return bool(self._generation and self._generation.name == settings["generation"])

    def _follow(self, settings: Settings) -> Generation:
        """The generation that the catalog names, which changes when any process reindexes."""
        if not (self._generation and self._is_current(settings)):
            self.close()
            plan, name, folder = self._plans.get(settings), settings["generation"], None
            if self._database.is_read_only:
                folder = self._private_copy(name)
            self._generation = Generation(
                name, plan, self._catalog, folder or self._folder.indexes, self._component_lock
            )
        return self._generation

    def _private_copy(self, generation: str) -> Path:
        """An index writes to its folder even to search. Whatever the copy lacks is mended."""
        self._private = tempfile.TemporaryDirectory(prefix="vidmod-")
        folder = Path(self._private.name, "indexes")
        with suppress(OSError):
            shutil.copytree(self._folder.indexes / generation, folder / generation)
        for path in folder.rglob("*"):
            path.chmod(0o700)
        return folder


def _changed() -> StoreChangedError:
    return StoreChangedError(
        "the store's deployment changed while this call ran. "
        "Try again, and if that fails too, restart the other processes that use the store."
    )
