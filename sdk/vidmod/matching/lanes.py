"""One lane at work: the index names candidates, the catalog gives their rows, a matcher scores."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vidmod.engine import Engine
from vidmod.matching.findings import Finding
from vidmod.matching.lookups import Lookups
from vidmod.matching.scope import Scope
from vidmod.pipeline.stages import Pipeline, Streams
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import ORIGINS, needed_by
from vidmod.storage.features import ALWAYS, Features
from vidmod.storage.indexes.generation import Lookup
from vidmod.storage.tracks import track_at
from vidmod_core import Array, Embeddings, Inputs, Neighbours, Question, Span, spans
from vidmod_core.bits import signs
from vidmod_core.lazy import LazyInputs
from vidmod_core.plan import Stream

PLACES_PER_ITEM = 3  # A scene may come back later in an item, or stand still.
_LONGEST_STRETCH = 16  # in units of a lane's `context_seconds`; it bounds a matcher's memory

Candidates = dict[int, list[float]]
"""For one query row: the nearest items, best first, each with the stored seconds that are near."""


@dataclass(frozen=True)
class Stretch:
    """Some seconds of one track of a banked item."""

    stored: StoredItem
    span: Span = ALWAYS
    track: int = 0


class StoredInputs(Sequence[Embeddings]):
    """A matcher's inputs for a stretch. Each is read only when used, since most never are."""

    def __init__(self, features: Features, streams: Sequence[Stream], stretch: Stretch) -> None:
        self._features, self._streams, self.stretch = features, streams, stretch
        self._read: dict[Stream, Embeddings] = {}

    def __len__(self) -> int:
        return len(self._streams)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[number] for number in range(len(self))[place]]
        if (stream := self._streams[place]) not in self._read:
            key, span, track = self.stretch.stored.key, self.stretch.span, self.stretch.track
            self._read[stream] = self._features.rows(key, stream, span, track)
        return self._read[stream]


