"""What users decide about banks and items, apart from adding them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from vidmod.banks.thumbnails import THUMBNAILS
from vidmod.results import Bank, Exclusion, Item
from vidmod.storage.catalog import Catalog, is_storable
from vidmod_core import ItemError, StoreError
from vidmod_core.deployment import problems_in

_MOST_NAME_BYTES = 2000  # what PostgreSQL can index
_MOST_EXCLUSIONS = 1000
_SETTINGS = ("purpose", "threshold", "thumbnails")


def check_name(name: str, noun: str, error: type[StoreError]) -> None:
    is_text = isinstance(name, str) and is_storable(name)
    if not (is_text and name.strip() and len(name.encode()) <= _MOST_NAME_BYTES):
        raise error(f"the {noun} must be text of 1 to {_MOST_NAME_BYTES:,} bytes.")


def changed_bank(bank: Bank, changes: Mapping[str, Any]) -> Bank:
    check_name(changes.get("name", bank.name), "bank's name", StoreError)
    if unknown := changes.keys() - {"name", *_SETTINGS}:
        raise StoreError(f'a bank has no setting "{min(unknown)}" (known: {", ".join(_SETTINGS)}).')
    try:
        return Bank.model_validate(dict(bank) | dict(changes))
    except ValidationError as error:
        raise StoreError("; ".join(problems_in(error)) + ".") from error


def set_bank(catalog: Catalog, name: str, changes: Mapping[str, Any]) -> Bank:
    bank = changed_bank(catalog.bank(name) or Bank.model_construct(name=name), changes)
    catalog.put_bank(bank)
    (key,) = catalog.bank_keys([name])
    if not bank.thumbnails:
        catalog.features.erase(THUMBNAILS.recipe, key)
    return catalog.banks(counted=True)[key]


def set_item(catalog: Catalog, bank: str, id: str, **changes: Any) -> Item:
    record = catalog.get(bank, id)
    record = replace(record, item=record.item.model_copy(update=changes))
    catalog.update(record)
    return record.item


def exclude(catalog: Catalog, bank: str, id: str, start: float, end: float, reason: str) -> Item:
    item = catalog.get(bank, id).item
    if not (0 <= start < end and start < item.seconds and not math.isnan(end)):
        raise ItemError(
            f'{start:g} to {end:g} s is no stretch of "{id}", which lasts {item.seconds:g} s. '
            "Give a start and a later end."
        )
    if reason:
        check_name(reason, "reason", ItemError)
    new = Exclusion(start=start, end=min(end, item.seconds), reason=reason)
    kept = [old for old in item.excluded if (old.start, old.end) != (new.start, new.end)]
    if len(kept) >= _MOST_EXCLUSIONS:
        raise ItemError(f'"{id}" has {_MOST_EXCLUSIONS:,} exclusions. Clear them, and join some.')
    return set_item(catalog, bank, id, excluded=sorted([*kept, new], key=lambda e: e.start))
