"""Lanes whose rows vote: each few seconds of a query elect one place for the matcher to look at.

This suits rows of which only a few find their original, as with sound. A place is supported by the
rows around it whose neighbours lie about as far apart in the item as they do in the query. So the
matcher's work does not grow with the bank.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from vidmod.matching.findings import Finding
from vidmod.matching.lanes import Candidates, LaneRunner
from vidmod.matching.scope import FLAGGING, Scope
from vidmod.pipeline.stages import Streams
from vidmod.storage.tracks import stored_span
from vidmod_core import Array, Embeddings, Neighbours, Span, spans

_REACH_SECONDS = 5.0
_SPEEDS = 0.65, 1.5  # Rows agree if the item runs at a speed between these,
_SLACK_SECONDS = 0.3  # give or take this much.
_FEWEST_TURNS = 4  # A short query costs little, and has few rows to go by.
_MOST_ELECTED = 16  # by one turn in one round
_MOST_LISTED = 32  # A popular song lies under thousands of videos, none of which it can flag.


class Poll:
    """One such lane, as it follows one track of a query."""

    def __init__(self, lane: LaneRunner, places_per_minute: int) -> None:
        self._lane, self._turn_seconds = lane, 60 / places_per_minute
        self._followed: list[Finding] = []
        self._only_listed: dict[int, set[int]] = {}  # by bank

    def follow(self, found: Iterable[Finding]) -> None:
        """Look next where these findings go on, whatever the vote. They may be of pictures."""
        self._followed += (
            f if f.lane == self._lane.name else replace(f, item_track=0) for f in found
        )

    def findings(self, recent: Streams, rows: Embeddings, scope: Scope) -> Iterator[Finding]:
        """The rows around a copy vote again without its item, until they elect no further copy.

        So a song is found in every item that it can flag, and beneath a banked voice.
        """
        lane, moments = self._lane, recent[self._lane.lookup].starts
        turn_seconds = min(self._turn_seconds, (np.ptp(moments) + 1e-3) / _FEWEST_TURNS)
        self._followed = [f for f in self._followed if f.segment.query_end > moments[0]]
        ahead = self._places_ahead(scope, (moments[0], moments[-1]))
        skipped, count = set[int](), lane.lane.candidates
        while len(rows):
            left_out = skipped | self._listed_enough(scope)
            near = lane.page(rows.vectors, scope, count * lane.lane.neighbours, left_out)
            places = _elected(rows.starts, near, turn_seconds, count)
            for item in ahead.keys() - skipped:
                places[item] += ahead[item]
            _, found = lane.findings(recent, rows.vectors[:0], scope, count=0, rivals=places)
            if gone := self._gone(places):  # Their successors must be looked up.
                skipped |= gone
                continue
            # Those under a strict bank's threshold count too, or they would hide a lenient bank's.
            copies = [f for f in found if f.is_strong or f.segment.score >= lane.lane.threshold]
            self.follow(copies)
            yield from found
            if skipped and count < _MOST_ELECTED:
                count *= 2
            skipped |= {copy.stored.key for copy in copies}
            rows, ahead = rows[_are_near(rows.starts, copies, turn_seconds)], {}

    def _places_ahead(self, scope: Scope, span: Span) -> Candidates:
        """Where the latest copies would go on. Their last seconds may be too few to win a vote."""
        places: Candidates = defaultdict(list)
        for copy in self._followed:
            if copy.stored.bank_key in scope.banks and copy.stored.key not in scope.skip:
                moments = np.linspace(max(copy.segment.query_start, span[0]), span[1], 4).tolist()
                seconds = map(copy.segment.item_at, moments)
                places[copy.stored.key] += [
                    stored_span(copy.item_track, (s, s))[0] for s in seconds
                ]
        return places

    def _listed_enough(self, scope: Scope) -> set[int]:
        """The videos whose sound cannot flag an upload, once enough of them are being followed."""
        banks = {k for k, b in scope.banks.items() if b.sound == "lists" and b.purpose in FLAGGING}
        held = (copy for copy in self._followed if copy.stored.bank_key in banks)
        listed = {copy.stored.key for copy in held if not copy.stands_alone(scope.banks)}
        if self._lane.is_stored or self._lane.medium != "sound" or len(listed) < _MOST_LISTED:
            return set()
        for bank in banks - self._only_listed.keys():
            items = self._lane.engine.catalog.items_in([bank])
            self._only_listed[bank] = {one.key for one in items if one.item.medium != "sound"}
        return set[int]().union(*(self._only_listed[bank] for bank in banks))

    def _gone(self, places: Candidates) -> set[int]:
        """The items that have just been removed or replaced."""
        with self._lane.engine.snapshot(self._lane.pipeline.plan) as catalog:
            return places.keys() - {stored.key for stored in catalog.items(places.keys())}


def _elected(moments: Array, near: Neighbours, turn_seconds: float, count: int) -> Candidates:
    """The best supported neighbour in each of `count` items, for each turn of the query."""
    places: Candidates = defaultdict(list)
    if not (is_hit := near.items >= 0).any():
        return places
    # A row that is like very much, such as a common chord, says little about any one neighbour.
    lowest = near.scores.min(axis=1, where=is_hit, initial=near.scores.max(), keepdims=True)
    weights = is_hit * (near.scores - lowest + 0.25 * (near.scores - lowest.min())) ** 2
    turns = (moments - moments[0]) // turn_seconds
    for turn in np.unique(turns):
        own = np.flatnonzero(turns == turn)
        supports = weights[own] + [_support(moments, near, weights, row) for row in own.tolist()]
        order = np.argsort(-supports[is_hit[own]], kind="stable")
        items, seconds = (one[own][is_hit[own]][order] for one in (near.items, near.seconds))
        for best in np.sort(np.unique(items, return_index=True)[1])[:count]:
            places[int(items[best])].append(float(seconds[best]))
    return places


def _support(moments: Array, near: Neighbours, weights: Array, row: int) -> Array:
    """For each neighbour of a row, the sum over the rows around of their best that agrees."""
    around = np.flatnonzero(np.abs(moments - moments[row]) <= _REACH_SECONDS)
    later = (moments[around] - moments[row])[:, None]
    further = near.seconds[around] - near.seconds[row, :, None, None]
    middle, leeway = sum(_SPEEDS) / 2, (_SPEEDS[1] - _SPEEDS[0]) / 2
    agrees = np.abs(further - middle * later) <= leeway * np.abs(later) + _SLACK_SECONDS
    agrees &= near.items[around] == near.items[row, :, None, None]
    return np.asarray((agrees * weights[around]).max(axis=2).sum(axis=1))


def _are_near(moments: Array, copies: Collection[Finding], reach_seconds: float) -> Array:
    are_near = np.zeros(len(moments), bool)
    for start, end in (spans.widened(copy.segment.query_span, reach_seconds) for copy in copies):
        are_near |= (moments >= start) & (moments <= end)
    return are_near
