"""Listing a store's items, with filters and in pages."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import JsonValue

from vidmod.results import Item
from vidmod.storage.catalog import Catalog, is_storable
from vidmod_core import QueryError

_ROWS_AT_A_TIME = 500


@dataclass(frozen=True)
class ItemFilter:
    banks: list[str] | None
    prefix: str
    enabled: bool | None
    metadata: Mapping[str, Any]
    since: datetime | None


def list_items(
    catalog: Catalog, wanted: ItemFilter, after: tuple[str, str] | None, limit: int | None
) -> list[Item]:
    """The items that pass the filter and come after this bank and id."""
    if limit is not None and limit < 1:
        raise QueryError(f"the limit is {limit}; it must be 1 or more.")
    if after is not None and (isinstance(after, str) or len(after) != 2):
        raise QueryError("`after` must be an item, or its bank and its id.")
    if not all(map(is_storable, [wanted.prefix, *(after or ())])):
        raise QueryError("a prefix, a bank's name and an id must be text without a NUL character.")
    size = (
        min(limit or _ROWS_AT_A_TIME, _ROWS_AT_A_TIME) if not wanted.metadata else _ROWS_AT_A_TIME
    )
    with catalog.database.snapshot():
        items = _in_order(catalog, wanted, after or ("", ""), size)
        return list(islice((item for item in items if _passes(item, wanted)), limit))


def _in_order(
    catalog: Catalog, wanted: ItemFilter, after: tuple[str, str], size: int
) -> Iterator[Item]:
    banks = catalog.banks()
    keys = set(banks if wanted.banks is None else catalog.bank_keys(wanted.banks))
    for name, key in sorted((banks[key].name, key) for key in keys if banks[key].name >= after[0]):
        last = after[1] if name == after[0] else ""
        while page := catalog.page(key, last, wanted.prefix, wanted.enabled, size):
            yield from (stored.item for stored in page)
            last = page[-1].item.item


def _passes(item: Item, wanted: ItemFilter) -> bool:
    if wanted.since is not None and item.added < wanted.since.astimezone():
        return False
    held = item.metadata
    return all(
        key in held and _is_equal(value, held[key]) for key, value in wanted.metadata.items()
    )


def _is_equal(wanted: object, held: JsonValue) -> bool:
    """A value that is given as text also finds the number or boolean that JSON writes that way."""
    if isinstance(wanted, str) and not isinstance(held, str):
        return wanted == json.dumps(held)
    return wanted == held and isinstance(wanted, bool) == isinstance(held, bool)
