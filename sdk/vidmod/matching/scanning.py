"""Following one query, a window at a time, and keeping what it shares with banked items."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vidmod.engine import Engine
from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.scope import Scope
from vidmod.matching.stitching import is_beside, stitch
from vidmod.pipeline.stages import Streams, join
from vidmod.storage.catalog import StoredItem
from vidmod_core import Array, Segment, Span
from vidmod_core.plan import Stream

_PLACES_PER_ITEM = 3  # a scene may come back, or stand still
_MOST_BESIDE = 8  # the other tiles of a 3 x 3 grid


class Tally:
    """Each item's segments, with whether they reached their threshold."""

    def __init__(self) -> None:
        self._records: dict[int, StoredItem] = {}
        self._segments: dict[int, list[tuple[Segment, bool]]] = defaultdict(list)

    def add(self, finding: Finding, is_strong: bool) -> None:
        self._records[finding.record.key] = finding.record
        self._segments[finding.record.key].append((finding.segment, is_strong))

    def stitched(self) -> list[tuple[Finding, bool]]:
        return [
            (Finding(self._records[key], segment), is_strong)
            for key, segments in self._segments.items()
            for segment, is_strong in stitch(segments)
        ]

    def retire(self, seconds: float) -> list[tuple[Finding, bool]]:
        """Take out what ended before this moment of the query."""
        found = self.stitched()
        self._records.clear()
        self._segments.clear()
        for finding, is_strong in found:
            if finding.segment.query_end >= seconds:
                self.add(finding, is_strong)
        return [pair for pair in found if pair[0].segment.query_end < seconds]


class Scanner:
    """Matchers see each window together with the end of those before it."""

    def __init__(self, lanes: Sequence[LaneRunner], overlap_seconds: float) -> None:
        self.lanes, self.overlap_seconds = lanes, overlap_seconds
        self.wanted = {stream for lane in lanes for stream in lane.wanted}
        self._new: Streams = {}
        self._recent: Streams = {}

    def advance(self, rows: Streams) -> None:
        self._new = rows
        starts = [rows[lane.lookup].starts[0] for lane in self.lanes if len(rows[lane.lookup])]
        latest = [rows[stream].starts[-1] for stream in self.wanted if len(rows[stream])]
        since = min(starts or latest or [-math.inf]) - self.overlap_seconds
        self._recent = {
            stream: join([self._recent[stream].between(since, math.inf), rows[stream]])
            if self._recent
            else rows[stream]
            for stream in self.wanted
        }

    def scan(self, scope: Scope, *, with_overlap: bool = False) -> Iterator[tuple[Finding, bool]]:
        """What the latest window shares with these banks, and whether each is strong."""
        for lane in self.lanes:
            if scope.needs(lane.lane):
                looked_up = self._recent if with_overlap else self._new
                yield from self._scan(lane, scope, looked_up[lane.lookup].vectors)

    def beside(self, scope: Scope, found: Sequence[Finding]) -> Iterator[Finding]:
        """Other stretches of these items that play at the same time, elsewhere in the picture.

        A matcher gives one copy of an item for each moment. That is enough unless it is cleared.
        """
        known, new = list(found), list(found)
        for _ in range(_MOST_BESIDE):
            without: dict[int, list[Span]] = {finding.record.key: [] for finding in new}
            for finding in (finding for finding in known if finding.record.key in without):
                without[finding.record.key].append(
                    (finding.segment.item_start, finding.segment.item_end)
                )
            new = [
                finding
                for lane in self.lanes
                if without and scope.needs(lane.lane) and not lane.lane.hash_lists
                for finding in lane.findings(
                    self._recent,
                    self._recent[lane.lookup].vectors,
                    scope,
                    count=lane.lane.candidates,
                    places_per_item=_PLACES_PER_ITEM,
                    without=without,
                )[1]
                if finding.segment.score >= scope.threshold(finding.record.bank_key, lane.lane)
                and _is_apart(finding, known)
            ]
            known += new
            yield from new

    def _scan(
        self, lane: LaneRunner, scope: Scope, vectors: Array
    ) -> Iterator[tuple[Finding, bool]]:
        count, seen = lane.lane.candidates, set[int]()
        while len(vectors):
            candidates, findings = lane.findings(
                self._recent,
                vectors,
                scope,
                count=count,
                places_per_item=_PLACES_PER_ITEM,
                skip=seen,
            )
            judged = [
                (found, found.segment.score >= scope.threshold(found.record.bank_key, lane.lane))
                for found in findings
            ]
            yield from judged
            # Where most of a row's candidates are copies, the scene was banked many times over.
            # Those under a strict bank's threshold count too, or they would hide a lenient one's.
            copies = {
                found.record.key
                for found, is_strong in judged
                if is_strong or found.segment.score >= lane.lane.threshold
            }
            vectors = vectors[[len(copies & of_row.keys()) > count / 2 for of_row in candidates]]
            seen.update(*candidates)
            count *= 2


def _is_apart(finding: Finding, known: Iterable[Finding]) -> bool:
    """Whether it plays beside a known copy of its item, and on top of none."""
    new = finding.segment
    meanwhile = [
        other.segment
        for other in known
        if other.record.key == finding.record.key
        and min(new.query_end, other.segment.query_end)
        - max(new.query_start, other.segment.query_start)
        > 1
    ]
    return bool(meanwhile) and all(is_beside(new, other) for other in meanwhile)


def stored_windows(
    engine: Engine, record: StoredItem, streams: Iterable[Stream], span: Span = (0, math.inf)
) -> Iterator[Streams]:
    """A stretch of a banked item, in the windows that decoding it would give."""
    length, start = engine.plan.deployment.window_seconds, max(0.0, span[0])
    while start <= min(span[1], record.item.seconds):
        end = min(start + length, math.nextafter(span[1], math.inf))
        with engine.lock:
            rows = {s: engine.catalog.features.rows(record.key, s, start, end) for s in streams}
        yield {s: r[(r.starts >= start) & (r.starts < end)] for s, r in rows.items()}
        start += length
