"""Connections and transactions, on SQLite or PostgreSQL. Callers take turns."""

import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.storage.schema import FORMAT_VERSION, settings, tables
from vidmod_core import StoreError

_WAIT_SECONDS = 300
_CREATION_LOCK, _REINDEX_LOCK = 0x7669646D6F64, 0x7669646D6F65  # "vidmod", and the next


class Database:
    def __init__(self, place: Path | str) -> None:
        """`place` is an SQLite file, or the URL of a PostgreSQL database."""
        self.place, self.is_shared = place, isinstance(place, str)
        self._engine = _postgresql(place) if isinstance(place, str) else _sqlite(place)
        self._current: sa.Connection | None = None

    def close(self) -> None:
        self._engine.dispose()

    def create(self, values: Mapping[str, Any]) -> None:
        """Make the tables, unless another host has."""
        fresh = {"format_version": FORMAT_VERSION, "store_id": uuid.uuid4().hex, "revision": ""}
        with self.transaction() as sql:
            if self.is_shared:
                sql.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            if not sa.inspect(sql).has_table(settings.name):
                tables.create_all(sql, checkfirst=False)
                rows = [{"name": k, "value": v} for k, v in {**fresh, **values}.items()]
                sql.execute(settings.insert(), rows)

    def settings(self) -> dict[str, Any]:
        with self.transaction() as sql:
            found = dict(sql.execute(sa.select(settings.c.name, settings.c.value)).all())
        if (version := found.get("format_version")) != FORMAT_VERSION:
            raise StoreError(
                f"{self.place} has format {version}, and this vidmod reads {FORMAT_VERSION}. "
                "Upgrade vidmod, or open it with the one that made it."
            )
        return found

    def set(self, name: str, value: object) -> None:
        with self.transaction() as sql:
            sql.execute(settings.update().where(settings.c.name == name).values(value=value))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One commit. Writers take turns, so what is read inside stays true."""
        with self.transaction():
            self.set("revision", uuid.uuid4().hex)
            yield

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """For writing the indexes. Hosts take turns at that, but can still write the catalog."""
        with self.transaction() as sql:
            if self.is_shared:
                sql.execute(
                    settings.select().where(settings.c.name == "store_id").with_for_update()
                )
            yield

    @contextmanager
    def reindexing(self) -> Iterator[None]:
        """The turn to reindex a shared store, which lasts over many commits."""
        if not self.is_shared:
            yield
            return
        with self._reporting(), self._engine.begin() as sql:
            if not sql.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_REINDEX_LOCK))):
                raise StoreError("another process is reindexing this store. Wait for it to finish.")
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads that another process's commit cannot come between."""
        with self.transaction("REPEATABLE READ" if self.is_shared else None) as sql:
            if not self.is_shared:
                sql.exec_driver_sql("BEGIN")  # which Python's driver sends only before a write
            yield

    @contextmanager
    def transaction(self, isolation: Any = None) -> Iterator[sa.Connection]:
        """A new transaction, or the one that is open."""
        if self._current is not None:
            with self._reporting():
                yield self._current
            return
        with self._reporting(), self._engine.connect() as connection:
            if isolation:
                connection.execution_options(isolation_level=isolation)
            try:
                with connection.begin():
                    self._current = connection
                    yield connection
            finally:
                self._current = None

    def size_bytes(self) -> int:
        if isinstance(self.place, Path):
            return self.place.stat().st_size
        sizes = (sa.func.pg_total_relation_size(name) for name in tables.tables)
        with self.transaction() as sql:
            return int(sum(sql.execute(sa.select(*sizes)).one()))

    def damage(self) -> list[str]:
        """What SQLite finds wrong with its file."""
        with self.transaction() as sql:
            if self.is_shared:
                return []
            lines: Iterable[str] = sql.exec_driver_sql("PRAGMA quick_check(3)").scalars()
            return [line for line in lines if line != "ok"]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, zlib.error) as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0]
            remedy = (
                "Check the server, and $VIDMOD_CATALOG_PASSWORD."
                if self.is_shared
                else "Check the disk and its permissions, or restore the file from a backup."
            )
            raise StoreError(f"the catalog {self.place} failed: {reason}. {remedy}") from error


def _sqlite(path: Path) -> sa.Engine:
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, hide_parameters=True)
    sa.event.listen(engine, "connect", configure)
    return engine


def _postgresql(url: str) -> sa.Engine:
    arguments = {
        "password": os.environ.get("VIDMOD_CATALOG_PASSWORD"),
        "connect_timeout": 10,
        "keepalives_idle": 30,
        "tcp_user_timeout": 60_000,
        "options": f"-c lock_timeout={_WAIT_SECONDS}s -c tcp_keepalives_idle=30",
    }
    try:
        return sa.create_engine(
            sa.make_url(url).set(drivername="postgresql+psycopg"),
            connect_args=arguments,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise StoreError("PostgreSQL needs psycopg. Install vidmod's extra `postgres`.") from error
    except ValueError as error:
        raise StoreError(f"catalog.url is no URL: {error}.") from error
