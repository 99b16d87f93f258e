"""Milvus Lite through its own API. pymilvus would serve it on a port that anyone could use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from milvus_lite import CollectionSchema, DataDirLockedError, DataType, FieldSchema, MilvusLite

from vidmod_core import StoreError

_NAME = "rows"


class Lite:
    holds_bits = False

    def __init__(self, folder: Path, binary: bool) -> None:
        # A FLAT index is a second copy at four bytes a value. The data file packs +-1 into a bit.
        self.wants_index = not binary
        try:
            self.database = MilvusLite(str(folder))
        except DataDirLockedError as error:
            raise StoreError(
                f"{folder.parent} is in use: an embedded index serves one open store at a time. "
                "Wait for the other to finish."
            ) from error

    def exists(self) -> bool:
        return bool(self.database.has_collection(_NAME))

    def create(self, dimension: int) -> None:
        fields = [
            FieldSchema("key", DataType.INT64, is_primary=True),
            FieldSchema("item", DataType.INT64),
            FieldSchema("bank", DataType.INT64),
            FieldSchema("seconds", DataType.DOUBLE),
            FieldSchema("vector", DataType.FLOAT_VECTOR, dim=dimension),
        ]
        self.database.create_collection(_NAME, CollectionSchema(fields))

    def put(self, records: list[dict[str, Any]]) -> None:
        self.database.get_collection(_NAME).insert(records)  # overwrites a key that is taken

    def delete(self, where: str) -> None:
        rows = self._loaded()
        rows.delete([row["key"] for row in rows.query(where, ["key"])])

    def items(self) -> Iterator[int]:
        return (row["item"] for row in self._loaded().query("item >= 0", ["item"]))

    def search(self, vectors: list[list[float]], top: int, where: str) -> Any:
        rows = self._loaded()
        rows.flush()  # buffered rows are found too, but many times more slowly
        return rows.search(vectors, top, "IP", expr=where, output_fields=["item", "seconds"])

    def close(self) -> None:
        self.database.close()

    def _loaded(self) -> Any:
        rows = self.database.get_collection(_NAME)
        if self.wants_index and not rows.has_index():
            rows.create_index("vector", {"index_type": "FLAT", "metric_type": "IP"})
        rows.load()
        return rows
