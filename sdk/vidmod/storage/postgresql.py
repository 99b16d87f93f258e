"""The shared catalog: a PostgreSQL database, reached directly or through a connection pooler."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import sqlalchemy as sa

from vidmod.storage import review_schema
from vidmod.storage.database import WAIT_SECONDS, Database
from vidmod.storage.schema import settings, tables
from vidmod_core import StoreError

_TABLES_LOCK = 0x7669646D6F64  # "vidmod" in ASCII
_REINDEX_LOCK, _RECORDING_LOCK = _TABLES_LOCK + 1, _TABLES_LOCK + 2
_CLIENT_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
# These are set for one transaction at a time, because PgBouncer refuses them as start-up options.
# The keepalives free the locks of a host that has died. A limit that the user has set is kept.
_LIMITS = sa.text(
    "SELECT set_config('tcp_keepalives_idle', '30', true), set_config('lock_timeout', "
    f"coalesce(nullif(current_setting('lock_timeout'), '0'), '{WAIT_SECONDS}s'), true)"
)


class PostgresDatabase(Database):
    is_shared = True
    remedy = "Check the server, and $VIDMOD_CATALOG_PASSWORD."

    def __init__(self, url: str) -> None:
        super().__init__(url, _engine(url))

    def snapshot(self) -> AbstractContextManager[object]:
        return self.transaction("REPEATABLE READ")

    @contextmanager
    def indexing(self) -> Iterator[None]:
        with self.transaction() as sql:
            self._limit_waiting(sql)
            sql.execute(settings.select().where(settings.c.name == "store_id").with_for_update())
            yield

    @contextmanager
    def reindexing(self, wait_seconds: float) -> Iterator[bool]:
        """The turn lasts over many commits, so it has a connection of its own."""
        give_up = time.monotonic() + wait_seconds
        take = sa.select(sa.func.pg_try_advisory_xact_lock(_REINDEX_LOCK))
        with self._reporting(), self._engine.begin() as sql:
            self._limit_waiting(sql)
            while not (has_turn := bool(sql.scalar(take))) and time.monotonic() < give_up:
                time.sleep(0.1)
            yield has_turn

    def erase_deleted(self) -> None:
        """The server frees deleted rows when it next vacuums."""

    def size_bytes(self) -> int:
        names = [*tables.tables, *review_schema.tables.tables]
        sizes = (sa.func.pg_total_relation_size(name) for name in names)
        return int(sum(self.rows(sa.select(*sizes))[0]))

    def damage(self) -> list[str]:
        return []

    @contextmanager
    def _changing_tables(self) -> Iterator[sa.Connection]:
        with self.transaction() as sql:
            self._limit_waiting(sql)
            sql.execute(sa.select(sa.func.pg_advisory_xact_lock(_TABLES_LOCK)))
            yield sql

    def _take_recording_turn(self, sql: sa.Connection) -> None:
        self._limit_waiting(sql)
        sql.execute(sa.select(sa.func.pg_advisory_xact_lock(_RECORDING_LOCK)))

    def _limit_waiting(self, sql: sa.Connection) -> None:
        sql.execute(_LIMITS)


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text).set(drivername="postgresql+psycopg")
        arguments = {
            **{name: value for name, value in _CLIENT_DEFAULTS.items() if name not in url.query},
            "password": os.environ.get("VIDMOD_CATALOG_PASSWORD"),
            "prepare_threshold": None,  # A pooler may give each transaction another session.
        }
        return sa.create_engine(
            url, connect_args=arguments, max_overflow=-1, pool_pre_ping=True, hide_parameters=True
        )
    except ImportError as error:
        raise StoreError("PostgreSQL needs psycopg. Install vidmod's extra `postgres`.") from error
    except ValueError as error:
        raise StoreError(f"catalog.url is not a URL: {error}.") from error
