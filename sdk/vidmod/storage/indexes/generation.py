"""One generation of a store's indexes: opening them, and filling them from the catalog."""

import logging
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidmod.pipeline.output_checks import calling, neighbours_of
from vidmod.storage.catalog import Catalog, StoredItem
from vidmod.storage.chunks import unpack
from vidmod.storage.coverage import Coverage, indexed_by, lanes_in_use
from vidmod.storage.disk import full_disk_error
from vidmod_core import Array, Embeddings, Index, IndexSite, Neighbours, VidmodError
from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan, Stream, digest

log = logging.getLogger(__name__)
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Lookup:
    """A request for the `top` nearest rows to each vector, as `Index.search` takes it."""

    vectors: Array
    top: int
    banks: list[int]
    skip: list[int]


@dataclass(frozen=True)
class Place:
    """One index of a generation. Lanes that index the same rows share it."""

    index: str  # the name that the deployment gives the index component
    stream: Stream
    holds: Coverage  # what an item must have to be in it
    site: IndexSite


class Generation:
    """Its caller must see to it that only one thread at a time uses it."""

    def __init__(
        self,
        name: str,
        plan: Plan,
        catalog: Catalog,
        folder: Path,
        component_lock: AbstractContextManager[Any],
    ) -> None:
        """`folder` holds a folder for each generation of the embedded indexes."""
        self.name, self.plan, self.catalog, self.folder = name, plan, catalog, folder
        self.mended: set[int] = set()  # the items that an index had wrong when it was opened
        self._component_lock = component_lock
        self._open: dict[Place, Index] = {}

    @property
    def places(self) -> list[Place]:
        return list(dict.fromkeys(map(self.place_of, self.plan.deployment.lanes.values())))

    @property
    def used_places(self) -> list[Place]:
        """The places that hold or have held an item's rows, and those of the main lanes."""
        lanes = lanes_in_use(self.plan, self.catalog.coverages().values())
        return list(dict.fromkeys(map(self.place_of, lanes.values())))

    def place_of(self, lane: Lane) -> Place:
        stream = self.plan.streams[lane.input]
        holds = [lane.hash_lists, *filter(None, [lane.fallback_for, lane.last_byte_within])]
        unique = digest([self.name, lane.index, stream.recipe, *holds])
        site = IndexSite(
            self.folder / self.name,
            f"vidmod_{stream.source}_{unique}",
            stream.kind == "binary",
            self.catalog.database.is_shared,
            lane.last_byte_within,
        )
        return Place(lane.index, stream, indexed_by(lane, self.plan), site)

    def open(self, place: Place, *, leave_pending: bool = False) -> None:
        """Open an index, compare it with the whole catalog, and mend it.

        With `leave_pending`, items in the `pending` table are skipped, since `apply` writes them.
        """
        if place not in self._open:
            with self._writing(), self._calling(place):
                index: Index = self.plan.indexes[place.index].build()
                index.open(place.site)
                self._open[place] = index
                self._mend(place, leave_pending)

    def mend(self) -> None:
        """Compare the open indexes with the whole catalog again."""
        with self._writing():
            for place in self._open:
                with self._calling(place):
                    self._mend(place, leave_pending=False)

    def apply(self, keys: Collection[int]) -> None:
        """Have the open indexes show that these items were added or removed."""
        added = self.catalog.items(keys)
        removed = set(keys) - {stored.key for stored in added}
        with self._writing():
            for place, index in self._open.items():
                with self._calling(place):
                    for stored in added:  # These come first, so a replaced item is never absent.
                        self._fill(place, stored)
                    if removed:
                        index.remove(removed)

    def search(self, place: Place, lookup: Lookup) -> Neighbours:
        with self._calling(place):
            near = self._open[place].search(lookup.vectors, lookup.top, lookup.banks, lookup.skip)
        return neighbours_of(near, len(lookup.vectors), self.plan.indexes[place.index])

    def close(self) -> None:
        with ExitStack() as stack:
            while self._open:
                place, index = self._open.popitem()
                stack.callback(self._close, place, index)

    def _close(self, place: Place, index: Index) -> None:
        with self._calling(place):
            index.close()

    @contextmanager
    def _calling(self, place: Place) -> Iterator[None]:
        try:
            with calling(self.plan.indexes[place.index], self._component_lock):
                yield
        except VidmodError as error:
            if full_disk := full_disk_error(error, self.folder.parent):
                raise full_disk from error
            raise

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """If a write breaks off, the indexes close, so that they are mended before any use."""
        try:
            with self.catalog.database.indexing():
                yield
        except BaseException:
            with suppress(VidmodError):
                self.close()
            raise

    def _mend(self, place: Place, leave_pending: bool) -> None:
        index, catalog = self._open[place], self.catalog
        held = index.counts()
        with catalog.database.snapshot():
            coverages = [key for key, has in catalog.coverages().items() if place.holds <= has]
            wanted = catalog.features.row_counts(place.stream.recipe, coverages)
            wrong = {key for key in {*held, *wanted} if held.get(key) != wanted.get(key)}
            if leave_pending:
                wrong -= set(catalog.pending().values())
        if wrong:
            log.info("mending %d items in the index of %s", len(wrong), place.stream.key)
            self.mended |= wrong
            if stale := wrong & held.keys():
                index.remove(stale)
            for stored in catalog.items(wrong):
                self._fill(place, stored)

    def _fill(self, place: Place, stored: StoredItem) -> None:
        if not place.holds <= stored.coverage:
            return
        index, first_row, batch = self._open[place], 0, list[Embeddings]()
        for chunk in self.catalog.features.chunks(stored.key, place.stream.recipe):
            # An index needs each batch in time order. Chunks of several tracks are interleaved, so
            # start a new batch when time goes back.
            is_earlier = batch and chunk.start_seconds < batch[-1].starts[-1]
            if is_earlier or chunk.first_row - first_row >= _BATCH_ROWS:
                index.add(stored.key, stored.bank_key, first_row, Embeddings.join(batch))
                first_row, batch = chunk.first_row, []
            batch.append(unpack(chunk.data, place.stream.space))
        if batch:
            index.add(stored.key, stored.bank_key, first_row, Embeddings.join(batch))
