"""Deciding which runs of the similarity maps deserve a close look."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from vidmod_core import Array, Inputs, Segment
from vidmod_plugins.kit.hough import straight_runs
from vidmod_plugins.verify import VerifyOptions
from vidmod_plugins.verify.fitting import Proposal
from vidmod_plugins.verify.measuring import examine
from vidmod_plugins.verify.sides import Candidate, Upload

_MOST_RUNS = 16
_MOST_DOUBTFUL = 2  # runs of one item that come to nothing before the rest are dropped
_WEAK_SHARE = 0.15  # of the promise needed, for which a run still gets a test of its keypoints
_CONVINCING_MOTION = 0.5


def findings(query: Inputs, items: Sequence[Inputs], options: VerifyOptions) -> list[list[Segment]]:
    """For each item, segments with evidence and no score."""
    upload = Upload(query)
    candidates = [Candidate(upload, item) for item in items]
    leaders = np.max([candidate.map.cells.max(axis=1) for candidate in candidates], axis=0)
    return [list(_examined(c, _promising(c, leaders, options))) for c in candidates]


def _promising(candidate: Candidate, leaders: Array, options: VerifyOptions) -> list[Array]:
    """The runs that clear the floor by enough in all, less half of any other item's lead."""
    if not (len(candidate.upload.frames) and len(candidate.points) and len(candidate.changes)):
        return []
    cells = candidate.map.cells
    promise = cells - options.floor - (leaders[:, None] - cells) / 2
    needed = options.promise * min(1, min(cells.shape) / 4)
    if promise.max(axis=1).clip(0).sum() < needed * _WEAK_SHARE:
        return []
    # A strong copy lifts the floor, so that its run does not spill into what merely resembles it.
    runs = straight_runs(candidate.map, max(options.floor, 0.35 * cells.max()))
    totals = [(run, promise[run[:, 0], run[:, 1]].sum()) for run in islice(runs, _MOST_RUNS)]
    return [
        run
        for run, total in totals
        if total >= needed
        or (total >= needed * _WEAK_SHARE and Proposal(candidate, run).lines_up())
    ]


def _examined(candidate: Candidate, waiting: list[Array]) -> Iterator[Segment]:
    starts = candidate.map.query.starts
    is_explained, doubtful = np.zeros(len(starts), bool), 0
    while waiting and doubtful < _MOST_DOUBTFUL:
        path = waiting.pop(0)
        if is_explained[path[:, 0]].any():
            waiting[:0] = _rest(path, is_explained)
            continue
        segment = examine(Proposal(candidate, path))
        yield segment
        is_inside = (starts >= segment.query_start - 0.3) & (starts <= segment.query_end + 0.3)
        if segment.evidence["motion"] < _CONVINCING_MOTION:
            doubtful += segment.evidence["keypoint_cells"] < 10
        elif is_inside[path[:, 0]].any():
            waiting.insert(0, path)  # the rest of the run may come from elsewhere in the item
        is_explained |= is_inside


def _rest(path: Array, is_explained: Array) -> list[Array]:
    left = path[~is_explained[path[:, 0]]]
    parts = np.split(left, np.flatnonzero(np.diff(left[:, 0]) > 1) + 1)
    return [part for part in parts if len(part) >= 2]