class LaneRunner:
    """Runs one lane for one query or batch. It is not thread-safe."""

    def __init__(
        self, name: str, engine: Engine, pipeline: Pipeline, *, stored: bool = False
    ) -> None:
        """With `stored`, queries are banked items, and only their stored streams are read."""
        plan = pipeline.plan
        self.name, self.lane = name, plan.deployment.lanes[name]
        self.engine, self.pipeline = engine, pipeline
        self.needs = needed_by(self.lane, plan, stored=stored)
        self.matcher = self.lane.matcher_for(stored=stored)
        matcher = plan.deployment.matchers[self.matcher]
        self.indexed = plan.streams[self.lane.input]
        self.lookup, self.medium = plan.streams[self.lane.query_input], plan.medium_of(self.lane)
        self.item_streams = plan.named(matcher.input)
        self.query_streams = plan.named(matcher.query_input)
        self.matches_stored = plan.matches_stored(self.matcher)
        if stored:
            is_kept = set(self.query_streams) <= set(plan.stored)
            self.query_streams = self.query_streams if is_kept else self.item_streams
            self.lookup = self.lookup if self.lookup in plan.stored else self.indexed
        self.is_stored = stored
        self.lookups = Lookups(engine)

    @property
    def wanted(self) -> set[Stream]:
        """What the lane reads of a query."""
        return {self.lookup, *self.query_streams}

    @property
    def may_wait(self) -> set[Stream]:
        """The samplings that need not be decoded before the matcher reads them."""
        if not self.pipeline.plan.matchers[self.matcher].component.reads_lazily:
            return set()
        return {stream for stream in self.query_streams if not stream.output}

    def inputs_of(self, query: Streams) -> Inputs:
        """What the matcher is given of a query."""
        inputs = [query[stream] for stream in self.query_streams]
        return LazyInputs(inputs) if self.may_wait else inputs

    def findings(
        self,
        query: Streams,
        vectors: Array,
        scope: Scope,
        *,
        count: int,
        places_per_item: int = PLACES_PER_ITEM,
        skip: Collection[int] = (),
        enough: int | None = None,
        rivals: Mapping[int, list[float]] | None = None,
    ) -> tuple[list[Candidates], list[Finding]]:
        """Look `vectors` up, and match the query with what is near them and with `rivals`."""
        skipped = set(skip)
        while True:
            candidates = self.nearest(vectors, scope, count, skipped, enough)
            places: Candidates = defaultdict(list)
            for of_row in candidates:
                for item, seconds in of_row.items():
                    places[item] += seconds[:places_per_item]
            for item, seconds in (rivals or {}).items():
                if item not in skipped:
                    places[item] += seconds
            # The snapshot begins after the lookup, so it has every item that the index has named.
            with self.engine.snapshot(self.pipeline.plan) as catalog:
                near = catalog.items(places.keys())
                if len(near) == len(places):
                    stretches = [s for one in near for s in self._around(one, places[one.key])]
                    found = self.match(self.inputs_of(query), stretches)
                    return candidates, [self.in_scope(finding, scope) for finding in found]
            # One has just been removed or replaced, and its successor must be looked up.
            skipped |= places.keys() - {stored.key for stored in near}

    def in_scope(self, finding: Finding, scope: Scope) -> Finding:
        """The finding with its bank's own threshold, if that has one."""
        threshold = scope.banks[finding.stored.bank_key].threshold
        return replace(finding, threshold=threshold) if threshold else finding

    def nearest(
        self,
        vectors: Array,
        scope: Scope,
        count: int,
        skip: Collection[int] = (),
        enough: int | None = None,
        floor: float | None = None,
    ) -> list[Candidates]:
        """Up to `count` items for each vector, none of them scored below `floor`.

        It takes one index call, unless a few items crowd out so many others that fewer than
        `enough` (by default all) are found.
        """
        found: list[Candidates] = [{} for _ in vectors]
        crowded, skipped, enough = np.arange(len(vectors)), set(skip), enough or count
        floor = self.lane.min_similarity if floor is None else floor
        while len(crowded):
            near = self._search(self._lookup(vectors[crowded], scope, enough, skipped))
            nearest = np.where(
                near.scores >= (-math.inf if floor is None else floor), near.items, -1
            )
            for row, items, times in zip(crowded, nearest, near.seconds, strict=True):
                for item, seconds in zip(items.tolist(), times.tolist(), strict=True):
                    if item >= 0 and (item in found[row] or len(found[row]) < count):
                        found[row].setdefault(item, []).append(seconds)
            is_short = np.array([len(found[row]) < enough for row in crowded])
            crowded = crowded[is_short & (nearest[:, -1] >= 0)]
            skipped.update(item for row in crowded for item in found[row])
        return found

    def preview(self, vectors: Array, scope: Scope) -> Neighbours:
        """The index's first answer about these vectors, which is kept for `nearest` to use."""
        return self._search(self._lookup(vectors, scope, self.lane.candidates, ()), keep=True)

    def page(self, vectors: Array, scope: Scope, top: int, skip: Collection[int]) -> Neighbours:
        """The `top` nearest rows to each vector, outside the items in `skip`."""
        return self._search(replace(self._lookup(vectors, scope, 1, skip), top=top))

    def look_up_together(self, batch: Sequence[Array], scope: Scope) -> None:
        """Make one index call for several queries, and keep each answer until it is asked for."""
        lookups = [self._lookup(vectors, scope, self.lane.candidates, ()) for vectors in batch]
        self.lookups.prepare(self.lane, self.indexed.recipe, lookups)

    def match_item(
        self, query: Streams, stored: StoredItem, track: int, without: Sequence[Span] = ()
    ) -> list[Finding]:
        """Match the query with the most similar parts of one item, leaving out `without`.

        The index is not used.
        """
        holes = [spans.widened(hole, 0.01) for hole in without]  # Touching rows are left out too.
        with self.engine.snapshot(self.pipeline.plan) as catalog:
            rows = catalog.features.rows(stored.key, self.indexed, track=track)
            for start, end in holes:
                rows = rows[(rows.starts < start) | (rows.ends > end)]
            if not (len(rows) and len(query[self.lookup])):
                return []
            scores = similarities(query[self.lookup], rows, self.indexed)
            nearest = rows.starts[np.unique(np.argsort(-scores, axis=1)[:, :PLACES_PER_ITEM])]
            stretches = [
                Stretch(stored, part, track)
                for span in self._contexts(nearest.tolist())
                for part in spans.without(span, holes)
            ]
            return self.match(self.inputs_of(query), stretches)

    def match_stretches(self, query: Stretch, item: Stretch) -> list[Finding]:
        """Match two stretches of banked items. The runner must have been made with `stored`."""
        with self.engine.snapshot(self.pipeline.plan) as catalog:
            return self.match(StoredInputs(catalog.features, self.query_streams, query), [item])

    def match(self, query: Sequence[Any], stretches: Iterable[Stretch]) -> list[Finding]:
        features, recipes = self.engine.catalog.features, self.needs - ORIGINS
        able = (stretch for stretch in stretches if recipes <= stretch.stored.coverage)
        items = [StoredInputs(features, self.item_streams, stretch) for stretch in able]
        items = [inputs for inputs in items if len(inputs[0])]
        if not items or not len(query[0]):
            return []
        found = self.pipeline.match(self.matcher, query, items)
        lane = self.name, self.lane.threshold
        return [
            Finding(item.stretch.stored, segment, *lane, item.stretch.track, medium=self.medium)
            for item, segments in zip(items, found, strict=True)
            for segment in segments
        ]

    def _lookup(self, vectors: Array, scope: Scope, items: int, skip: Collection[int]) -> Lookup:
        top = items * self.lane.neighbours
        return Lookup(vectors, top, sorted(scope.banks), sorted({*skip, *scope.skip}))

    def _search(self, lookup: Lookup, *, keep: bool = False) -> Neighbours:
        return self.lookups.search(self.lane, self.indexed.recipe, lookup, keep=keep)

    def _around(self, stored: StoredItem, stored_seconds: Iterable[float]) -> Iterator[Stretch]:
        by_track = defaultdict(list)
        for track, seconds in map(track_at, stored_seconds):
            by_track[track].append(seconds)
        for track, moments in sorted(by_track.items()):
            yield from (Stretch(stored, span, track) for span in self._contexts(moments))

    def _contexts(self, moments: Iterable[float]) -> list[Span]:
        """The spans that the matcher is shown around these moments of an item."""
        context = self.lane.context_seconds
        longest, contexts = _LONGEST_STRETCH * context, []
        for start, end in spans.merged(spans.widened((at, at), context) for at in moments):
            while end - start > longest:
                contexts.append((start, start + longest))
                start += longest - context
            contexts.append((start, end))
        return contexts


def lanes_for(
    engine: Engine,
    pipeline: Pipeline,
    question: Question,
    name: str | None = None,
    *,
    stored: bool = False,
) -> list[LaneRunner]:
    """Return runners for the question's default lanes, or for the named lane."""
    chosen = pipeline.plan.lanes_for(question, name)
    lanes = pipeline.plan.deployment.lanes
    names = [name for name, lane in lanes.items() if any(lane is one for one in chosen)]
    return [LaneRunner(name, engine, pipeline, stored=stored) for name in names]


def similarities(one: Embeddings, other: Embeddings, stream: Stream) -> Array:
    """The similarity of each row of `one` to each of `other`, as an index would score it."""
    if stream.kind != "binary":
        return np.asarray(one.vectors @ other.vectors.T)
    bits = signs(one.vectors)
    return np.asarray(0.5 + bits @ signs(other.vectors).T / (2 * bits.shape[1]))
