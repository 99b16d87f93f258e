"""Comparing two banked items from their stored features. Each answer is remembered."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from vidmod.engine import Engine
from vidmod.matching.findings import Finding
from vidmod.matching.lanes import LaneRunner, Stretch, lanes_for, similarities
from vidmod.matching.scanning import stored_windows
from vidmod.matching.stitching import stitch
from vidmod.pipeline.stages import Pipeline
from vidmod.storage.coverage import ORIGIN_OF, can_pair
from vidmod_core import Array, Embeddings, Medium, Segment, Span, spans

T = TypeVar("T")

_MOST_SAMPLED = 256
_AROUND_CUT_SECONDS = 1.5
# At a cut, neighbouring rows are far apart, or clearly further apart than they usually are.
_SURE_CUT_DISTANCE, _LEAST_CUT_DISTANCE, _CUT_RATIO = 0.6, 0.15, 1.8
# For a lane that names none. With `descriptor`, other surroundings score less, and the same more.
_SAME_SURROUNDINGS = 0.68


class Resemblance(NamedTuple):
    """How a query's whole frames compare with an allowed item's and a banked item's."""

    adds_the_same: bool  # whether the query and the allowed item add the same to the banked one
    lead: float  # how much more the query resembles the allowed item than the banked one


class Comparer:
    """It compares one medium of the items."""

    def __init__(self, engine: Engine, pipeline: Pipeline, medium: Medium = "picture") -> None:
        self._engine, self._pipeline, self.catalog = engine, pipeline, engine.catalog
        self.medium, self._origin = medium, ORIGIN_OF[medium]
        lanes = lanes_for(engine, pipeline, "check", stored=True)
        self.lanes = [lane for lane in lanes if lane.medium == medium]

    def can_compare(self, one: Stretch, other: Stretch) -> bool:
        return bool(self._able(one, other))

    def differ_in_features(self, one: Stretch, other: Stretch) -> bool:
        """Whether two videos cannot be compared only because no lane has the features of both."""
        lanes = [lane for lane in self.lanes if lane.matches_stored and self._origin in lane.needs]
        are_videos = self._origin in one.stored.coverage & other.stored.coverage
        return bool(lanes) and are_videos and not self.can_compare(one, other)

    def shared(self, query: Stretch, item: Stretch) -> list[Segment]:
        """Every stretch of `query` that shows footage from anywhere in the track of `item`."""

        def scan() -> Iterator[Segment]:
            for lane in self._able(query, item):
                for scanner in stored_windows([lane], query):
                    found = lane.match_item(scanner.recent, item.stored, item.track)
                    yield from (finding.segment for finding in found if finding.is_strong)

        return self._remembered(
            ("shared", _name(query), _name(item)),
            lambda: [segment for segment, _ in stitch((one, True) for one in scan())],
        )

    def matching(self, query: Stretch, item: Stretch) -> list[Segment]:
        """The strong segments between exactly these two short stretches."""
        return self._remembered(
            ("matching", _name(query), _name(item)),
            lambda: [
                finding.segment
                for lane in self._able(query, item)
                for finding in lane.match_stretches(query, item)
                if finding.is_strong
            ],
        )

    def shown(self, stretch: Stretch) -> list[Span]:
        """The spans in which an item shows something that is not blank."""

        def find() -> list[Span]:
            rows = self._rows(self._lane_of(stretch), stretch)
            return spans.merged(zip(rows.starts.tolist(), rows.ends.tolist(), strict=True), gap=1)

        return self._remembered(("shown", _name(stretch)), find)

    def has_cut(self, stretch: Stretch, seconds: float) -> bool:
        """Whether one shot ends and another begins near this moment. If that is unclear, yes."""
        around = spans.widened((seconds, seconds), 4 * _AROUND_CUT_SECONDS)
        lane = self._lane_of(stretch)
        rows = self._rows(lane, Stretch(stretch.stored, around, stretch.track))
        rows, stream = rows[rows.is_whole], lane.item_streams[0]
        if len(rows) < 3 or stream.kind != "float" or self.medium == "sound":
            return True
        steps = 1 - similarities(rows, rows, stream).diagonal(1)
        is_near = np.abs((rows.starts[1:] + rows.starts[:-1]) / 2 - seconds) <= _AROUND_CUT_SECONDS
        unusual = _CUT_RATIO * np.quantile(steps, 0.65)
        needed = np.clip(unusual, _LEAST_CUT_DISTANCE, _SURE_CUT_DISTANCE)
        return not is_near.any() or bool(steps[is_near].max() >= needed)

    def likeness(self, one: Stretch, other: Stretch) -> float:
        """How alike the whole frames of one item are to the nearest of another's, from -1 to 1."""

        def measure() -> float:
            if not (lane := self._common_lane(one, other)):
                return 1.0
            first, second = self._whole_frames(lane, one), self._whole_frames(lane, other)
            if not (len(first) and len(second)):
                return 1.0
            sample = first[:: 1 + len(first) // _MOST_SAMPLED]
            return float(np.median((sample @ second.T).max(axis=1)))

        return self._remembered(("likeness", _name(one), _name(other)), measure)

    def resemblance(self, allowed: Finding, copy: Finding) -> Resemblance:
        """Compare the query's whole frames with those of an allowed item and a banked one."""
        stretches = [
            Stretch(f.stored, spans.widened(f.segment.item_span, 1), f.item_track)
            for f in (allowed, copy)
        ]
        if not (lane := self._common_lane(*stretches)):
            return Resemblance(False, 0.0)
        query = allowed.query_frames.get(lane.name, Embeddings.empty()).vectors
        holder, banked = (self._whole_frames(lane, stretch) for stretch in stretches)
        if not (len(query) and query.shape[1:] == holder.shape[1:] == banked.shape[1:]):
            return Resemblance(False, 0.0)
        holder, banked = (rows[(query @ rows.T).argmax(axis=1)] for rows in (holder, banked))
        one, other = (v - (v * banked).sum(axis=1, keepdims=True) * banked for v in (query, holder))
        lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
        of_additions = float(np.median((one * other).sum(axis=1) / lengths.clip(1e-6)))
        return Resemblance(
            of_additions >= (lane.lane.same_surroundings or _SAME_SURROUNDINGS),
            float(np.median((query * (holder - banked)).sum(axis=1))),
        )

    def _whole_frames(self, lane: LaneRunner, stretch: Stretch) -> Array:
        """The vectors of an item's whole frames, or none if its rows are of another kind."""
        rows = self._rows(lane, stretch)
        is_float = lane.item_streams[0].kind == "float" and self.medium == "picture"
        return np.asarray(rows.vectors[rows.is_whole] if is_float else Embeddings.empty().vectors)

    def _rows(self, lane: LaneRunner, stretch: Stretch) -> Embeddings:
        with self._engine.snapshot(self._pipeline.plan) as catalog:
            key, stream = stretch.stored.key, lane.item_streams[0]
            return catalog.features.rows(key, stream, stretch.span, stretch.track)

    def _lane_of(self, stretch: Stretch) -> LaneRunner:
        return next(lane for lane in self.lanes if lane.needs <= stretch.stored.coverage)

    def _common_lane(self, one: Stretch, other: Stretch) -> LaneRunner | None:
        """Two items' vectors can be compared only if one lane's descriptor made both."""
        return next(iter(self._common(one, other)), None)

    def _able(self, one: Stretch, other: Stretch) -> list[LaneRunner]:
        return [lane for lane in self._common(one, other) if lane.matches_stored]

    def _common(self, one: Stretch, other: Stretch) -> list[LaneRunner]:
        first, second = one.stored.coverage, other.stored.coverage
        are_videos = self._origin in first & second
        return [lane for lane in self.lanes if are_videos and can_pair(lane.needs, first, second)]

    def _remembered(self, key: Hashable, make: Callable[[], T]) -> T:
        """An item's features never change under its key, so an answer stays true."""
        return self._engine.remembered((self._pipeline.identity, self.medium, key), make)


def _name(stretch: Stretch) -> Hashable:
    return stretch.stored.key, stretch.track, stretch.span
