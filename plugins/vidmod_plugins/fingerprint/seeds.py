"""Where to look: pairs of landmarks that are alike, and that other pairs agree with."""

import math
from dataclasses import dataclass

import faiss
import numpy as np

from vidmod_core import Embeddings
from vidmod_plugins.fingerprint.landmarks import bins_of
from vidmod_plugins.fingerprint.spectrum import BINS_PER_OCTAVE, FRAMES_PER_SECOND

MOST_RATIO = 1.48  # Tempo and pitch may each be this much higher or lower.
_NEIGHBOURS = 3
_CHANCE_SHARE = 0.52  # Unrelated hashes have about this share of their bits in common.
_COMPARED = 160  # the pairs that may support a seed
# Two pairs agree if they are this near, at a tempo in range and at one pitch, with this slack.
_NEAR_FRAMES, _SLACK_FRAMES, _SLACK_BINS = 6 * FRAMES_PER_SECOND, 5, 1.0


@dataclass(frozen=True)
class Seed:
    query_frame: float
    item_frame: float
    shift: float  # by how many bins the query is higher


class Pairs:
    """Each landmark of the query with its nearest ones in the item, the most alike first."""

    def __init__(self, query: Embeddings, item: Embeddings) -> None:
        count = min(_NEIGHBOURS, len(item))
        ours, theirs = np.ascontiguousarray(query.vectors), np.ascontiguousarray(item.vectors)
        distances, nearest = faiss.knn_hamming(ours, theirs, count)
        weights = 1 - distances.ravel() / (8 * ours.shape[1]) - _CHANCE_SHARE
        order = np.argsort(-weights, kind="stable")
        rows, others = order // count, nearest.ravel()[order]
        self._weights = weights[order]
        self._query_frames = query.starts[rows] * FRAMES_PER_SECOND
        self._item_frames = item.starts[others] * FRAMES_PER_SECOND
        self._shifts = bins_of(ours)[rows] - bins_of(theirs)[others]
        is_in_range = np.abs(self._shifts) <= BINS_PER_OCTAVE * math.log2(MOST_RATIO)
        self._is_open = is_in_range & (self._weights > 0)

    def close(self, first: int, end: int) -> None:
        """Take no more seeds from these frames of the query."""
        self._is_open &= (self._query_frames < first) | (self._query_frames >= end)

    def take_seed(self) -> Seed | None:
        """The open pair with the most support. It and its supporters are then closed."""
        best = np.flatnonzero(self._is_open)[:_COMPARED]
        if not len(best):
            return None
        ours, theirs, shifts = self._query_frames[best], self._item_frames[best], self._shifts[best]
        later, further = ours - ours[:, None], theirs - theirs[:, None]
        fastest, slowest = later * MOST_RATIO, later / MOST_RATIO
        agrees = (
            (np.abs(shifts - shifts[:, None]) <= _SLACK_BINS)
            & (np.abs(later) <= _NEAR_FRAMES)
            & (further >= np.minimum(fastest, slowest) - _SLACK_FRAMES)
            & (further <= np.maximum(fastest, slowest) + _SLACK_FRAMES)
        )
        weights = self._weights[best] ** 2
        supports = agrees @ weights
        top = int(np.argmax(supports + weights))
        self._is_open[best[agrees[top]]] = False
        shift = float(agrees[top] @ (weights * shifts) / supports[top])
        return Seed(float(ours[top]), float(theirs[top]), shift)
