"""Which seconds of a copy the allowed items clear."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from vidmod.matching.clearing import SLACK_SECONDS, Clearance, pieces
from vidmod.matching.comparing import Comparer
from vidmod.matching.exclusions import MOVING, excluded
from vidmod.matching.findings import Finding
from vidmod.matching.holding import SHORTEST_OWN_SECONDS, Holding, area
from vidmod.matching.lanes import Stretch
from vidmod.matching.stitching import DRIFT_SECONDS, drift, is_beside
from vidmod.results import Bank
from vidmod.storage.catalog import StoredItem
from vidmod_core import WHOLE, Segment, Span, spans

CONTEXT_SECONDS = 3.0  # how far from a quotation the allowed item's own material may be found
_COMPARED_SECONDS = 12
_AS_MUCH_MOTION = 0.85
_LARGER = 1.2
_NEARLY_WHOLE = 0.9


def excuses(allow_list: Bank, bank: Bank) -> bool:
    return allow_list.excuses is None or bank.name in allow_list.excuses


class AllowLists:
    """What one query shares with allowed items, beside the copies that it holds.

    All that it is given is of one medium, so allowed music never clears pictures.
    """

    def __init__(
        self,
        allowed: Sequence[Finding],
        copies: Sequence[Finding],
        banks: Mapping[int, Bank],
        comparer: Comparer,
        query_sha256: str | None,
    ) -> None:
        self._allowed, self._copies, self._banks, self._comparer = allowed, copies, banks, comparer
        medium = comparer.medium
        lists = [key for key, bank in banks.items() if bank.purpose == "allowlist"]
        same = comparer.catalog.with_content(query_sha256, lists) if query_sha256 and lists else []
        self._same_files = [
            one
            for one in same
            if one.item.enabled
            and not one.item.excluded_from(medium)
            and not (medium == "picture" and one.item.medium == "sound")
        ]

    def clearances(self, copy: Finding) -> list[Clearance]:
        """The seconds of a copy that an allowed item is confirmed to hold, and may clear."""
        bank = self._banks[copy.stored.bank_key]
        for stored in self._same_files:  # The query is the very file that was allowed.
            if excuses(self._banks[stored.bank_key], bank):
                return [Clearance(copy.segment.query_span, _reason(stored))]
        in_context, out_of_context = list[Clearance](), list[Clearance]()
        for allowed in (a for a in self._allowed if excuses(self._banks[a.stored.bank_key], bank)):
            reason = _reason(allowed.stored)
            shared = list(self._shared_spans(copy, allowed))
            if not (shared and (holding := self._holding(copy, allowed))):
                continue
            confirmed = (
                c for span in shared for c in self._confirmed(copy, allowed, holding, span)
            )
            if not holding.has_own_material or self._shows_context(copy, allowed, holding):
                in_context += (Clearance(span, reason) for span in confirmed)
            elif not holding.is_quotation:
                out_of_context += (Clearance(span, reason) for span in confirmed)
        # Several allowed items that each hold a part must not add up to allow the whole item.
        segment, everything = copy.segment, in_context + out_of_context
        is_whole = segment.item_end - segment.item_start >= _NEARLY_WHOLE * copy.stored.item.seconds
        if is_whole and all(reason for _, reason in pieces(segment, everything)):
            return in_context
        return everything

    def _shared_spans(self, copy: Finding, allowed: Finding) -> Iterator[Span]:
        """The seconds of the query that match both items, if this allowed one may clear them."""
        if allowed.query_track != copy.query_track or _is_only_the_scene(allowed, copy.segment):
            return
        # Ignore a shorter overlap, which only means that one match ends where the other begins.
        shortest = min(SLACK_SECONDS, copy.segment.query_end - copy.segment.query_start) / 2
        exclusions = excluded(allowed.segment, allowed.exclusions)
        for piece, reason in pieces(allowed.segment, exclusions):
            span = spans.common(piece.query_span, copy.segment.query_span)
            if span and not reason and span[1] - span[0] >= shortest:
                yield span

    def _holding(self, copy: Finding, allowed: Finding) -> Holding | None:
        """How the allowed item holds the copied one, or None if it only plays around it.

        Matching both is no proof of that, since a match takes in any inset and bridges a few
        foreign seconds. So the two items are compared with each other. If one is a hash list, or no
        matcher compares stored items, it is enough that both matches cover the same region.
        """
        holder, banked = (Stretch(f.stored, track=f.item_track) for f in (allowed, copy))
        if self._comparer.differ_in_features(holder, banked):
            return None
        if self._comparer.can_compare(holder, banked):
            segments = self._comparer.shared(holder, banked)
        else:
            segments = [
                _through_query(one.segment, other.segment, span)
                for one in self._allowed
                for other in self._copies
                if (one.pairing, other.pairing) == (allowed.pairing, copy.pairing)
                and not is_beside(one.segment, other.segment)
                and (span := spans.common(one.segment.query_span, other.segment.query_span))
            ]
        bank = self._banks[copy.stored.bank_key]
        return Holding(holder, banked, bank, segments, self._comparer) if segments else None

    def _confirmed(
        self, copy: Finding, allowed: Finding, holding: Holding, span: Span
    ) -> list[Span]:
        """The parts of a span of the query in which both items show the same footage."""
        if not self._comparer.can_compare(holding.allowed, holding.banked):
            return [] if is_beside(copy.segment, allowed.segment) else [span]
        expected = _through_query(allowed.segment, copy.segment, span)
        confirmed = [
            _in_query(allowed.segment, part, span)
            for held in holding.segments
            if (part := spans.common(held.query_span, expected.query_span))
            and drift(held, expected) <= DRIFT_SECONDS
        ]
        # A scene that stands still or recurs may have been placed elsewhere in the banked item.
        rest = spans.without(span, confirmed) if confirmed else [span]
        for start, end in (p for p in rest if not confirmed or p[1] - p[0] > SLACK_SECONDS):
            count = max(1, round((end - start) / _COMPARED_SECONDS))
            edges = [start + (end - start) * number / count for number in range(count + 1)]
            confirmed += (
                c for part in pairwise(edges) for c in self._compared(copy, allowed, part)
            )
        return spans.merged(confirmed, gap=SHORTEST_OWN_SECONDS)

    def _compared(self, copy: Finding, allowed: Finding, span: Span) -> list[Span]:
        """Compare what the two items show in just these seconds of the query."""
        copied = _whole_seconds(copy.segment.part(span).item_span)
        held = _whole_seconds(spans.widened(allowed.segment.part(span).item_span, 1))
        found = self._comparer.matching(
            Stretch(copy.stored, copied, copy.item_track),
            Stretch(allowed.stored, held, allowed.item_track),
        )
        return [_in_query(copy.segment, segment.query_span, span) for segment in found]

    def _shows_context(self, copy: Finding, allowed: Finding, holding: Holding) -> bool:
        """Whether the query shows the allowed item's own material around the banked footage."""
        if holding.is_overlaid:
            return self._comparer.resemblance(allowed, copy).lead > 0
        if holding.is_framed and self._shows_surroundings(copy, allowed):
            return True
        reach = spans.widened(allowed.segment.query_span, CONTEXT_SECONDS)
        in_step = [
            other.segment
            for other in self._allowed
            if other.pairing == allowed.pairing
            and spans.common(other.segment.query_span, reach)
            and drift(other.segment, allowed.segment) <= CONTEXT_SECONDS
        ]
        own = [
            _in_query(segment, part, segment.query_span)
            for segment in in_step
            for span in holding.own_spans
            if (part := spans.common(span, segment.item_span))
        ]
        own_seconds = spans.length(holding.own_spans)
        if own and spans.length(own) >= _NEARLY_WHOLE * own_seconds:
            return True
        # Less than all of it counts only where the query is not also a copy of the banked item.
        copied = [c.segment.query_span for c in self._copies if c.pairing == copy.pairing]
        seen = spans.length(part for span in own for part in spans.without(span, copied))
        return seen >= SLACK_SECONDS

    def _shows_surroundings(self, copy: Finding, allowed: Finding) -> bool:
        """Whether the banked footage is set in the same picture as it is in the allowed item."""
        around, inner = allowed.segment, copy.segment
        if area(around.query_region) < _LARGER * area(inner.query_region):
            return False
        if around.motion and inner.motion and around.motion < _AS_MUCH_MOTION * inner.motion:
            return False
        return self._comparer.resemblance(allowed, copy).adds_the_same


