"""What users decide about banks and items, apart from adding them."""

import json
import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, get_args

from pydantic import ValidationError

from vidmod.engine import Engine
from vidmod.results import Bank, Exclusion, Item, Metadata
from vidmod.storage import audit
from vidmod.storage.catalog import Catalog, is_storable
from vidmod.storage.coverage import is_checkable, is_unheard
from vidmod.storage.traces import erase_traces
from vidmod_core import ItemError, Medium, StoreError, VidmodError
from vidmod_core.deployment import problems_in

log = logging.getLogger(__name__)
_MOST_NAME_BYTES = 2000  # PostgreSQL cannot index much more.
_MOST_METADATA_BYTES = 65_536
_MOST_EXCLUSIONS = 1000
_SETTINGS = ("purpose", "threshold", "thumbnails", "excuses", "sound")


def check_name(name: str, noun: str, error: type[VidmodError]) -> None:
    is_text = isinstance(name, str) and is_storable(name)
    if not (is_text and name.strip() and len(name.encode()) <= _MOST_NAME_BYTES):
        raise error(f"the {noun} must be text of 1 to {_MOST_NAME_BYTES:,} bytes.")


def checked_metadata(metadata: Mapping[str, Any] | None) -> Metadata:
    """The metadata as plain JSON values. Raises ItemError if it cannot be stored."""
    try:
        text = json.dumps(dict(metadata or {}), allow_nan=False, ensure_ascii=False).encode()
        if len(text) > _MOST_METADATA_BYTES:
            raise ValueError(f"it is over {_MOST_METADATA_BYTES:,} bytes")
        item = Item(bank="", item="", seconds=0, metadata=json.loads(text))
        item.model_dump_json()  # This fails if it is nested too deeply to be printed.
    except (TypeError, ValueError, RecursionError) as failure:
        reason = str(failure).partition("\n")[0]
        raise ItemError(f"metadata must be a small JSON object: {reason}.") from failure
    return item.metadata


def changed_bank(bank: Bank, changes: Mapping[str, Any]) -> Bank:
    check_name(changes.get("name", bank.name), "bank's name", StoreError)
    if unknown := changes.keys() - {"name", *_SETTINGS}:
        raise StoreError(f'a bank has no setting "{min(unknown)}" (known: {", ".join(_SETTINGS)}).')
    values = dict(bank) | dict(changes)
    if isinstance(values["excuses"], str):
        values["excuses"] = [values["excuses"]]
    try:
        return Bank.model_validate(values)
    except ValidationError as error:
        raise StoreError("; ".join(problems_in(error)) + ".") from error


def set_bank(engine: Engine, name: str, changes: Mapping[str, Any]) -> Bank:
    with engine.editing() as catalog:
        bank = changed_bank(catalog.bank(name) or Bank.model_construct(name=name), changes)
        if changes.get("excuses") is not None:
            if bank.purpose != "allowlist":
                raise StoreError(f'only an allow-list excuses banks, and "{name}" is not one.')
            catalog.bank_keys(bank.excuses or [])
        catalog.put_bank(bank)
        details = bank.model_dump(include=set(changes))
        audit.record(catalog.database, "bank.set", {"bank": name}, details)
        (key,) = catalog.bank_keys([name])
        has_erased = not bank.thumbnails and catalog.thumbnails.erase(key)
        bank = catalog.banks(counted=True)[key]
    if has_erased:
        catalog.database.erase_deleted()
    if changes.get("sound") == "flags":
        plan = engine.pipeline().plan
        held = catalog.coverages_by_bank(only_enabled=True).get(key, ())
        if any(is_unheard(coverage, plan) for coverage in held):
            log.warning(
                'the sound of some items of "%s" was never read. Run `vidmod reindex`.', name
            )
    log.info("set bank %r: %s", name, dict(changes))
    return bank


