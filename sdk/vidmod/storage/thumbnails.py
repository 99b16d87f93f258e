"""The catalog's thumbnails: a small picture a second, for the banks that ask for them."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from vidmod.storage.database import Database
from vidmod.storage.schema import items, thumbnails

_REACH_SECONDS = 3


@dataclass(frozen=True)
class Thumbnail:
    track: int
    seconds: float
    jpeg: bytes


class Thumbnails:
    def __init__(self, database: Database) -> None:
        self.database = database

    def put(self, key: int, pictures: Iterable[Thumbnail]) -> None:
        with self.database.transaction() as sql:
            for picture in pictures:
                sql.execute(thumbnails.insert(), {"item_key": key, **vars(picture)})

    def all_of(self, key: int) -> list[Thumbnail]:
        columns = thumbnails.c
        query = sa.select(columns.track, columns.seconds, columns.jpeg)
        return [Thumbnail(*row) for row in self.database.rows(query.where(columns.item_key == key))]

    def exist_for(self, key: int) -> bool:
        query = sa.select(thumbnails.c.track).where(thumbnails.c.item_key == key).limit(1)
        return bool(self.database.rows(query))

    def nearest(self, key: int, track: int, seconds: float) -> Thumbnail | None:
        """An item's thumbnail that is nearest to this moment, if there is one near it."""
        columns = thumbnails.c
        query = (
            sa.select(columns.track, columns.seconds, columns.jpeg)
            .where(columns.item_key == key, columns.track == track)
            .where(columns.seconds.between(seconds - _REACH_SECONDS, seconds + _REACH_SECONDS))
        )
        near = [Thumbnail(*row) for row in self.database.rows(query)]
        return min(near, key=lambda one: abs(one.seconds - seconds), default=None)

    def erase(self, bank_key: int) -> bool:
        """Delete a bank's thumbnails. Returns whether it had any."""
        of_bank = sa.select(items.c.key).where(items.c.bank_key == bank_key)
        with self.database.transaction() as sql:
            deleted = sql.execute(thumbnails.delete().where(thumbnails.c.item_key.in_(of_bank)))
            return bool(deleted.rowcount)
