"""A bank's features as one ZIP file: a JSON manifest, and each item's chunks of rows."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError

from vidmod._support.atomic_write import check_output, replacing
from vidmod.banks import adding
from vidmod.banks.settings import changed_bank
from vidmod.engine import Engine
from vidmod.matching.scope import Scopes
from vidmod.results import Added, Bank, Failed, Item
from vidmod.storage.catalog import StoredItem
from vidmod.storage.chunks import MOST_CHUNK_BYTES, Spool, unpack
from vidmod_core import DeploymentError, Embeddings, ItemError, QueryError
from vidmod_core.plan import Plan, Stream

MAGIC = b"PK\3\4"
_MANIFEST = "manifest.json"
_MOST_MANIFEST_BYTES = 256 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, SafetensorError, OSError, EOFError, RuntimeError)


class _Entry(BaseModel):
    item: Item
    sha256: str
    chunks: dict[str, int]  # how many, by recipe


class _Manifest(BaseModel):
    format: Literal["vidmod-features-1"]
    bank: Bank
    recipes: set[str]
    items: list[_Entry]


def export_features(engine: Engine, bank: str, path: Path) -> int:
    """No source path and no thumbnail goes in. Returns the number of items."""
    check_output(path, (".zip",))
    catalog, recipes, entries = engine.catalog, engine.plan.recipes, []
    with engine.lock, catalog.database.snapshot():
        ((key, settings),) = Scopes(catalog).named([bank]).banks.items()
        with replacing(path, 0o600) as file, zipfile.ZipFile(file, "w") as archive:
            for number, record in enumerate(catalog.records_in([key])):
                counts = dict.fromkeys(sorted(recipes), 0)
                for recipe in counts:
                    for chunk in catalog.features.chunks(record.key, recipe):
                        archive.writestr(f"{number}/{recipe}/{counts[recipe]}", chunk.data)
                        counts[recipe] += 1
                entries.append(_Entry(item=record.item, sha256=record.sha256, chunks=counts))
            manifest = _Manifest(
                format="vidmod-features-1", bank=settings, recipes=recipes, items=entries
            )
            archive.writestr(_MANIFEST, manifest.model_dump_json())
    return len(entries)


def import_features(
    engine: Engine, path: Path, bank: str | None, purpose: str | None, overwrite: bool
) -> Iterator[Added | Failed]:
    try:
        archive = zipfile.ZipFile(path)
        manifest = _Manifest.model_validate_json(_member(archive, _MANIFEST, _MOST_MANIFEST_BYTES))
    except (*_DAMAGE, KeyError, ValueError) as error:
        raise QueryError("not a whole export of vidmod's features. Get a complete copy.") from error
    with archive:
        if not engine.plan.recipes <= manifest.recipes:
            raise DeploymentError(
                f"{path} was made with another deployment, so its features cannot be compared "
                "with this store's. Make the store from the exporter's deployment.toml."
            )
        name = manifest.bank.name if bank is None else bank
        changes = {"name": name, "purpose": purpose or manifest.bank.purpose, "thumbnails": False}
        new_bank = changed_bank(manifest.bank, changes)
        # A file from outside clears nothing unless the user says that it may.
        if not purpose and _allows(engine, new_bank):
            raise QueryError("it involves an allow-list. Say what the bank is for with --purpose.")
        for number, entry in enumerate(manifest.items):
            try:
                request = adding.prepare(
                    name, entry.item.item, entry.item.metadata, purpose, overwrite
                )
                request = replace(
                    request, bank=new_bank, has_pictures=False, brings_exceptions=True
                )
                yield _import(engine, archive, number, entry, request)
            except ItemError as error:
                yield Failed(source=f"{path}: {entry.item.item}", error=str(error))


def _allows(engine: Engine, bank: Bank) -> bool:
    with engine.lock:
        return "allowlist" in (bank.purpose, (engine.catalog.bank(bank.name) or bank).purpose)


def _import(
    engine: Engine, archive: zipfile.ZipFile, number: int, entry: _Entry, request: adding.Request
) -> Added:
    def describe(spool: Spool, _: bool) -> float:
        for stream in _streams(engine.plan, entry.item):
            for part in range(entry.chunks.get(stream.recipe, 0)):
                spool.append(
                    stream.recipe, _rows(archive, f"{number}/{stream.recipe}/{part}", stream)
                )
        return entry.item.seconds

    if not (entry.sha256.isalnum() and entry.sha256.isascii() and 0 <= entry.item.seconds < 1e7):
        raise ItemError("its entry is damaged. Get a complete copy.")
    item = entry.item.model_copy(update={"bank": request.item.bank, "added": request.item.added})
    return adding.bank_item(engine, StoredItem(item, entry.sha256), request, describe)


def _streams(plan: Plan, item: Item) -> list[Stream]:
    if item.is_hash_list and not any(lane.hash_lists for lane in plan.deployment.lanes.values()):
        raise ItemError("it is a hash list, and no lane of this deployment reads those.")
    return list({stream.recipe: stream for stream in plan.stored}.values())


def _rows(archive: zipfile.ZipFile, name: str, stream: Stream) -> Embeddings:
    try:
        rows = unpack(_member(archive, name, MOST_CHUNK_BYTES), stream.space)
        columns = rows.starts, rows.ends, rows.biases
        if rows.fault(stream.kind) or any(c.ndim != 1 or not np.isfinite(c).all() for c in columns):
            raise ValueError(name)
    except (*_DAMAGE, KeyError, TypeError, ValueError, IndexError) as error:
        raise ItemError("its features are damaged. Get a complete copy.") from error
    return rows


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    if archive.getinfo(name).file_size > most_bytes:
        raise ValueError(f"{name} is over {most_bytes:,} bytes")
    return archive.read(name)
