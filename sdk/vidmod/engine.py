"""The working parts of an open store, each made on first use."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from vidmod._support.errors import StoreChangedError
from vidmod.pipeline.stages import Pipeline
from vidmod.storage.catalog import Catalog
from vidmod.storage.current_plan import CurrentPlan
from vidmod.storage.database import Database
from vidmod.storage.folder import StoreFolder
from vidmod.storage.indexes.access import Indexes
from vidmod.storage.indexes.local import LocalIndexes
from vidmod.storage.media_folder import MediaFolder
from vidmod_core import StoreError
from vidmod_core.plan import Plan

T = TypeVar("T")

_TRIES = 5
_MOST_REMEMBERED = 4096


class Engine:
    """Safe to use from many threads, with no lock that a caller must take.

    A piece of work asks for `pipeline()` once, and keeps it to its end. It reads the catalog in
    `snapshot` and changes it in `editing` or `changing`.
    """

    def __init__(self, path: Path) -> None:
        self.folder, self.media = StoreFolder(path), MediaFolder(path)
        self.component_lock = threading.RLock()  # for the components that are not thread-safe
        self._memory: dict[Hashable, Any] = {}
        self._making = threading.Lock()
        self._storage: tuple[Catalog, CurrentPlan, Indexes] | None = None
        self._pipeline: Pipeline | None = None

    @property
    def catalog(self) -> Catalog:
        return self._opened()[0]

    @property
    def indexes(self) -> Indexes:
        return self._opened()[2]

    def pipeline(self) -> Pipeline:
        """The pipeline of the store's deployment as it is now, after any process's `reindex`."""
        catalog, plans, _ = self._opened()
        plan = plans.get(catalog.database.settings())
        with self._making:
            if not (self._pipeline and self._pipeline.plan is plan):
                self._pipeline = Pipeline(plan, self.component_lock)
            return self._pipeline

    @contextmanager
    def snapshot(self, plan: Plan) -> Iterator[Catalog]:
        """The catalog at one moment, at which it must still hold the features of this plan."""
        catalog = self.catalog
        with catalog.database.snapshot():
            self._check_still_in_use(plan)
            yield catalog

    @contextmanager
    def editing(self) -> Iterator[Catalog]:
        """One commit that the indexes need not know of."""
        with self.catalog.database.writing():
            yield self.catalog

    @contextmanager
    def changing(self, plan: Plan, *, erases: bool) -> Iterator[Catalog]:
        """One commit that adds or removes items, after which the indexes are brought up to date.

        It fails if the store has left this plan. `erases` says that it may remove an item.
        """
        with self.editing() as catalog:
            self._check_still_in_use(plan)
            yield catalog
        try:
            self.indexes.settle()
        except StoreError as error:
            raise StoreError(
                f"the change is saved, but the indexes will show it only when next used: {error}"
            ) from error
        finally:
            if erases:
                self.erase_deleted()

    def erase_deleted(self) -> None:
        """Erase what earlier commits deleted, and the files that the service kept for it."""
        self.media.erase_unused(self.catalog.database)
        self.catalog.database.erase_deleted()

    def repeating(self, work: Callable[[], T], *, can_repeat: bool = True) -> T:
        """Do the work, and do it again if another process's change has spoilt it."""
        for _ in range(_TRIES - 1 if can_repeat else 0):
            with suppress(StoreChangedError):
                return work()
        return work()

    def remembered(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made once. The key must stand for all that the answer depends on."""
        answer: T | None = self._memory.get(key)
        if answer is None:
            if len(self._memory) >= _MOST_REMEMBERED:
                self._memory.clear()
            answer = self._memory[key] = make()
        return answer

    def close(self) -> None:
        """Let go of files, servers and processes. Models stay loaded, and all reopens on use."""
        with ExitStack() as stack:
            if self._pipeline:
                stack.callback(self._pipeline.decoder.close)
            if self._storage:
                stack.callback(_close, self.indexes, self.catalog.database)

    def _check_still_in_use(self, plan: Plan) -> None:
        if plan.recipes != set(self.catalog.database.settings()["recipes"]):
            raise StoreChangedError(
                "the store was moved to another deployment while this call ran. Try again."
            )

    def _opened(self) -> tuple[Catalog, CurrentPlan, Indexes]:
        with self._making:
            if self._storage is None:
                database = self.folder.database()
                try:
                    database.open()
                except BaseException:
                    database.close()
                    raise
                catalog, plans = Catalog(database), CurrentPlan(self.folder, database)
                local = LocalIndexes(self.folder, catalog, plans, self.component_lock)
                indexes = Indexes(self.folder, database, local)
                # A store that is never closed must still hand its indexes over.
                weakref.finalize(self, indexes.close)
                self._storage = catalog, plans, indexes
            return self._storage


def _close(indexes: Indexes, database: Database) -> None:
    try:
        indexes.close()
    finally:
        database.close()
