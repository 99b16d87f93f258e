"""Putting one new item into the catalog, whether it came from a file, an export or a hash list."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from vidmod.banks.settings import changed_bank, check_name, checked_metadata
from vidmod.engine import Engine
from vidmod.media.sources import is_rereadable
from vidmod.results import Added, Bank, Item
from vidmod.storage import audit
from vidmod.storage.catalog import Catalog, StoredItem
from vidmod.storage.coverage import (
    FALLBACK,
    ORIGINS,
    as_read,
    fitting,
    indexed_by,
    is_sound_file,
    lacking,
    lanes_in_use,
)
from vidmod.storage.spool import Spool, spooling
from vidmod.storage.thumbnails import Thumbnail
from vidmod_core import ItemError
from vidmod_core.plan import Plan

log = logging.getLogger(__name__)

Describe = Callable[[Spool, bool], float]
"""Spools an item's rows, and its thumbnails if they are wanted. Returns its length in seconds."""


@dataclass(frozen=True)
class Request:
    """An item that has yet to be read."""

    item: Item
    bank: Bank  # the bank to make, if there is none of its name
    purpose: str | None = None  # the purpose that an existing bank must have
    replace: bool = False
    is_file: bool = True  # It is false for imported features and hashes.
    # True for an import, whose own enabled state and exclusions replace the old item's.
    brings_exceptions: bool = False


def prepare(
    bank: str, id: str, metadata: Mapping[str, Any] | None, purpose: str | None, replace: bool
) -> Request:
    """Raises StoreError if the names or the metadata cannot be stored."""
    new_bank = changed_bank(Bank.model_construct(name=bank), {"purpose": purpose or "blocklist"})
    check_name(id, "item's id", ItemError)
    item = Item(bank=bank, item=id, seconds=0, metadata=checked_metadata(metadata))
    return Request(item, new_bank, purpose, replace)


def bank_item(
    engine: Engine, plan: Plan, new: StoredItem, request: Request, describe: Describe
) -> Added:
    """Add an item whole, and drop the one that it replaces, in one commit."""
    catalog, lanes = engine.catalog, lanes_in_use(plan, [new.coverage]).values()
    catalog.database.check_writable()
    engine.indexes.open(list(lanes))
    with_thumbnails = bank_for(catalog, request).thumbnails and request.is_file
    if added := _refresh(catalog, plan, new, request, with_thumbnails):
        return added
    with spooling() as spool:
        seconds = round(describe(spool, with_thumbnails), 3)
        if request.is_file:
            with_rows = +spool.row_counts
            new = replace(new, coverage=as_read(new.coverage, spool.has_pictures, with_rows, plan))
        may_replace = request.replace or catalog.find(new.item.bank, new.item.item) is not None
        with engine.changing(plan, erases=may_replace):
            # Another thread or process may have banked the same file meanwhile.
            if added := _refresh(catalog, plan, new, request, with_thumbnails):
                return added
            old, item = _put(catalog, new, request, spool, seconds)
    indexed = (indexed_by(lane, plan) for lane in lanes)
    is_blank = not any(spool.row_counts[r] for has in indexed if has <= new.coverage for r in has)
    added = Added(**dict(item), outcome="replaced" if old else "added", is_blank=is_blank)
    log.info("%s %r in bank %r: %.1f s", added.outcome, item.item, item.bank, item.seconds)
    return added


def _put(
    catalog: Catalog, new: StoredItem, request: Request, spool: Spool, seconds: float
) -> tuple[StoredItem | None, Item]:
    """Returns the item that was replaced, if any, and the new one."""
    _check_shapes(catalog, spool)
    catalog.put_bank(bank := bank_for(catalog, request))
    old = catalog.find(new.item.bank, new.item.item)
    item = _successor(old, new, request)
    changes: dict[str, Any] = {"seconds": seconds, "tracks": spool.tracks}
    # An item that has only now become findable counts as new, so that `rescan --since` takes it.
    if not (old and old.sha256 == new.sha256 and new.coverage <= old.coverage):
        changes["added"] = datetime.now(UTC)
    pictures: Iterable[Thumbnail] = spool.thumbnails()
    if old and old.sha256 == new.sha256 and not request.is_file:
        new, pictures = replace(new, source=old.source), catalog.thumbnails.all_of(old.key)
    if old:
        catalog.remove(old)
        if old.item.excluded and not item.excluded:
            log.warning('"%s" has new content, so its exclusions are gone', old.item.item)
    stored = catalog.put(replace(new, item=item.model_copy(update=changes)))
    catalog.features.put(stored.key, spool.chunks())
    if bank.thumbnails:
        catalog.thumbnails.put(stored.key, pictures)
    _record(catalog, "item.replaced" if old else "item.added", item, purpose=bank.purpose)
    return old, stored.item


