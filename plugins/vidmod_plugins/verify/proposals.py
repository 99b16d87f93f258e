"""Deciding which runs of the similarity maps deserve a close look, and which a second one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from vidmod_core import Array, Inputs, Segment
from vidmod_plugins.kit.alignment.hough import straight_runs
from vidmod_plugins.verify import VerifyOptions
from vidmod_plugins.verify.evidence import examine
from vidmod_plugins.verify.fitting import SURE_SPREAD, Proposal
from vidmod_plugins.verify.inputs import Candidate, Stored, Upload, nearest
from vidmod_plugins.verify.timing import SPAN

_MOST_RUNS = 16
# After this many runs or shots of one item have come to nothing, its others are dropped.
_MOST_FAILURES = 2
_WEAK_SHARE = 0.5  # A run with this share of the needed promise still gets a test of its keypoints.
_CONVINCING_MOTION = 0.5
# More tries give a lookalike more chances, so a second try must show better motion.
_SECOND_TRY_MOTION = 0.7


def findings(
    upload: Upload, items: Sequence[Inputs], options: VerifyOptions
) -> list[list[Segment]]:
    """Find each item's segments, with their evidence but no score yet."""
    candidates = [Candidate(upload, Stored(item)) for item in items]
    leaders = np.max([candidate.map.cells.max(axis=1) for candidate in candidates], axis=0)
    return [list(_examined(c, _promising(c, leaders, options), options)) for c in candidates]


def _runs(candidate: Candidate, options: VerifyOptions) -> Iterator[Array]:
    # A strong copy raises the floor, so that its run does not spread into mere lookalikes.
    return straight_runs(candidate.map, max(options.floor, 0.35 * candidate.map.cells.max()))


def _promising(candidate: Candidate, leaders: Array, options: VerifyOptions) -> list[Array]:
    """Choose the runs that are worth examining.

    A run's similarity over the floor is summed, and half of any lead that other items have at those
    moments is deducted. A run that then falls short is still kept if its keypoints line up, so that
    no other item can hide it.
    """
    gains = candidate.map.cells - options.floor
    needed = options.promise * min(1, min(gains.shape) / 4)
    if gains.max(axis=1).clip(0).sum() < needed * _WEAK_SHARE or not len(candidate.upload.frames):
        return []
    runs = []
    for run in islice(_runs(candidate, options), _MOST_RUNS):
        total = gains[run[:, 0], run[:, 1]].sum()
        if total < needed * _WEAK_SHARE:
            break
        lead = (leaders[run[:, 0]] - options.floor).sum() - total
        if total - lead / 2 >= needed or Proposal(candidate, run).lines_up():
            runs.append(run)
    return runs if runs and len(candidate.item.points) and len(candidate.item.frames) else []


def _examined(
    candidate: Candidate, waiting: list[Array], options: VerifyOptions
) -> Iterator[Segment]:
    starts = candidate.map.query.starts
    is_explained, failures = np.zeros(len(starts), bool), 0
    while waiting and failures < _MOST_FAILURES:
        path = waiting.pop(0)
        if is_explained[path[:, 0]].any():
            waiting[:0] = _rest(path, is_explained)
            continue
        proposal = Proposal(candidate, path)
        segment = examine(proposal)
        yield segment
        is_inside = (starts >= segment.query_start - 0.3) & (starts <= segment.query_end + 0.3)
        is_explained |= is_inside
        motion, is_same_scene = segment.evidence["motion"], proposal.spread >= SURE_SPREAD
        if is_same_scene and motion < _SECOND_TRY_MOTION and segment.evidence["lively_seconds"]:
            yield from _by_shot(proposal)
            yield from _backwards(candidate, options)
        if motion < _CONVINCING_MOTION:
            failures += not is_same_scene
        elif is_inside[path[:, 0]].any():
            waiting.insert(0, path)  # The rest of the run may come from elsewhere in the item.


def _rest(path: Array, is_explained: Array) -> list[Array]:
    left = path[~is_explained[path[:, 0]]]
    parts = np.split(left, np.flatnonzero(np.diff(left[:, 0]) > 1) + 1)
    return [part for part in parts if len(part) >= 2]


def _by_shot(proposal: Proposal) -> Iterator[Segment]:
    """Examine each shot alone. A scene that fits no single line may be a loop of short copies."""
    candidate, failures = proposal.candidate, 0
    for span in candidate.upload.footage.shots(*proposal.query_span):
        if span[1] - span[0] >= 2 * SPAN and failures <= _MOST_FAILURES:
            row = nearest(candidate.map.query.starts, sum(span) / 2)
            cell = np.array([[row, candidate.map.cells[row].argmax()]])
            segment = examine(Proposal(candidate, cell, span))
            if segment.evidence["motion"] >= _SECOND_TRY_MOTION:
                yield segment
            else:
                failures += 1


def _backwards(candidate: Candidate, options: VerifyOptions) -> Iterator[Segment]:
    reverse = Candidate(candidate.upload, candidate.item.backwards())
    for run in islice(_runs(reverse, options), 1):
        segment = examine(Proposal(reverse, run))
        if segment.evidence["motion"] >= _SECOND_TRY_MOTION:
            yield replace(
                segment,
                item_start=max(0.0, -segment.item_end),
                item_end=-segment.item_start,
                evidence={**segment.evidence, "speed": -segment.evidence["speed"]},
            )
