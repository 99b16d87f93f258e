"""Banking one item."""

import json
import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from vidmod._support.progress import Progress, quiet
from vidmod.banks import thumbnails
from vidmod.banks.settings import changed_bank, check_name
from vidmod.banks.thumbnails import THUMBNAILS
from vidmod.engine import Engine
from vidmod.media.sources import Source, is_rereadable, open_source, path_of, sha256_of
from vidmod.pipeline.stages import Pipeline
from vidmod.results import Added, Bank, Item
from vidmod.storage.catalog import Catalog, StoredItem
from vidmod.storage.chunks import Spool, spooling
from vidmod_core import ItemError
from vidmod_core.plan import Stream

log = logging.getLogger(__name__)
_MOST_METADATA_BYTES = 65_536

Describe = Callable[[Spool, bool], float]
"""Spools an item's rows, and its thumbnails if they are wanted. Returns its length in seconds."""


@dataclass(frozen=True)
class Request:
    """An item yet to be read."""

    item: Item
    bank: Bank  # to be made, if there is none of its name
    purpose: str | None = None  # that an existing bank must have
    replace: bool = False
    has_pictures: bool = True  # imported features and hashes have none
    brings_exceptions: bool = False  # an export says what is disabled and excluded


def prepare(
    bank: str, id: str, metadata: Mapping[str, Any] | None, purpose: str | None, replace: bool
) -> Request:
    """Raises StoreError if the names or the metadata cannot be stored."""
    new_bank = changed_bank(Bank.model_construct(name=bank), {"purpose": purpose or "blocklist"})
    check_name(id, "item's id", ItemError)
    try:
        text = json.dumps(dict(metadata or {}), allow_nan=False, ensure_ascii=False).encode()
        if len(text) > _MOST_METADATA_BYTES:
            raise ValueError(f"it is over {_MOST_METADATA_BYTES:,} bytes")
        item = Item(bank=bank, item=id, seconds=0, metadata=json.loads(text))
        item.model_dump_json()
    except (TypeError, ValueError, RecursionError) as failure:
        reason = str(failure).partition("\n")[0]
        raise ItemError(f"metadata must be a small JSON object: {reason}.") from failure
    return Request(item, new_bank, purpose, replace)


def add(engine: Engine, source: Source, request: Request, progress: Progress = quiet) -> Added:
    pipeline, path = engine.pipeline, path_of(source)
    with open_source(source, pipeline.plan.deployment.limits) as file:
        origin = path.absolute() if path and is_rereadable(path) else None

        def describe(spool: Spool, with_thumbnails: bool) -> float:
            streams = [*pipeline.plan.stored, *[THUMBNAILS] * with_thumbnails]
            return spool_streams(pipeline, file, streams, spool, progress)

        return bank_item(
            engine, StoredItem(request.item, sha256_of(file), origin), request, describe
        )


def spool_streams(
    pipeline: Pipeline,
    file: BinaryIO,
    streams: Collection[Stream],
    spool: Spool,
    progress: Progress = quiet,
) -> float:
    """Returns the file's length in seconds."""
    wanted = list({s.recipe: s for s in streams if s != THUMBNAILS}.values())
    samplings = pipeline.samplings(wanted) | (thumbnails.SAMPLINGS if THUMBNAILS in streams else {})
    seconds, window_seconds = 0.0, pipeline.plan.deployment.window_seconds
    with closing(pipeline.decoder.decode(file, samplings, window_seconds)) as windows:
        for step in pipeline.run(thumbnails.spooled(windows, spool), wanted):
            for stream, rows in step.rows.items():
                spool.append(stream.recipe, rows)
            progress(seconds := step.end_seconds)
    return seconds


def bank_item(engine: Engine, new: StoredItem, request: Request, describe: Describe) -> Added:
    """Add an item whole, and drop the one that it replaces, in one commit."""
    plan = engine.plan
    engine.open_indexes()
    with engine.lock:
        catalog = engine.catalog
        with_thumbnails = _bank_for(catalog, request).thumbnails and request.has_pictures
        if added := _without_reading(catalog, new, request, with_thumbnails):
            return added
    with spooling() as spool:
        seconds = round(describe(spool, with_thumbnails), 3)
        with engine.changing(plan) as catalog:
            # Another thread or host may have come first.
            if added := _without_reading(catalog, new, request, with_thumbnails):
                return added
            _check_shapes(catalog, spool)
            catalog.put_bank(bank := _bank_for(catalog, request))
            if old := catalog.find(new.item.bank, new.item.item):
                catalog.remove(old)
                if old.item.excluded and not _successor(old, new, request).excluded:
                    log.warning('"%s" has new content, and no exclusions now', old.item.item)
            item = _successor(old, new, request).model_copy(update={"seconds": seconds})
            kept = (c for c in spool if bank.thumbnails or c.recipe != THUMBNAILS.recipe)
            catalog.put(replace(new, item=item), kept)
    lanes = [
        lane for lane in plan.deployment.lanes.values() if lane.hash_lists == item.is_hash_list
    ]
    is_blank = not any(spool.row_counts[plan.streams[lane.input].recipe] for lane in lanes)
    return Added(**dict(item), outcome="replaced" if old else "added", is_blank=is_blank)


def _bank_for(catalog: Catalog, request: Request) -> Bank:
    bank = catalog.bank(request.bank.name) or request.bank
    if request.purpose and request.purpose != bank.purpose:
        raise ItemError(
            f'bank "{bank.name}" has the purpose {bank.purpose}, not {request.purpose}. '
            "Name another bank, or change it with `vidmod bank`."
        )
    return bank


def _without_reading(
    catalog: Catalog, new: StoredItem, request: Request, with_thumbnails: bool
) -> Added | None:
    """The outcome, if the content is banked under this id already."""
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
    if not is_same or (
        with_thumbnails and THUMBNAILS.recipe not in catalog.features.recipes(old.key)
    ):
        return None
    has_moved = not (old.source and is_rereadable(old.source))
    source = new.source or old.source if has_moved else old.source
    if (item, source) != (old.item, old.source):
        with catalog.database.writing():
            catalog.update(replace(old, item=item, source=source))
    return Added(**dict(item), outcome="unchanged" if item == old.item else "replaced")


def _successor(old: StoredItem | None, new: StoredItem, request: Request) -> Item:
    """What a replacement keeps of the old item. Its excluded seconds would mean other scenes."""
    if old is None:
        return new.item
    metadata = new.item.metadata or old.item.metadata
    if request.brings_exceptions:
        added = old.item.added if old.sha256 == new.sha256 else new.item.added
        return new.item.model_copy(update={"metadata": metadata, "added": added})
    if old.sha256 == new.sha256:
        return old.item.model_copy(update={"metadata": metadata})
    return new.item.model_copy(update={"metadata": metadata, "enabled": old.item.enabled})


def _check_shapes(catalog: Catalog, spool: Spool) -> None:
    """Rows of another width could never be indexed, and would fail every later question."""
    shapes = dict(spool.shapes)
    for recipe, shape in spool.shapes:
        if recipe != THUMBNAILS.recipe and shape != (
            usual := catalog.features.shape(recipe) or shapes[recipe]
        ):
            raise ItemError(f"its rows have shape {shape}, and the store's have {usual}.")
