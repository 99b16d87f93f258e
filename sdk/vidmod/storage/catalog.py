"""The catalog's banks and items: the source of truth, from which indexes are derived."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.results import Bank, Item
from vidmod.storage.chunks import Chunk
from vidmod.storage.database import Database
from vidmod.storage.features import Features
from vidmod.storage.schema import banks, items, pending
from vidmod_core import ItemError, StoreError
from vidmod_core.errors import suggest


@dataclass(frozen=True)
class StoredItem:
    """An item with its origin, and the keys that the indexes know it by."""

    item: Item
    sha256: str
    source: Path | None = None
    key: int = 0
    bank_key: int = 0


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database, self.features = database, Features(database)

    def banks(self, *, counted: bool = False) -> dict[int, Bank]:
        """Every bank, by its key. Only if `counted` do they say how much they hold."""
        query = sa.select(banks).order_by(banks.c.name)
        if counted:
            count = sa.func.count(items.c.key).label("items")
            seconds = sa.func.coalesce(sa.func.sum(items.c.seconds), 0).label("seconds")
            query = query.add_columns(count, seconds).outerjoin(items).group_by(banks.c.key)
        return {row.key: Bank.model_validate(row._asdict()) for row in self._all(query)}

    def bank_keys(self, names: Iterable[str]) -> list[int]:
        """Raises StoreError for a name that no bank has."""
        known, names = {bank.name: key for key, bank in self.banks().items()}, list(names)
        for name in names:
            if name not in known:
                raise StoreError(f'no bank named "{name}" ({suggest(name, known)}).')
        return [known[name] for name in names]

    def bank(self, name: str) -> Bank | None:
        return next((bank for bank in self.banks().values() if bank.name == name), None)

    def put_bank(self, bank: Bank) -> None:
        values = bank.model_dump(exclude={"items", "seconds"})
        with self.database.transaction() as sql:
            if not sql.execute(banks.update().where(banks.c.name == bank.name), values).rowcount:
                sql.execute(banks.insert(), values)

    def holding(self, *, hash_lists: bool) -> set[int]:
        """The keys of the banks that hold a hash list; or else, a video or picture."""
        holds = sa.exists().where(
            items.c.bank_key == banks.c.key, items.c.is_hash_list == hash_lists
        )
        return {row.key for row in self._all(sa.select(banks.c.key).where(holds))}

    def holds_at_least(self, bank_key: int, count: int) -> bool:
        query = sa.select(items.c.key).where(items.c.bank_key == bank_key).limit(count)
        return len(self._all(query)) == count

    def disabled(self) -> set[int]:
        query = sa.select(items.c.key).where(items.c.enabled == sa.false())
        return {row.key for row in self._all(query)}

    def records(self, keys: Collection[int] | None = None) -> list[StoredItem]:
        if keys is None:
            return self._records(sa.true())
        listed: Any = sa.bindparam("keys", list(keys), expanding=True, literal_execute=True)
        return self._records(items.c.key.in_(listed))

    def records_in(self, bank_keys: Collection[int]) -> list[StoredItem]:
        return self._records(items.c.bank_key.in_(bank_keys))

    def find(self, bank: str, id: str) -> StoredItem | None:
        if not (is_storable(bank) and is_storable(id)):
            return None
        return next(iter(self._records((banks.c.name == bank) & (items.c.id == id))), None)

    def get(self, bank: str, id: str) -> StoredItem:
        if record := self.find(bank, id):
            return record
        raise ItemError(f'bank "{bank}" has no such item as "{id}". `vidmod list` shows the ids.')

    def put(self, record: StoredItem, features: Iterable[Chunk]) -> StoredItem:
        """Add an item to a bank that exists."""
        (bank_key,) = self.bank_keys([record.item.bank])
        with self.database.transaction() as sql:
            new = items.insert().values(bank_key=bank_key, **_values(record))
            key = sql.execute(new.returning(items.c.key)).scalar_one()
            sql.execute(pending.insert().values(item_key=key))
            self.features.put(key, features)
        return replace(record, key=key, bank_key=bank_key)

    def update(self, record: StoredItem) -> None:
        with self.database.transaction() as sql:
            sql.execute(items.update().where(items.c.key == record.key).values(**_values(record)))

    def remove(self, record: StoredItem) -> None:
        with self.database.transaction() as sql:
            sql.execute(items.delete().where(items.c.key == record.key))
            sql.execute(pending.insert().values(item_key=record.key))

    def pending(self) -> dict[int, int]:
        """The changes that the indexes may not show yet: for each, the key of its item."""
        return {row.key: row.item_key for row in self._all(sa.select(pending))}

    def clear_pending(self, changes: Iterable[int]) -> None:
        done = pending.delete().where(pending.c.key == sa.bindparam("change"))
        with self.database.transaction() as sql:
            for change in changes:
                sql.execute(done, {"change": change})

    def _records(self, where: sa.ColumnElement[bool]) -> list[StoredItem]:
        query = sa.select(items, banks.c.name.label("bank"), items.c.id.label("item")).join(banks)
        found = [
            StoredItem(
                Item.model_validate(row._asdict()),
                row.sha256,
                Path(os.fsdecode(row.source)) if row.source else None,
                row.key,
                row.bank_key,
            )
            for row in self._all(query.where(where))
        ]
        return sorted(found, key=lambda record: (record.item.bank, record.item.item))

    def _all(self, query: sa.Select[Any]) -> list[Any]:
        with self.database.transaction() as sql:
            return list(sql.execute(query))


def is_storable(name: str) -> bool:
    return name == name.encode(errors="replace").decode() and "\0" not in name


def _values(record: StoredItem) -> dict[str, Any]:
    return record.item.model_dump(mode="json", exclude={"bank", "item"}) | {
        "id": record.item.item,
        "sha256": record.sha256,
        "source": os.fsencode(record.source) if record.source else None,
    }
