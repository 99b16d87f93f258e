"""A matcher."""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Embeddings, Inputs, Segment
from vidmod_plain import DiagonalOptions


class Diagonal:
    def __init__(self, options: DiagonalOptions) -> None:
        self.options = options

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        return [self._longest_run(query[0], item[0]) for item in items]

    def _longest_run(self, query: Embeddings, item: Embeddings) -> list[Segment]:
        lengths = np.zeros((len(query) + 1, len(item) + 1), int)  # of the run that ends at a cell
        for row, is_same in enumerate(query.vectors @ item.vectors.T >= self.options.floor):
            lengths[row + 1, 1:] = (lengths[row, :-1] + 1) * is_same
        if not (length := int(lengths.max())):
            return []
        query_after, item_after = np.unravel_index(lengths.argmax(), lengths.shape)
        return [
            Segment(
                score=length / (length + self.options.rows),
                query_start=query.starts[query_after - length],
                query_end=query.ends[query_after - 1],
                item_start=item.starts[item_after - length],
                item_end=item.ends[item_after - 1],
            )
        ]
