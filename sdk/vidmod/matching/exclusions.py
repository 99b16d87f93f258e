"""What an item's excluded stretches clear, and which other occurrences of a scene still count."""

from collections.abc import Iterable, Sequence

from vidmod.matching.clearing import SLACK_SECONDS, Clearance
from vidmod.matching.stitching import DRIFT_SECONDS, drift
from vidmod.results import Exclusion
from vidmod_core import Segment, spans

MOVING = 0.3  # the `motion` from which a match shows the same footage, and not just the same scene
# By how much another occurrence may score lower than the excluded one.
_MOVING_TOLERANCE, _UNKNOWN_MOTION_TOLERANCE, _STILL_TOLERANCE = 0.15, 0.04, 0.02


def excluded(segment: Segment, exclusions: Iterable[Exclusion]) -> list[Clearance]:
    """The seconds of the query that show an excluded stretch of the item."""
    has_length = segment.query_start < segment.query_end and segment.item_start < segment.item_end
    found = []
    for exclusion in exclusions:
        span = exclusion.start, exclusion.end
        reason = f"{exclusion.start:g}-{exclusion.end:g} s of the item is excluded"
        if exclusion.reason:
            reason += f": {exclusion.reason}"
        if has_length:
            found.append(Clearance(segment.swapped().part(span).item_span, reason))
        elif spans.contains(span, spans.middle(segment.item_span)):
            found.append(Clearance(segment.query_span, reason))
    return found


def touches_exclusion(segment: Segment, exclusions: Iterable[Exclusion]) -> bool:
    return any(spans.common(segment.item_span, (e.start, e.end)) for e in exclusions)


def is_other_occurrence(exclusions: Sequence[Exclusion], segment: Segment, first: Segment) -> bool:
    """Whether `first` matches an excluded stretch, and `segment` the same footage elsewhere.

    `segment` must score almost as high as `first`, or a similar moment of the same scene would
    count. The margin is smaller when there is no motion to compare.
    """
    if not (
        touches_exclusion(first, exclusions) and spans.common(segment.query_span, first.query_span)
    ):
        return False
    shortest = min(SLACK_SECONDS, (first.item_end - first.item_start) / 2)
    if segment.item_end - segment.item_start < shortest:
        return False
    tolerance = _STILL_TOLERANCE
    if first.motion is not None and first.motion >= MOVING:
        tolerance = _MOVING_TOLERANCE
    elif first.motion is None and first.query_start < first.query_end:
        tolerance = _UNKNOWN_MOTION_TOLERANCE
    return drift(segment, first) > DRIFT_SECONDS and segment.score >= first.score - tolerance
