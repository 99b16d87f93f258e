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
        return bool(self.database.list_collections())

    def create(self, dimension: int) -> None:
        self._create(_FRESH, dimension)

    def put(self, records: list[MilvusRow]) -> None:
        if self.database.has_collection(_SEALED) and self._loaded(_SEALED).get(
            [records[-1]["key"]]
        ):
            return
        if not self.database.has_collection(_FRESH):
            self._create(_FRESH, len(records[0]["vector"]))
        fresh = self._loaded(_FRESH)
        held = fresh.num_entities if self._fresh_rows is None else self._fresh_rows
        partitions = _partitions(fresh) or [_new_partition(fresh)]
        fresh.insert(records, partitions[0])  # This overwrites any row with the same key.
        self._fresh_rows = held + len(records)
        if self._fresh_rows >= PARTITION_ROWS:
            self._seal(_rows(fresh, "item >= 0", partitions))
            self._erase_fresh()

    def delete(self, where: str) -> None:
        if self.database.has_collection(_FRESH):
            fresh = self._loaded(_FRESH)
            if fresh.query(where, ["key"], limit=1):
                kept = _rows(fresh, f"not ({where})", _partitions(fresh))
                self._erase_fresh()
                if kept:
                    self.put(kept)
        if self.database.has_collection(_SEALED):
            self._delete_sealed(where)

    def query(self, where: str, fields: list[str]) -> Iterator[MilvusRow]:
        for rows in self._collections():
            yield from rows.query(where, fields)

    def search(self, vectors: list[list[float]], top: int, where: str) -> Any:
        asked = {"output_fields": ["item", "seconds"], "search_params": probing(len(vectors))}
        found: list[Any] = []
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

    def _erase_fresh(self) -> None:
        self.database.drop_collection(_FRESH)
        self._fresh_rows = None

    def _delete_sealed(self, where: str) -> None:
        sealed, left_over = self._loaded(_SEALED), []
        names = [n for n in _partitions(sealed) if sealed.query(where, ["key"], [n], limit=1)]
        if not names:
            return
        for name in names:
            if len(kept := _rows(sealed, f"not ({where})", [name])) >= PARTITION_ROWS // 2:
                self._seal(kept)
            elif kept:
                left_over.append(kept)
        # Closing waits for Milvus's background thread, which could write the old rows again.
        self.database.close()
        self.database = MilvusLite(str(self.folder))
        for name in names:
            self.database.get_collection(_SEALED).drop_partition(name)
        for kept in left_over:
            self.put(kept)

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
