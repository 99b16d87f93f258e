"""An index. It saves nothing: vidmod sees from `counts` that it is empty, and fills it again."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import faiss
import numpy as np

from vidmod_core import Array, Embeddings, IndexSite, Neighbours, Options, StoreError


class Faiss:
    def __init__(self, options: Options) -> None:
        self.index: Any = None
        self.rows: dict[int, tuple[int, int, float]] = {}  # by key: item, bank and seconds

    def open(self, site: IndexSite) -> None:
        if site.shared:
            raise StoreError('the index "faiss" lives in one process, and cannot be shared.')

    def add(self, item: int, bank: int, first_row: int, rows: Embeddings) -> None:
        if self.index is None:
            self.index = faiss.IndexIDMap(faiss.IndexFlatIP(rows.vectors.shape[1]))
        keys = (item << 32) + first_row + np.arange(len(rows))
        if int(keys[0]) not in self.rows:
            self.index.add_with_ids(rows.vectors, keys)
            self.rows |= {int(k): (item, bank, at) for k, at in zip(keys, rows.starts, strict=True)}

    def remove(self, items: Collection[int]) -> None:
        if keys := [key for key, (item, _, _) in self.rows.items() if item in items]:
            self.index.remove_ids(np.array(keys))
            self.rows = {key: row for key, row in self.rows.items() if row[0] not in items}

    def counts(self) -> Counter[int]:
        return Counter(item for item, _, _ in self.rows.values())

    def search(
        self, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours:
        scores, keys = np.zeros((len(vectors), top), np.float32), np.full((len(vectors), top), -1)
        wanted = [
            key for key, (item, bank, _) in self.rows.items() if bank in banks and item not in skip
        ]
        if wanted:
            only = faiss.SearchParameters()
            only.sel = faiss.IDSelectorBatch(np.array(wanted))
            scores, keys = self.index.search(vectors, top, params=only)
        found = np.array([[self.rows.get(key, (-1, 0, 0)) for key in row] for row in keys.tolist()])
        return Neighbours(found[..., 0].astype(np.int64), found[..., 2], scores)

    def close(self) -> None:
        self.index, self.rows = None, {}

    drop = close
