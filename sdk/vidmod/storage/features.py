"""The catalog's features: each item's rows, read a stretch at a time."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields

import sqlalchemy as sa

from vidmod.storage.chunks import Chunk, unpack
from vidmod.storage.database import Database
from vidmod.storage.schema import chunks, items
from vidmod_core import Embeddings
from vidmod_core.plan import Stream

_OF_ITEM = chunks.c.item_key == sa.bindparam("key"), chunks.c.recipe == sa.bindparam("of")
_TOUCHING = (
    sa.select(chunks.c.data)
    .where(*_OF_ITEM)
    .where(chunks.c.end_seconds >= sa.bindparam("start"))
    .where(chunks.c.start_seconds <= sa.bindparam("end"))
    .order_by(chunks.c.first_row)
)
_PAGE = (
    sa.select(*(chunks.c[field.name] for field in fields(Chunk)))
    .where(*_OF_ITEM, chunks.c.first_row > sa.bindparam("after"))
    .order_by(chunks.c.first_row)
    .limit(32)
)


class Features:
    def __init__(self, database: Database) -> None:
        self.database = database

    def put(self, key: int, features: Iterable[Chunk]) -> None:
        with self.database.transaction() as sql:
            for chunk in features:
                sql.execute(chunks.insert(), {"item_key": key, **vars(chunk)})

    def rows(
        self, key: int, stream: Stream, start: float = -math.inf, end: float = math.inf
    ) -> Embeddings:
        """An item's rows that touch a stretch."""
        where = {"key": key, "of": stream.recipe, "start": start, "end": end}
        with self.database.transaction() as sql:
            parts = [unpack(d, stream.space, start, end) for d in sql.scalars(_TOUCHING, where)]
        return Embeddings.join(parts) if parts else Embeddings.empty()

    def chunks(self, key: int, recipe: str) -> Iterator[Chunk]:
        after = -1
        while page := self._page(key, recipe, after):
            yield from page
            after = page[-1].first_row

    def row_counts(self, recipe: str, *, hash_lists: bool) -> dict[int, int]:
        """How many rows of a stream each hash list has; or else, each video or picture."""
        query = (
            sa.select(chunks.c.item_key, sa.func.sum(chunks.c.row_count))
            .join(items)
            .where(chunks.c.recipe == recipe, items.c.is_hash_list == hash_lists)
            .group_by(chunks.c.item_key)
        )
        with self.database.transaction() as sql:
            return dict(sql.execute(query).all())

    def shape(self, recipe: str) -> tuple[int, ...] | None:
        """That of one row of a stream, if any item has rows of it."""
        query = sa.select(chunks.c.data).where(chunks.c.recipe == recipe).limit(1)
        with self.database.transaction() as sql:
            data = sql.scalar(query)
            return unpack(data, "").vectors.shape[1:] if data else None

    def recipes(self, key: int) -> set[str]:
        query = sa.select(chunks.c.recipe).where(chunks.c.item_key == key).distinct()
        with self.database.transaction() as sql:
            return set(sql.scalars(query))

    def erase(self, recipe: str, bank_key: int) -> None:
        of_bank = sa.select(items.c.key).where(items.c.bank_key == bank_key)
        where = chunks.c.recipe == recipe, chunks.c.item_key.in_(of_bank)
        with self.database.transaction() as sql:
            sql.execute(chunks.delete().where(*where))

    def keep_only(self, recipes: Collection[str]) -> None:
        with self.database.transaction() as sql:
            sql.execute(chunks.delete().where(chunks.c.recipe.not_in(recipes)))

    def _page(self, key: int, recipe: str, after: int) -> list[Chunk]:
        with self.database.transaction() as sql:
            return [
                Chunk(*row)
                for row in sql.execute(_PAGE, {"key": key, "of": recipe, "after": after})
            ]
