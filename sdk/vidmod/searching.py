"""Answering one text, image or video query."""

from vidmod.lanes import Finding, LaneRunner
from vidmod.pipeline import Streams, gather
from vidmod.results import Hit
from vidmod.sources import Source, open_source
from vidmod_core import QueryError

MOST_HITS = 1000
_MOST_CHARACTERS = 10_000


def search_text(text: str, lane: LaneRunner, top: int) -> list[Hit]:
    if not text.strip():
        raise QueryError("the text is empty. Describe what to look for.")
    if len(text) > _MOST_CHARACTERS:
        raise QueryError(f"the text is over {_MOST_CHARACTERS:,} characters. Shorten it.")
    return _hits(lane.pipeline.read_text(text, lane.wanted), lane, top)


def search_media(source: Source, lane: LaneRunner, top: int) -> list[Hit]:
    with open_source(source) as file:
        query = gather(lane.pipeline.read(file, lane.wanted), lane.wanted)
    if not len(query[lane.lookup]):
        raise QueryError("the query is blank. Use a picture or video that shows something.")
    return _hits(query, lane, top)


def _hits(query: Streams, lane: LaneRunner, top: int) -> list[Hit]:
    candidates = lane.nearest(query[lane.lookup].vectors, top * lane.lane.candidates)
    best: dict[int, Finding] = {}
    for finding in sorted(lane.match(query, candidates), key=lambda f: -f.segment.score):
        best.setdefault(finding.record.key, finding)
    return [
        Hit(
            bank=finding.record.item.bank,
            item=finding.record.item.item,
            score=finding.segment.score,
            start=finding.segment.item_start,
            end=finding.segment.item_end,
            metadata=finding.record.item.metadata,
        )
        for finding in list(best.values())[:top]
    ]
