"""The embedded catalog: an SQLite file in WAL mode, so that readers never wait for a writer."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa
from filelock import FileLock, Timeout

from vidmod.storage.database import WAIT_SECONDS, Database
from vidmod.storage.disk import full_disk_error
from vidmod.storage.schema import FORMAT_VERSION
from vidmod_core import StoreError

_CHECKPOINT_WAIT_SECONDS = 2  # Writers are held up while a checkpoint waits for readers.


def open_sqlite(path: Path) -> Database:
    is_writable = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    return SqliteDatabase(path) if is_writable else ReadOnlySqliteDatabase(path)


class SqliteDatabase(Database):
    remedy = "Check the disk and its permissions, or restore the file from a backup."

    def __init__(self, path: Path) -> None:
        self.path = path
        pooling: dict[str, Any] = {"poolclass": sa.QueuePool, "max_overflow": -1}
        if self.is_read_only:
            pooling = {"poolclass": sa.NullPool}
        engine = sa.create_engine(
            "sqlite://", creator=self._connect, hide_parameters=True, **pooling
        )
        super().__init__(path, engine)

    def open(self) -> None:
        self.migrate()
        with self.transaction() as sql:
            if sql.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal":
                return
            # SQLite fails at once, and does not wait, if two processes change the mode together.
            with FileLock(self.path.with_name("creation.lock")):
                sql.exec_driver_sql("PRAGMA journal_mode = WAL")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.transaction() as sql:
            # Python's driver begins a transaction only before a write.
            if not cast(sqlite3.Connection, sql.connection.driver_connection).in_transaction:
                sql.exec_driver_sql("BEGIN")
            yield

    def indexing(self) -> nullcontext[None]:
        return nullcontext()  # Only the process that owns the indexes writes them.

    @contextmanager
    def reindexing(self, wait_seconds: float) -> Iterator[bool]:
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.path.with_name("reindex.lock"), wait_seconds))
                has_turn = True
            except Timeout:
                has_turn = False
            yield has_turn

    def erase_deleted(self) -> None:
        """Deleted pages are zeroed, but their old content stays until the log is emptied."""
        give_up = time.monotonic() + WAIT_SECONDS
        try:
            with closing(sqlite3.connect(self.path, _CHECKPOINT_WAIT_SECONDS)) as connection:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > give_up:
                        raise StoreError(
                            "the change is made, but a long export or backup still reads the "
                            "deleted data. It is erased by the next removal, or when the last "
                            "process closes the store."
                        )
                    time.sleep(0.05)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def size_bytes(self) -> int:
        query = sa.text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(self.rows(query)[0][0])

    def damage(self) -> list[str]:
        return [line for (line,) in self.rows(sa.text("PRAGMA quick_check(3)")) if line != "ok"]

    @contextmanager
    def _changing_tables(self) -> Iterator[sa.Connection]:
        try:
            with self.transaction() as sql:
                # To rebuild a table Alembic drops it, which would delete every item's features.
                sql.exec_driver_sql("PRAGMA foreign_keys = OFF")
                sql.exec_driver_sql("BEGIN IMMEDIATE")
                yield sql
        finally:
            self.close()  # That connection must not be used again without its foreign keys.

    def _limit_waiting(self, sql: sa.Connection) -> None:
        """Every connection has that limit already."""

    def _connect(self) -> sqlite3.Connection:
        connection = _connect(self.path, "mode=rw")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        return connection

    def _failure(self, error: Exception) -> StoreError:
        return full_disk_error(error, self.path.parent) or super()._failure(error)


class ReadOnlySqliteDatabase(SqliteDatabase):
    """A catalog that this process may not write, though another user's process might.

    Each transaction connects anew, since the way to read the file depends on whether a writer
    has it open.
    """

    is_read_only = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._copied_state: object = None

    def open(self) -> None:
        """A file of an older format cannot be upgraded in place, so a private copy of it is."""
        if self._format() == FORMAT_VERSION:
            return
        state, folder = self._state(), tempfile.TemporaryDirectory(prefix="vidmod-")
        copy = Path(folder.name, self.path.name)
        try:
            with closing(self._connect()) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise full_disk_error(error, copy.parent) or self._failure(error) from error
        with closing(SqliteDatabase(copy)) as database:
            database.migrate()
        self._copy, self._copied_state = folder, state

    def migrate(self) -> list[str]:
        self.check_writable()
        return []

    def erase_deleted(self) -> None:
        """Nothing can have been deleted through this process."""

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        self._thread.unlocked_state = None
        with self._engine.connect() as connection:
            yield connection
        if self._thread.unlocked_state not in (None, self._state()):
            raise StoreError(f"{self.path} was changed while it was being read. Try again.")

    def _connect(self) -> sqlite3.Connection:
        state = self._state()
        if self._copy and state == self._copied_state:
            return _connect(Path(self._copy.name, self.path.name), "mode=ro")
        if any(self.path.with_name(self.path.name + s).exists() for s in ("-wal", "-journal")):
            return _connect(self.path, "mode=ro")
        # Without a writer there is no log, and SQLite's locks need one, so it reads without them.
        self._thread.unlocked_state = state
        return _connect(self.path, "immutable=1")

    def _state(self) -> tuple[int, int, int]:
        stat = self.path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    return sqlite3.connect(uri, WAIT_SECONDS, check_same_thread=False, uri=True)