def _record(catalog: Catalog, action: str, item: Item, **details: Any) -> None:
    audit.record(catalog.database, action, {"bank": item.bank, "item": item.item}, details)


def bank_for(catalog: Catalog, request: Request) -> Bank:
    """The bank that the item goes to. Raises ItemError if it has another purpose."""
    bank = catalog.bank(request.bank.name) or request.bank
    if request.purpose and request.purpose != bank.purpose:
        raise ItemError(
            f'bank "{bank.name}" has the purpose {bank.purpose}, not {request.purpose}. '
            "Name another bank, or change it with `vidmod bank`."
        )
    return bank


def _already_banked(
    catalog: Catalog, plan: Plan, new: StoredItem, request: Request, with_thumbnails: bool
) -> StoredItem | None:
    """The item, if this content is banked under this id already, with all that it should have.

    Raises ItemError if the id is taken by something else that may not be replaced.
    """
    old = catalog.find(new.item.bank, new.item.item)
    if old is None:
        return None
    item, is_same = _successor(old, new, request), old.sha256 == new.sha256
    if not request.replace and (not is_same or item != old.item):
        difference = "metadata" if item.metadata != old.item.metadata else "exceptions"
        raise ItemError(
            f'bank "{item.bank}" already has "{item.item}" with other '
            f"{difference if is_same else 'content'}. "
            "Pass --replace (replace=True) to overwrite it."
        )
    with_thumbnails = with_thumbnails and not is_sound_file(old.coverage)
    lacks_thumbnails = with_thumbnails and not catalog.thumbnails.exist_for(old.key)
    # Features that only a fallback lane reads must not replace those of the main lanes.
    is_better = FALLBACK in new.coverage and not lacking(old.coverage, plan)
    has_features = fitting(new.coverage - ORIGINS, old.coverage, plan) <= old.coverage or is_better
    return old if is_same and has_features and not lacks_thumbnails else None


def _refresh(
    catalog: Catalog, plan: Plan, new: StoredItem, request: Request, with_thumbnails: bool
) -> Added | None:
    """If the same content is already banked, update only its metadata and source path.

    Otherwise return None.
    """

    def compare() -> tuple[StoredItem, StoredItem] | None:
        if not (old := _already_banked(catalog, plan, new, request, with_thumbnails)):
            return None
        is_in_place = old.source and is_rereadable(old.source)
        source = old.source if is_in_place else new.source or old.source
        return old, replace(old, item=_successor(old, new, request), source=source)

    if (pair := compare()) and pair[0] != pair[1]:
        with catalog.database.writing():
            if pair := compare():  # It is read again now that no other writer can come between.
                catalog.update(pair[1])
                old_item, item = pair[0].item, pair[1].item
                fields = [name for name, value in item if value != getattr(old_item, name)]
                _record(catalog, "item.changed", item, changed=fields or ["source"])
    if not pair:
        return None
    old, updated = (stored.item for stored in pair)
    return Added(**dict(updated), outcome="unchanged" if updated == old else "replaced")


def _successor(old: StoredItem | None, new: StoredItem, request: Request) -> Item:
    """What a replacement keeps of the old item. With new content, exclusions would be wrong."""
    if old is None:
        return new.item
    metadata = new.item.metadata or old.item.metadata
    if request.brings_exceptions:
        first = old.item if old.sha256 == new.sha256 else new.item
        kept = {name: getattr(first, name) for name in ("added", "medium", "seconds", "tracks")}
        return new.item.model_copy(update=kept | {"metadata": metadata})
    if old.sha256 == new.sha256:
        return old.item.model_copy(update={"metadata": metadata})
    return new.item.model_copy(update={"metadata": metadata, "enabled": old.item.enabled})


def _check_shapes(catalog: Catalog, spool: Spool) -> None:
    """Rows of another width could never be indexed, and would fail every later question."""
    shapes = dict(spool.shapes)
    for recipe, shape in spool.shapes:
        if shape != (usual := catalog.features.shape(recipe) or shapes[recipe]):
            raise ItemError(
                f"its rows have shape {shape}, but the store's have {usual}, so another model "
                "made them. Add the original file instead."
            )
