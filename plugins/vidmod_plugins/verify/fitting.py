"""Finding the pose and the line in time under which a proposed copy fits best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vidmod_core import WHOLE, Array, Frames, Region, Span
from vidmod_plugins.kit.alignment.hough import SPEEDS
from vidmod_plugins.kit.alignment.keypoints import CLOSE_PIXELS, GLANCE_PIXELS
from vidmod_plugins.kit.alignment.poses import Pose, cropped_poses, plain_poses, register
from vidmod_plugins.kit.alignment.similarity import nearest
from vidmod_plugins.kit.caching import cached
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.following import moving_poses
from vidmod_plugins.verify.inputs import Candidate
from vidmod_plugins.verify.time_alignment import Ballot
from vidmod_plugins.verify.timing import Comparison, Line
from vidmod_plugins.verify.tuning import LIKELY_SPREAD, SPAN, SURE_SPREAD


@dataclass(frozen=True)
class Fit:
    pose: Pose
    comparison: Comparison
    line: Line
    votes: float


class Proposal:
    """A run through a candidate's similarity map, which may be a copy.

    Each costly step of fitting it is taken only if the cheaper ones give a reason to.
    """

    def __init__(self, candidate: Candidate, path: Array) -> None:
        self.candidate, self.path = candidate, path
        similarity = candidate.map
        rows, columns = path.T
        self.cells = similarity.cells[rows, columns]
        self.level = max(tuning.LEAST_LEVEL, float(np.quantile(self.cells, tuning.LEVEL_QUANTILE)))
        self.seconds = np.column_stack(
            [similarity.query.starts[rows], similarity.item.starts[columns]]
        )
        self.regions = similarity.regions_at(*path[self.cells.argmax()])
        self.spread = 0  # This is the widest spread that any registration has reached.

    @cached
    def query_span(self) -> Span:
        return _around(
            self.seconds[:, 0], tuning.MARGIN_SECONDS, self.candidate.upload.frames.starts
        )

    @cached
    def item_span(self) -> Span:
        similarity, limits = self.candidate.map, self.candidate.item.frames.starts
        likest = similarity.cells[self.path[:, 0]].max(axis=0)
        is_alike = likest >= min(self.cells.max(), tuning.ALIKE_SHARE * self.level)
        return _around(similarity.item.starts[is_alike], 2 * tuning.MARGIN_SECONDS, limits)

    def lines_up(self) -> bool:
        """Test a weak run cheaply, by its keypoints at a single moment.

        Every fourth moment is preferred, so that several runs can reuse the same keypoints.
        """
        moments = self.seconds[np.argsort(-self.cells - (self.path[:, 0] % 4 == 0))[:1]]
        self._register(moments, self.regions[0], GLANCE_PIXELS)
        return self.spread >= LIKELY_SPREAD

    def fit(self) -> Fit | None:
        """Find the best fit. There is none if either side is too short to move, as a still is."""
        likest = self.seconds[np.argsort(-self.cells)[:2]]
        keyed = self._keyed_poses(likest, GLANCE_PIXELS)
        if self._is_unexplained():
            keyed += self._keyed_poses(likest, CLOSE_PIXELS)
        if min(np.ptp(self.query_span), np.ptp(self.item_span)) < 2 * SPAN:
            return None
        lasts, advances = np.ptp(self.seconds, axis=0)
        slope = advances / lasts if len(self.path) > 2 else 1
        speeds = sorted({1, min(SPEEDS, key=lambda speed: abs(speed - slope))})
        fit = self._best([*keyed, *(self._guesses() if self.spread < SURE_SPREAD else [])], speeds)
        if fit and self._is_unexplained() and self._agreement(fit) < tuning.UNCROPPED_MOTION:
            fit = self._best([fit.pose, *cropped_poses(*self.regions)], speeds)
        if fit is None or (
            self.spread < LIKELY_SPREAD and self._agreement(fit) < tuning.HOPEFUL_MOTION
        ):
            return fit
        return self._nudged(self._refined(self._timed(fit)))

    def followed(self) -> Fit | None:
        """Find a fit whose pose changes with time. There is none if the framing holds still.

        Keypoints are paired along the run at first, and then at the instants that its line gives.
        """
        frames, seconds, fit = self.candidate.upload.frames, self.seconds, None
        if not isinstance(frames, Frames):  # A store keeps no pictures to follow.
            return None
        for _ in range(2):
            poses = moving_poses(frames.between(*self.query_span), self._anchors(seconds))
            if not (other := self._best(poses, SPEEDS)):
                break
            fit = _better(self._timed(other), fit)
            seconds = self._instants(fit.line)
        return fit and self._nudged(fit)

    def _anchors(self, seconds: Array) -> dict[float, Pose]:
        """Find a pose for each of these (N, 2) query and item times that lines up."""
        upload, item = self.candidate.upload, self.candidate.item
        starts, anchors = upload.frames.starts, {}
        for query_seconds, item_seconds in seconds:
            pair = (
                upload.keypoints(query_seconds, WHOLE, CLOSE_PIXELS),
                item.keypoints(item_seconds),
            )
            if (found := register([pair])) and found.spread >= LIKELY_SPREAD:
                anchors[float(starts[nearest(starts, query_seconds)])] = found.pose
        return anchors

    def _is_unexplained(self) -> bool:
        """Say whether it has not lined up yet, but looks alike enough to justify costlier tries."""
        return self.level > tuning.ALIKE and self.spread < SURE_SPREAD

    def _register(self, seconds: Array, region: Region, pixels: int) -> Pose | None:
        """Find a pose from the keypoints of a query region, at (N, 2) query and item times."""
        upload, item = self.candidate.upload, self.candidate.item
        found = register(
            [(upload.keypoints(q, region, pixels), item.keypoints(i)) for q, i in seconds]
        )
        if found is None:
            return None
        self.spread = max(self.spread, found.spread)
        return found.pose

    def _keyed_poses(self, seconds: Array, pixels: int) -> list[Pose]:
        """Find poses from the region that matched and, if need be, from the whole frame."""
        poses = [self._register(seconds, self.regions[0], pixels)]
        if self.regions[0] != WHOLE and self.spread < SURE_SPREAD:
            poses.append(self._register(seconds, WHOLE, pixels))
        return [pose for pose in poses if pose]

    def _guesses(self) -> list[Pose]:
        query_seconds, item_seconds = self.seconds[self.cells.argmax()]
        aspects = (
            self.candidate.upload.keypoints(query_seconds, self.regions[0], GLANCE_PIXELS).aspect,
            self.candidate.item.keypoints(item_seconds).aspect,
        )
        pairs = dict.fromkeys([self.regions, (self.regions[0], WHOLE), (WHOLE, WHOLE)])
        return [pose for pair in pairs for pose in plain_poses(*pair, aspects)]

    def _timed(self, fit: Fit) -> Fit:
        """Try every speed under a fit's pose, and the rare ones only if the others fit badly."""
        fit = self._best([fit.pose], tuning.USUAL_SPEEDS) or fit
        if self.spread >= LIKELY_SPREAD and self._agreement(fit) < tuning.SETTLED_MOTION:
            slowest = tuning.RARE_ITEM_SECONDS / np.ptp(self.query_span)
            rare = [speed for speed in tuning.RARE_SPEEDS if speed >= slowest]
            return _better(fit, self._best([fit.pose], rare))
        return fit

    def _instants(self, line: Line) -> Array:
        """List the (N, 2) query and item times at which the item has keypoints."""
        instants, (first, last) = self.candidate.item.points.starts, self.query_span
        seconds = np.column_stack([line.to_query(instants), instants])
        return np.asarray(seconds[(seconds[:, 0] >= first) & (seconds[:, 0] <= last)])

    def _refined(self, fit: Fit) -> Fit:
        """Improve a fit whose timing is known, by registering frames that show the same instant."""
        speeds, seconds = sorted({1, fit.line.speed}), self._instants(fit.line)
        if len(seconds) and (
            self._agreement(fit) < tuning.SETTLED_MOTION or self.spread < SURE_SPREAD
        ):
            likest = seconds[np.argsort(-self.candidate.similarity(*seconds.T))[:2]]
            return _better(fit, self._best(self._keyed_poses(likest, CLOSE_PIXELS), speeds))
        return fit

    def _nudged(self, fit: Fit) -> Fit:
        """Adjust a fit's pose until the motion agrees best."""
        speeds = sorted({1, fit.line.speed})
        for _ in range(tuning.MOST_NUDGES):
            moments = self.candidate.moments(fit.line, self.query_span)
            other = self._best([fit.comparison.nudged(fit.pose, fit.line, moments)], speeds)
            if other is None or other.votes < fit.votes * tuning.NUDGE_GAIN:
                break
            fit = other
        return fit

    @cached
    def ballot(self) -> Ballot:
        similarity, level = self.candidate.similarity, self.level
        return Ballot(self.query_span, self.item_span, lambda q, i: similarity(q, i) / level)

    def _best(self, poses: Iterable[Pose], speeds: Sequence[float]) -> Fit | None:
        fits = [
            Fit(pose, comparison, *self.ballot.best_line(comparison, speeds))
            for pose in poses
            if (comparison := self.candidate.compared(pose, self.query_span)).is_seen.sum()
            >= tuning.FEWEST_CELLS
        ]
        return max(fits, key=lambda fit: fit.votes, default=None)

    def _agreement(self, fit: Fit) -> float:
        moments = self.candidate.moments(fit.line, self.query_span)
        agreement = fit.comparison.agreement(*fit.comparison.changes(fit.line, moments))
        return agreement.mean()


def _better(fit: Fit, other: Fit | None) -> Fit:
    return other if other and other.votes > fit.votes else fit


def _around(seconds: Array, margin: float, limits: Array) -> Span:
    start, end = np.clip([seconds[0] - margin, seconds[-1] + margin], limits[0], limits[-1])
    return float(start), float(end)
