"""Checking a live source, and telling of each match while it still plays."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from vidmod.matching.checking import Check, Checker
from vidmod.matching.judging import status_of
from vidmod.media.live import LiveSource, Tap, is_url, live_name
from vidmod.results import Event, Match
from vidmod_core import MediaError, VidmodError, Window

# A copy needs about three seconds to be recognised, and is reported only when its window ends.
_WINDOW_SECONDS = 3.0


def watch(
    checker: Checker, source: LiveSource, idle_seconds: float
) -> Generator[Event, None, None]:
    news, error = _News(check := Check(checker), live_name(source)), None
    memory_seconds = checker.pipeline.plan.deployment.overlap_seconds + _WINDOW_SECONDS
    try:
        with closing(_windows(checker, source, idle_seconds)) as windows:
            for step in checker.pipeline.run(windows, checker.wanted):
                check.take(step)
                yield from news.beginnings()
                yield from news.ends(check.seconds - memory_seconds)
    except VidmodError as failure:
        error = str(failure)
    try:
        yield from news.ends(math.inf)
    except VidmodError as failure:
        error = error or str(failure)
    error = error or (None if news.has_flag else check.doubt)
    status = status_of(news.has_flag, error)
    yield Event(event="end", query=news.name, seconds=check.seconds, status=status, error=error)


def _windows(
    checker: Checker, source: LiveSource, idle_seconds: float
) -> Generator[Window, None, None]:
    decoder = checker.pipeline.decoder
    samplings = checker.pipeline.samplings(checker.wanted, checker.seed(None))
    if isinstance(source, str) and is_url(source):
        yield from decoder.follow(source, samplings, _WINDOW_SECONDS, idle_seconds)
        return
    with Tap(source, idle_seconds) as tap:
        try:
            yield from decoder.follow(tap.file, samplings, _WINDOW_SECONDS, idle_seconds)
        except MediaError:
            tap.raise_failure()  # This is the cause, if there is one; the decoder saw an early end.
            raise
        tap.raise_failure()


class _News:
    """Turns the matches of a check into events, telling each beginning and each end once."""

    def __init__(self, check: Check, name: str) -> None:
        self.check, self.name, self.has_flag = check, name, False
        self._told: list[Match] = []

    def beginnings(self) -> Iterator[Event]:
        matches = self.check.matches()
        new = [m for m in matches if not any(_continues(m, told) for told in self._told)]
        self._told = matches
        return self._events("match", new)

    def ends(self, before_seconds: float) -> Iterator[Event]:
        ended = self.check.retire(before_seconds)
        self.has_flag |= any(match.flagged for match in ended)
        return self._events("match_end", ended)

    def _events(self, kind: str, matches: Iterable[Match]) -> Iterator[Event]:
        common = {"event": kind, "query": self.name, "seconds": self.check.seconds}
        for match in sorted(matches, key=lambda match: match.query_start):
            yield Event.model_validate(common | {"match": match})


def _continues(match: Match, told: Match) -> bool:
    is_alike = (match.bank, match.item, match.flagged) == (told.bank, told.item, told.flagged)
    return is_alike and match.query_start <= told.query_end and told.query_start <= match.query_end
