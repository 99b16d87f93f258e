"""A Milvus server, through pymilvus."""

import os
from collections.abc import Iterator
from typing import Any

from vidmod_plugins.kit.environment import switched_on
from vidmod_plugins.milvus.index import MilvusRow
from vidmod_plugins.milvus.probing import LISTS, probing

# Importing pymilvus would otherwise copy any .env file into the host's environment.
with switched_on("PYTHON_DOTENV_DISABLED"):
    from pymilvus import DataType, MilvusClient

_TIMEOUT_SECONDS, _LOAD_SECONDS = 60, 1800

# A server refuses a search for more vectors than this.
MOST_VECTORS = 16_384
# By default, a server refuses a request or an answer of more than 64 MiB. These limits keep both
# under half of that. A hit takes up to 32 bytes, and a row up to 64 bytes besides its vector.
MOST_REQUEST_BYTES = 16 << 20
MOST_ANSWER_HITS = 1 << 19
_ROW_BYTES = 64


class Server:
    def __init__(self, uri: str, name: str, binary: bool, is_exact: bool) -> None:
        token = os.environ.get("VIDMOD_MILVUS_TOKEN", "")
        self.client, self.name = MilvusClient(uri, token=token, timeout=10), name
        # Milvus Lite has no binary vectors, even when it runs as a server.
        is_lite = self.client.get_server_version(timeout=10).startswith("milvus_lite")
        self.holds_bits = binary and not is_lite
        self.metric = "HAMMING" if self.holds_bits else "IP"
        # A server scans small segments in full by itself, and uses the index for the large ones.
        approximate = not (is_exact or binary or is_lite)
        self.kind = "IVF_SQ8" if approximate else "BIN_FLAT" if self.holds_bits else "FLAT"

    def exists(self) -> bool:
        if found := bool(self.client.has_collection(self.name, timeout=_TIMEOUT_SECONDS)):
            self._load()
        return found

    def create(self, dimension: int) -> None:
        schema = self.client.create_schema()
        schema.add_field("key", DataType.INT64, is_primary=True)
        schema.add_field("item", DataType.INT64)
        schema.add_field("bank", DataType.INT64)
        schema.add_field("seconds", DataType.DOUBLE)
        schema.add_field("batch", DataType.INT64)
        kind = DataType.BINARY_VECTOR if self.holds_bits else DataType.FLOAT_VECTOR
        schema.add_field("vector", kind, dim=dimension)
        self.client.create_collection(
            self.name, schema=schema, consistency_level="Strong", timeout=_TIMEOUT_SECONDS
        )
        self._load()

    def put(self, records: list[MilvusRow]) -> None:
        """Write rows in order, so that the last one, which makes them count, arrives last."""
        for part in _split(records, _rows_per_request(records[0]["vector"])):
            self.client.upsert(self.name, part, timeout=_TIMEOUT_SECONDS)

    def delete(self, where: str) -> None:
        self.client.delete(self.name, filter=where, timeout=_TIMEOUT_SECONDS)

    def query(self, where: str, fields: list[str]) -> Iterator[MilvusRow]:
        pages = self.client.query_iterator(
            self.name, 10_000, filter=where, output_fields=fields, timeout=_TIMEOUT_SECONDS
        )
        while page := pages.next():
            yield from page
        pages.close()

    def search(self, vectors: list[Any], top: int, where: str) -> Iterator[list[MilvusRow]]:
        """Search in as many calls as the server's limits require."""
        if not vectors:
            return
        count = min(MOST_VECTORS, MOST_ANSWER_HITS // top, _rows_per_request(vectors[0]))
        for part in _split(vectors, count):
            yield from self.client.search(
                self.name,
                part,
                filter=where,
                limit=top,
                output_fields=["item", "seconds"],
                search_params={"metric_type": self.metric, "params": probing(len(vectors))},
                timeout=_TIMEOUT_SECONDS,
            )

    def close(self) -> None:
        self.client.close()

    def drop(self) -> None:
        self.client.drop_collection(self.name, timeout=_TIMEOUT_SECONDS)
        self.close()

    def _load(self) -> None:
        if not self.client.list_indexes(self.name, timeout=_TIMEOUT_SECONDS):
            index = self.client.prepare_index_params()
            lists = {"nlist": LISTS} if self.kind == "IVF_SQ8" else {}
            index.add_index("vector", index_type=self.kind, metric_type=self.metric, params=lists)
            self.client.create_index(self.name, index, timeout=_LOAD_SECONDS)
        self.client.load_collection(self.name, timeout=_LOAD_SECONDS)


def _rows_per_request(vector: bytes | list[float]) -> int:
    size = len(vector) if isinstance(vector, bytes) else 4 * len(vector)
    return MOST_REQUEST_BYTES // (size + _ROW_BYTES)


def _split(rows: list[Any], count: int) -> Iterator[list[Any]]:
    return (rows[first : first + count] for first in range(0, len(rows), count))
