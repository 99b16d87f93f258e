"""A query's findings in both media, weighed against each other and against the allow-lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from vidmod.engine import Engine
from vidmod.matching.allow_lists import AllowLists
from vidmod.matching.comparing import Comparer
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import is_mostly_within, lifted, strengthened
from vidmod.matching.judging import Gate, judge, parts_of
from vidmod.pipeline.stages import Pipeline
from vidmod.results import Bank, Match
from vidmod_core import Medium, spans


@dataclass(frozen=True)
class Scales:
    engine: Engine
    pipeline: Pipeline
    banks: Mapping[int, Bank]
    query_sha256: str | None

    def matches(
        self,
        found: Sequence[Finding],
        allowed: Sequence[Finding],
        gate: Gate | None = None,
        *,
        include_weak: bool = False,
        with_losers: bool = False,
    ) -> list[Match]:
        """Sound is judged first, since only what no exception clears may speak for pictures."""
        allowed = strengthened(allowed, allowed)
        lists = self._allow_lists("sound", found, list(self._clearing_sound(allowed)))
        sounds = [
            part
            for sound in found
            if sound.medium == "sound"
            for part, reason in parts_of(sound, lists.get("sound"), None)
            if not reason
        ]
        weighed = strengthened(found, sounds)
        # Where sound has made up for poor pictures, an allowed item is owed the same allowance.
        doubtful = [
            new for old, new in zip(found, weighed, strict=True) if new.is_strong > old.is_strong
        ]
        allowed = [lifted(a) if any(_meet(a, copy) for copy in doubtful) else a for a in allowed]
        lists |= self._allow_lists("picture", weighed, allowed)
        listed = [finding for finding in weighed if include_weak or finding.is_strong]
        return judge(listed, self.banks, lists, gate, with_losers=with_losers)

    def _allow_lists(
        self, medium: Medium, found: Sequence[Finding], allowed: Sequence[Finding]
    ) -> dict[Medium, AllowLists]:
        """Those of one medium, or none if the query holds no copy in it."""
        copies, allowed = (
            [one for one in some if one.medium == medium and one.is_strong]
            for some in (found, allowed)
        )
        if not copies:
            return {}
        comparer = Comparer(self.engine, self.pipeline, medium)
        return {medium: AllowLists(allowed, copies, self.banks, comparer, self.query_sha256)}

    def _clearing_sound(self, allowed: Sequence[Finding]) -> Iterator[Finding]:
        """An allowed video's sound counts only with its pictures, unless its bank says otherwise.

        Allowing a video must not allow its background song to everyone.
        """
        for sound in (finding for finding in allowed if finding.medium == "sound"):
            shown = [
                one.segment.query_span
                for one in allowed
                if one.medium == "picture" and one.is_strong and one.stored.key == sound.stored.key
            ]
            if sound.stands_alone(self.banks) or is_mostly_within(sound.segment, shown):
                yield sound
                continue
            for span in spans.merged(shown):
                if common := spans.common(span, sound.segment.query_span):
                    yield replace(sound, segment=sound.segment.part(common))


def _meet(one: Finding, other: Finding) -> bool:
    is_alike = (one.medium, one.query_track) == (other.medium, other.query_track)
    return is_alike and spans.common_seconds(one.segment.query_span, other.segment.query_span) > 0
