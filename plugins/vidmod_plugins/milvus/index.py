"""The index component. It builds rows, filters and scores for Milvus Lite or a Milvus server."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from vidmod_core import Array, Embeddings, IndexSite, Neighbours, StoreError, VidmodError
from vidmod_core.bits import signs
from vidmod_plugins.milvus import MilvusOptions

_MOST_HITS = 16_384  # A server gives at most this many hits for one vector.
# A row's key is its item times this number, plus its row number. Milvus Lite keeps keys in a Python
# dict, where they would all collide if this were a power of two.
_KEYS_PER_ITEM = 2_654_435_761
MilvusRow = dict[str, Any]


class Backend(Protocol):
    """One Milvus collection, with the fields key, item, bank, seconds, batch and vector.

    In the last row of each write, `batch` is the number of rows in that write. In all other rows it
    is 0. An item's rows can therefore be counted by reading only a few of them.
    """

    # If this is true, vectors are bytes and are compared by Hamming distance. Otherwise they are
    # floats and are compared by inner product.
    holds_bits: bool

    def exists(self) -> bool: ...
    def create(self, dimension: int) -> None: ...
    def put(self, records: list[MilvusRow]) -> None: ...
    def delete(self, where: str) -> None: ...
    def query(self, where: str, fields: list[str]) -> Iterator[MilvusRow]: ...
    def search(self, vectors: list[Any], top: int, where: str) -> Iterable[list[MilvusRow]]: ...
    def close(self) -> None: ...
    def drop(self) -> None: ...


class MilvusIndex:
    """Filters are built only from integers, because Milvus does not escape strings."""

    def __init__(self, options: MilvusOptions) -> None:
        self.uri, self.is_exact = options.uri, options.exact

    def open(self, site: IndexSite) -> None:
        self.site = site
        self.backend: Backend
        if site.shared and not self.uri:
            raise StoreError("a store on PostgreSQL needs its index on a server. Set its `uri`.")
        with self._reporting():
            if self.uri:
                from vidmod_plugins.milvus.server import Server

                self.backend = Server(self.uri, site.name, site.binary, self.is_exact)
            else:
                from vidmod_plugins.milvus.lite import Lite

                self.backend = Lite(site.folder / site.name, site.binary, self.is_exact)
            self._is_made = self.backend.exists()

    def add(self, item: int, bank: int, first_row: int, rows: Embeddings) -> None:
        common, first = {"item": item, "bank": bank, "batch": 0}, item * _KEYS_PER_ITEM + first_row
        columns = zip(rows.starts.tolist(), self._values(rows.vectors), strict=True)
        records = [
            common | {"key": key, "seconds": seconds, "vector": vector}
            for key, (seconds, vector) in enumerate(columns, first)
        ]
        records[-1]["batch"] = len(records)
        with self._reporting():
            if not self._exists():
                self.backend.create(self._dimension(rows.vectors))
            self.backend.put(records)

    def remove(self, items: Collection[int]) -> None:
        with self._reporting():
            if self._exists():
                self.backend.delete(f"item in {sorted(map(int, items))}")

    def counts(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        with self._reporting():
            for row in self.backend.query("batch > 0", ["item", "batch"]) if self._exists() else ():
                counts[row["item"]] += row["batch"]
        return counts

    def search(
        self, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours:
        items = np.full((len(vectors), min(top, _MOST_HITS)), -1, np.int64)
        seconds, scores = np.zeros(items.shape), np.zeros(items.shape, np.float32)
        where = f"bank in {sorted(map(int, banks))}"
        if skip:
            where += f" and item not in {sorted(map(int, skip))}"
        values = self._values(vectors)
        with self._reporting():
            found = self.backend.search(values, items.shape[1], where) if self._exists() else []
            for row, hits in enumerate(found):
                items[row, : len(hits)] = [hit["entity"]["item"] for hit in hits]
                seconds[row, : len(hits)] = [hit["entity"]["seconds"] for hit in hits]
                scores[row, : len(hits)] = [hit["distance"] for hit in hits]
        if self.site.binary:
            shares = scores / self._dimension(vectors)
            scores[:] = 1 - shares if self.backend.holds_bits else (1 + shares) / 2
        return Neighbours(items, seconds, scores)

    def close(self) -> None:
        with self._reporting():
            self.backend.close()

    def drop(self) -> None:
        with self._reporting():
            self.backend.drop()

    def _exists(self) -> bool:
        """Ask again until the collection exists. The first `add` makes it, on any host."""
        self._is_made = self._is_made or self.backend.exists()
        return self._is_made

    def _dimension(self, vectors: Array) -> int:
        return int(vectors.shape[1]) * (8 if self.site.binary else 1)

    def _values(self, vectors: Array) -> list[Any]:
        """Convert vectors to what the backend holds.

        Milvus Lite has no binary vectors, so it holds each bit as +1 or -1. The Hamming distance is
        then (bits - inner product) / 2.
        """
        if self.backend.holds_bits:
            return [row.tobytes() for row in vectors]
        if self.site.binary:
            vectors = signs(vectors)
        return list(vectors.astype(np.float32).tolist())

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except VidmodError:
            raise
        except Exception as error:  # Milvus does not wrap the errors of gRPC, Arrow and FAISS.
            folder = self.site.folder
            remedy = (
                "Check that the server is running."
                if self.uri
                else "Check the disk. `vidmod reindex` rebuilds the index from the catalog."
            )
            raise StoreError(
                f"the index at {self.uri or folder} failed: {error}\n  {remedy}"
            ) from error
