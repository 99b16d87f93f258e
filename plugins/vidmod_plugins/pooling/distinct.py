"""Thinning out rows for an index. A scene that hardly changes can be found by a few of its rows."""

import numpy as np

from vidmod_core import Array, Embeddings, Inputs, Outputs
from vidmod_plugins.pooling import DistinctOptions


class _Thinning:
    def __init__(self, options: DistinctOptions) -> None:
        self.options = options
        self.recent: list[tuple[float, Array]] = []

    def push(self, inputs: Inputs) -> Outputs:
        rows: Embeddings = inputs[0]
        is_kept = np.zeros(len(rows), bool)
        for number, (start, vector) in enumerate(zip(rows.starts, rows.vectors, strict=True)):
            self.recent = [kept for kept in self.recent if start - kept[0] < self.options.seconds]
            if all(other @ vector < self.options.similarity for _, other in self.recent):
                self.recent.append((start, vector))
                is_kept[number] = True
        return {"vectors": rows[is_kept]}

    def finish(self) -> Outputs:
        return {"vectors": Embeddings.empty()}


class Distinct:
    def __init__(self, options: DistinctOptions) -> None:
        self.options = options

    def begin(self) -> _Thinning:
        return _Thinning(self.options)
