"""Matching a list of PDQ hashes in order of time. Meta's vPDQ counts matches in any order."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Inputs, Segment
from vidmod_core.bits import signs
from vidmod_plugins.kit.alignment.hough import straight_runs
from vidmod_plugins.kit.alignment.similarity import SimilarityMap
from vidmod_plugins.pdq import PdqMatchOptions

_BITS = 256
_MISS = -0.2  # A hash without a match adds this to a run. A match adds between 0.5 and 1.
_TIMING_SECONDS = 0.3
_MOST_RUNS = 16


class PdqMatcher:
    def __init__(self, options: PdqMatchOptions) -> None:
        self.options = options

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        return [list(self._segments(query[0], item[0])) for item in items]

    def _segments(self, query: Embeddings, item: Embeddings) -> Iterator[Segment]:
        distances = (_BITS - signs(item.vectors) @ signs(query.vectors).T) / 2
        gains = np.where(distances <= self.options.max_distance, 1 - distances / 128, _MISS)
        # The two sides are swapped, so that runs follow the list. A query has many more moments
        # than the list has, and most of them match nothing.
        similarity = SimilarityMap(item, query, gains)
        item_times, query_times = similarity.query.starts, similarity.item.starts
        step = float(np.median(query.ends - query.starts))
        reach = round(_TIMING_SECONDS / step) if step else 0
        similarity.cells = cv2.dilate(similarity.cells, np.ones((1, 2 * reach + 1), np.uint8))
        needed = min(self.options.frames, len(item_times), max(1, int(np.ptp(query_times))))
        for _ in range(_MOST_RUNS):
            for path in islice(straight_runs(similarity, 0), 1):
                yield self._segment(similarity, path, needed)
                # The query may copy the list again later, so only these query moments are used up.
                first, last = path[:, 1].min(), path[:, 1].max()
                similarity.cells[:, max(0, first - 2 * reach) : last + 2 * reach + 1] = _MISS

    def _segment(self, similarity: SimilarityMap, path: Array, needed: int) -> Segment:
        gains = similarity.cells[path[:, 0], path[:, 1]]
        matched, distance = int((gains > 0).sum()), 128 * (1 - gains[gains > 0].mean())
        (item_start, query_start), (item_end, query_end) = (
            (similarity.query.starts[row], similarity.item.starts[column])
            for row, column in path[[0, -1]]
        )
        # Each hash stands for the time around it, as far as both videos go.
        item, query = similarity.query.rows, similarity.item.rows
        half = float(np.median(item.ends - item.starts)) / 2
        before = min(half, item_start - item.starts[0], query_start - query.starts[0])
        after = min(half, item.ends[-1] - item_end, query.ends[-1] - query_end)
        # With enough matches, this is over 0.5 at any distance that is allowed.
        sure = matched / (matched + needed * (0.1 + distance / 72))
        return Segment(
            score=float(sure if matched >= needed else matched / needed / 2),
            query_start=float(query_start - before),
            query_end=float(query_end + after),
            item_start=float(item_start - before),
            item_end=float(item_end + after),
            evidence={"hashes": matched, "distance": float(distance)},
        )
