"""Cutting a segment into the pieces that exceptions clear and the pieces that they do not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from vidmod_core import Segment, Span, spans

SLACK_SECONDS = 1.5  # how far the ends of two matches of the same stretch may differ


@dataclass(frozen=True)
class Clearance:
    """Seconds of the query that flag nothing, and why."""

    span: Span
    reason: str


def pieces(
    segment: Segment, clearances: Sequence[Clearance]
) -> Iterator[tuple[Segment, str | None]]:
    """The segment, cut where clearances start and end. Each piece has the reason that clears it."""

    def reason_at(seconds: float) -> str | None:
        return next((c.reason for c in clearances if spans.contains(c.span, seconds)), None)

    parts = spans.split(segment.query_span, [clearance.span for clearance in clearances])
    given = [reason_at(spans.middle(part)) for part in parts]
    reasons, lengths = list(given), [end - start for start, end in parts]
    # A sliver beside a longer cleared stretch comes from the imprecision of their ends.
    for place, reason in enumerate(given):
        beside = [n for n in (place - 1, place + 1) if 0 <= n < len(parts) and given[n]]
        if beside and not reason and lengths[place] <= SLACK_SECONDS:
            longest = max(beside, key=lengths.__getitem__)
            reasons[place] = given[longest] if lengths[longest] > lengths[place] else None
    for reason, run in groupby(zip(reasons, parts, strict=True), key=lambda pair: pair[0]):
        joined = [part for _, part in run]
        yield segment.part((joined[0][0], joined[-1][1])), reason
