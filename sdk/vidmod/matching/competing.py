"""Competition: the item that explains some seconds of a query best takes them from lookalikes."""

from collections.abc import Iterable

from vidmod.matching.clearing import Clearance
from vidmod.matching.findings import Finding
from vidmod.matching.stitching import is_beside
from vidmod_core import spans

_CONVINCING_MOTION = 0.6  # True copies mostly move more alike than this.
_MOTION_LEAD, _SCORE_LEAD = 0.05, 0.15
# Even a poor duplicate scores this share of the way from its threshold to 1, and a lookalike less.
_SAME_FOOTAGE = 0.6


def taken(finding: Finding, flagged: Iterable[Finding]) -> list[Clearance]:
    """The seconds of a finding that one of these explains better.

    Only what is itself flagged may take seconds, so competition never makes a query clear.
    """
    return [
        Clearance(winner.segment.query_span, f'"{winner.stored.item.item}" fits it better')
        for winner in flagged
        if beats(winner, finding)
    ]


def beats(winner: Finding, loser: Finding) -> bool:
    """Whether both claim the same part of the query, and `loser` only looks like the footage.

    A duplicate of the winner holds that footage too, so it scores high and never loses. Nor does
    a still, whose motion says nothing. Banks do not compete, so that what one of them flags does
    not depend on which others are checked.
    """
    better, worse = winner.segment, loser.segment
    is_same_footage = worse.score >= loser.threshold + _SAME_FOOTAGE * (1 - loser.threshold)
    if is_same_footage or better.motion is None or not worse.motion:
        return False
    return (
        winner.stored.key != loser.stored.key
        and (winner.stored.bank_key, winner.query_track)
        == (loser.stored.bank_key, loser.query_track)
        and better.score >= worse.score + _SCORE_LEAD
        and better.motion >= max(_CONVINCING_MOTION, worse.motion + _MOTION_LEAD)
        and spans.common_seconds(better.query_span, worse.query_span) > 0
        and not is_beside(better, worse)
    )
