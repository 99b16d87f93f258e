"""Following one track of a query, a window at a time, and finding what it shares with items."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from vidmod.engine import Engine
from vidmod.matching.crowds import Crowd
from vidmod.matching.exclusions import MOVING, is_other_occurrence, touches_exclusion
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import lifted
from vidmod.matching.lanes import LaneRunner, Stretch
from vidmod.matching.scope import Scope
from vidmod.matching.stitching import is_beside
from vidmod.matching.voting import Poll
from vidmod.pipeline.late_frames import LateFrames
from vidmod.pipeline.stages import Step, Streams, join
from vidmod.storage.coverage import PICTURES
from vidmod_core import Embeddings, Span, spans
from vidmod_core.plan import Plan, Stream

_MOST_BESIDE = 8  # the other tiles of a 3 x 3 grid


class Scanner:
    """Matchers see each window together with the end of the windows before it."""

    def __init__(
        self,
        lanes: Sequence[LaneRunner],
        track: int = 0,
        late: Mapping[Stream, LateFrames] | None = None,
    ) -> None:
        """`late` has the samplings that the windows come without."""
        self.lanes, self.track = {lane.name: lane for lane in lanes}, track
        self._late = dict(late or {})
        self._polls = {n.name: Poll(n, rate) for n in lanes if (rate := n.lane.places_per_minute)}
        self.wanted = {stream for lane in lanes for stream in lane.wanted} - self._late.keys()
        self.recent: Streams = {}
        self.new: Streams = {}
        self.is_cut_short = False  # whether the latest scan met more rivals than it could compare
        self._overlap_seconds = lanes[0].pipeline.plan.deployment.overlap_seconds

    def advance(self, rows: Streams, end_seconds: float) -> None:
        self.new = rows
        looked_up = [rows[lane.lookup] for lane in self.lanes.values()]
        starts = [some.starts[0] for some in looked_up if len(some)]
        latest = [rows[stream].starts[-1] for stream in self.wanted if len(rows[stream])]
        since = min(starts or latest or [-math.inf]) - self._overlap_seconds
        self.recent = {
            stream: join([self.recent[stream].between(since, math.inf), rows[stream]])
            if self.recent
            else rows[stream]
            for stream in self.wanted
        } | self._late
        for frames in self._late.values():
            frames.advance(since, end_seconds)

    def scan(self, scope: Scope, *, with_overlap: bool = False) -> list[Finding]:
        """What the latest window shares with these banks, whether strongly or weakly."""
        looked_up, self.is_cut_short = self.recent if with_overlap else self.new, False
        return [
            replace(finding, query_track=self.track)
            for lane in self.lanes.values()
            if scope.has_items_with(lane.needs)
            for finding in self._scan(lane, scope, looked_up[lane.lookup])
        ]

    def follow(self, found: Sequence[Finding]) -> None:
        """Have the lanes that vote look at these places in the next scan."""
        for poll in self._polls.values():
            poll.follow(found)

    def scan_allowed(self, scope: Scope) -> list[Finding]:
        """The findings in allow-lists that may count, each with the query's whole frames."""
        return [
            replace(finding, query_frames=self._whole_frames(finding))
            for finding in self.scan(scope, with_overlap=True)
            if lifted(finding).is_strong
        ]

    def other_occurrences(self, copies: Sequence[Finding]) -> Iterator[Finding]:
        """Where the footage that matched an excluded stretch also occurs outside the exclusions.

        A matcher gives one place in an item for each moment of the query, so it is asked again.
        """
        hidden = [c for c in copies if touches_exclusion(c.segment, c.exclusions)]
        for first in {copy.pairing: copy for copy in hidden}.values():
            exclusions = first.exclusions
            others = [copy.segment for copy in hidden if copy.pairing == first.pairing]
            for finding in self._again(first, [(e.start, e.end) for e in exclusions]):
                if any(is_other_occurrence(exclusions, finding.segment, one) for one in others):
                    yield finding

    def beside(self, copies: Sequence[Finding]) -> Iterator[Finding]:
        """Other stretches of these items that play at the same time, elsewhere in the picture.

        Normally one match for each moment is enough. If that match is cleared, another copy in
        the same picture must still be found.
        """
        with_regions = (c for c in copies if PICTURES in self.lanes[c.lane].needs)
        for first in {copy.pairing: copy for copy in with_regions}.values():
            known = [copy for copy in copies if copy.pairing == first.pairing]
            for _ in range(_MOST_BESIDE):
                again = self._again(first, [copy.segment.item_span for copy in known])
                if not (new := [finding for finding in again if _plays_beside(finding, known)]):
                    break
                known += new
                yield from new

    def _again(self, first: Finding, without: Sequence[Span]) -> list[Finding]:
        """The strong findings in the same item outside these of its spans."""
        lane = self.lanes[first.lane]
        found = lane.match_item(self.recent, first.stored, first.item_track, without)
        again = (replace(first, segment=finding.segment) for finding in found)
        return [finding for finding in again if finding.is_strong]

    def _scan(self, lane: LaneRunner, scope: Scope, rows: Embeddings) -> Iterator[Finding]:
        if not len(rows):
            return
        if poll := self._polls.get(lane.name):
            yield from poll.findings(self.recent, rows, scope)
            return
        crowd, vectors, count = Crowd(lane, rows, scope), rows.vectors, lane.lane.candidates
        findings = partial(lane.findings, self.recent, scope=scope)
        candidates, found = findings(vectors, count=count, rivals=crowd.nearest)
        found += crowd.rest(
            candidates, found, lambda rivals: findings(rows.vectors[:0], count=0, rivals=rivals)[1]
        )
        self.is_cut_short |= crowd.is_cut_short
        seen = crowd.seen
        while found:
            yield from found
            # If most of a row's candidates are copies, the scene was banked many times over, so
            # more are fetched. Those under a strict bank's threshold count as copies here too, or
            # they would hide a lenient bank's.
            copies = {
                finding.stored.key
                for finding in found
                if finding.is_strong or finding.segment.score >= lane.lane.threshold
            }
            vectors = vectors[[len(copies & of_row.keys()) > count / 2 for of_row in candidates]]
            seen.update(*candidates)
            count *= 2
            candidates, found = findings(vectors, count=count, skip=seen)

    def _whole_frames(self, finding: Finding) -> dict[str, Embeddings]:
        by_lane = {name: self.recent[lane.lookup] for name, lane in self.lanes.items()}
        span = finding.segment.query_span
        return {name: rows[rows.is_whole].between(*span) for name, rows in by_lane.items()}


