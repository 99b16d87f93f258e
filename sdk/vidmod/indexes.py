"""Keeping a store's indexes equal to its catalog."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vidmod.catalog import Catalog, Record
from vidmod_core import Index, IndexSite
from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan, Stream, digest

log = logging.getLogger(__name__)


class Indexes:
    """The catalog is written first. An index is compared with it, and mended, when it opens."""

    def __init__(self, plan: Plan, catalog: Catalog, folder: Path) -> None:
        self.plan, self.catalog, self.folder = plan, catalog, folder
        self._open: dict[tuple[str, Stream], Index] = {}
        self._closing = ExitStack()

    def of(self, lane: Lane) -> Index:
        place = name, stream = lane.index, self.plan.streams[lane.input]
        if place not in self._open:
            unique = digest([self.catalog.setting("store_id"), name, stream.key])
            title = f"vidmod_{stream.source}_{unique}"
            index: Index = self.plan.indexes[name].build()
            index.open(IndexSite(self.folder, title, stream.kind == "binary"))
            with ExitStack() as unless_mended:
                unless_mended.callback(index.close)
                self._mend(index, stream)
                self._closing.push(unless_mended.pop_all())
            self._open[place] = index
        return self._open[place]

    def open_all(self) -> None:
        for lane in self.plan.deployment.lanes.values():
            self.of(lane)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Surround a change to the catalog. If it breaks off, the indexes reopen and are mended."""
        self.open_all()
        try:
            yield
        except BaseException:
            self.close()
            raise

    def add(self, record: Record) -> None:
        for (_, stream), index in self._open.items():
            self._fill(index, stream, record)

    def remove(self, record: Record) -> None:
        for index in self._open.values():
            index.remove(record.key)

    def close(self) -> None:
        self._open.clear()
        self._closing.close()

    def _mend(self, index: Index, stream: Stream) -> None:
        held, wanted = index.counts(), self.catalog.row_counts(stream)
        wrong = {key for key in {*held, *wanted} if held.get(key) != wanted.get(key)}
        if not wrong:
            return
        log.info("mending %d items in the index of %s", len(wrong), stream.key)
        for key in wrong & held.keys():
            index.remove(key)
        for record in self.catalog.records():
            if record.key in wrong:
                self._fill(index, stream, record)

    def _fill(self, index: Index, stream: Stream, record: Record) -> None:
        for first_row, rows in self.catalog.chunks(record.key, stream):
            index.add(record.key, record.bank_key, first_row, rows)
