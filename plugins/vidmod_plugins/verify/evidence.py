"""Where a fitted copy starts and ends, and the evidence for it."""

from dataclasses import asdict, dataclass

import numpy as np

from vidmod_core import Array, Segment
from vidmod_plugins.kit.alignment.hough import best_run
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.timing import SPAN, STEP, Agreement, Comparison, Line

_REACH_SECONDS = 4  # how far past the proposal a copy may turn out to go


@dataclass(frozen=True)
class Evidence:
    similarity: float  # of the descriptors, normalised
    keypoint_cells: float  # of 100, those with a keypoint that lines up
    motion: float = 0.0  # -1 to 1: how alike the two sides change
    steadied_motion: float = 0.0  # the same, less what a moving camera explains
    distinctive_motion: float = 0.0  # the same, for what a repeated movement does not repeat
    moving_seconds: float = 0.0  # for how long the item moves
    lively_seconds: float = 0.0  # for how long it moves so much that no edit would hide it
    speed: float = 1.0  # negative for a copy that plays backwards


def examine(proposal: Proposal) -> Segment:
    """The proposal as a segment with its evidence, and no score yet."""
    fit = proposal.fit()
    if fit and not _is_frozen(proposal, fit):
        return _measured(proposal, fit)
    evidence = Evidence(float(proposal.cells.mean()), proposal.spread)
    return proposal.candidate.map.segment(proposal.path, 0, **asdict(evidence))


def _is_frozen(proposal: Proposal, fit: Fit) -> bool:
    """Whether the query holds its pictures while the item moves; they are then judged as stills."""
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

    # A change is taken over a span, so the last one that agrees stops short of the cut.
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
    """For each moment, what speaks for its being part of the copy, less what speaks against.

    Appearance is known once a second, so it gets the benefit of the doubt between samples. What
    ends a copy exactly is motion that stops agreeing, or a cut that the item does not have.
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
