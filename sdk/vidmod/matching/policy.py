"""From findings to matches: what exclusions and allow-lists clear, and what stays flagged."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.stitching import is_beside
from vidmod.results import Bank, Exclusion, Match
from vidmod_core import Segment, Span

_SLACK_SECONDS = 1.5  # how far the ends of two matches of one stretch may differ
_COMPARED_SECONDS = 12
_MOVING = 0.3  # the `motion` from which a copy is more than its scene


@dataclass(frozen=True)
class _Cover:
    """Seconds of the query that flag nothing."""

    start: float
    end: float
    reason: str


def judge(
    found: Iterable[tuple[Finding, bool]],
    allowed: Sequence[Finding],
    banks: Mapping[int, Bank],
    lanes: Sequence[LaneRunner],
    gate: str | None = None,
) -> list[Match]:
    """The matches, flagged ones first. A finding that is cleared in part gives one for each part.

    `gate` is a reason to flag nothing at all.
    """
    matches = []
    for finding, is_strong in found:
        item, segment = finding.record.item, finding.segment
        pieces: Iterable[tuple[Segment, str | None]] = [(segment, None)]
        if is_strong:
            covers = [*_excluded(segment, item.excluded), *_allowed(finding, allowed, lanes)]
            pieces = _pieces(segment, covers)
        matches += [
            Match(
                bank=item.bank,
                item=item.item,
                metadata=item.metadata,
                purpose=banks[finding.record.bank_key].purpose,
                flagged=is_strong and not (reason or gate),
                suppressed=(reason or gate) if is_strong else None,
                **vars(piece),
            )
            for piece, reason in pieces
        ]
    return sorted(matches, key=lambda m: (not m.flagged, -m.score, m.query_start, m.bank, m.item))


def _excluded(segment: Segment, exclusions: Iterable[Exclusion]) -> Iterator[_Cover]:
    for e in exclusions:
        reason = f"{e.start:g}-{e.end:g} s of the item is excluded" + (e.reason and f": {e.reason}")
        if segment.query_start < segment.query_end and segment.item_start < segment.item_end:
            start, end = sorted(segment.swapped().item_at(at) for at in (e.start, e.end))
            yield _Cover(start, end, reason)
        elif e.start <= (segment.item_start + segment.item_end) / 2 <= e.end:
            yield _Cover(segment.query_start, segment.query_end, reason)


def _allowed(
    finding: Finding, allowed: Iterable[Finding], lanes: Sequence[LaneRunner]
) -> Iterator[_Cover]:
    segment = finding.segment
    shortest = min(_SLACK_SECONDS, segment.query_end - segment.query_start) / 2  # or it only abuts
    for other in allowed:
        item = other.record.item
        for piece, is_excluded in _pieces(
            other.segment, [*_excluded(other.segment, item.excluded)]
        ):
            start = max(segment.query_start, piece.query_start)
            end = min(segment.query_end, piece.query_end)
            if is_excluded or end - start < shortest or _is_mere_scene(other, segment):
                continue
            if _is_same(finding, other, (start, end), lanes):
                yield _Cover(start, end, f'allowed by "{item.item}" in bank "{item.bank}"')


def _is_mere_scene(allowed: Finding, copy: Segment) -> bool:
    """A poster or a frozen frame matches the whole shot that it is from, and must not clear it."""
    if "motion" in copy.evidence:
        motion = copy.evidence["motion"]
        return motion >= _MOVING and allowed.segment.evidence.get("motion", motion) < motion / 2
    lengths = copy.query_end - copy.query_start, copy.item_end - copy.item_start
    return not allowed.record.item.seconds and min(lengths) > _SLACK_SECONDS


def _is_same(finding: Finding, allowed: Finding, span: Span, lanes: Sequence[LaneRunner]) -> bool:
    """Whether the allowed item holds the copied footage, and does not merely play around it.

    A match bridges a few foreign seconds, and takes in any inset, so the two items are compared.
    Where they cannot be, it must do that both matches fill one place in the picture.
    """
    able = [lane for lane in lanes if lane.matches_stored and not lane.lane.hash_lists]
    if not able or finding.record.item.is_hash_list or allowed.record.item.is_hash_list:
        return not is_beside(finding.segment, allowed.segment)
    middle = sum(span) / 2
    part = (
        max(span[0], middle - _COMPARED_SECONDS / 2),
        min(span[1], middle + _COMPARED_SECONDS / 2),
    )
    (start, end), copied = _item_span(allowed.segment, *part), _item_span(finding.segment, *part)
    holder = allowed.record, (start - _SLACK_SECONDS, end + _SLACK_SECONDS)
    return any(
        found.segment.score >= lane.lane.threshold
        for lane in able
        for found in lane.match_stored((finding.record, copied), [holder])
    )


def _pieces(segment: Segment, covers: Sequence[_Cover]) -> Iterator[tuple[Segment, str | None]]:
    """The segment, cut where covers start and end; each piece with the reason that clears it."""
    start, end = segment.query_start, segment.query_end

    def reason_at(seconds: float) -> str | None:
        return next((c.reason for c in covers if c.start <= seconds <= c.end), None)

    cuts = sorted({at for cover in covers for at in (cover.start, cover.end) if start < at < end})
    spans = list(pairwise([start, *cuts, end]))
    reasons, lengths = [reason_at((a + b) / 2) for a, b in spans], [b - a for a, b in spans]
    # A sliver beside a longer cleared stretch is the imprecision of their ends, not a copy.
    for place, reason in enumerate(given := list(reasons)):
        beside = [n for n in (place - 1, place + 1) if 0 <= n < len(spans) and given[n]]
        if beside and not reason and lengths[place] <= _SLACK_SECONDS:
            longest = max(beside, key=lengths.__getitem__)
            reasons[place] = given[longest] if lengths[longest] > lengths[place] else None
    for reason, run in groupby(zip(reasons, spans, strict=True), key=lambda pair: pair[0]):
        joined = [span for _, span in run]
        first, last = joined[0][0], joined[-1][1]
        item_start, item_end = _item_span(segment, first, last)
        piece = replace(segment, query_start=first, query_end=last)
        yield replace(piece, item_start=item_start, item_end=item_end), reason


def _item_span(segment: Segment, start: float, end: float) -> Span:
    if (start, end) == (segment.query_start, segment.query_end):
        return segment.item_start, segment.item_end
    one, other = segment.item_at(start), segment.item_at(end)
    return min(one, other), max(one, other)
