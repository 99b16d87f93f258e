"""Banking one item."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, BinaryIO

from vidmod.catalog import Catalog
from vidmod.chunks import spooling
from vidmod.indexes import Indexes
from vidmod.pipeline import Pipeline
from vidmod.progress import Progress
from vidmod.results import Added, Item, Metadata
from vidmod_core import ItemError, StoreError

_MOST_NAME_CHARACTERS = 4096
_MOST_METADATA_BYTES = 65_536


def describe(bank: str, id: str, metadata: Mapping[str, Any] | None) -> Item:
    """An item yet to be read, or an error if its names or metadata cannot be stored."""
    for noun, name, error in (("bank's name", bank, StoreError), ("item's id", id, ItemError)):
        is_text = name == name.encode(errors="replace").decode() and "\0" not in name
        if not (is_text and name.strip() and len(name) <= _MOST_NAME_CHARACTERS):
            raise error(f"the {noun} must be text of 1 to {_MOST_NAME_CHARACTERS} characters.")
    try:
        text = json.dumps(dict(metadata or {}), allow_nan=False, ensure_ascii=False).encode()
        if len(text) > _MOST_METADATA_BYTES:
            raise ValueError(f"it is over {_MOST_METADATA_BYTES:,} bytes")
        values: Metadata = json.loads(text)
        return Item(bank=bank, item=id, seconds=0, metadata=values)
    except (TypeError, ValueError, RecursionError) as failure:
        reason = str(failure).partition("\n")[0]
        raise ItemError(f"metadata must be a small JSON object: {reason}.") from failure


def add(
    file: BinaryIO,
    item: Item,
    source: str | None,
    replace: bool,
    pipeline: Pipeline,
    catalog: Catalog,
    indexes: Indexes,
    progress: Progress,
) -> Added:
    hasher = hashlib.sha256()
    while block := file.read(1 << 20):
        hasher.update(block)
    indexes.open_all()
    old = catalog.find(item.bank, item.item)
    if old and not item.metadata:
        item = item.model_copy(update={"metadata": old.item.metadata})
    if old and old.sha256 == hasher.hexdigest():
        if item.metadata == old.item.metadata:
            return Added(**dict(old.item), outcome="unchanged")
        if replace:
            catalog.set_metadata(old.key, item.metadata)
            return Added.model_validate(dict(old.item, metadata=item.metadata, outcome="replaced"))
    if old and not replace:
        difference = "metadata" if old.sha256 == hasher.hexdigest() else "content"
        raise ItemError(
            f'bank "{item.bank}" already has "{item.item}" with other {difference}. '
            "Pass --replace (replace=True) to overwrite it."
        )

    with spooling() as spool:
        for step in pipeline.read(file, pipeline.plan.stored):
            for stream, rows in step.rows.items():
                spool.append(stream.key, rows)
            item = Item.model_validate(dict(item, seconds=step.end_seconds))
            progress(step.end_seconds)
        with indexes.writing():
            indexes.add(catalog.put(item, hasher.hexdigest(), source, spool, old))
            if old:
                indexes.remove(old)
    outcome = "replaced" if old else "added"
    indexed = pipeline.plan.named(lane.input for lane in pipeline.plan.deployment.lanes.values())
    is_blank = not any(spool.row_counts[stream.key] for stream in indexed)
    return Added.model_validate(dict(item, outcome=outcome, is_blank=is_blank))
