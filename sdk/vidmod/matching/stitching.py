"""Joining the segments that several windows, stretches and lanes found of one item."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from vidmod_core import Segment, overlap, spans

_GAP_SECONDS = 1.5
DRIFT_SECONDS = 2.0  # how far two segments may disagree on a moment of the item, and be one copy
# Where a matcher has measured the speed, short pieces must agree more closely: to within this share
# of the shorter one's length, or these seconds if that is more.
_DRIFT_SHARE, _LEAST_DRIFT_SECONDS = 0.25, 0.5
_SAME_PLACE = 0.6


def stitch(
    found: Iterable[tuple[Segment, bool]],
    stands_apart: Callable[[Segment, Segment], bool] = lambda segment, better: False,
) -> list[tuple[Segment, bool]]:
    """Join segments that continue one another, then drop those that repeat a better one.

    Each segment is paired with whether it reached its threshold. A weak segment never extends a
    strong one. A strong segment is kept beside a better one if it lies elsewhere in the picture,
    or if `stands_apart` says so.
    """
    joined: list[tuple[Segment, bool]] = []
    ordered = sorted(found, key=lambda pair: pair[0].query_start)
    strong = [segment for segment, is_strong in ordered if is_strong]
    for segment, is_strong in ordered:
        for place, (earlier, was_strong) in enumerate(joined):
            if was_strong == is_strong and _continues(earlier, segment, strong):
                joined[place] = _union(earlier, segment), is_strong
                break
        else:
            joined.append((segment, is_strong))
    kept: list[tuple[Segment, bool]] = []
    for segment, is_strong in sorted(joined, key=lambda pair: (not pair[1], -pair[0].score)):
        rivals = [better for better, _ in kept if _repeats(segment, better)]
        if is_strong:
            rivals = [r for r in rivals if not (is_beside(segment, r) or stands_apart(segment, r))]
        if not rivals:
            kept.append((segment, is_strong))
    return kept


def is_beside(one: Segment, other: Segment) -> bool:
    """Whether they lie in different parts of the query's picture."""
    return overlap(one.query_region, other.query_region) < _SAME_PLACE


def drift(one: Segment, other: Segment) -> float:
    """By how many seconds they disagree on the item's moment, where they overlap or meet."""
    seam = (max(one.query_start, other.query_start) + min(one.query_end, other.query_end)) / 2
    return abs(one.item_at(seam) - other.item_at(seam))


def _continues(earlier: Segment, later: Segment, strong: Iterable[Segment]) -> bool:
    """Whether one line through time fits both, and no other piece of the item lies between."""
    gap = earlier.query_end, later.query_start
    if gap[1] - gap[0] > _GAP_SECONDS or drift(earlier, later) > DRIFT_SECONDS:
        return False
    if earlier.speed is None or later.speed is None:
        return True
    between = (one for one in strong if gap[0] < spans.middle(one.query_span) < gap[1])
    if any(not is_beside(one, earlier) for one in between):
        return False
    if _repeats(later, earlier) or _repeats(earlier, later):  # Two windows saw the same seconds.
        return (earlier.speed < 0) == (later.speed < 0)
    shorter = min(one.item_end - one.item_start for one in (earlier, later))
    allowed = min(DRIFT_SECONDS, max(_LEAST_DRIFT_SECONDS, _DRIFT_SHARE * shorter))
    union = _union(earlier, later)
    errors = (union.item_at(t) - one.item_at(t) for one in (earlier, later) for t in one.query_span)
    return max(drift(earlier, later), *map(abs, errors)) <= allowed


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
    if spans.common(segment.query_span, better.query_span) is None:
        return False
    outside = spans.length(spans.without(segment.query_span, [better.query_span]))
    return outside <= min((segment.query_end - segment.query_start) / 2, DRIFT_SECONDS)
