"""One lane at work: the index names candidates, the catalog gives their rows, a matcher scores."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from vidmod.catalog import Catalog, Record
from vidmod.indexes import Indexes
from vidmod.pipeline import Pipeline, Streams
from vidmod_core import Array, Segment
from vidmod_core.deployment import Lane
from vidmod_core.plan import Stream

_NEIGHBOURS_PER_ITEM = 16

Candidates = dict[int, list[float]]
"""For one query row: the nearest items, best first, and the seconds in each that are near."""


@dataclass(frozen=True)
class Finding:
    record: Record
    segment: Segment


class LaneRunner:
    def __init__(
        self,
        lane: Lane,
        pipeline: Pipeline,
        catalog: Catalog,
        indexes: Indexes,
        banks: Collection[int],
    ) -> None:
        self.lane, self.pipeline, self.catalog, self.banks = lane, pipeline, catalog, banks
        self.index = indexes.of(lane)
        plan, matcher = pipeline.plan, pipeline.plan.deployment.matchers[lane.matcher]
        self.lookup = plan.streams[lane.query_input]
        self.query_streams = plan.named(matcher.query_input)
        self.item_streams = plan.named(matcher.input)

    @property
    def wanted(self) -> set[Stream]:
        """What the lane reads of a query."""
        return {self.lookup, *self.query_streams}

    def nearest(
        self, vectors: Array, count: int, skip: Collection[int] = (), enough: int | None = None
    ) -> list[Candidates]:
        """Up to `count` items for each vector.

        It takes one index call, unless a few items crowd out so many that fewer than `enough`
        (by default all) are found.
        """
        found: list[Candidates] = [{} for _ in vectors]
        crowded, skipped = np.arange(len(vectors)), set(skip)
        enough = enough or count
        top = enough * _NEIGHBOURS_PER_ITEM
        while len(crowded):
            near = self.index.search(vectors[crowded], top, self.banks, skipped)
            if self.lane.min_similarity is not None:
                is_near = near.scores >= self.lane.min_similarity
                near = replace(near, items=np.where(is_near, near.items, -1))
            for row, items, times in zip(crowded, near.items, near.seconds, strict=True):
                for item, seconds in zip(items.tolist(), times.tolist(), strict=True):
                    if item >= 0 and (item in found[row] or len(found[row]) < count):
                        found[row].setdefault(item, []).append(seconds)
            is_short = np.array([len(found[row]) < enough for row in crowded])
            crowded = crowded[is_short & (near.items[:, -1] >= 0)]
            skipped.update(item for row in crowded for item in found[row])
        return found

    def match(
        self, query: Streams, candidates: Iterable[Candidates], places_per_item: int
    ) -> list[Finding]:
        places: Candidates = defaultdict(list)
        for of_row in candidates:
            for item, seconds in of_row.items():
                places[item] += seconds[:places_per_item]
        if not places:
            return []
        wanted = [
            (record, span)
            for record in self.catalog.records(places.keys())
            for span in _spans(places[record.key], self.lane.context_seconds)
        ]
        loaded = self.catalog.features([(r.key, *span) for r, span in wanted], self.item_streams)
        stretches = [
            (record, inputs)
            for (record, _), inputs in zip(wanted, loaded, strict=True)
            if len(inputs[0])
        ]
        inputs = [query[stream] for stream in self.query_streams]
        if not stretches or not len(inputs[0]):
            return []
        found = self.pipeline.matcher(self.lane.matcher).match(inputs, [i for _, i in stretches])
        return [
            Finding(record, segment)
            for (record, _), segments in zip(stretches, found, strict=True)
            for segment in segments
        ]


def _spans(seconds: list[float], reach: float) -> Iterator[tuple[float, float]]:
    """The stretches within `reach` of any of these moments."""
    moments = np.sort(seconds)
    for group in np.split(moments, np.flatnonzero(np.diff(moments) > 2 * reach) + 1):
        yield float(group[0] - reach), float(group[-1] + reach)
