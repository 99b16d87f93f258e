"""Finding banked items in the libraries, from stored features alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from vidmod._support.progress import Track
from vidmod.engine import Engine
from vidmod.matching.checking import status_of
from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.policy import judge
from vidmod.matching.scanning import Scanner, Tally, stored_windows
from vidmod.matching.scope import Scope, Scopes
from vidmod.results import Verdict
from vidmod.storage.catalog import StoredItem
from vidmod_core import DeploymentError, ItemError, Span, StoreError

_MARGIN_SECONDS = 4


def chosen(
    engine: Engine, bank: str, ids: list[str] | None, since: datetime | None
) -> list[StoredItem]:
    """A bank's enabled items. A time without a zone is local."""
    with engine.lock:
        catalog = engine.catalog
        scope = Scopes(catalog).flagging([bank])
        records = (
            catalog.records_in(scope.banks) if ids is None else [catalog.get(bank, i) for i in ids]
        )
    if ids and (disabled := [r.item.item for r in records if not r.item.enabled]):
        raise ItemError(f'"{disabled[0]}" is disabled. `vidmod enable` it first.')
    return [
        record
        for record in records
        if record.item.enabled and (since is None or record.item.added >= since.astimezone())
    ]


def rescan(
    engine: Engine, records: Sequence[StoredItem], libraries: list[str] | None, track: Track
) -> list[Verdict]:
    """A verdict for each library video that copies any of `records`, as `check` would give it.

    The items are the ones looked up, so the work grows with them and not with the library.
    """
    with engine.lock:
        scopes, banks = Scopes(engine.catalog), engine.catalog.banks()
        library = (
            scopes.named(libraries) if libraries is not None else scopes.with_purpose("library")
        )
        if not library.banks:
            raise StoreError(
                "there is no library to scan. `vidmod add --bank NAME --purpose library` makes one."
            )
        lanes = [LaneRunner(n, engine, stored=True) for n in engine.plan.lanes_for("check")]
        if unable := [lane.lane.matcher for lane in lanes if not lane.matches_stored]:
            raise DeploymentError(f'the matcher "{unable[0]}" cannot compare stored items.')
        engine.indexes.open([lane.lane for lane in lanes])

    tallies: dict[int, Tally] = defaultdict(Tally)
    videos: dict[int, StoredItem] = {}
    for record in track(records, "rescanning", len(records)):
        # The threshold that counts is that of the item's bank.
        alike = dict.fromkeys(library.banks, banks[record.bank_key])
        scope = replace(library, banks=alike, skip=library.skip | {record.key})
        for found in _copies(engine, record, scope, lanes):
            videos[found.record.key] = found.record
            tallies[found.record.key].add(Finding(record, found.segment.swapped()), True)

    verdicts = []
    for video in sorted(videos.values(), key=lambda video: (video.item.bank, video.item.item)):
        copies = tallies[video.key].stitched()
        allowed = _allowed(engine, video, [f for f, _ in copies], scopes, lanes)
        with engine.lock:
            matches = judge(copies, allowed, banks, lanes)
        verdicts.append(
            Verdict(
                query=video.item.item,
                query_bank=video.item.bank,
                status=status_of(any(match.flagged for match in matches), None),
                matches=matches,
                seconds=video.item.seconds,
            )
        )
    return verdicts


def _scan_stored(
    engine: Engine,
    record: StoredItem,
    scope: Scope,
    lanes: Sequence[LaneRunner],
    span: Span = (0, math.inf),
) -> Iterator[Finding]:
    """The strong findings for a stretch of a banked item."""
    scanner = Scanner(lanes, engine.plan.deployment.overlap_seconds)
    for rows in stored_windows(engine, record, scanner.wanted, span):
        scanner.advance(rows)
        with engine.lock:
            found = [finding for finding, is_strong in scanner.scan(scope) if is_strong]
        yield from found


def _copies(
    engine: Engine, record: StoredItem, library: Scope, lanes: Sequence[LaneRunner]
) -> Iterator[Finding]:
    if not record.item.is_hash_list:
        yield from _scan_stored(engine, record, library, lanes)
        return
    # Videos' hashes are stored but not indexed, so a list is compared with each video in turn.
    whole = -math.inf, math.inf
    with engine.lock:
        videos = [v for v in engine.catalog.records_in(library.banks) if v.key not in library.skip]
    for lane in (lane for lane in lanes if lane.lane.hash_lists):
        for video in videos:
            for rows in stored_windows(engine, record, lane.query_streams):
                with engine.lock:
                    found = lane.match(list(rows.values()), [(video, whole)])
                needed = library.threshold(video.bank_key, lane.lane)
                yield from (finding for finding in found if finding.segment.score >= needed)


def _allowed(
    engine: Engine,
    video: StoredItem,
    copies: Sequence[Finding],
    scopes: Scopes,
    lanes: Sequence[LaneRunner],
) -> list[Finding]:
    allowing, tally = scopes.with_purpose("allowlist"), Tally()
    for copy in copies if allowing.banks else ():
        span = copy.segment.query_start - _MARGIN_SECONDS, copy.segment.query_end + _MARGIN_SECONDS
        for finding in _scan_stored(engine, video, allowing, lanes, span):
            tally.add(finding, True)
    return [finding for finding, _ in tally.stitched()]
