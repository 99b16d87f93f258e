"""Arithmetic on stretches of time. A span is a start and an end, in seconds."""

from collections.abc import Iterable

Span = tuple[float, float]
"""A start and an end, in seconds."""


def merged(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """Join the spans that overlap or lie within `gap` seconds of each other, in order of time."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def length(spans: Iterable[Span]) -> float:
    """The seconds that the spans cover. Seconds that several of them cover count once."""
    return sum(end - start for start, end in merged(spans))


def common(one: Span, other: Span) -> Span | None:
    """The span that both cover. It lasts no time if they only touch, and is None if they do not."""
    start, end = max(one[0], other[0]), min(one[1], other[1])
    return (start, end) if start <= end else None


def common_seconds(one: Span, other: Span) -> float:
    """For how long the two overlap."""
    start, end = common(one, other) or (0.0, 0.0)
    return end - start


def without(span: Span, holes: Iterable[Span]) -> list[Span]:
    """The parts of a span that lie outside all the holes, in order of time."""
    start, end = span
    parts = []
    for first, last in merged(holes):
        if start < min(first, end):
            parts.append((start, min(first, end)))
        start = max(start, last)
    return [*parts, (start, end)] if start < end else parts


def split(span: Span, others: Iterable[Span]) -> list[Span]:
    """Cut a span wherever one of the others starts or ends."""
    start, end = span
    cuts = sorted({at for other in others for at in other if start < at < end})
    return list(zip([start, *cuts], [*cuts, end], strict=True))


def widened(span: Span, seconds: float) -> Span:
    """The span with this many seconds added at each end."""
    return span[0] - seconds, span[1] + seconds


def middle(span: Span) -> float:
    return (span[0] + span[1]) / 2


def contains(span: Span, seconds: float) -> bool:
    return span[0] <= seconds <= span[1]
