"""Stretches that many items of a bank share, such as an intro. They would flag the wrong item."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from vidmod.engine import Engine
from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.scanning import Tally, stored_windows
from vidmod.matching.scope import FLAGGING, Scope, Scopes
from vidmod.results import Added, Shared
from vidmod.storage.catalog import StoredItem

_FEWEST_OTHERS, _MOST_OTHERS = 2, 4
_NEAR = 0.7  # a shared stretch is the same footage, unedited, and scores far above this
_SHORTEST_SECONDS = 1.5


def with_shared(engine: Engine, added: Added) -> Added:
    """A new item, with those of its shared stretches that are not excluded yet."""
    if added.outcome == "unchanged":
        return added
    return added.model_copy(update={"shared": _shared(engine, added)})


def _shared(engine: Engine, added: Added) -> list[Shared]:
    with engine.lock:
        record = engine.catalog.find(added.bank, added.item)
        if not record or not engine.catalog.holds_at_least(record.bank_key, _FEWEST_OTHERS + 1):
            return []
        scope = Scopes(engine.catalog).of([record.bank_key])
        asked = [n for n in engine.plan.deployment.lanes.values() if "check" in n.answers]
        lanes = [LaneRunner(lane, engine, stored=True) for lane in asked if not lane.hash_lists]
    if not any(bank.purpose in FLAGGING for bank in scope.banks.values()):
        return []
    scope, tally = replace(scope, skip=scope.skip | {record.key}), Tally()
    for lane in (lane for lane in lanes if lane.matches_stored):
        for finding in _findings(engine, record, lane, scope):
            if finding.segment.score >= scope.threshold(record.bank_key, lane.lane):
                tally.add(finding, True)
    return list(_crowded(record, [finding for finding, _ in tally.stitched()]))


def _findings(
    engine: Engine, record: StoredItem, lane: LaneRunner, scope: Scope
) -> Iterator[Finding]:
    """The matcher runs only where the index shows enough other items very near."""
    indexed = engine.plan.streams[lane.lane.input]
    for rows in stored_windows(engine, record, {indexed, *lane.query_streams}):
        with engine.lock:
            vectors = rows[indexed].vectors
            near = lane.nearest(vectors, scope, _FEWEST_OTHERS, floor=_NEAR)
            crowded = [row for row, items in enumerate(near) if len(items) >= _FEWEST_OTHERS]
            _, found = lane.findings(
                rows, vectors[crowded], scope, count=_MOST_OTHERS, places_per_item=1
            )
        yield from found


def _crowded(record: StoredItem, findings: Sequence[Finding]) -> Iterator[Shared]:
    item = record.item
    spans = [(f.segment.query_start, f.segment.query_end, f.record.item.item) for f in findings]
    cuts = {at for start, end, _ in spans for at in (start, end)}
    cuts |= {at for excluded in item.excluded for at in (excluded.start, excluded.end)}

    def others(piece: tuple[float, float]) -> set[str]:
        middle = sum(piece) / 2
        if any(excluded.start <= middle <= excluded.end for excluded in item.excluded):
            return set()
        return {name for start, end, name in spans if start <= middle <= end}

    for is_shared, run in groupby(
        pairwise(sorted(cuts)), key=lambda piece: len(others(piece)) >= _FEWEST_OTHERS
    ):
        pieces = list(run)
        start, end = pieces[0][0], pieces[-1][1]
        if is_shared and end - start >= _SHORTEST_SECONDS:
            names = sorted(set[str]().union(*map(others, pieces)))
            yield Shared(bank=item.bank, item=item.item, start=start, end=end, others=names)
