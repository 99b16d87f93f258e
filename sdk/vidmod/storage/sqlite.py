"""The embedded catalog: an SQLite file in WAL mode, so that readers never wait for a writer."""

import os
import sqlite3
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa
from filelock import FileLock, Timeout

from vidmod._support.errors import StoreChangedError
from vidmod.storage.database import WAIT_SECONDS, Database
from vidmod.storage.disk import free_bytes, full_disk_error
from vidmod.storage.schema import FORMAT_VERSION
from vidmod_core import StoreError

_CHECKPOINT_WAIT_SECONDS = 2  # Writers are held up while a checkpoint waits for readers.
_ROOM_TO_OPEN_BYTES = 64 << 10
_RETRY_SECONDS, _READ_ONLY_TRIES = 0.05, 20
_databases: "weakref.WeakSet[SqliteDatabase]" = weakref.WeakSet()


def _close_idle_connections() -> None:
    """A forked child would inherit SQLite's record of locks that it does not hold.

    Its own connections would then take none, and the parent could delete the log under them.
    """
    for database in list(_databases):
        database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)


def open_sqlite(path: Path) -> Database:
    # Even a reader needs room for WAL's files, so a full disk is read as a read-only one is.
    has_room = free_bytes(path.parent) >= _ROOM_TO_OPEN_BYTES
    return SqliteDatabase(path) if _is_writable(path) and has_room else ReadOnlySqliteDatabase(path)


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
        _databases.add(self)

    def open(self) -> None:
        self.migrate()
        give_up = time.monotonic() + WAIT_SECONDS
        # To change the mode, SQLite does not wait for other connections, but fails at once.
        while True:
            try:
                with closing(self._connect()) as connection:
                    connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.Error as error:
                if not _is_busy(error) or time.monotonic() > give_up:
                    raise self._failure(error) from error
            time.sleep(_RETRY_SECONDS)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.transaction() as sql:
            _begin(sql, "BEGIN")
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
                            "the change is saved, but the removed bytes are not erased yet, "
                            "because an export or backup is still reading them. The next removal "
                            "erases them, and so does the last process to close the store."
                        )
                    time.sleep(_RETRY_SECONDS)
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

    def _take_recording_turn(self, sql: sa.Connection) -> None:
        _begin(sql, "BEGIN IMMEDIATE")

    def _limit_waiting(self, sql: sa.Connection) -> None:
        """Nothing to do, since each connection is opened with this timeout."""

    def _connect(self) -> sqlite3.Connection:
        connection = _connect(self.path, "mode=rw")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        return connection

    def _failure(self, error: Exception) -> StoreError:
        if _is_busy(getattr(error, "orig", error)):
            return StoreError(
                f"another process has been writing to {self.path} for over {WAIT_SECONDS} s. "
                "Try again when it has finished."
            )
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
        if self._format() != FORMAT_VERSION:
            self.check_writable()
        return []

    def check_writable(self) -> None:
        if _is_writable(self.path):
            raise StoreError(
                f"the disk is full at {self.path.parent}, or was when the store was opened. "
                "Free some space, and open the store again."
            )
        super().check_writable()

    def erase_deleted(self) -> None:
        """Nothing can have been deleted through this process."""

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        self._thread.unlocked_state = None
        try:
            with self._engine.connect() as connection:
                yield connection
        finally:
            if self._thread.unlocked_state not in (None, self._state()):
                raise StoreChangedError(f"{self.path} changed while it was being read. Try again.")

    def _connect(self) -> sqlite3.Connection:
        """A writer may be creating or deleting the log just now, so a failure is tried again."""
        for _ in range(_READ_ONLY_TRIES):
            with suppress(sqlite3.OperationalError), ExitStack() as stack:
                connection = stack.enter_context(closing(self._connect_once()))
                connection.execute("PRAGMA schema_version").fetchall()
                stack.pop_all()
                return connection
            time.sleep(_RETRY_SECONDS)
        return self._connect_once()

    def _connect_once(self) -> sqlite3.Connection:
        state = self._state()
        if self._copy and state == self._copied_state:
            return _connect(Path(self._copy.name, self.path.name), "mode=ro")
        if any(self.path.with_name(self.path.name + s).exists() for s in ("-wal", "-journal")):
            return _connect(self.path, "mode=ro")
        # No writer has the file open, so there is no WAL file, and this process cannot make one.
        # Read without locks, and test afterwards that the file did not change.
        self._thread.unlocked_state = state
        return _connect(self.path, "immutable=1")

    def _state(self) -> tuple[int, int, int]:
        stat = self.path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _begin(sql: sa.Connection, statement: str) -> None:
    """Python's driver begins a transaction only before a write."""
    if not cast(sqlite3.Connection, sql.connection.driver_connection).in_transaction:
        sql.exec_driver_sql(statement)


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _is_busy(error: object) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    return sqlite3.connect(uri, WAIT_SECONDS, check_same_thread=False, uri=True)
