"""Checking one upload, a window at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from vidmod.catalog import Record
from vidmod.lanes import Finding, LaneRunner
from vidmod.pipeline import Pipeline, Streams, join
from vidmod.progress import Progress
from vidmod.results import Match, Verdict
from vidmod.sources import Source, name_of, open_source
from vidmod.stitching import stitch
from vidmod_core import MediaError, Segment

_PLACES_PER_ITEM = 3  # a scene may come back, or stand still


def check(
    source: Source,
    pipeline: Pipeline,
    lanes: Sequence[LaneRunner],
    include_weak: bool,
    progress: Progress,
) -> Verdict:
    deployment = pipeline.plan.deployment
    watched = {name: pipeline.plan.streams[s.input] for name, s in deployment.signals.items()}
    wanted = {*watched.values(), *(stream for lane in lanes for stream in lane.wanted)}
    records: dict[int, Record] = {}
    found: dict[int, list[tuple[Segment, bool]]] = defaultdict(list)
    signals: dict[str, float] = {}
    before: Streams = {}
    seconds, error = 0.0, None
    try:
        with open_source(source) as file:
            for step in pipeline.read(file, wanted):
                for lane in lanes:
                    for finding in _findings(lane, step.rows, before, deployment.overlap_seconds):
                        is_strong = finding.segment.score >= lane.lane.threshold
                        if is_strong or include_weak:
                            records[finding.record.key] = finding.record
                            found[finding.record.key].append((finding.segment, is_strong))
                for name, stream in watched.items():
                    if len(scores := step.rows[stream].vectors):
                        signals[name] = max(signals.get(name, 0.0), float(scores.max()))
                before, seconds = step.rows, step.end_seconds
                progress(seconds)
    except MediaError as failure:
        error = str(failure)

    gates = [name for name, value in signals.items() if value < deployment.signals[name].gate]
    suppressed = f'the signal "{gates[0]}" is below its gate' if gates else None
    matches = [
        _match(records[key], segment, is_strong, suppressed)
        for key, segments in found.items()
        for segment, is_strong in stitch(segments)
    ]
    return Verdict(
        query=name_of(source),
        status="error" if error else "match" if any(m.flagged for m in matches) else "clear",
        error=error,
        matches=sorted(matches, key=lambda m: (not m.flagged, -m.score, m.query_start)),
        seconds=seconds,
        signals=signals,
    )


def _findings(
    lane: LaneRunner, new: Streams, before: Streams, overlap_seconds: float
) -> Iterator[Finding]:
    rows = new[lane.lookup]
    if not len(rows):
        return
    since = rows.starts[0] - overlap_seconds
    query = {
        stream: join([before[stream].between(since, math.inf), new[stream]])
        if before
        else new[stream]
        for stream in lane.wanted
    }
    vectors, count, seen = rows.vectors, lane.lane.candidates, set[int]()
    while len(vectors):
        candidates = lane.nearest(vectors, count, seen)
        findings = lane.match(query, candidates, _PLACES_PER_ITEM)
        yield from findings
        # Where most of a row's candidates are copies, the scene was banked many times over.
        flagged = {f.record.key for f in findings if f.segment.score >= lane.lane.threshold}
        vectors = vectors[[len(flagged & of_row.keys()) > count / 2 for of_row in candidates]]
        seen.update(*candidates)
        count *= 2


def _match(record: Record, segment: Segment, is_strong: bool, suppressed: str | None) -> Match:
    return Match(
        bank=record.item.bank,
        item=record.item.item,
        metadata=record.item.metadata,
        flagged=is_strong and not suppressed,
        suppressed=suppressed if is_strong else None,
        **vars(segment),
    )