def stored_windows(lanes: Sequence[LaneRunner], stretch: Stretch) -> Iterator[Scanner]:
    """Play a stretch of a banked item as a query: yield its scanner after each window."""
    scanner, plan = Scanner(lanes, stretch.track), lanes[0].pipeline.plan
    for step in stored_steps(lanes[0].engine, plan, scanner.wanted, stretch):
        scanner.advance(step.rows, step.end_seconds)
        yield scanner


def stored_steps(
    engine: Engine, plan: Plan, wanted: Collection[Stream], stretch: Stretch
) -> Iterator[Step]:
    """The stored rows of a stretch of an item, a window at a time."""
    stored, length = stretch.stored, plan.deployment.window_seconds
    start = max(0.0, stretch.span[0])
    while start <= min(stretch.span[1], stored.item.seconds):
        end = min(start + length, math.nextafter(stretch.span[1], math.inf))
        with engine.snapshot(plan) as catalog:
            rows = {
                stream: catalog.features.rows(stored.key, stream, (start, end), stretch.track)
                for stream in wanted
            }
        rows = {s: r[(r.starts >= start) & (r.starts < end)] for s, r in rows.items()}
        yield Step(rows, end, stretch.track)
        start += length


def _plays_beside(finding: Finding, known: Sequence[Finding]) -> bool:
    """Whether it plays at the same time as a known copy, and in the place of none."""
    new = finding.segment
    meanwhile = [
        k.segment for k in known if spans.common_seconds(new.query_span, k.segment.query_span) > 1
    ]
    if not (meanwhile and all(is_beside(new, other) for other in meanwhile)):
        return False
    # A part of a known copy's picture that stands still matches every other moment of its scene.
    left, top, right, bottom = new.query_region
    x, y = (left + right) / 2, (top + bottom) / 2
    boxes = (other.query_region for other in meanwhile)
    is_inside = any(box.left <= x <= box.right and box.top <= y <= box.bottom for box in boxes)
    return not is_inside or new.motion is None or new.motion >= MOVING
