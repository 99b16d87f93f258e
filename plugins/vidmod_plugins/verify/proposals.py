"""Deciding which runs of the similarity maps deserve a close look, and which a second one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from vidmod_core import Array, Inputs, Segment, spans
from vidmod_plugins.kit.alignment.hough import straight_runs
from vidmod_plugins.verify import VerifyOptions, tuning
from vidmod_plugins.verify.covers import uncovered
from vidmod_plugins.verify.evidence import examine
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.inputs import Candidate, Stored, Upload
from vidmod_plugins.verify.pieces import in_pieces


def findings(
    upload: Upload, items: Sequence[Inputs], options: VerifyOptions
) -> list[list[Segment]]:
    """Find each item's segments, with their evidence but no score yet."""
    candidates = [Candidate(upload, Stored(item)) for item in items]
    leaders = np.max([candidate.map.cells.max(axis=1) for candidate in candidates], axis=0)
    return [list(_examined(c, _promising(c, leaders, options), options)) for c in candidates]


def _runs(candidate: Candidate, options: VerifyOptions) -> Iterator[Array]:
    floor = max(options.floor, tuning.FLOOR_SHARE * candidate.map.cells.max())
    return straight_runs(candidate.map, floor)


def _promising(candidate: Candidate, leaders: Array, options: VerifyOptions) -> list[Array]:
    """Choose the runs that are worth examining.

    A run's similarity over the floor is summed, and part of any lead that other items have at those
    moments is deducted. A run that then falls short is still kept if its keypoints line up, so that
    no other item can hide it.
    """
    gains = candidate.map.cells - options.floor
    needed = options.promise * min(1, min(gains.shape) / tuning.PROMISE_MOMENTS)
    least = needed * tuning.WEAK_SHARE
    if gains.max(axis=1).clip(0).sum() < least or not len(candidate.upload.frames):
        return []
    runs = []
    for run in islice(_runs(candidate, options), tuning.MOST_RUNS):
        total = gains[run[:, 0], run[:, 1]].sum()
        if total < least:
            break
        lead = (leaders[run[:, 0]] - options.floor).sum() - total
        if total - tuning.LEAD_SHARE * lead >= needed or Proposal(candidate, run).lines_up():
            runs.append(run)
    return runs if runs and len(candidate.item.points) and len(candidate.item.frames) else []


def _examined(
    candidate: Candidate, waiting: list[Array], options: VerifyOptions
) -> Iterator[Segment]:
    starts = candidate.map.query.starts
    is_explained, failures = np.zeros(len(starts), bool), 0
    while waiting and failures < tuning.MOST_FAILURES:
        path = waiting.pop(0)
        if is_explained[path[:, 0]].any():
            waiting[:0] = _rest(path, is_explained)
            continue
        proposal = Proposal(candidate, path)
        first = examine(proposal, fit := proposal.fit())
        is_same_scene, found = proposal.spread >= tuning.SURE_SPREAD, []
        is_poor = first.evidence["motion"] < tuning.SECOND_TRY_MOTION
        if fit and is_same_scene and is_poor and first.evidence["lively_seconds"]:
            found = _second_try(proposal, fit, first, options)
        rest = spans.without(first.query_span, [segment.query_span for segment in found])
        if not found or spans.length(rest) > (first.query_end - first.query_start) / 2:
            found.append(first)
        yield from found
        for segment in found:
            start, end = spans.widened(segment.query_span, tuning.EXPLAINED_SECONDS)
            is_explained |= (starts >= start) & (starts <= end)
        if max(segment.evidence["motion"] for segment in found) < tuning.CONVINCING_MOTION:
            failures += not is_same_scene
        elif is_explained[path[:, 0]].any():
            waiting.insert(0, path)  # The rest of the run may come from elsewhere in the item.


def _rest(path: Array, is_explained: Array) -> list[Array]:
    left = path[~is_explained[path[:, 0]]]
    parts = np.split(left, np.flatnonzero(np.diff(left[:, 0]) > 1) + 1)
    return [part for part in parts if len(part) >= 2]


def _second_try(
    proposal: Proposal, fit: Fit, first: Segment, options: VerifyOptions
) -> list[Segment]:
    """Try a scene that fits no plain line as pieces, as covered, as reframed, and backwards."""
    if pieces := in_pieces(proposal, fit, first):
        return pieces
    visible = uncovered(proposal, fit, first.query_span)
    if visible and visible.evidence["steadied_motion"] >= tuning.VISIBLE_MOTION:
        return [visible]
    if (followed := proposal.followed()) and followed.votes > fit.votes:
        segment = examine(proposal, followed)
        if segment.evidence["steadied_motion"] >= tuning.FOLLOWED_MOTION:
            return [segment]
    return list(_backwards(proposal.candidate, options))


def _backwards(candidate: Candidate, options: VerifyOptions) -> Iterator[Segment]:
    reverse = Candidate(candidate.upload, candidate.item.backwards())
    for run in islice(_runs(reverse, options), 1):
        proposal = Proposal(reverse, run)
        segment = examine(proposal, proposal.fit())
        is_long = segment.query_end - segment.query_start >= tuning.SHORTEST_PIECE_SECONDS
        if is_long and segment.evidence["motion"] >= tuning.SECOND_TRY_MOTION:
            yield replace(
                segment,
                item_start=max(0.0, -segment.item_end),
                item_end=-segment.item_start,
                evidence={**segment.evidence, "speed": -segment.evidence["speed"]},
            )
