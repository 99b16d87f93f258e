"""Transactions on the catalog. `sqlite.py` and `postgresql.py` hold what differs between them."""

import logging
import threading
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.storage import migrations, review_schema
from vidmod.storage.schema import FORMAT_VERSION, settings, tables
from vidmod_core import StoreError

log = logging.getLogger(__name__)
WAIT_SECONDS = 300
_SETTINGS = sa.select(settings.c.name, settings.c.value)


class Database(ABC):
    """Safe to use from many threads, since each thread has its own transaction."""

    is_shared = False  # whether other hosts use it too
    is_read_only = False
    remedy: str  # what a user can do when it fails

    def __init__(self, place: Path | str, engine: sa.Engine) -> None:
        self.place, self._engine = place, engine
        self._thread, self._recording_lock = threading.local(), threading.Lock()

    def open(self) -> None:
        """Raise StoreError unless the catalog can be read and has the current format."""
        self.settings()

    def close(self) -> None:
        self._engine.dispose()

    def create(self, values: Mapping[str, Any]) -> None:
        """Make the tables, unless another host has made them."""
        fresh = {
            "format_version": FORMAT_VERSION,
            "store_id": uuid.uuid4().hex,
            "revision": "",
            "abandoned": {},
        }
        with self._changing_tables() as sql:
            if not sa.inspect(sql).has_table(settings.name):
                tables.create_all(sql, checkfirst=False)
                review_schema.create(sql)
                rows = [{"name": k, "value": v} for k, v in {**fresh, **values}.items()]
                sql.execute(settings.insert(), rows)

    def migrate(self) -> list[str]:
        """Upgrade the tables to the current format in one commit. Returns what was done."""
        if self._format() == FORMAT_VERSION:
            return []
        with self._changing_tables() as sql:
            # The format is read again, since another process may have upgraded it meanwhile.
            steps = migrations.upgrade(sql, self._format())
            self.set("format_version", FORMAT_VERSION)
        for step in steps:
            log.info("upgraded %s to %s", self.place, step)
        return steps

    def settings(self) -> dict[str, Any]:
        found = self._settings()
        if (version := found["format_version"]) != FORMAT_VERSION:
            raise StoreError(
                f"{self.place} has format {version}, and this vidmod uses {FORMAT_VERSION}. "
                "Upgrade vidmod on every host that uses the store, and run `vidmod migrate`."
            )
        return found

    def set(self, name: str, value: object) -> None:
        with self.transaction() as sql:
            sql.execute(settings.update().where(settings.c.name == name).values(value=value))

    def check_writable(self) -> None:
        if self.is_read_only:
            raise StoreError(
                f"{self.place} is read-only, so it can answer questions but cannot be changed. "
                "Make the store's folder writable."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One commit that changes banks or items.

        Writers take turns, so whatever is read inside the block stays true until it ends.
        """
        self.check_writable()
        with self.transaction() as sql:
            self._limit_waiting(sql)
            self.set("revision", uuid.uuid4().hex)
            yield

    @contextmanager
    def recording(self) -> Iterator[sa.Connection]:
        """One commit to the service's tables. It leaves the revision as it is.

        These take turns too, so whatever is read of those tables stays true until it ends. It may
        be nested in `writing`, but not the other way round.
        """
        self.check_writable()
        # Threads queue here, which is quicker and fairer than polling the database's lock.
        # One that is `writing` holds that lock already, so it must not queue behind them.
        is_nested = getattr(self._thread, "connection", None) is not None
        with nullcontext() if is_nested else self._recording_lock, self.transaction() as sql:
            self._take_recording_turn(sql)
            yield sql

    def wait_for_writers(self) -> None:
        """Return once every commit that is under way has ended."""
        if not self.is_read_only:
            unchanged = settings.update().values(value=settings.c.value)
            with self.transaction() as sql:
                self._limit_waiting(sql)
                sql.execute(unchanged.where(settings.c.name == "revision"))

    @contextmanager
    def transaction(self, isolation: Any = None) -> Iterator[sa.Connection]:
        """A new transaction, or the one that this thread has open."""
        if (current := getattr(self._thread, "connection", None)) is not None:
            with self._reporting():
                yield current
            return
        with self._reporting(), self._connection() as connection:
            if isolation:
                connection.execution_options(isolation_level=isolation)
            try:
                with connection.begin():
                    self._thread.connection = connection
                    yield connection
            finally:
                self._thread.connection = None

    def rows(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> list[Any]:
        with self.transaction() as sql:
            return list(sql.execute(query, values))

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[object]:
        """All reads in the block see the catalog as it was at the first of them."""

    @abstractmethod
    def indexing(self) -> AbstractContextManager[object]:
        """Hold the lock for writing the indexes. It does not block writes to the catalog."""

    @abstractmethod
    def reindexing(self, wait_seconds: float) -> AbstractContextManager[bool]:
        """Hold the lock for building or erasing indexes.

        Yields False if it is still held after the wait.
        """

    @abstractmethod
    def erase_deleted(self) -> None:
        """Overwrite what earlier commits deleted, as far as the database allows."""

    @abstractmethod
    def size_bytes(self) -> int: ...

    @abstractmethod
    def damage(self) -> list[str]:
        """What the database finds wrong with its own files."""

    @abstractmethod
    def _changing_tables(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that may create or alter tables, and that no other writer overlaps."""

    @abstractmethod
    def _take_recording_turn(self, sql: sa.Connection) -> None:
        """Wait until no other transaction is `recording`, and keep the others waiting."""

    @abstractmethod
    def _limit_waiting(self, sql: sa.Connection) -> None:
        """Keep this transaction from waiting for another's lock for over WAIT_SECONDS."""

    def _connection(self) -> AbstractContextManager[sa.Connection]:
        return self._engine.connect()

    def _format(self) -> int:
        return int(self._settings()["format_version"])

    def _settings(self) -> dict[str, Any]:
        found = dict(self.rows(_SETTINGS))
        if (version := found.get("format_version")) not in range(
            migrations.OLDEST_FORMAT, FORMAT_VERSION + 1
        ):
            raise StoreError(
                f"{self.place} has format {version}, and this vidmod reads formats "
                f"{migrations.OLDEST_FORMAT} to {FORMAT_VERSION}. "
                "Upgrade vidmod, or open the store with the version that made it."
            )
        return found

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, zlib.error) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> StoreError:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        return StoreError(f"the catalog {self.place} failed: {reason}. {self.remedy}")
