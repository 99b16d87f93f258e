"""From findings to matches: what exclusions, allow-lists and gates hold back, and what flags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import attrgetter
from types import MappingProxyType
from typing import Any

from vidmod._support.version import version
from vidmod.matching.allow_lists import AllowLists
from vidmod.matching.clearing import pieces
from vidmod.matching.competing import taken
from vidmod.matching.exclusions import excluded
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import agree, beyond, with_sound_evidence
from vidmod.results import Bank, Label, Match, Status, Verdict
from vidmod_core import Medium

_SAME_SECONDS = 0.5
_ONLY_SOUND = "only the sound of this video matches, and its bank lists such matches"

Judged = tuple[Finding, str | None]
"""A finding, and what holds it back if anything does."""


@dataclass(frozen=True)
class Gate:
    """A signal of the query is below its gate, which holds back the doubtful matches."""

    signal: str
    query_sha256: str | None = None

    def reason_for(self, finding: Finding) -> str | None:
        is_same_file = finding.stored.sha256 == self.query_sha256
        if finding.is_certain or is_same_file or finding.medium == "sound":
            return None
        return f'the match is doubtful, and the signal "{self.signal}" is below its gate'


def judge(
    found: Iterable[Finding],
    banks: Mapping[int, Bank],
    allow_lists: Mapping[Medium, AllowLists] = MappingProxyType({}),
    gate: Gate | None = None,
    *,
    with_losers: bool = False,
) -> list[Match]:
    """Return the matches, flagged ones first.

    A partly cleared finding gives one match for each part. A part that another item explains
    better counts as weak, and is listed only `with_losers`.
    """
    parts = [
        part
        for finding in found
        for part in parts_of(finding, allow_lists.get(finding.medium), gate)
    ]
    flagged = [part for part, reason in parts if part.is_strong and not reason]
    judged = [(part, reason) for part, reason in parts if reason or not part.is_strong]
    for part in flagged:
        for piece, reason in pieces(part.segment, taken(part, flagged)):
            if with_losers or not reason:
                judged.append((replace(part, segment=piece), reason))
    matches = [
        _match(part, banks[part.stored.bank_key], reason) for part, reason in _fused(judged, banks)
    ]
    matches.sort(key=lambda m: (not m.flagged, -m.score, m.query_start, m.bank, m.item))
    kept: list[Match] = []
    for match in matches:
        if not any(_is_same_in_another_track(match, better) for better in kept):
            kept.append(match)
    return kept


def status_of(has_flag: bool, error: str | None) -> Status:
    if error:
        return "error"
    return "match" if has_flag else "clear"


def verdict_of(
    query: str,
    matches: list[Match],
    deployment: str,
    error: str | None = None,
    labels: Sequence[Label] = (),
    **facts: Any,
) -> Verdict:
    """A verdict with its status, its time and the version of vidmod filled in."""
    return Verdict(
        query=query,
        status=status_of(any(m.flagged for m in matches) or any(n.flagged for n in labels), error),
        error=error,
        matches=matches,
        labels=list(labels),
        checked_at=datetime.now(UTC),
        version=version(),
        deployment=deployment,
        **facts,
    )


def parts_of(
    finding: Finding, allow_lists: AllowLists | None, gate: Gate | None
) -> Iterator[Judged]:
    """The finding, cut where exceptions start and end. Each part has what holds it back."""
    clearances, held_back = [], None
    if finding.is_strong:
        clearances = excluded(finding.segment, finding.exclusions)
        clearances += allow_lists.clearances(finding) if allow_lists else []
        held_back = gate.reason_for(finding) if gate else None
    for piece, reason in pieces(finding.segment, clearances):
        yield replace(finding, segment=piece), reason or held_back


def _fused(judged: Sequence[Judged], banks: Mapping[int, Bank]) -> Iterator[Judged]:
    """Flagged pictures take in the sound that plays with them. Other sound stands alone."""
    in_force = [part for part, reason in judged if part.is_strong and not reason]
    sounds = [part for part in in_force if part.medium == "sound"]
    for part, reason in judged:
        if reason or not part.is_strong:
            yield part, reason
        elif part.medium == "picture":
            sound = next((sound for sound in sounds if agree(part, sound)), None)
            yield with_sound_evidence(part, sound) if sound else part, None
        else:
            for piece in beyond(part, [picture for picture in in_force if agree(picture, part)]):
                yield piece, None if part.stands_alone(banks) else _ONLY_SOUND


def _match(finding: Finding, bank: Bank, suppressed: str | None) -> Match:
    item = finding.stored.item
    return Match(
        bank=item.bank,
        item=item.item,
        metadata=item.metadata,
        purpose=bank.purpose,
        flagged=finding.is_strong and not suppressed,
        suppressed=suppressed,
        query_track=finding.query_track,
        item_track=finding.item_track,
        lane=finding.lane,
        threshold=finding.threshold,
        item_sha256=finding.stored.sha256,
        medium="both" if finding.has_sound else finding.medium,
        **vars(finding.segment),
    )


def _is_same_in_another_track(match: Match, better: Match) -> bool:
    """A transparent picture, say, matches on each of its backgrounds, and is listed once."""
    if (match.query_track, match.item_track) == (better.query_track, better.item_track):
        return False
    times = "query_start", "query_end", "item_start", "item_end"
    kind = attrgetter("bank", "item", "flagged", "medium")
    return kind(match) == kind(better) and all(
        abs(getattr(match, name) - getattr(better, name)) <= _SAME_SECONDS for name in times
    )
