"""The SQL catalog: the source of truth for banks, items and their features."""

import math
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.chunks import Chunk, unpack
from vidmod.results import Item, Metadata
from vidmod.schema import FORMAT_VERSION, banks, chunks, items, settings, tables
from vidmod_core import Embeddings, StoreError
from vidmod_core.plan import Stream

_TOUCHING = (
    sa.select(chunks.c.first_row, chunks.c.data)
    .where(
        chunks.c.item_key == sa.bindparam("key"),
        chunks.c.stream == sa.bindparam("stream"),
        chunks.c.end_seconds >= sa.bindparam("start"),
        chunks.c.start_seconds <= sa.bindparam("end"),
    )
    .order_by(chunks.c.first_row)
)


@dataclass(frozen=True)
class Record:
    """An item with the keys that the indexes know it by."""

    key: int
    bank_key: int
    sha256: str
    item: Item


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)))
        sa.event.listen(self._engine, "connect", _configure)

    def close(self) -> None:
        self._engine.dispose()

    def create(self, recipes: Mapping[str, str]) -> None:
        values = {
            "format_version": FORMAT_VERSION,
            "store_id": uuid.uuid4().hex,
            "recipes": recipes,
        }
        with self._transaction() as sql:
            tables.create_all(sql)
            sql.execute(settings.insert(), [{"name": k, "value": v} for k, v in values.items()])

    def check_format(self) -> None:
        if (version := self.setting("format_version")) != FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format {version}, and this vidmod reads format {FORMAT_VERSION}. "
                "Upgrade vidmod."
            )

    def setting(self, name: str) -> Any:
        with self._transaction() as sql:
            return sql.scalar(sa.select(settings.c.value).where(settings.c.name == name))

    def banks(self) -> dict[str, int]:
        """The key of each bank that holds an item."""
        holds = sa.exists().where(items.c.bank_key == banks.c.key)
        with self._transaction() as sql:
            return dict(sql.execute(sa.select(banks.c.name, banks.c.key).where(holds)).all())

    def records(self, keys: Collection[int] | None = None) -> list[Record]:
        return self._records(sa.true() if keys is None else items.c.key.in_(keys))

    def find(self, bank: str, id: str) -> Record | None:
        return next(iter(self._records((banks.c.name == bank) & (items.c.id == id))), None)

    def put(
        self,
        item: Item,
        sha256: str,
        source: str | None,
        features: Iterable[Chunk],
        replaces: Record | None,
    ) -> Record:
        """Add an item, whole, and drop the one that it replaces, in one commit."""
        with self._transaction() as sql:
            if replaces:
                sql.execute(items.delete().where(items.c.key == replaces.key))
            bank_key = sql.scalar(sa.select(banks.c.key).where(banks.c.name == item.bank))
            if bank_key is None:
                new_bank = banks.insert().values(name=item.bank).returning(banks.c.key)
                bank_key = sql.execute(new_bank).scalar_one()
            new_item = items.insert().values(
                bank_key=bank_key,
                id=item.item,
                sha256=sha256,
                source=source,
                seconds=item.seconds,
                metadata=item.metadata,
            )
            key = sql.execute(new_item.returning(items.c.key)).scalar_one()
            for chunk in features:
                sql.execute(chunks.insert(), {"item_key": key, **asdict(chunk)})
        return Record(key, bank_key, sha256, item)

    def set_metadata(self, key: int, metadata: Metadata) -> None:
        with self._transaction() as sql:
            sql.execute(items.update().where(items.c.key == key).values(metadata=metadata))

    def remove(self, key: int) -> None:
        with self._transaction() as sql:
            sql.execute(items.delete().where(items.c.key == key))

    def row_counts(self, stream: Stream) -> dict[int, int]:
        """How many rows of a stream each item has."""
        totals = sa.select(chunks.c.item_key, sa.func.sum(chunks.c.row_count))
        query = totals.where(chunks.c.stream == stream.key).group_by(chunks.c.item_key)
        with self._transaction() as sql:
            return dict(sql.execute(query).all())

    def chunks(self, key: int, stream: Stream) -> Iterator[tuple[int, Embeddings]]:
        """The chunks of an item's stream, each with its first row's number."""
        whole = {"key": key, "stream": stream.key, "start": -math.inf, "end": math.inf}
        with self._transaction() as sql:
            for first_row, data in sql.execute(_TOUCHING, whole):
                yield first_row, unpack(data, stream.space)

    def features(
        self, stretches: Iterable[tuple[int, float, float]], streams: Sequence[Stream]
    ) -> list[list[Embeddings]]:
        """For each item's key, start and end: the rows of each stream that touch that stretch."""

        def rows(stream: Stream, key: int, start: float, end: float) -> Embeddings:
            where = {"key": key, "stream": stream.key, "start": start, "end": end}
            found = sql.execute(_TOUCHING, where)
            parts = [unpack(data, stream.space, start, end) for _, data in found]
            return Embeddings.join(parts) if parts else Embeddings.empty()

        with self._transaction() as sql:
            return [[rows(stream, *stretch) for stream in streams] for stretch in stretches]

    def _records(self, where: sa.ColumnElement[bool]) -> list[Record]:
        query = sa.select(items, banks.c.name).join(banks).where(where)
        with self._transaction() as sql:
            return [
                Record(
                    row.key,
                    row.bank_key,
                    row.sha256,
                    Item(bank=row.name, item=row.id, seconds=row.seconds, metadata=row.metadata),
                )
                for row in sql.execute(query.order_by(banks.c.name, items.c.id))
            ]

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sa.exc.DBAPIError, zlib.error) as error:
            raise StoreError(
                f"the catalog {self.path} failed: {getattr(error, 'orig', error)}. "
                "Check the disk and its permissions, or restore the file from a backup."
            ) from error


def _configure(connection: Any, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
