"""The two micro average precisions of the 2022 Video Similarity Challenge.

Both rank the matches of all queries in one list, and treat matches with equal scores as one step.
They then sum, over the steps, the precision times the gain in recall. Pair uAP counts pairs of a
query and a reference. Segment uAP counts seconds in the query and in the reference separately,
and takes the geometric mean of the two precisions and of the two recalls.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vidmod_core import Array, QueryError, Span, spans

Pair = tuple[str, str]
"""The id of a query and the id of a reference."""


@dataclass(frozen=True)
class CopiedSegment:
    """A stretch of a query that copies a reference, according to the truth file or to a check."""

    pair: Pair
    query: Span
    ref: Span
    score: float = 1.0
    flagged: bool = True


@dataclass(frozen=True)
class Curve:
    """Precision and recall at each distinct score, from the highest score down."""

    precision: Array
    recall: Array

    @property
    def area(self) -> float:
        """The area under the curve, which is the micro average precision."""
        return float(self.precision @ np.diff(self.recall, prepend=0))


def best_scores(found: Iterable[CopiedSegment]) -> dict[Pair, float]:
    """Return the highest score of each pair."""
    return {
        segment.pair: segment.score for segment in sorted(found, key=lambda segment: segment.score)
    }


def pair_curve(truth: Sequence[CopiedSegment], found: Sequence[CopiedSegment]) -> Curve:
    copies, best = {segment.pair for segment in truth}, best_scores(found)
    return ranked_curve(list(best.values()), [pair in copies for pair in best], len(copies))


def ranked_curve(scores: Sequence[float], are_right: Sequence[bool], to_find: int) -> Curve:
    """The curve of some scored answers, where there are `to_find` right ones in all."""
    _, level = np.unique([-score for score in scores], return_inverse=True)
    right = np.bincount(level, np.array(are_right, float)).cumsum()
    return Curve(right / np.bincount(level).cumsum(), right / to_find)


def check_rate(false_flag_rate: float) -> None:
    if not 0 <= false_flag_rate < math.inf:
        raise QueryError("the false-flag rate must be 0 or more, such as 0.01.")


def threshold_for(wrong_scores: Iterable[float], false_flags: float) -> float:
    """The lowest threshold that no more than so many of these scores reach. It may be over 1."""
    wrong, allowed = sorted(wrong_scores, reverse=True), math.floor(false_flags + 1e-9)
    # Scores have six decimals, so this is the next score above the first false flag too many.
    return (wrong[allowed] if allowed < len(wrong) else 0.0) + 1e-6


def segment_curve(truth: Sequence[CopiedSegment], found: Sequence[CopiedSegment]) -> Curve:
    true: dict[Pair, list[CopiedSegment]] = defaultdict(list)
    for segment in truth:
        true[segment.pair].append(segment)
    true_seconds = np.sum([_seconds(segments) for segments in true.values()], axis=0)
    found_so_far: dict[Pair, list[CopiedSegment]] = defaultdict(list)
    totals, points = np.zeros((2, 2)), []
    for _, tied in groupby(sorted(found, key=lambda s: -s.score), key=lambda s: s.score):
        for segment in tied:
            totals -= _correct_and_found_seconds(found_so_far[segment.pair], true[segment.pair])
            found_so_far[segment.pair].append(segment)
            totals += _correct_and_found_seconds(found_so_far[segment.pair], true[segment.pair])
        right, found_seconds = totals.clip(0)
        points.append(
            np.sqrt([np.prod(right / np.maximum(x, 1e-9)) for x in (found_seconds, true_seconds)])
        )
    return Curve(*np.reshape(points, (-1, 2)).T)


def _correct_and_found_seconds(
    found_so_far: list[CopiedSegment], true: list[CopiedSegment]
) -> Array:
    """Count the seconds that were found correctly (row 0), and all that were found (row 1).

    The two columns are the query and the reference. A true segment counts only if a found one
    overlaps it in both videos.
    """
    overlapped = [t for t in true if any(_overlap_in_both(t, other) for other in found_so_far)]
    found_seconds = _seconds(found_so_far)
    return np.array(
        [found_seconds + _seconds(overlapped) - _seconds(found_so_far + overlapped), found_seconds]
    )


def _overlap_in_both(one: CopiedSegment, other: CopiedSegment) -> bool:
    in_query = spans.common_seconds(one.query, other.query)
    return in_query > 0 and spans.common_seconds(one.ref, other.ref) > 0


def _seconds(segments: list[CopiedSegment]) -> Array:
    """Return the seconds that the segments cover in the query and in the reference."""
    in_query = spans.length(segment.query for segment in segments)
    return np.array([in_query, spans.length(segment.ref for segment in segments)], float)
