"""How an allowed item holds a banked item's footage: as its own, or as a quotation.

An intro, a stock shot or a trailer is allowed for its footage, wherever that turns up. A news
report is allowed for what it adds, so the banked video that it quotes is allowed only within it.
"""

from collections.abc import Sequence
from functools import cached_property

from vidmod.matching.clearing import SLACK_SECONDS
from vidmod.matching.comparing import Comparer
from vidmod.matching.lanes import Stretch
from vidmod.results import Bank
from vidmod_core import Region, Segment, Span, spans

SHORTEST_OWN_SECONDS = 0.75  # Less than this comes from the imprecision of a match's ends.
_FRAMED_BELOW = 0.65  # of the picture's area; black bars leave more than this
_NEARLY_ALL = 0.8
_MOST_OF_ALLOWED, _MOST_OF_BANKED = 0.5, 0.6
_UNALTERED = 0.95  # the similarity of frames that were only encoded again


class Holding:
    def __init__(
        self,
        allowed: Stretch,
        banked: Stretch,
        bank: Bank,
        segments: Sequence[Segment],
        comparer: Comparer,
    ) -> None:
        """`segments` have the allowed item as their query. `bank` is that of the banked item."""
        self.allowed, self.banked, self.segments = allowed, banked, segments
        self._bank, self._comparer = bank, comparer
        self.shown = comparer.shown(allowed)
        self._held = spans.merged(segment.query_span for segment in segments)

    @cached_property
    def own_spans(self) -> list[Span]:
        """The seconds in which the allowed item shows something other than the banked item."""
        parts = (part for span in self.shown for part in spans.without(span, self._held))
        return [(start, end) for start, end in parts if end - start > SHORTEST_OWN_SECONDS]

    @cached_property
    def is_framed(self) -> bool:
        """Whether the banked footage fills only a part of the allowed item's picture."""
        return self._held_area < _FRAMED_BELOW

    @cached_property
    def is_overlaid(self) -> bool:
        """Whether it shows nearly all of the banked item under something, such as a ticker."""
        if self.own_spans or self.is_framed or not self._holds_nearly_all():
            return False
        return self._comparer.likeness(self.allowed, self.banked) < _UNALTERED

    @property
    def has_own_material(self) -> bool:
        # A song that a banked video plays a part of is the source of that sound, and no quotation.
        if (self.allowed.stored.item.medium, self.banked.stored.item.medium) == ("sound", "both"):
            return False
        return bool(self.own_spans) or self.is_framed or self.is_overlaid

    @cached_property
    def is_quotation(self) -> bool:
        """Whether the allowed item only quotes the footage.

        That holds when it contains nearly all of the banked item and adds material of its own.
        For a blocklist, it also holds when it cuts to the footage, unless it is like a trailer:
        mostly that footage, yet not most of it. A stock shot is no quotation, since it runs on
        without a cut past the part that was used.
        """
        if not self.has_own_material:
            return False
        if self._holds_nearly_all():
            return True
        flagging, rest = self._banked_spans
        holds_most = spans.length(rest) < (1 - _MOST_OF_BANKED) * spans.length(flagging)
        is_trailer = self._held_share() >= _MOST_OF_ALLOWED and not holds_most
        if self._bank.purpose != "blocklist" or is_trailer:
            return False
        edges = {at for span in self._held for at in span} & {
            at for span in self.own_spans for at in span
        }
        return self.is_framed or all(self._comparer.has_cut(self.allowed, at) for at in edges)

    @cached_property
    def _held_area(self) -> float:
        weights = [segment.query_end - segment.query_start + 1e-3 for segment in self.segments]
        areas = [area(segment.query_region) for segment in self.segments]
        return sum(w * a for w, a in zip(weights, areas, strict=True)) / sum(weights)

    def _held_share(self) -> float:
        """How much of the allowed item, in time and in area, is the banked item's footage."""
        seconds = spans.length(self.shown)
        return self._held_area * (spans.length(self._held) / seconds if seconds else 1)

    @cached_property
    def _banked_spans(self) -> tuple[list[Span], list[Span]]:
        """The spans of the banked item that can flag, and those of them that are not held."""
        exclusions = self.banked.stored.item.excluded_from(self._comparer.medium)
        excluded = [(exclusion.start, exclusion.end) for exclusion in exclusions]
        shown = self._comparer.shown(self.banked)
        flagging = [part for span in shown for part in spans.without(span, excluded)]
        held = [segment.item_span for segment in self.segments]
        return flagging, [part for span in flagging for part in spans.without(span, held)]

    def _holds_nearly_all(self) -> bool:
        flagging, rest = self._banked_spans
        is_slivers = all(end - start <= SLACK_SECONDS for start, end in rest)
        return is_slivers or spans.length(rest) <= (1 - _NEARLY_ALL) * spans.length(flagging)


def area(region: Region) -> float:
    return (region.right - region.left) * (region.bottom - region.top)
