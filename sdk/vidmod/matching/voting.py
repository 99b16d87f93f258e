"""Lanes whose rows vote: each few seconds of a query elect one place for the matcher to look at.

This suits rows of which only a few find their original, as with sound. A place is supported by the
rows around it whose neighbours lie about as far apart in the item as they do in the query. So the
matcher's work does not grow with the bank.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from vidmod.matching.findings import Finding
from vidmod.matching.lanes import Candidates, LaneRunner
from vidmod.matching.scope import Scope
from vidmod.pipeline.stages import Streams
from vidmod_core import Array, Embeddings, Neighbours

_REACH_SECONDS = 5.0
_SPEEDS = 0.65, 1.5  # Rows agree if the item runs at a speed between these,
_SLACK_SECONDS = 0.3  # give or take this much.
_FEWEST_TURNS = 4  # A short query costs little, and has few rows to go by.
_MOST_ELECTED = 16  # by one turn in one round


def voted_findings(
    lane: LaneRunner, query: Streams, rows: Embeddings, scope: Scope, places_per_minute: int
) -> Iterator[Finding]:
    """The rows of a copy vote again without its item, until they elect no further copy.

    So a song is found in every item that holds it, and beneath a banked voice.
    """
    turn_seconds = min(60 / places_per_minute, (np.ptp(rows.starts) + 1e-3) / _FEWEST_TURNS)
    skipped, count = set[int](), lane.lane.candidates
    while len(rows):
        near = lane.page(rows.vectors, scope, count * lane.lane.neighbours, skipped)
        places = _elected(rows.starts, near, turn_seconds, count)
        _, found = lane.findings(query, rows.vectors[:0], scope, count=0, rivals=places)
        with lane.engine.snapshot(lane.pipeline.plan) as catalog:
            gone = places.keys() - {stored.key for stored in catalog.items(places.keys())}
        if gone:  # It has just been removed or replaced, and its successor must be looked up.
            skipped |= gone
            continue
        yield from found
        # Those under a strict bank's threshold count too, or they would hide a lenient bank's.
        copies = [f for f in found if f.is_strong or f.segment.score >= lane.lane.threshold]
        if skipped and count < _MOST_ELECTED:
            count *= 2
        skipped |= {copy.stored.key for copy in copies}
        rows = rows[_are_within(rows.starts, copies)]


def _elected(moments: Array, near: Neighbours, turn_seconds: float, count: int) -> Candidates:
    """The best supported neighbour in each of `count` items, for each turn of the query."""
    is_hit, places = near.items >= 0, defaultdict(list)
    if not is_hit.any():
        return {}
    # A row that is like very much, such as a common chord, says little about any one neighbour.
    lowest = near.scores.min(axis=1, where=is_hit, initial=near.scores.max(), keepdims=True)
    weights = is_hit * (near.scores - lowest + 0.25 * (near.scores - lowest.min())) ** 2
    turns = (moments - moments[0]) // turn_seconds
    for turn in np.unique(turns):
        own = np.flatnonzero(turns == turn)
        supports = weights[own] + [_support(moments, near, weights, row) for row in own]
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


def _are_within(moments: Array, copies: Collection[Finding]) -> Array:
    are_within = np.zeros(len(moments), bool)
    for start, end in (copy.segment.query_span for copy in copies):
        are_within |= (moments >= start) & (moments <= end)
    return are_within
