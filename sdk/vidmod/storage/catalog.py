"""The catalog's banks and items: the source of truth, from which indexes are derived."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.results import Bank, Item
from vidmod.storage.coverage import Coverage, medium_of, trimmed
from vidmod.storage.database import Database
from vidmod.storage.features import Features
from vidmod.storage.policies import Policies
from vidmod.storage.schema import banks, coverages, items, pending
from vidmod.storage.thumbnails import Thumbnails
from vidmod_core import ItemError, StoreError
from vidmod_core.errors import suggest
from vidmod_core.plan import Plan

_ITEMS = (
    sa.select(items, banks.c.name.label("bank"), items.c.id.label("item"), coverages.c.features)
    .join(banks)
    .join(coverages, coverages.c.key == items.c.coverage_key)
)
_HOLDS = sa.exists().where(items.c.bank_key == banks.c.key, items.c.coverage_key == coverages.c.key)
_PAIRS = sa.select(banks.c.key, coverages.c.features).join(coverages, sa.true())
_HELD, _ENABLED = _PAIRS.where(_HOLDS), _PAIRS.where(_HOLDS.where(items.c.enabled == sa.true()))


@dataclass(frozen=True)
class StoredItem:
    """An item with its origin, its features, and the keys that the indexes know it by."""

    item: Item
    sha256: str
    source: Path | None = None
    coverage: Coverage = frozenset()
    key: int = 0
    bank_key: int = 0


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.features, self.thumbnails = Features(database), Thumbnails(database)
        self.policies = Policies(database)

    def banks(self, *, counted: bool = False) -> dict[int, Bank]:
        """Every bank, by its key. They say how much they hold only if `counted`."""
        query = sa.select(banks).order_by(banks.c.name)
        if counted:
            count = sa.func.count(items.c.key).label("items")
            seconds = sa.func.coalesce(sa.func.sum(items.c.seconds), 0).label("seconds")
            query = query.add_columns(count, seconds).outerjoin(items).group_by(banks.c.key)
        return {row.key: Bank.model_validate(row._asdict()) for row in self.database.rows(query)}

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

    def remove_bank(self, key: int) -> None:
        """Delete a bank and all its items."""
        of_bank = items.c.bank_key == key
        with self.database.transaction() as sql:
            notes = sa.select(items.c.key).where(of_bank)
            sql.execute(pending.insert().from_select(["item_key"], notes))
            sql.execute(items.delete().where(of_bank))
            sql.execute(banks.delete().where(banks.c.key == key))

    def coverages_by_bank(self, *, only_enabled: bool) -> dict[int, set[Coverage]]:
        """For the key of each bank that holds any items, the coverages that they have."""
        found = defaultdict(set)
        for key, features in self.database.rows(_ENABLED if only_enabled else _HELD):
            found[key].add(_coverage(features))
        return dict(found)

    def coverages(self) -> dict[int, Coverage]:
        return {key: _coverage(text) for key, text in self.database.rows(sa.select(coverages))}

    def held_coverages(self) -> set[Coverage]:
        """The coverages that some item has now. `coverages` also lists those of removed items."""
        return set[Coverage]().union(*self.coverages_by_bank(only_enabled=False).values())

    def trim_features(self, plan: Plan) -> None:
        """Delete the streams that this plan does not store, from the items that can spare them."""
        with self.database.transaction() as sql:
            for key, coverage in self.coverages().items():
                if (kept := trimmed(coverage, plan)) != coverage:
                    self.features.keep_only(kept, key)
                    moved = items.update().where(items.c.coverage_key == key)
                    sql.execute(moved.values(coverage_key=self._coverage_key(kept)))
                    sql.execute(coverages.delete().where(coverages.c.key == key))

    def holds_at_least(self, bank_key: int, count: int) -> bool:
        query = sa.select(items.c.key).where(items.c.bank_key == bank_key).limit(count)
        return len(self.database.rows(query)) == count

    def disabled(self) -> set[int]:
        query = sa.select(items.c.key).where(items.c.enabled == sa.false())
        return {row.key for row in self.database.rows(query)}

    def items(self, keys: Collection[int] | None = None) -> list[StoredItem]:
        """The items with these keys that still exist, or all items, by bank and id."""
        if keys is None:
            return self._sorted(sa.true())
        listed: Any = sa.bindparam("keys", list(keys), expanding=True, literal_execute=True)
        return self._sorted(items.c.key.in_(listed))

    def items_in(self, bank_keys: Collection[int]) -> list[StoredItem]:
        return self._sorted(items.c.bank_key.in_(bank_keys))

    def with_content(self, sha256: str, bank_keys: Collection[int]) -> list[StoredItem]:
        return self._sorted(items.c.bank_key.in_(bank_keys) & (items.c.sha256 == sha256))

    def page(
        self, bank_key: int, after_id: str, prefix: str, enabled: bool | None, size: int
    ) -> list[StoredItem]:
        """The next items of a bank, in the order of the characters of their ids."""
        id = items.c.id.collate("C") if self.database.is_shared else items.c.id
        query = _ITEMS.where(items.c.bank_key == bank_key, id > after_id)
        if prefix:
            query = query.where(id >= prefix, sa.func.substr(id, 1, len(prefix)) == prefix)
        if enabled is not None:
            query = query.where(items.c.enabled == enabled)
        return list(map(_stored_item, self.database.rows(query.order_by(id).limit(size))))

    def find(self, bank: str, id: str) -> StoredItem | None:
        if not (is_storable(bank) and is_storable(id)):
            return None
        return next(iter(self._sorted((banks.c.name == bank) & (items.c.id == id))), None)

    def get(self, bank: str, id: str) -> StoredItem:
        if stored := self.find(bank, id):
            return stored
        raise ItemError(f'bank "{bank}" has no such item as "{id}". `vidmod list` shows the ids.')

    def put(self, stored: StoredItem) -> StoredItem:
        """Add an item to a bank that exists. Its features must follow in the same commit."""
        (bank_key,) = self.bank_keys([stored.item.bank])
        with self.database.transaction() as sql:
            key = _insert(sql, items, bank_key=bank_key, **self._values(stored))
            self.mark_pending(key)
        item = stored.item.model_copy(update={"medium": medium_of(stored.coverage)})
        return replace(stored, item=item, key=key, bank_key=bank_key)

    def update(self, stored: StoredItem) -> None:
        with self.database.transaction() as sql:
            sql.execute(items.update().where(items.c.key == stored.key), self._values(stored))

    def remove(self, stored: StoredItem) -> None:
        with self.database.transaction() as sql:
            sql.execute(items.delete().where(items.c.key == stored.key))
            self.mark_pending(stored.key)

    def mark_pending(self, key: int) -> None:
        """Have the indexes catch up with this item, which is new, gone, or has new features."""
        with self.database.transaction() as sql:
            sql.execute(pending.insert().values(item_key=key))

    def pending(self) -> dict[int, int]:
        """The changes that the indexes may not show yet: for each, the key of its item."""
        return dict(self.database.rows(sa.select(pending)))

    def clear_pending(self, changes: Collection[int]) -> None:
        done = pending.delete().where(pending.c.key == sa.bindparam("change"))
        with self.database.transaction() as sql:
            for change in changes:
                sql.execute(done, {"change": change})

    def _sorted(self, where: sa.ColumnElement[bool]) -> list[StoredItem]:
        found = map(_stored_item, self.database.rows(_ITEMS.where(where)))
        return sorted(found, key=lambda stored: (stored.item.bank, stored.item.item))

    def _values(self, stored: StoredItem) -> dict[str, Any]:
        return stored.item.model_dump(mode="json", exclude={"bank", "item", "medium"}) | {
            "id": stored.item.item,
            "sha256": stored.sha256,
            "source": os.fsencode(stored.source) if stored.source else None,
            "coverage_key": self._coverage_key(stored.coverage),
        }

    def _coverage_key(self, coverage: Coverage) -> int:
        text = " ".join(sorted(coverage))
        with self.database.transaction() as sql:
            key = sql.scalar(sa.select(coverages.c.key).where(coverages.c.features == text))
            return key or _insert(sql, coverages, features=text)


def is_storable(name: str) -> bool:
    return name == name.encode(errors="replace").decode() and "\0" not in name


def _insert(sql: sa.Connection, table: sa.Table, **values: Any) -> int:
    """Returns the new row's key. An explicit RETURNING clause would need SQLite 3.35."""
    key: Any = sql.execute(table.insert().values(**values)).inserted_primary_key
    return int(key[0])


def _coverage(text: str) -> Coverage:
    return frozenset(text.split())


def _stored_item(row: Any) -> StoredItem:
    source = Path(os.fsdecode(row.source)) if row.source else None
    coverage = _coverage(row.features)
    item = Item.model_validate(row._asdict() | {"medium": medium_of(coverage)})
    return StoredItem(item, row.sha256, source, coverage, row.key, row.bank_key)
