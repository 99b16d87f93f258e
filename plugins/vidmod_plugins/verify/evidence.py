"""Finding where a fitted copy starts and ends, and measuring the evidence for it."""

from dataclasses import asdict, dataclass

import numpy as np

from vidmod_core import Array, Segment, Span, spans
from vidmod_plugins.kit.alignment.hough import best_run
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.timing import Agreement, Comparison, Line, span_at
from vidmod_plugins.verify.tuning import STEP


@dataclass(frozen=True)
class Evidence:
    similarity: float  # How alike the descriptors are, after normalisation.
    keypoint_cells: float  # How many cells of a 10 x 10 grid have a keypoint that lines up.
    motion: float = 0.0  # How alike the two videos change, from -1 to 1.
    steadied_motion: float = 0.0  # Like `motion`, but without what a moving camera explains.
    # Like `motion`, but only for what differs between rounds of a repeated movement.
    distinctive_motion: float = 0.0
    moving_seconds: float = 0.0  # For how long the item moves.
    lively_seconds: float = 0.0  # For how long it moves so much that no edit would hide that.
    speed: float = 1.0  # This is negative for a copy that plays backwards.


def examine(proposal: Proposal, fit: Fit | None) -> Segment:
    """Turn a proposal into a segment that has its evidence but no score yet."""
    if fit is None or _is_frozen(proposal, fit):
        evidence = Evidence(float(proposal.cells.mean()), proposal.spread)
        return proposal.candidate.map.segment(proposal.path, 0, **asdict(evidence))
    candidate, frames = proposal.candidate, proposal.candidate.upload.frames
    line = fit.comparison.polished(fit.line, candidate.moments(fit.line, proposal.query_span))
    reach = spans.widened(proposal.query_span, tuning.REACH_SECONDS)
    first, last = np.clip(reach, frames.starts[0], frames.starts[-1])
    comparison = candidate.compared(fit.pose, (first, last))
    seconds = candidate.moments(line, (first, last))
    seconds = seconds[best_run(_gains(proposal, comparison, line, seconds))[0]]
    # A change is measured over a span, so the last one that agrees lies before the cut.
    slack = span_at(line.speed) / 2 / line.speed
    span = seconds[0] - slack, seconds[-1] + slack + STEP / 2
    return measured(proposal, Fit(fit.pose, comparison, line, fit.votes), seconds, span)


def measured(proposal: Proposal, fit: Fit, seconds: Array, span: Span) -> Segment:
    """Make the segment for a span of the query, with the evidence of these moments in it."""
    candidate, comparison, line = proposal.candidate, fit.comparison, fit.line
    frames, item = candidate.upload.frames, candidate.item.frames
    start, end = max(frames.starts[0], span[0]), min(frames.ends[-1], span[1])
    item_start, item_end = line.to_item(np.array([start, end])).clip(item.starts[0], item.ends[-1])
    plain = comparison.agreement(*comparison.changes(line, seconds))
    distinctive = comparison.distinctive(seconds, line.to_item(seconds), line.speed)
    step = STEP * min(1, line.speed * tuning.PLAIN_SPEED)
    evidence = Evidence(
        similarity=float(candidate.best_nearby(seconds, line.to_item(seconds)).mean()),
        keypoint_cells=proposal.spread,
        motion=plain.mean(),
        steadied_motion=comparison.agreement(*comparison.steadied(line, seconds)).mean(),
        distinctive_motion=comparison.agreement(*distinctive).mean(),
        moving_seconds=float(plain.item_moves.sum() * step),
        lively_seconds=float((plain.item_moves**tuning.LIVELY_POWER).sum() * step),
        speed=line.speed,
    )
    query_region, item_region = fit.pose.regions()
    return Segment(
        score=0,
        query_start=start,
        query_end=end,
        item_start=item_start,
        item_end=item_end,
        query_region=query_region,
        item_region=item_region,
        evidence=asdict(evidence),
    )


def _is_frozen(proposal: Proposal, fit: Fit) -> bool:
    """Say whether the query stands still while the item moves. It is then judged as a still."""
    seconds = np.arange(proposal.seconds[0, 0], proposal.seconds[-1, 0] + STEP / 2, STEP)
    agreement = fit.comparison.agreement(*fit.comparison.changes(fit.line, seconds))
    is_held = proposal.candidate.upload.footage.is_held(seconds[0], seconds[-1])
    is_calm = np.quantile(agreement.query_moves, tuning.CALM_QUANTILE) < tuning.CALM_MOVES
    return bool((is_held or is_calm) and agreement.item_moves.mean() > tuning.FROZEN_ITEM_MOVES)


def _gains(proposal: Proposal, comparison: Comparison, line: Line, seconds: Array) -> Array:
    """Weigh, for each moment, the evidence for and against its being part of the copy.

    Appearance is known only once a second, so between samples the better of the two is taken. The
    exact end of a copy is marked by motion that stops agreeing, or by a cut that the item does not
    have.
    """
    changes = comparison.changes(line, seconds)
    plain = comparison.agreement(*changes)
    steadied = comparison.agreement(*comparison.steadied(line, seconds))
    before, after = (
        proposal.candidate.best_nearby(seconds + shift, line.to_item(seconds))
        for shift in (-tuning.SAMPLE_SECONDS, tuning.SAMPLE_SECONDS)
    )
    # A weak run beside a strong copy leads to the same line, and must meet that copy's standards.
    likeness = np.maximum(before, after).clip(0)
    level = max(proposal.level, np.quantile(likeness, tuning.LEVEL_QUANTILE))
    looks = likeness / level - tuning.LOOKS_SHARE
    is_proposed = (
        np.abs(seconds - np.mean(proposal.query_span)) <= np.ptp(proposal.query_span) / 2 + STEP
    )
    query_jolts, item_jolts = (
        np.abs(change[:, comparison.is_seen]).mean(axis=1) for change in changes
    )
    usual = np.quantile(query_jolts[is_proposed], tuning.CUT_QUANTILE)
    is_jolt = query_jolts > tuning.CUT_RATIO * np.maximum(usual + 1, item_jolts)
    is_cut = is_jolt & (plain.cosines < tuning.CUT_MOTION)
    alike = looks > 0, (looks > 0) & is_proposed
    typical = max(agreement.mean(moments) for agreement in (plain, steadied) for moments in alike)
    standard = max(typical, _plain_motion(plain, likeness))
    needed = max(tuning.LEAST_AGREED, tuning.AGREED_SHARE * standard)
    agreed = np.maximum(plain.cosines, steadied.cosines) - needed
    moves = np.maximum(plain.query_moves, plain.item_moves)
    gains = moves * agreed + tuning.LOOKS_GAIN * np.minimum(looks, tuning.MOST_LOOKS)
    return np.asarray(gains - tuning.CUT_COST * is_cut - tuning.OUTSIDE_COST * ~is_proposed)


def _plain_motion(agreement: Agreement, likeness: Array) -> float:
    """The motion of a stretch that is plainly a copy, or 0 if there is none.

    The rest of a run must measure up to it. Two videos that share an intro often go on to look
    somewhat alike, and then the mean of the whole run is too low a standard.
    """
    gains = agreement.item_moves * (agreement.cosines - tuning.CONVINCING_MOTION)
    stretch = best_run(gains)[0]
    is_long = agreement.item_moves[stretch].sum() * STEP >= tuning.PLAIN_SECONDS
    is_alike, motion = likeness[stretch].mean() > tuning.ALIKE, agreement.mean(stretch)
    return motion if is_long and is_alike and motion >= tuning.SETTLED_MOTION else 0
