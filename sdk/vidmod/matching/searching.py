"""Answering one text, image or video query."""

from vidmod._support.progress import Progress
from vidmod.engine import Engine
from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.scope import Scopes
from vidmod.media.sources import Source, open_source
from vidmod.pipeline.stages import Streams, gather
from vidmod.results import Hit
from vidmod_core import QueryError, Question, StoreError

MOST_HITS = 1000
_MOST_CHARACTERS = 10_000
_PLACES_PER_ITEM = 2
_FEWEST_RERANKED = 10  # or asking for one hit would give another first hit than asking for ten


def check_top(top: int) -> None:
    if not 1 <= top <= MOST_HITS:
        raise QueryError(f"top is {top}; it must be from 1 to {MOST_HITS}.")


class Searcher:
    """Making one raises whatever would fail every such search."""

    def __init__(
        self, engine: Engine, question: Question, banks: list[str] | None, lane: str | None
    ) -> None:
        self.engine, self.pipeline = engine, engine.pipeline
        with engine.lock:
            self.scope = Scopes(engine.catalog).named(banks)
            lanes = engine.plan.lanes_for(question, lane)
            if not any(map(self.scope.needs, lanes)):
                raise StoreError("these banks hold only hash lists, which cannot be searched.")
            engine.indexes.open(lanes)
            self.lanes = [LaneRunner(lane, engine) for lane in lanes]
        self.wanted = {stream for lane in self.lanes for stream in lane.wanted}

    def by_text(self, text: str, top: int) -> list[Hit]:
        if not text.strip():
            raise QueryError("the text is empty. Describe what to look for.")
        if len(text) > _MOST_CHARACTERS:
            raise QueryError(f"the text is over {_MOST_CHARACTERS:,} characters. Shorten it.")
        return self._hits(self.pipeline.read_text(text, self.wanted), top)

    def by_media(self, source: Source, top: int, progress: Progress) -> list[Hit]:
        with open_source(source, self.pipeline.plan.deployment.limits) as file:
            steps = []
            for step in self.pipeline.read(file, self.wanted):
                steps.append(step)
                progress(step.end_seconds)
        query = gather(steps, self.wanted)
        if not any(len(query[lane.lookup]) for lane in self.lanes):
            raise QueryError(
                "the query is blank, or too short for this deployment. "
                "Use a picture or video that shows something."
            )
        return self._hits(query, top)

    def _hits(self, query: Streams, top: int) -> list[Hit]:
        found: list[tuple[float, Finding]] = []
        wanted = max(top, _FEWEST_RERANKED)
        for lane in self.lanes:
            with self.engine.lock:
                _, findings = lane.findings(
                    query,
                    query[lane.lookup].vectors,
                    self.scope,
                    count=wanted * lane.lane.candidates,
                    places_per_item=_PLACES_PER_ITEM,
                    enough=wanted,
                )
            found += [(finding.segment.score + lane.lane.bonus, finding) for finding in findings]
        return _best(found, top)


def _best(found: list[tuple[float, Finding]], top: int) -> list[Hit]:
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
