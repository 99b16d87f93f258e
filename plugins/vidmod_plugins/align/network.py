"""Alignment by a temporal network (Tan et al. 2009).

The nodes are each query frame's nearest item frames. A link moves forward in both videos, and its
weight is the similarity of the node that it arrives at. VCSL drops paths under a minimum length.
Here they only score lower, so that stills and very short copies are found.
"""

from collections.abc import Iterator

import numpy as np

from vidmod_core import Array
from vidmod_plugins.align import NetworkOptions
from vidmod_plugins.align.base import PathMatcher
from vidmod_plugins.kit.alignment.similarity import SimilarityMap

_TIE = 0.01
_MOST_TIED = 64


class Aligner(PathMatcher[NetworkOptions]):
    def paths(self, similarity: SimilarityMap) -> Iterator[Array]:
        cells = similarity.cells
        ranks = np.argsort(np.argsort(-cells, axis=1, kind="stable"), axis=1)
        # In a still scene many frames tie. Keeping only the first few would break the chain.
        is_tied = (cells >= cells.max(axis=1, keepdims=True) - _TIE) & (ranks < _MOST_TIED)
        is_near = (ranks < self.options.neighbours) | is_tied
        nodes = np.argwhere(is_near & (cells > self.options.floor))
        while len(nodes):
            path = self._heaviest(nodes, cells[nodes[:, 0], nodes[:, 1]])
            yield path
            nodes = nodes[(nodes[:, 0] < path[0, 0]) | (nodes[:, 0] > path[-1, 0])]

    def _heaviest(self, nodes: Array, weights: Array) -> Array:
        """Find the heaviest chain. The nodes are in query order, so every link points forward."""
        totals, parents = weights.copy(), np.full(len(nodes), -1)
        for number, node in enumerate(nodes):
            steps = node - nodes[:number]
            links = np.flatnonzero(((steps > 0) & (steps <= self.options.max_step)).all(axis=1))
            if len(links):
                parents[number] = links[totals[links].argmax()]
                totals[number] += totals[parents[number]]
        chain = [int(totals.argmax())]
        while parents[chain[-1]] >= 0:
            chain.append(parents[chain[-1]])
        return np.asarray(nodes[chain[::-1]])
