"""Choosing the moments of an upload at which each candidate is worth a look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vidmod_core import Array, Embeddings, Region
from vidmod_plugins.kit.alignment.similarity import SimilarityMap, nearest
from vidmod_plugins.secondlook.sides import Upload
from vidmod_plugins.secondlook.tuning import TUNING


@dataclass(frozen=True)
class Lead:
    """A frame of the upload whose descriptor is like the item's, in these regions."""

    frame: int
    item_seconds: Array  # The moments that are about as alike, the likest first.
    query_region: Region
    item_region: Region
    similarity: float


def leads_of(upload: Upload, items: Sequence[Embeddings], floor: float) -> list[Iterator[Lead]]:
    """Each item's leads, the most alike first.

    A weak likeness is no lead where another item is much more like that part of the picture. A
    strong one always is, so that no item can hide another.
    """
    rows = upload.rows
    tables = [rows.vectors @ i.vectors.T + (rows.biases[:, None] + i.biases) / 2 for i in items]
    best = np.max([table.max(axis=1) for table in tables], axis=0)
    bars = (best - TUNING.behind_best).clip(floor, max(floor, TUNING.strong_similarity))
    kept = (
        np.where(table.max(axis=1, keepdims=True) >= bars[:, None], table, -np.inf)
        for table in tables
    )
    return [_leads(upload, item, table) for item, table in zip(items, kept, strict=True)]


def _leads(upload: Upload, item: Embeddings, table: Array) -> Iterator[Lead]:
    similarity = SimilarityMap(upload.rows, item, table)
    bests = similarity.cells.max(axis=1)
    for row in np.argsort(-bests)[: np.isfinite(bests).sum()]:
        cells = similarity.cells[row]
        columns = np.argsort(-cells)[: np.count_nonzero(cells >= bests[row] - TUNING.as_similar)]
        frame = int(nearest(upload.frames.starts, similarity.query.starts[row]))
        regions = similarity.regions_at(row, columns[0])
        yield Lead(frame, similarity.item.starts[columns], *regions, float(bests[row]))
