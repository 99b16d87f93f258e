"""Verdicts as the rows of a table."""

import math
from collections.abc import Iterator

from vidmod.cli.terminal import span
from vidmod.results import Label, Match, Verdict

HEADERS = ["upload", "status", "bank", "item", "score", "in the upload", "in the item", ""]
_MOST_QUOTED = 80


def rows_of(verdict: Verdict) -> Iterator[list[str]]:
    found: list[Match | Label] = [*verdict.matches, *verdict.labels]
    if not found:
        yield [verdict.query, verdict.status]
    for one in found:
        yield [verdict.query, verdict.status, *cells_of(one)]


def cells_of(found: Match | Label) -> list[str]:
    """A label has the word "policy" in the place of the bank, and its policy as the item."""
    score, notes = f"{found.score:.2f}", "; ".join(_notes(found))
    if isinstance(found, Label):
        return ["policy", found.policy, score, span(found.start, found.end), "", notes]
    times = span(found.query_start, found.query_end), span(found.item_start, found.item_end)
    return [found.bank, found.item, score, *times, notes]


def _notes(found: Match | Label) -> Iterator[str]:
    if isinstance(found, Label):
        reason, track = None, found.track
        if found.text:
            yield f'{found.labeller}: "{found.text[:_MOST_QUOTED]}"'
    else:
        reason, track = found.suppressed, found.query_track
        if found.medium != "picture":
            heard = ["sound" if found.medium == "sound" else "with its sound"]
            for key in ("tempo", "pitch"):
                if not math.isclose(ratio := found.evidence.get(key, 1.0), 1, abs_tol=0.015):
                    heard.append(f"{key} {ratio - 1:+.0%}")
            yield ", ".join(heard)
    if not found.flagged:
        yield f"not flagged: {reason or 'below the threshold'}"
    if track and found.medium == "sound":
        yield f"in sound track {track}"
    elif track:
        yield f"in track {track}, which some players do not show"
