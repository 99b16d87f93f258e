"""Answering one text, image or video query."""

from collections.abc import Sequence

from vidmod.lanes import Finding, LaneRunner
from vidmod.pipeline import Streams, gather
from vidmod.results import Hit
from vidmod.sources import Source, open_source
from vidmod_core import QueryError
from vidmod_core.plan import Stream

MOST_HITS = 1000
_MOST_CHARACTERS = 10_000
_PLACES_PER_ITEM = 2
_FEWEST_RERANKED = 10  # or asking for one hit would give another first hit than asking for ten


def check_top(top: int) -> None:
    if not 1 <= top <= MOST_HITS:
        raise QueryError(f"top is {top}; it must be from 1 to {MOST_HITS}.")


def search_text(text: str, lanes: Sequence[LaneRunner], top: int) -> list[Hit]:
    if not text.strip():
        raise QueryError("the text is empty. Describe what to look for.")
    if len(text) > _MOST_CHARACTERS:
        raise QueryError(f"the text is over {_MOST_CHARACTERS:,} characters. Shorten it.")
    return _hits(lanes[0].pipeline.read_text(text, _wanted(lanes)), lanes, top)


def search_media(source: Source, lanes: Sequence[LaneRunner], top: int) -> list[Hit]:
    with open_source(source) as file:
        query = gather(lanes[0].pipeline.read(file, _wanted(lanes)), _wanted(lanes))
    if not any(len(query[lane.lookup]) for lane in lanes):
        raise QueryError(
            "the query is blank, or too short for this deployment. "
            "Use a picture or video that shows something."
        )
    return _hits(query, lanes, top)


def _wanted(lanes: Sequence[LaneRunner]) -> set[Stream]:
    return {stream for lane in lanes for stream in lane.wanted}


def _hits(query: Streams, lanes: Sequence[LaneRunner], top: int) -> list[Hit]:
    found: list[tuple[float, Finding]] = []
    wanted = max(top, _FEWEST_RERANKED)
    for lane in lanes:
        vectors = query[lane.lookup].vectors
        candidates = lane.nearest(vectors, wanted * lane.lane.candidates, enough=wanted)
        findings = lane.match(query, candidates, _PLACES_PER_ITEM)
        found += [(finding.segment.score + lane.lane.bonus, finding) for finding in findings]
    best: dict[int, tuple[float, Finding]] = {}
    for score, finding in sorted(found, key=lambda pair: -pair[0]):
        best.setdefault(finding.record.key, (score, finding))
    return [
        Hit(
            bank=finding.record.item.bank,
            item=finding.record.item.item,
            score=score,
            start=finding.segment.item_start,
            end=finding.segment.item_end,
            evidence=dict(finding.segment.evidence),
            metadata=finding.record.item.metadata,
        )
        for score, finding in list(best.values())[:top]
    ]
