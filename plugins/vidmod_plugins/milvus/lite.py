"""Milvus Lite, used through its own API.

Going through pymilvus would serve the index on a port that anyone could use.
"""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from milvus_lite import CollectionSchema, DataDirLockedError, DataType, FieldSchema, MilvusLite

from vidmod_core import StoreError
from vidmod_plugins.milvus.index import MilvusRow
from vidmod_plugins.milvus.probing import LISTS, probing

log = logging.getLogger("vidmod.milvus")
_FRESH, _SEALED = "fresh", "sealed"
_FIELDS = ["key", "item", "bank", "seconds", "batch", "vector"]
PARTITION_ROWS = 16_384


class Lite:
    """An index in two collections: "fresh", which is scanned in full, and "sealed".

    New rows go to the fresh one. Once they fill a partition they move to the sealed one, which has
    an inverted index. Milvus deletes a row only by marking it, so a partition that loses any rows
    is written again without them.
    """

    holds_bits = False

    def __init__(self, folder: Path, binary: bool, is_exact: bool) -> None:
        # Binary rows get no inverted index. It would be a second copy of bits that the data file
        # packs eight to a byte.
        self.folder, self.is_inverted = folder, not (binary or is_exact)
        self._fresh_rows: int | None = None
        try:
            self.database = MilvusLite(str(folder))
            self._collections()
        except DataDirLockedError as error:
            raise StoreError(
                f"{folder} is in use. Wait for the other process to finish."
            ) from error
        except Exception as error:  # Milvus does not wrap the errors of Arrow and FAISS.
            # A kill or a full disk can leave half a file. Nothing is lost by starting again,
            # because the index is refilled from the catalog.
            log.warning("rebuilding the index in %s: %s", folder, error)
            self.drop()
            self.database = MilvusLite(str(folder))

    def exists(self) -> bool:
        return bool(self.database.has_collection(_FRESH))

    def create(self, dimension: int) -> None:
        self._create(_FRESH, dimension)

    def put(self, records: list[MilvusRow]) -> None:
        fresh, *sealed = self._collections()
        if sealed and sealed[0].get([records[-1]["key"]]):
            return
        held = fresh.num_entities if self._fresh_rows is None else self._fresh_rows
        partitions = _partitions(fresh) or [_new_partition(fresh)]
        fresh.insert(records, partitions[0])  # This overwrites any row with the same key.
        self._fresh_rows = held + len(records)
        if self._fresh_rows >= PARTITION_ROWS:
            self._seal(_rows(fresh, "item >= 0", partitions))
            _drop(fresh, partitions)
            self._fresh_rows = 0

    def delete(self, where: str) -> None:
        for rows in self._collections():
            for name in _partitions(rows):
                if rows.query(where, ["key"], [name], limit=1):
                    kept = _rows(rows, f"not ({where})", [name])
                    if rows.name == _SEALED and len(kept) >= PARTITION_ROWS // 2:
                        self._seal(kept)
                        kept = []
                    _drop(rows, [name])
                    self._fresh_rows = None
                    if kept:
                        self.put(kept)

    def query(self, where: str, fields: list[str]) -> Iterator[MilvusRow]:
        for rows in self._collections():
            yield from rows.query(where, fields)

    def search(self, vectors: list[list[float]], top: int, where: str) -> Any:
        asked = {"output_fields": ["item", "seconds"], "search_params": probing(len(vectors))}
        found = []
        for rows in self._collections():
            rows.flush()  # Buffered rows would be found too, but many times more slowly.
            found.append(rows.search(vectors, top, "IP", expr=where, **asked))
        return [
            sorted((hit for hits in of_vector for hit in hits), key=lambda h: -h["distance"])[:top]
            for of_vector in zip(*found, strict=True)
        ]

    def close(self) -> None:
        self.database.close()

    def drop(self) -> None:
        with suppress(Exception):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _create(self, name: str, dimension: int) -> None:
        fields = [
            FieldSchema("key", DataType.INT64, is_primary=True),
            FieldSchema("item", DataType.INT64),
            FieldSchema("bank", DataType.INT64),
            FieldSchema("seconds", DataType.DOUBLE),
            FieldSchema("batch", DataType.INT64),
            FieldSchema("vector", DataType.FLOAT_VECTOR, dim=dimension),
        ]
        self.database.create_collection(name, CollectionSchema(fields))

    def _seal(self, records: list[MilvusRow]) -> None:
        if not self.database.has_collection(_SEALED):
            self._create(_SEALED, len(records[0]["vector"]))
        sealed = self._loaded(_SEALED)
        sealed.insert(records, _new_partition(sealed))
        sealed.flush()

    def _collections(self) -> list[Any]:
        return [self._loaded(n) for n in (_FRESH, _SEALED) if self.database.has_collection(n)]

    def _loaded(self, name: str) -> Any:
        rows = self.database.get_collection(name)
        if name == _SEALED and self.is_inverted != rows.has_index():
            if self.is_inverted:
                index = {"index_type": "IVF_SQ8", "metric_type": "IP", "params": {"nlist": LISTS}}
                rows.create_index("vector", index)
            else:
                rows.release()
                rows.drop_index("vector")
        rows.load()
        return rows


def _rows(rows: Any, where: str, partitions: list[str]) -> list[MilvusRow]:
    return [{f: row[f] for f in _FIELDS} for row in rows.query(where, _FIELDS, partitions)]


def _partitions(rows: Any) -> list[str]:
    return [name for name in rows.list_partitions() if name.startswith("part_")]


def _new_partition(rows: Any) -> str:
    rows.create_partition(name := f"part_{uuid.uuid4().hex}")
    return name


def _drop(rows: Any, partitions: list[str]) -> None:
    rows.flush()
    rows._wait_for_bg()  # Otherwise its background thread could write the old rows to a file again.
    for name in partitions:
        rows.drop_partition(name)
