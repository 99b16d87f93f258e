"""The catalog's features: each item's rows, read a stretch at a time."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields

import sqlalchemy as sa

from vidmod.storage.chunks import Chunk, unpack
from vidmod.storage.database import Database
from vidmod.storage.schema import chunks, items
from vidmod.storage.tracks import from_stored, stored_span
from vidmod_core import Embeddings, Span
from vidmod_core.plan import Stream

ALWAYS: Span = -math.inf, math.inf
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

    def rows(self, key: int, stream: Stream, span: Span = ALWAYS, track: int = 0) -> Embeddings:
        """The rows of an item that touch a span of one of its tracks."""
        start, end = stored_span(track, span)
        where = {"key": key, "of": stream.recipe, "start": start, "end": end}
        with self.database.transaction() as sql:
            parts = [unpack(d, stream.space, start, end) for d in sql.scalars(_TOUCHING, where)]
        return from_stored(track, Embeddings.join(parts)) if parts else Embeddings.empty()

    def chunks(self, key: int, recipe: str) -> Iterator[Chunk]:
        after = -1
        while page := self.database.rows(_PAGE, {"key": key, "of": recipe, "after": after}):
            yield from (Chunk(*row) for row in page)
            after = page[-1].first_row

    def row_counts(self, recipe: str, coverage_keys: Collection[int]) -> dict[int, int]:
        """How many rows of a stream each item has, among the items with these coverages."""
        query = (
            sa.select(chunks.c.item_key, sa.func.sum(chunks.c.row_count))
            .join(items)
            .where(chunks.c.recipe == recipe, items.c.coverage_key.in_(coverage_keys))
            .group_by(chunks.c.item_key)
        )
        return dict(self.database.rows(query))

    def shape(self, recipe: str) -> tuple[int, ...] | None:
        """The shape of one row of a stream, if any item has rows of it."""
        query = sa.select(chunks.c.data).where(chunks.c.recipe == recipe).limit(1)
        with self.database.transaction() as sql:
            data = sql.scalar(query)
            return unpack(data, "").vectors.shape[1:] if data else None

    def keep_only(self, recipes: Collection[str], coverage_key: int) -> None:
        """Delete the other streams of the items with this coverage."""
        chosen = sa.select(items.c.key).where(items.c.coverage_key == coverage_key)
        where = chunks.c.recipe.not_in(recipes), chunks.c.item_key.in_(chosen)
        with self.database.transaction() as sql:
            sql.execute(chunks.delete().where(*where))
