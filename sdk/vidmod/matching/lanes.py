"""One lane at work: the index names candidates, the catalog gives their rows, a matcher scores."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidmod.engine import Engine
from vidmod.matching.scope import Scope
from vidmod.pipeline.stages import Streams
from vidmod.storage.catalog import StoredItem
from vidmod.storage.features import Features
from vidmod.storage.indexes import Indexing
from vidmod_core import Array, DeploymentError, Embeddings, Segment, Span
from vidmod_core.deployment import Lane
from vidmod_core.plan import Stream

Candidates = dict[int, list[float]]
"""For one query row: the nearest items, best first, and the seconds in each that are near."""


@dataclass(frozen=True)
class Finding:
    record: StoredItem
    segment: Segment


class StoredInputs(Sequence[Embeddings]):
    """A stretch of an item. Most candidates are dismissed before their finer rows are read."""

    def __init__(self, features: Features, key: int, streams: Sequence[Stream], span: Span) -> None:
        self._features, self._key, self._streams, self._span = features, key, streams, span
        self._read: dict[Stream, Embeddings] = {}

    def __len__(self) -> int:
        return len(self._streams)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[number] for number in range(len(self))[place]]
        if (stream := self._streams[place]) not in self._read:
            self._read[stream] = self._features.rows(self._key, stream, *self._span)
        return self._read[stream]


class LaneRunner:
    """Its methods need the engine's lock."""

    def __init__(self, lane: Lane, engine: Engine, *, stored: bool = False) -> None:
        """With `stored`, queries are banked items, and only their stored streams are read."""
        self.lane, self.engine = lane, engine
        self.catalog, self.pipeline = engine.catalog, engine.pipeline
        plan, matcher = engine.plan, engine.plan.deployment.matchers[lane.matcher]
        self.lookup = plan.streams[lane.query_input]
        self.item_streams = plan.named(matcher.input)
        self.query_streams = plan.named(matcher.query_input)
        is_kept = set(self.query_streams) <= set(plan.stored)
        self.matches_stored = is_kept or plan.matchers[lane.matcher].component.matches_stored
        self._stored_query = self.query_streams if is_kept else self.item_streams
        if stored:
            self.query_streams = self._stored_query
            self.lookup = self.lookup if self.lookup in plan.stored else plan.streams[lane.input]

    @property
    def indexes(self) -> Indexing:
        """Those in use now, since another thread may have reindexed."""
        if self.engine.pipeline is not self.pipeline:
            self.engine.folder.check_recipes(self.pipeline.plan, self.engine.plan.recipes)
        return self.engine.indexes

    @property
    def wanted(self) -> set[Stream]:
        """What the lane reads of a query."""
        return {self.lookup, *self.query_streams}

    def findings(
        self,
        query: Streams,
        vectors: Array,
        scope: Scope,
        *,
        count: int,
        places_per_item: int,
        skip: Collection[int] = (),
        enough: int | None = None,
        without: Mapping[int, Sequence[Span]] | None = None,
    ) -> tuple[list[Candidates], list[Finding]]:
        """Look `vectors` up, and match the query with what is near them.

        With `without`, only its items are matched, and not in those stretches.
        """
        skipped = set(skip)
        while True:
            candidates = self.nearest(vectors, scope, count, skipped, enough)
            places: Candidates = defaultdict(list)
            for of_row in candidates:
                for item, seconds in of_row.items():
                    places[item] += seconds[:places_per_item]
            with self.catalog.database.snapshot():
                records = self.catalog.records(places.keys())
                if len(records) == len(places):
                    reach = self.lane.context_seconds
                    stretches = [
                        (record, part)
                        for record in records
                        if without is None or record.key in without
                        for span in _spans(places[record.key], reach)
                        for part in _outside(span, without[record.key] if without else ())
                    ]
                    return candidates, self.match([query[s] for s in self.query_streams], stretches)
            # Another host has just removed or replaced one, and its successor must be found.
            skipped |= places.keys() - {record.key for record in records}
            self.indexes.settle()

    def nearest(
        self,
        vectors: Array,
        scope: Scope,
        count: int,
        skip: Collection[int] = (),
        enough: int | None = None,
        floor: float | None = None,
    ) -> list[Candidates]:
        """Up to `count` items for each vector.

        It takes one index call, unless a few items crowd out so many that fewer than `enough`
        (by default all) are found.
        """
        found: list[Candidates] = [{} for _ in vectors]
        crowded, skipped = np.arange(len(vectors)), {*skip, *scope.skip}
        enough, floor = enough or count, floor or self.lane.min_similarity
        top = enough * self.lane.neighbours
        while len(crowded):
            near = self.indexes.search(self.lane, vectors[crowded], top, list(scope.banks), skipped)
            nearest = np.where(near.scores >= (floor or -math.inf), near.items, -1)
            for row, items, times in zip(crowded, nearest, near.seconds, strict=True):
                for item, seconds in zip(items.tolist(), times.tolist(), strict=True):
                    if item >= 0 and (item in found[row] or len(found[row]) < count):
                        found[row].setdefault(item, []).append(seconds)
            is_short = np.array([len(found[row]) < enough for row in crowded])
            crowded = crowded[is_short & (nearest[:, -1] >= 0)]
            skipped.update(item for row in crowded for item in found[row])
        return found

    def match(
        self, query: Sequence[Any], stretches: Iterable[tuple[StoredItem, Span]]
    ) -> list[Finding]:
        features = self.catalog.features
        loaded = [(r, StoredInputs(features, r.key, self.item_streams, s)) for r, s in stretches]
        loaded = [(record, inputs) for record, inputs in loaded if len(inputs[0])]
        if not loaded or not len(query[0]):
            return []
        found = self.pipeline.match(self.lane.matcher, query, [inputs for _, inputs in loaded])
        return [
            Finding(record, segment)
            for (record, _), segments in zip(loaded, found, strict=True)
            for segment in segments
        ]

    def match_stored(
        self, query: tuple[StoredItem, Span], stretches: Iterable[tuple[StoredItem, Span]]
    ) -> list[Finding]:
        """With a stretch of a banked item as the query."""
        if not self.matches_stored:
            raise DeploymentError(
                f'the matcher "{self.lane.matcher}" needs pixels, and cannot compare stored items.'
            )
        record, span = query
        inputs = StoredInputs(self.catalog.features, record.key, self._stored_query, span)
        return self.match(inputs, stretches)


def _spans(seconds: list[float], reach: float) -> Iterator[Span]:
    """The stretches within `reach` of any of these moments."""
    moments = np.sort(seconds)
    for group in np.split(moments, np.flatnonzero(np.diff(moments) > 2 * reach) + 1):
        yield float(group[0] - reach), float(group[-1] + reach)


def _outside(span: Span, holes: Iterable[Span]) -> Iterator[Span]:
    start, end = span
    for first, last in sorted(holes):
        if start < min(first, end):
            yield start, min(first, end)
        start = max(start, last)
    if start < end:
        yield start, end
