"""Milvus Lite through its own API. pymilvus would serve it on a port that anyone could use."""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from milvus_lite import CollectionSchema, DataDirLockedError, DataType, FieldSchema, MilvusLite

from vidmod_core import StoreError

log = logging.getLogger("vidmod.milvus")
_NAME = "rows"
_FIELDS = ["key", "item", "bank", "seconds", "batch", "vector"]
_PARTITION_ROWS = 16_384


class Lite:
    """Deleting only marks a row, so rows lie in partitions, small enough to be written anew."""

    holds_bits = False

    def __init__(self, folder: Path, binary: bool, is_exact: bool) -> None:
        # A FLAT index is a second copy at four bytes a value. The data file packs +-1 into a bit.
        self.folder, self.wants_index = folder, not binary
        self._filling: tuple[str, int] | None = None  # a partition, and its number of rows
        try:
            self.database = MilvusLite(str(folder))
            if self.exists():
                self._loaded()
        except DataDirLockedError as error:
            raise StoreError(
                f"{folder} is in use. Wait for the other process to finish."
            ) from error
        except Exception as error:  # Arrow's and FAISS's errors come through unwrapped
            # A kill or a full disk can leave half a file. The catalog has all that it held.
            log.warning("rebuilding the index in %s: %s", folder, error)
            self.drop()
            self.database = MilvusLite(str(folder))

    def exists(self) -> bool:
        return bool(self.database.has_collection(_NAME))

    def create(self, dimension: int) -> None:
        fields = [
            FieldSchema("key", DataType.INT64, is_primary=True),
            FieldSchema("item", DataType.INT64),
            FieldSchema("bank", DataType.INT64),
            FieldSchema("seconds", DataType.DOUBLE),
            FieldSchema("batch", DataType.INT64),
            FieldSchema("vector", DataType.FLOAT_VECTOR, dim=dimension),
        ]
        self.database.create_collection(_NAME, CollectionSchema(fields))

    def put(self, records: list[dict[str, Any]]) -> None:
        rows = self.database.get_collection(_NAME)
        if self._filling is None:
            sizes = [(name, rows.partition_num_entities(name)) for name in _partitions(rows)]
            self._filling = min(sizes, key=lambda pair: pair[1], default=("", _PARTITION_ROWS))
        name, count = self._filling
        if count >= _PARTITION_ROWS:
            name, count = _new_partition(rows), 0
        rows.insert(records, name)  # overwrites a key that is taken
        self._filling = name, count + len(records)

    def delete(self, where: str) -> None:
        rows, self._filling = self._loaded(), None
        for name in _partitions(rows):
            if rows.query(where, ["key"], [name], limit=1):
                if kept := rows.query(f"not ({where})", _FIELDS, [name]):
                    rows.insert(
                        [{f: row[f] for f in _FIELDS} for row in kept], _new_partition(rows)
                    )
                rows.flush()
                rows._wait_for_bg()  # or its thread could write the old rows' index file again
                rows.drop_partition(name)

    def query(self, where: str, fields: list[str]) -> Iterator[dict[str, Any]]:
        yield from self._loaded().query(where, fields)

    def search(self, vectors: list[list[float]], top: int, where: str) -> Any:
        rows = self._loaded()
        rows.flush()  # buffered rows are found too, but many times more slowly
        return rows.search(vectors, top, "IP", expr=where, output_fields=["item", "seconds"])

    def close(self) -> None:
        self.database.close()

    def drop(self) -> None:
        with suppress(Exception):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _loaded(self) -> Any:
        rows = self.database.get_collection(_NAME)
        if self.wants_index and not rows.has_index():
            rows.create_index("vector", {"index_type": "FLAT", "metric_type": "IP"})
        rows.load()
        return rows


def _partitions(rows: Any) -> list[str]:
    return [name for name in rows.list_partitions() if name.startswith("part_")]


def _new_partition(rows: Any) -> str:
    rows.create_partition(name := f"part_{uuid.uuid4().hex}")
    return name
