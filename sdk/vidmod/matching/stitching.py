"""Joining what several windows, stretches and lanes found of one item."""

from collections.abc import Iterable
from dataclasses import replace

from vidmod_core import Segment, overlap

_GAP_SECONDS = 1.5
_DRIFT_SECONDS = 2.0
_SAME_PLACE = 0.6


def stitch(found: Iterable[tuple[Segment, bool]]) -> list[tuple[Segment, bool]]:
    """Join segments that continue one another, then drop those that repeat a better one.

    Each comes with whether it reached its threshold. A weak one never lengthens a strong one.
    """
    joined: list[tuple[Segment, bool]] = []
    for segment, is_strong in sorted(found, key=lambda pair: pair[0].query_start):
        for place, (earlier, was_strong) in enumerate(joined):
            if was_strong == is_strong and _continues(earlier, segment):
                joined[place] = _union(earlier, segment), is_strong
                break
        else:
            joined.append((segment, is_strong))
    kept: list[tuple[Segment, bool]] = []
    for segment, is_strong in sorted(joined, key=lambda pair: (not pair[1], -pair[0].score)):
        rivals = (better for better, _ in kept if not (is_strong and is_beside(segment, better)))
        if not any(_repeats(segment, better) for better in rivals):
            kept.append((segment, is_strong))
    return kept


def is_beside(one: Segment, other: Segment) -> bool:
    """Whether they lie in different parts of the query's picture."""
    return overlap(one.query_region, other.query_region) < _SAME_PLACE


def _continues(earlier: Segment, later: Segment) -> bool:
    seam = (later.query_start + min(earlier.query_end, later.query_end)) / 2
    drift = abs(earlier.item_at(seam) - later.item_at(seam))
    return later.query_start - earlier.query_end <= _GAP_SECONDS and drift <= _DRIFT_SECONDS


def _union(earlier: Segment, later: Segment) -> Segment:
    return replace(
        max(earlier, later, key=lambda segment: segment.score),
        query_start=earlier.query_start,
        query_end=max(earlier.query_end, later.query_end),
        item_start=min(earlier.item_start, later.item_start),
        item_end=max(earlier.item_end, later.item_end),
    )


def _repeats(segment: Segment, better: Segment) -> bool:
    """Whether little of its stretch of the query lies outside the better one's."""
    length = segment.query_end - segment.query_start
    shared = min(segment.query_end, better.query_end) - max(segment.query_start, better.query_start)
    return shared >= 0 and length - shared <= min(length / 2, _DRIFT_SECONDS)
