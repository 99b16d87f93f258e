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
_FEWEST_PLACES = 4  # A short query costs little, and has few rows to go by.


def voted_findings(
    lane: LaneRunner, query: Streams, rows: Embeddings, scope: Scope
) -> Iterator[Finding]:
    """Where a copy is found the rows vote again without it, since it may hide further items."""
    turn_seconds = 60 / (lane.lane.places_per_minute or 1)
    turn_seconds = min(turn_seconds, (np.ptp(rows.starts) + 1e-3) / _FEWEST_PLACES)
    copied, count = set[int](), 1
    while len(rows):
        near = lane.page(rows.vectors, scope, lane.lane.neighbours * count, copied)
        places = _elected(rows.starts, near, turn_seconds, count)
        _, found = lane.findings(query, rows.vectors[:0], scope, count=0, rivals=places)
        yield from found
        # Those under a strict bank's threshold count too, or they would hide a lenient bank's.
        copies = [f for f in found if f.is_strong or f.segment.score >= lane.lane.threshold]
        count *= 2 if copied else 1
        copied |= {copy.stored.key for copy in copies}
        rows = rows[_are_within(rows.starts, copies)]


def _elected(moments: Array, near: Neighbours, turn_seconds: float, count: int) -> Candidates:
    """The best supported neighbour of each of `count` items, for each turn of the query."""
    rows, ranks = np.nonzero(near.items >= 0)
    if not len(rows):
        return {}
    items, seconds, scores = (one[rows, ranks] for one in (near.items, near.seconds, near.scores))
    # A row that is like very much, such as a common chord, says little about any one neighbour.
    lowest = np.where(near.items >= 0, near.scores, np.inf).min(axis=1)[rows]
    weights = (scores - lowest + 0.25 * (scores - lowest.min())) ** 2
    supports = weights.copy()
    for item in np.flatnonzero(np.bincount(dense := np.unique(items, return_inverse=True)[1]) > 1):
        own = np.flatnonzero(dense == item)
        supports[own] += _support(moments[rows[own]], seconds[own], weights[own])
    turns = (moments[rows] - moments[0]) // turn_seconds
    places: Candidates = defaultdict(list)
    chosen = defaultdict[float, set[int]](set)
    for hit in np.argsort(-supports, kind="stable").tolist():
        item, of_turn = int(items[hit]), chosen[turns[hit]]
        if len(of_turn) < count and item not in of_turn:
            of_turn.add(item)
            places[item].append(float(seconds[hit]))
    return places


def _support(moments: Array, seconds: Array, weights: Array) -> Array:
    """For each of one item's hits, the weight of the best agreeing hit of each moment around."""
    later, further = moments - moments[:, None], seconds - seconds[:, None]
    middle, leeway = sum(_SPEEDS) / 2, (_SPEEDS[1] - _SPEEDS[0]) / 2
    agrees = np.abs(further - middle * later) <= leeway * np.abs(later) + _SLACK_SECONDS
    agrees &= np.abs(later) <= _REACH_SECONDS
    firsts = np.unique(moments, return_index=True)[1]
    return np.asarray(np.maximum.reduceat(agrees * weights, firsts, axis=1).sum(axis=1))


def _are_within(moments: Array, copies: Collection[Finding]) -> Array:
    are_within = np.zeros(len(moments), bool)
    for start, end in (copy.segment.query_span for copy in copies):
        are_within |= (moments >= start) & (moments <= end)
    return are_within
