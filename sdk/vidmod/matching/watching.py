"""Checking a live source, and telling of each match while it still plays."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial

from vidmod.matching.checker import Checker
from vidmod.matching.checking import Check
from vidmod.matching.judging import status_of
from vidmod.matching.labelling import Labelled
from vidmod.media.live import LiveSource, Tap, is_url, live_name
from vidmod.results import Event, Label, Match
from vidmod_core import MediaError, VidmodError, Window

# A copy needs about three seconds to be recognised, and is reported only when its window ends.
_WINDOW_SECONDS = 3.0
# A policy asks more of a longer upload. A live source has no end, so it is judged in parts.
_LABELLING_SECONDS = 3600.0
_MOST_LAG_SECONDS = 20.0  # A match waits this long for sound that is behind the pictures.


def watch(
    checker: Checker, source: LiveSource, idle_seconds: float
) -> Generator[Event, None, None]:
    if checker.rulebook.fault:  # A live source may never end, so this cannot wait for its end.
        fault, name = checker.rulebook.fault, live_name(source)
        yield Event(event="end", query=name, seconds=0, status="error", error=fault)
        return
    news, error = _News(check := Check(checker), live_name(source)), None
    memory_seconds = checker.pipeline.plan.deployment.overlap_seconds + _WINDOW_SECONDS
    try:
        with closing(_windows(checker, source, idle_seconds)) as windows:
            for step in checker.pipeline.run(windows, checker.wanted):
                check.take(step)
                yield from news.beginnings()
                slowest = min(check.reached.values(), default=0)
                settled = max(slowest, check.seconds - _MOST_LAG_SECONDS)
                yield from news.ends(settled - memory_seconds)
    except VidmodError as failure:
        error = str(failure)
    try:
        yield from news.ends(math.inf)
    except VidmodError as failure:
        error = error or str(failure)
    error = error or check.error(has_flag=news.has_flag)
    status = status_of(news.has_flag, error)
    yield Event(event="end", query=news.name, seconds=check.seconds, status=status, error=error)


def _windows(
    checker: Checker, source: LiveSource, idle_seconds: float
) -> Generator[Window, None, None]:
    samplings = checker.pipeline.samplings(checker.wanted, checker.seed(None))
    follow = partial(
        checker.pipeline.decoder.follow, sounds=checker.pipeline.sounds(checker.wanted)
    )
    if isinstance(source, str) and is_url(source):
        yield from follow(source, samplings, _WINDOW_SECONDS, idle_seconds)
        return
    with Tap(source, idle_seconds) as tap:
        try:
            yield from follow(tap.file, samplings, _WINDOW_SECONDS, idle_seconds)
        except MediaError:
            tap.raise_failure()  # This is the cause, if there is one; the decoder saw an early end.
            raise
        tap.raise_failure()


class _News:
    """Turns the matches and labels of a check into events, telling each beginning and end once."""

    def __init__(self, check: Check, name: str) -> None:
        self.check, self.name, self.has_flag = check, name, False
        self._told: list[Match] = []
        self._playing: list[Label] = []
        self._ended: list[Label] = []  # The check goes on listing them.
        self._labelled_since = 0.0

    def beginnings(self) -> Iterator[Event]:
        matches = self.check.matches()
        new = [m for m in matches if not any(_continues(m, told) for told in self._told)]
        self._told = matches
        yield from self._events(new, self._new_labels())

    def ends(self, before_seconds: float) -> Iterator[Event]:
        matches = self.check.retire(before_seconds)
        self.has_flag |= any(match.flagged for match in matches)
        labels = [label for label in self._playing if label.end < before_seconds]
        self._playing = [label for label in self._playing if label.end >= before_seconds]
        self._ended += labels
        if self.check.seconds - self._labelled_since >= _LABELLING_SECONDS:
            self.check.labelled = Labelled(self.check.checker.rulebook)
            self._ended, self._labelled_since = [], self.check.seconds
        return self._events(matches, labels, "_end")

    def _new_labels(self) -> list[Label]:
        """The labels that have not been told. Those that have are brought up to date."""
        new, ended = [], {(one.policy, one.labeller, one.start, one.end) for one in self._ended}
        for label in self.check.labelled.labels():
            self.has_flag = True
            if (label.policy, label.labeller, label.start, label.end) in ended:
                continue
            earlier = [told for told in self._playing if _goes_on(label, told)]
            if earlier or not any(_is_within(label, ended) for ended in self._ended):
                self._playing = [*(told for told in self._playing if told not in earlier), label]
                new += [] if earlier else [label]
        return new

    def _events(
        self, matches: Iterable[Match], labels: Iterable[Label], suffix: str = ""
    ) -> Iterator[Event]:
        common = {"query": self.name, "seconds": self.check.seconds}
        for match in sorted(matches, key=lambda match: match.query_start):
            yield Event.model_validate(common | {"event": f"match{suffix}", "match": match})
        for label in sorted(labels, key=lambda label: label.start):
            yield Event.model_validate(common | {"event": f"label{suffix}", "label": label})


def _goes_on(label: Label, told: Label) -> bool:
    is_alike = (label.policy, label.labeller) == (told.policy, told.labeller)
    return is_alike and label.start <= told.end and told.start <= label.end


def _is_within(label: Label, ended: Label) -> bool:
    return _goes_on(label, ended) and label.end <= ended.end


def _continues(match: Match, told: Match) -> bool:
    is_alike = (match.bank, match.item, match.flagged) == (told.bank, told.item, told.flagged)
    is_alike &= {match.medium, told.medium} != {"picture", "sound"}
    return is_alike and match.query_start <= told.query_end and told.query_start <= match.query_end
