"""Finding where a fitted copy starts and ends, and measuring the evidence for it."""

from dataclasses import asdict, dataclass

import numpy as np

from vidmod_core import Array, Segment
from vidmod_plugins.kit.alignment.hough import best_run
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.timing import SPAN, STEP, Agreement, Comparison, Line

_REACH_SECONDS = 4  # A copy may turn out to extend this far beyond its proposal.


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


def examine(proposal: Proposal) -> Segment:
    """Turn a proposal into a segment that has its evidence but no score yet."""
    fit = proposal.fit()
    if fit and not _is_frozen(proposal, fit):
        return _measured(proposal, fit)
    evidence = Evidence(float(proposal.cells.mean()), proposal.spread)
    return proposal.candidate.map.segment(proposal.path, 0, **asdict(evidence))


def _is_frozen(proposal: Proposal, fit: Fit) -> bool:
    """Say whether the query stands still while the item moves. It is then judged as a still."""
    seconds = np.arange(proposal.seconds[0, 0], proposal.seconds[-1, 0] + STEP / 2, STEP)
    agreement = fit.comparison.agreement(*fit.comparison.changes(fit.line, seconds))
    is_held = proposal.candidate.upload.footage.is_held(seconds[0], seconds[-1])
    is_calm = np.quantile(agreement.query_moves, 0.8) < 0.1
    return bool((is_held or is_calm) and agreement.item_moves.mean() > 0.5)


def _measured(proposal: Proposal, fit: Fit) -> Segment:
    candidate = proposal.candidate
    frames, item = candidate.upload.frames, candidate.item.frames
    line = fit.comparison.polished(fit.line, candidate.moments(fit.line, proposal.query_span))
    reach = np.add(proposal.query_span, (-_REACH_SECONDS, _REACH_SECONDS))
    first, last = reach.clip(frames.starts[0], frames.starts[-1])
    comparison = candidate.compared(fit.pose, (first, last))
    seconds = candidate.moments(line, (first, last))
    plain = comparison.agreement(*comparison.changes(line, seconds))
    steadied = comparison.agreement(*comparison.steadied(line, seconds))
    run, _ = best_run(_gains(proposal, comparison, line, seconds, plain, steadied))

    # A change is measured over a span, so the last one that agrees lies before the cut.
    slack = SPAN / 2 / line.speed
    start = max(frames.starts[0], seconds[run][0] - slack)
    end = min(frames.ends[-1], seconds[run][-1] + slack + STEP / 2)
    item_start, item_end = line.to_item(np.array([start, end])).clip(item.starts[0], item.ends[-1])
    evidence = Evidence(
        similarity=float(candidate.best_nearby(seconds[run], line.to_item(seconds[run])).mean()),
        keypoint_cells=proposal.spread,
        motion=plain.mean(run),
        steadied_motion=steadied.mean(run),
        distinctive_motion=comparison.agreement(*comparison.distinctive(line, seconds[run])).mean(
            slice(None)
        ),
        moving_seconds=float(plain.item_moves[run].sum() * STEP),
        lively_seconds=float((plain.item_moves[run] ** 8).sum() * STEP),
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


def _gains(
    proposal: Proposal,
    comparison: Comparison,
    line: Line,
    seconds: Array,
    plain: Agreement,
    steadied: Agreement,
) -> Array:
    """Weigh, for each moment, the evidence for and against its being part of the copy.

    Appearance is known only once a second, so between samples the better of the two is taken. The
    exact end of a copy is marked by motion that stops agreeing, or by a cut that the item does not
    have.
    """
    before, after = (
        proposal.candidate.best_nearby(seconds + shift, line.to_item(seconds))
        for shift in (-0.45, 0.45)
    )
    looks = (np.maximum(before, after) / proposal.level - 0.5).clip(-0.5, 0.3)
    is_proposed = (
        np.abs(seconds - np.mean(proposal.query_span)) <= np.ptp(proposal.query_span) / 2 + STEP
    )
    query_jolts, item_jolts = (
        np.abs(change[:, comparison.is_seen]).mean(axis=1)
        for change in comparison.changes(line, seconds)
    )
    usual = np.quantile(query_jolts[is_proposed], 0.6)
    is_cut = (query_jolts > 3 * np.maximum(usual + 1, item_jolts)) & (plain.cosines < 0.4)
    typical = max(agreement.mean(is_proposed & (looks > 0)) for agreement in (plain, steadied))
    agreed = np.maximum(plain.cosines, steadied.cosines) - max(0.15, typical / 2)
    moves = np.maximum(plain.query_moves, plain.item_moves)
    return np.asarray(moves * agreed + 0.4 * looks - 1.5 * is_cut - 0.05 * ~is_proposed)
