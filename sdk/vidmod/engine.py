"""The working parts of an open store, each made on first use."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vidmod.pipeline.stages import Pipeline
from vidmod.storage.catalog import Catalog
from vidmod.storage.folder import StoreFolder
from vidmod.storage.indexes import Indexes, Indexing
from vidmod_core.plan import Plan


class Engine:
    """Threads take turns, by `lock`, at the catalog, the indexes and the models.

    A turn is one window or one commit, so a long video holds up no other, and decoding needs none.
    """

    def __init__(self, path: Path, indexes: Indexing | None = None) -> None:
        """A worker is given `indexes` that lead to the process that holds the store."""
        self.folder, self.lock = StoreFolder(path), threading.RLock()
        self._catalog: Catalog | None = None
        self._pipeline: Pipeline | None = None
        self._own_indexes: Indexes | None = None
        self._given_indexes = indexes

    @property
    def catalog(self) -> Catalog:
        with self.lock:
            if self._catalog is None:
                database = self.folder.database()
                database.settings()
                self._catalog = Catalog(database)
            return self._catalog

    @property
    def pipeline(self) -> Pipeline:
        with self.lock:
            if self._pipeline is None:
                self._pipeline = Pipeline(self.folder.load(self.catalog.database), self.lock)
            return self._pipeline

    @property
    def plan(self) -> Plan:
        return self.pipeline.plan

    @property
    def own_indexes(self) -> Indexes:
        with self.lock:
            if self._own_indexes is None:
                self._own_indexes = Indexes(self.plan, self.catalog, self.folder)
            return self._own_indexes

    @property
    def indexes(self) -> Indexing:
        return self._given_indexes or self.own_indexes

    def open_indexes(self) -> None:
        with self.lock:
            self.indexes.open(list(self.plan.deployment.lanes.values()))

    @contextmanager
    def editing(self) -> Iterator[Catalog]:
        """One commit that the indexes need not know of."""
        with self.lock, self.catalog.database.writing():
            yield self.catalog

    @contextmanager
    def changing(self, plan: Plan) -> Iterator[Catalog]:
        """One commit that adds or removes items, made for this plan. The indexes then follow."""
        with self.lock:
            if not (self._given_indexes or self.catalog.database.is_shared):
                self.folder.claim()
            with self.editing() as catalog:
                self.folder.check(plan, catalog.database)
                yield catalog
            self.indexes.settle()

    def close(self) -> None:
        """Let go of files, servers and processes. Models stay loaded, and all reopens on use."""
        with self.lock, ExitStack() as stack:
            stack.callback(self.folder.release)
            if self._catalog:
                stack.callback(self._catalog.database.close)
            for part in (self._own_indexes, self._pipeline and self._pipeline.decoder):
                if part:
                    stack.callback(part.close)

    def forget_plan(self) -> None:
        """Read the deployment again on next use."""
        with self.lock:
            self.close()
            self._pipeline = self._own_indexes = None