def remove_bank(engine: Engine, name: str, with_items: bool) -> None:
    with engine.changing(engine.pipeline().plan, erases=True) as catalog:
        (key,) = catalog.bank_keys([name])
        if catalog.holds_at_least(key, 1) and not with_items:
            raise StoreError(
                f'bank "{name}" holds items. Pass --with-items (with_items=True) to erase them too.'
            )
        details = {"items": catalog.banks(counted=True)[key].items}
        audit.record(catalog.database, "bank.removed", {"bank": name}, details)
        erase_traces(catalog.database, name)
        catalog.remove_bank(key)
        # A later bank of the same name must not be excused by accident.
        for other in catalog.banks().values():
            if other.excuses and name in other.excuses:
                kept = [excused for excused in other.excuses if excused != name]
                catalog.put_bank(other.model_copy(update={"excuses": kept}))
    log.info("removed bank %r", name)


def remove_items(engine: Engine, bank: str, ids: Collection[str]) -> None:
    with engine.changing(engine.pipeline().plan, erases=True) as catalog:
        for id in ids:
            catalog.remove(catalog.get(bank, id))
            audit.record(catalog.database, "item.removed", {"bank": bank, "item": id})
            erase_traces(catalog.database, bank, id)
    for id in ids:
        log.info("removed %r from bank %r", id, bank)


def set_item(catalog: Catalog, bank: str, id: str, **changes: Any) -> Item:
    old = catalog.get(bank, id)
    stored = replace(old, item=old.item.model_copy(update=changes))
    catalog.update(stored)
    # Metadata and the reasons for exclusions are left out, since they must be erased with the item.
    details: dict[str, Any] = {"changed": list(changes)}
    if "enabled" in changes:
        details["enabled"] = changes["enabled"]
    if "excluded" in changes:
        new = [one for one in stored.item.excluded if one not in old.item.excluded]
        details["excluded"] = [[one.start, one.end] for one in new]
    audit.record(catalog.database, "item.changed", {"bank": bank, "item": id}, details)
    log.info("set %s of %r in bank %r", " and ".join(changes), id, bank)
    return stored.item


def enable(engine: Engine, bank: str, id: str) -> Item:
    plan = engine.pipeline().plan
    with engine.editing() as catalog:
        if not is_checkable(catalog.get(bank, id).coverage, plan):
            raise ItemError(
                f'"{id}" lacks this deployment\'s features, so it could not be found. '
                "Add its file again first."
            )
        return set_item(catalog, bank, id, enabled=True)


def edit_metadata(
    catalog: Catalog, bank: str, id: str, changes: Mapping[str, Any], unset: Collection[str]
) -> Item:
    old = catalog.get(bank, id).item.metadata
    kept = {key: value for key, value in old.items() if key not in unset}
    return set_item(catalog, bank, id, metadata=checked_metadata(kept | checked_metadata(changes)))


def exclude(
    catalog: Catalog,
    bank: str,
    id: str,
    start: float,
    end: float,
    reason: str,
    medium: Medium | None,
) -> Item:
    item = catalog.get(bank, id).item
    if not (0 <= start < end and start < item.seconds and not math.isnan(end)):
        raise ItemError(
            f'{start:g} to {end:g} s is no stretch of "{id}", which lasts {item.seconds:g} s. '
            "Give a start and a later end."
        )
    if reason:
        check_name(reason, "reason", ItemError)
    if medium not in (None, *get_args(Medium)):
        raise ItemError(f'the medium is "{medium}". Give "picture" or "sound", or none for both.')
    if (medium, item.medium) == ("picture", "sound"):
        raise ItemError(f'"{id}" is a sound file, and has no pictures to exclude.')
    new = Exclusion(start=start, end=min(end, item.seconds), reason=reason, medium=medium)
    kept = [old for old in item.excluded if old.model_copy(update={"reason": reason}) != new]
    if len(kept) >= _MOST_EXCLUSIONS:
        raise ItemError(
            f'"{id}" has {_MOST_EXCLUSIONS:,} exclusions, which is the limit. '
            "Clear them, and exclude fewer, longer stretches."
        )
    return set_item(catalog, bank, id, excluded=sorted([*kept, new], key=lambda e: e.start))
