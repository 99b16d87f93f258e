"""Keeping a store's indexes equal to its catalog."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, Protocol

from vidmod.pipeline.output_checks import blaming
from vidmod.storage.catalog import Catalog, StoredItem
from vidmod.storage.chunks import unpack
from vidmod.storage.folder import StoreFolder
from vidmod_core import Array, Embeddings, Index, IndexSite, Neighbours, PluginError, StoreError
from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan, Stream, digest

log = logging.getLogger(__name__)
_BATCH_ROWS = 1024


class Indexing(Protocol):
    """What questions and changes need of the indexes, which may be in another process."""

    def open(self, lanes: Collection[Lane]) -> None: ...
    def settle(self) -> None: ...
    def search(
        self, lane: Lane, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours: ...


class _Place(NamedTuple):
    name: str
    stream: Stream
    hash_lists: bool


class Indexes:
    """The catalog is written first, with a note of what changed, and `settle` follows it.

    An index is also compared with the whole catalog, and mended, when it opens.
    """

    def __init__(
        self, plan: Plan, catalog: Catalog, folder: StoreFolder, generation: str | None = None
    ) -> None:
        """`generation` names indexes that are being built beside those in use."""
        self.plan, self.catalog, self.folder = plan, catalog, folder
        self.mended: set[int] = set()
        self._future, self._generation = generation, ""
        self._open: dict[_Place, Index] = {}

    def open(self, lanes: Collection[Lane]) -> None:
        """Have these lanes' indexes open, and showing every change so far."""
        self._follow_generation()
        for lane in lanes:
            self._of(lane)
        self.settle()

    def search(
        self, lane: Lane, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours:
        with blaming(self.plan.indexes[lane.index]):
            near = self._of(lane).search(vectors, top, banks, skip)
        if not isinstance(near, Neighbours) or near.items.shape[:-1] != (len(vectors),):
            raise PluginError(
                f"{self.plan.indexes[lane.index]} gave no Neighbours with a row for each vector. "
                "Report it to its author."
            )
        return near

    def settle(self) -> None:
        """Write the changes that the indexes do not show yet, whoever made them."""
        if self._future or not self.catalog.pending():
            return
        with self._writing():
            self._follow_generation()
            for lane in self.plan.deployment.lanes.values():
                self._of(lane)
            changes = self.catalog.pending()
            added = self.catalog.records(changes.values())
            gone = set(changes.values()) - {record.key for record in added}
            for place, index in self._open.items():
                with blaming(self.plan.indexes[place.name]):
                    for record in added:  # first, so that a replaced item is never absent
                        self._fill(index, place, record)
                    if gone:
                        index.remove(gone)
            self.catalog.clear_pending(changes)

    def close(self) -> None:
        with ExitStack() as stack:
            while self._open:
                stack.callback(self._open.popitem()[1].close)

    def drop(self, generation: str) -> None:
        """Erase the indexes of a generation that is not in use."""
        self.close()
        for place in set(map(self._place, self.plan.deployment.lanes.values())):
            self._connect(place, generation).drop()

    def _follow_generation(self) -> None:
        """Another host may have reindexed."""
        settings = self.catalog.database.settings()
        if not self._future:
            self.folder.check(self.plan, self.catalog.database)
        if (generation := self._future or settings["generation"]) != self._generation:
            self.close()
            self._generation = generation

    def _place(self, lane: Lane) -> _Place:
        return _Place(lane.index, self.plan.streams[lane.input], lane.hash_lists)

    def _connect(self, place: _Place, generation: str) -> Index:
        unique = digest([generation, place.name, place.stream.recipe, place.hash_lists])
        site = IndexSite(
            self.folder.indexes / generation,
            f"vidmod_{place.stream.source}_{unique}",
            place.stream.kind == "binary",
            self.catalog.database.is_shared,
        )
        with blaming(part := self.plan.indexes[place.name]):
            index: Index = part.build()
            index.open(site)
        return index

    def _of(self, lane: Lane) -> Index:
        place = self._place(lane)
        if place not in self._open:
            if not self.catalog.database.is_shared:
                self.folder.claim()
            self._open[place] = self._connect(place, self._generation)
            with self._writing(), blaming(self.plan.indexes[place.name]):
                self._mend(self._open[place], place)
        return self._open[place]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """If a write breaks off, the indexes close, so that they are mended before any use."""
        try:
            with self.catalog.database.indexing():
                yield
        except BaseException:
            with suppress(StoreError):
                self.close()
            raise

    def _mend(self, index: Index, place: _Place) -> None:
        held = index.counts()
        wanted = self.catalog.features.row_counts(place.stream.recipe, hash_lists=place.hash_lists)
        wrong = {key for key in {*held, *wanted} if held.get(key) != wanted.get(key)}
        if not self._future:
            wrong -= set(self.catalog.pending().values())
        if wrong:
            log.info("mending %d items in the index of %s", len(wrong), place.stream.key)
            self.mended |= wrong
            if stale := wrong & held.keys():
                index.remove(stale)
            for record in self.catalog.records(wrong):
                self._fill(index, place, record)

    def _fill(self, index: Index, place: _Place, record: StoredItem) -> None:
        if record.item.is_hash_list != place.hash_lists:
            return
        first_row, batch = 0, list[Embeddings]()
        for chunk in self.catalog.features.chunks(record.key, place.stream.recipe):
            if chunk.first_row - first_row >= _BATCH_ROWS:
                index.add(record.key, record.bank_key, first_row, Embeddings.join(batch))
                first_row, batch = chunk.first_row, []
            batch.append(unpack(chunk.data, place.stream.space))
        if batch:
            index.add(record.key, record.bank_key, first_row, Embeddings.join(batch))