def _reason(allowed: StoredItem) -> str:
    return f'allowed by "{allowed.item.item}" in bank "{allowed.item.bank}"'


def _is_only_the_scene(allowed: Finding, copy: Segment) -> bool:
    """A poster or a frozen frame matches the whole shot that it is from, and must not clear it."""
    if copy.motion is not None:
        motion = allowed.segment.motion
        return copy.motion >= MOVING and motion is not None and motion < copy.motion / 2
    lengths = copy.query_end - copy.query_start, copy.item_end - copy.item_start
    return not allowed.stored.item.seconds and min(lengths) > SLACK_SECONDS


def _through_query(allowed: Segment, copy: Segment, span: Span) -> Segment:
    """The stretches of the allowed and the banked item that these seconds of the query show."""
    (start, end), part = allowed.part(span).item_span, copy.part(span)
    direction = math.copysign(1, (allowed.speed or 1) * (copy.speed or 1))
    evidence = {"speed": direction}
    return replace(part, query_start=start, query_end=end, query_region=WHOLE, evidence=evidence)


def _in_query(segment: Segment, item_span: Span, within: Span) -> Span:
    """The seconds of the query that show a span of the item. A still is shown throughout."""
    if segment.item_start == segment.item_end or segment.query_start == segment.query_end:
        return within
    start, end = (
        min(max(at, within[0]), within[1]) for at in segment.swapped().part(item_span).item_span
    )
    return start, end


def _whole_seconds(span: Span) -> Span:
    """Round the span, so that the cached comparison is reused while a live match grows."""
    return math.floor(span[0]), math.ceil(span[1])
