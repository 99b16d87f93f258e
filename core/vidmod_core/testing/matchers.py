"""The contract of a matcher. There are two items, and the query copies 4 to 10 s of the second."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from vidmod_core.lazy import LazyInputs
from vidmod_core.records import Segment
from vidmod_core.testing.harness import CheckFunction, Harness, is_same
from vidmod_core.testing.threads import alone_and_together


def checks(harness: Harness) -> Iterator[CheckFunction]:
    yield answers_for_each_item
    yield takes_a_still
    yield ranks_the_copy_first
    yield keeps_to_both_videos
    yield leaves_its_inputs_alone
    if harness.component.matches_stored:
        yield takes_a_stored_query
    if harness.component.reads_lazily:
        yield takes_a_lazy_query
    if harness.component.thread_safe:
        yield is_safe_for_threads


def answers_for_each_item(harness: Harness) -> None:
    _require_segments(harness, _matched(harness, 6))


def takes_a_still(harness: Harness) -> None:
    if len(harness.inputs(2, 0, 4, as_query=True)[0]):
        _require_segments(harness, _matched(harness, 0))


def ranks_the_copy_first(harness: Harness) -> None:
    _require_copy_first(harness, _matched(harness, 6))


def keeps_to_both_videos(harness: Harness) -> None:
    _require_within_bounds(harness, _matched(harness, 6))


def leaves_its_inputs_alone(harness: Harness) -> None:
    query, item = harness.inputs(2, 6, 4, as_query=True), harness.inputs(2, 12)
    harness.built.match(query, [item])
    fresh = [*harness.inputs(2, 6, 4, as_query=True), *harness.inputs(2, 12)]
    harness.require(all(map(is_same, [*query, *item], fresh)), "changes its inputs")


def takes_a_stored_query(harness: Harness) -> None:
    """`rescan` has no video to decode, so its query is the rows that a store keeps of an item."""
    found = _matched(harness, 6, as_query=False)
    _require_segments(harness, found)
    _require_copy_first(harness, found)
    _require_within_bounds(harness, found)


def takes_a_lazy_query(harness: Harness) -> None:
    """Such a query is a sequence, but no list."""
    query = LazyInputs(harness.inputs(2, 6, 4, as_query=True))
    found = harness.built.match(query, [harness.inputs(1, 12), harness.inputs(2, 12)])
    _require_segments(harness, found)
    _require_copy_first(harness, found)


def is_safe_for_threads(harness: Harness) -> None:
    def job(matcher: Any, seed: int) -> list[list[float]]:
        query = harness.inputs(seed, 6, 4, as_query=True)
        found = matcher.match(query, [harness.inputs(1, 12), harness.inputs(2, 12)])
        return [
            [item, segment.score, *segment.query_span, *segment.item_span]
            for item, segments in enumerate(found)
            for segment in segments
        ]

    for alone, together in alone_and_together(harness, job):
        is_equal = len(alone) == len(together) and np.allclose(alone, together, atol=1e-3)
        harness.require(is_equal, "gives other segments when several threads call it at once")


def _matched(harness: Harness, seconds: float, *, as_query: bool = True) -> Any:
    query = harness.inputs(2, seconds, 4, as_query=as_query)
    return harness.built.match(query, [harness.inputs(1, 12), harness.inputs(2, 12)])


def _require_segments(harness: Harness, found: Any) -> None:
    harness.require(len(found) == 2, "does not give one list for each item")
    are_scored = (isinstance(s, Segment) and s.is_finite() for of in found for s in of)
    harness.require(all(are_scored), "gives something other than Segments of finite numbers")


def _require_copy_first(harness: Harness, found: Any) -> None:
    other, copied = (max((s.score for s in of), default=-math.inf) for of in found)
    harness.require(copied > other, "scores an unrelated item as high as the one that is copied")


def _require_within_bounds(harness: Harness, found: Any) -> None:
    for segment in (segment for of_item in found for segment in of_item):
        in_query = 0 <= segment.query_start <= segment.query_end <= 6.001
        in_item = 0 <= segment.item_start <= segment.item_end <= 12.001
        harness.require(in_query and in_item, f"gives seconds outside the videos: {segment}")
        if "check" in harness.component.answers:
            harness.require(0 <= segment.score <= 1, f"gives a score outside 0 to 1: {segment}")
