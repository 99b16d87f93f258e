"""Measuring one policy of a store on the user's own files."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from vidmod._support.progress import Track, untracked
from vidmod.evaluation.metrics import check_rate, ranked_curve, threshold_for
from vidmod.media.walk import Entry, Files, class_of
from vidmod.results import Result, Score, Verdict
from vidmod.store import Store
from vidmod_core import QueryError

_MOST_MISTAKES = 8  # of each kind


class PolicyFigures(Result):
    """How well a policy told the files that break it from ordinary ones."""

    policy: str
    breaking: int
    """The number of files that break it."""
    ordinary: int
    """The number of files that do not."""
    own_examples: int
    """The number of files that were left out, since the policy has learned from them."""
    average_precision: Score | None
    """None if no file breaks it, as is `recall`."""
    recall: Score | None
    """The share of the files that break it that are flagged."""
    false_flags: int
    """The number of ordinary files that are flagged."""
    false_flag_rate: float
    """The share of false flags among ordinary files that the caller allowed."""
    threshold_for_rate: Score | None
    """The lowest threshold that keeps to that rate on these files.

    It is None if even a threshold of 1 does not, or if no file is ordinary.
    """
    recall_at_rate: Score | None
    """The share of the files that break it that `threshold_for_rate` would flag."""


@dataclass(frozen=True)
class Mistake:
    path: Path
    verdict: Verdict

    @property
    def score(self) -> float:
        return max((label.score for label in self.verdict.labels), default=0.0)


@dataclass(frozen=True)
class PolicyEvaluation:
    """The result of `evaluate_policy`."""

    figures: PolicyFigures
    false_flags: list[Mistake]
    """The ordinary files with the highest scores among those that are flagged."""
    misses: list[Mistake]
    """The files with the lowest scores among those that break it and are not flagged."""
    errors: dict[str, str]
    """The error of each file that could not be checked. Such files count for nothing."""


def evaluate_policy(
    store: Store,
    name: str,
    files: Files,
    *,
    breaking: Files = (),
    false_flag_rate: float = 0.01,
    jobs: int = 1,
    track: Track = untracked,
) -> PolicyEvaluation:
    """Judge files by one policy, and compare that with what they really show.

    A file breaks the policy if its folder has the policy's name, or if it is among `breaking`.
    Every other file counts as ordinary. The store is not changed.
    """
    check_rate(false_flag_rate)
    policy = store.policy(name)
    learned = {example.sha256 for example in (*policy.examples, *policy.unlike)}
    named, others = _by_path(store.walk(breaking).entries), _by_path(store.walk(files).entries)
    entries = {**others, **named}
    if not entries:
        raise QueryError("name the files or folders to try the policy on.")
    bad, ordinary, errors, own = list[Mistake](), list[Mistake](), dict[str, str](), 0
    verdicts = store.check_many(
        list(entries.values()), banks=[], policies=name, include_weak=True, jobs=jobs
    )
    with closing(verdicts):
        for path, verdict in zip(entries, track(verdicts, "judging", len(entries)), strict=True):
            if verdict.error:
                errors[verdict.query] = verdict.error
            elif verdict.sha256 in learned:
                own += 1
            else:
                is_breaking = path in named or class_of(path).casefold() == name.casefold()
                (bad if is_breaking else ordinary).append(Mistake(path, verdict))
    wrong = sorted((f for f in ordinary if f.verdict.status == "match"), key=lambda f: -f.score)
    missed = sorted((f for f in bad if f.verdict.status == "clear"), key=lambda f: f.score)
    scores = [file.score for file in (*bad, *ordinary)]
    curve = ranked_curve(scores, [n < len(bad) for n in range(len(scores))], max(1, len(bad)))
    lowest = threshold_for(scores[len(bad) :], false_flag_rate * len(ordinary))
    threshold = lowest if ordinary and lowest <= 1 else None
    at_rate = sum(file.score > lowest - 5e-7 for file in bad)
    figures = PolicyFigures(
        policy=name,
        breaking=len(bad),
        ordinary=len(ordinary),
        own_examples=own,
        average_precision=curve.area if bad else None,
        recall=1 - len(missed) / len(bad) if bad else None,
        false_flags=len(wrong),
        false_flag_rate=false_flag_rate,
        threshold_for_rate=threshold,
        recall_at_rate=at_rate / len(bad) if bad and threshold else None,
    )
    return PolicyEvaluation(figures, wrong[:_MOST_MISTAKES], missed[:_MOST_MISTAKES], errors)


def _by_path(entries: Iterable[Entry]) -> dict[Path, Entry]:
    return {entry.path.absolute(): entry for entry in entries}
