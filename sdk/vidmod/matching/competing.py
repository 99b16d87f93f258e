"""Competition: the item that explains some seconds of a query best takes them from lookalikes."""

import math
from collections.abc import Iterable

from vidmod.matching.clearing import Clearance
from vidmod.matching.findings import Finding
from vidmod.matching.stitching import is_beside
from vidmod_core import Segment, spans

_CONVINCING_MOTION = 0.6  # True copies mostly move more alike than this.
_SCORE_LEAD = 0.15
# Even a poor duplicate scores this share of the way from its threshold to 1, and a lookalike less.
_SAME_FOOTAGE = 0.6
_EXACT_MOTION, _MOTION_LEAD, _SAME_SPEED = 0.8, 0.1, 0.15
_SCRAP_SECONDS = 1.0  # For less time than this, any two moments of a scene may move alike.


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

    A duplicate of the winner holds that footage too, so it scores high and does not lose. Nor
    does a still, whose motion says nothing. Banks do not compete, so that what one of them flags
    does not depend on which others are checked.
    """
    better, worse = winner.segment, loser.segment
    if better.motion is None or worse.motion is None:
        return False
    return (
        winner.stored.key != loser.stored.key
        and (winner.stored.bank_key, winner.query_track)
        == (loser.stored.bank_key, loser.query_track)
        and (_is_outscored(loser, better) or _is_out_of_step(loser, better))
        and better.motion >= max(_CONVINCING_MOTION, worse.motion)
        and spans.common_seconds(better.query_span, worse.query_span) > 0
        and not is_beside(better, worse)
    )


def _is_outscored(loser: Finding, better: Segment) -> bool:
    """A scrap within a much longer match loses by any margin, and all else only by a clear one."""
    worse = loser.segment
    is_frozen_video = worse.speed == 0 and loser.stored.item.seconds > 0
    if not (worse.motion or is_frozen_video):
        return False
    lasts = worse.query_end - worse.query_start
    if lasts < min(_SCRAP_SECONDS, (better.query_end - better.query_start) / 2):
        return better.score > worse.score
    is_same_footage = worse.score >= loser.threshold + _SAME_FOOTAGE * (1 - loser.threshold)
    return not is_same_footage and better.score >= worse.score + _SCORE_LEAD


def _is_out_of_step(loser: Finding, better: Segment) -> bool:
    """Whether a video fits only at another speed than the winner, and moves less alike even so.

    A quiet scene nearly fits any moment of itself when it is slowed down or frozen.
    """
    worse, motion = loser.segment, better.motion or 0
    return (
        better.speed is not None
        and worse.speed is not None
        and not math.isclose(worse.speed, better.speed, rel_tol=_SAME_SPEED)
        and motion >= max(_EXACT_MOTION, (worse.motion or 0) + _MOTION_LEAD)
        and loser.stored.item.seconds > 0
    )
