"""The two micro average precisions of the 2022 Video Similarity Challenge.

Both rank every query's findings in one list, tied scores together, and sum precision times gain
in recall. Pair uAP counts (query, reference) pairs. Segment uAP counts seconds on each timeline,
and takes the geometric mean of the two precisions and of the two recalls.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vidmod_core import Array, Span

Pair = tuple[str, str]


@dataclass(frozen=True)
class Claim:
    """A copied segment, true or found."""

    pair: Pair
    query: Span
    ref: Span
    score: float = 1.0
    flagged: bool = True


@dataclass(frozen=True)
class Curve:
    """A point for each distinct score, highest first."""

    precision: Array
    recall: Array

    @property
    def area(self) -> float:
        return float(self.precision @ np.diff(self.recall, prepend=0))


def best_scores(found: Iterable[Claim]) -> dict[Pair, float]:
    return {claim.pair: claim.score for claim in sorted(found, key=lambda claim: claim.score)}


def pair_curve(truth: Sequence[Claim], found: Sequence[Claim]) -> Curve:
    copies, best = {claim.pair for claim in truth}, best_scores(found)
    _, level = np.unique([-score for score in best.values()], return_inverse=True)
    right = np.bincount(level, np.array([pair in copies for pair in best], float)).cumsum()
    return Curve(right / np.bincount(level).cumsum(), right / len(copies))


def segment_curve(truth: Sequence[Claim], found: Sequence[Claim]) -> Curve:
    true: dict[Pair, list[Claim]] = defaultdict(list)
    for claim in truth:
        true[claim.pair].append(claim)
    wanted = np.sum([_seconds(claims) for claims in true.values()], axis=0)
    made: dict[Pair, list[Claim]] = defaultdict(list)
    totals, points = np.zeros((2, 2)), []
    for _, tied in groupby(sorted(found, key=lambda c: -c.score), key=lambda c: c.score):
        for claim in tied:
            totals -= _right_and_claimed(made[claim.pair], true[claim.pair])
            made[claim.pair].append(claim)
            totals += _right_and_claimed(made[claim.pair], true[claim.pair])
        right, claimed = totals.clip(0)
        points.append(np.sqrt([np.prod(right / np.maximum(x, 1e-9)) for x in (claimed, wanted)]))
    return Curve(*np.reshape(points, (-1, 2)).T)


def _right_and_claimed(made: list[Claim], true: list[Claim]) -> Array:
    """Seconds on both timelines. A true segment counts once a claim overlaps it on both."""
    met = [t for t in true if any(_meet(t.query, m.query) and _meet(t.ref, m.ref) for m in made)]
    claimed = _seconds(made)
    return np.array([claimed + _seconds(met) - _seconds(made + met), claimed])


def _meet(one: Span, other: Span) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])


def _seconds(claims: list[Claim]) -> Array:
    return np.array([_union([c.query for c in claims]), _union([c.ref for c in claims])])


def _union(spans: list[Span]) -> float:
    if not spans:
        return 0.0
    starts, ends = np.array(sorted(spans)).T
    reached = np.maximum.accumulate(ends)
    return float((reached - np.maximum(starts, np.r_[starts[0], reached[:-1]])).sum())
