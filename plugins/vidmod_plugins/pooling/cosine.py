"""The simplest matcher for `search`, which scores an item by its row nearest to the query."""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Embeddings, Inputs, Segment
from vidmod_plugins.pooling import CosineOptions


class Cosine:
    def __init__(self, options: CosineOptions) -> None:
        self.floor = options.floor

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        found = (_nearest(query[0], item[0]) for item in items)
        return [[segment] if segment.score >= self.floor else [] for segment in found]


def _nearest(query: Embeddings, item: Embeddings) -> Segment:
    cosines = query.vectors @ item.vectors.T
    row, column = np.unravel_index(cosines.argmax(), cosines.shape)
    return Segment(
        score=float(cosines[row, column]),
        query_start=query.starts[row],
        query_end=query.ends[row],
        item_start=item.starts[column],
        item_end=item.ends[column],
    )
