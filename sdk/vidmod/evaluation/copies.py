"""Measuring a deployment's copy detection against a truth file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike
from vidmod.evaluation.metrics import (
    CopiedSegment,
    Curve,
    Pair,
    best_scores,
    check_rate,
    pair_curve,
    segment_curve,
    threshold_for,
)
from vidmod.evaluation.temporary_store import add_all, entries_in, trial_store
from vidmod.evaluation.truth import read_pairs, read_truth
from vidmod.media.sources import PathLike
from vidmod.results import Result, Score, SoundRule
from vidmod.tables.file_names import FileFinder
from vidmod_core import QueryError


class Figures(Result):
    """How well a deployment found the copies. A pair is one query and one reference."""

    pair_uap: Score
    """The micro average precision over pairs."""
    segment_uap: Score
    """The micro average precision over copied seconds."""
    queries: int
    """The number of uploads that were checked."""
    copies: int
    """The number of pairs that are true copies."""
    recall: Score
    """The share of the true pairs that the deployment's threshold flags."""
    false_flags: int
    """The number of other pairs that the deployment's threshold flags."""
    ignored: int
    """The number of pairs that the `ignore` table lists."""
    ignored_flagged: int
    """The number of ignored pairs that the deployment's threshold flags."""
    false_flag_rate: float
    """The false flags per upload that the caller allowed."""
    threshold_for_rate: Score | None
    """The lowest threshold that keeps to that rate, or None if even a threshold of 1 does not."""
    recall_at_rate: Score
    """The share of the true pairs that `threshold_for_rate` would flag."""


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate_copies`."""

    figures: Figures
    pairs: Curve
    """Precision against recall, counted in pairs."""
    segments: Curve
    """Precision against recall, counted in copied seconds."""
    errors: dict[str, str]
    """The error of each file that could not be read. Copies that it hides count as missed."""


def evaluate_copies(
    refs: PathLike,
    queries: PathLike,
    truth: PathLike,
    *,
    ignore: PathLike | None = None,
    false_flag_rate: float = 0.01,
    sound: SoundRule = "lists",
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    track: Track = untracked,
) -> Evaluation:
    """Add the folder `refs` to a temporary store, check the folder `queries`, and score the result.

    `truth` is a CSV file of the true copies, with the columns
    `query_id,ref_id,query_start,query_end,ref_start,ref_end`. `ignore` is a CSV file of pairs
    (`query_id,ref_id`) that count neither as right nor as wrong. `false_flag_rate` is the number
    of false flags per upload for which a threshold is suggested. `sound` is the bank's rule for a
    match of a video's sound alone.
    """
    check_rate(false_flag_rate)
    found: list[CopiedSegment] = []
    with trial_store(preset, deployment) as store:
        store.plan.lanes_for("check")
        items, uploads = entries_in(store, refs), entries_in(store, queries)
        finders = FileFinder(uploads), FileFinder(items)
        ignored = read_pairs(Path(ignore), *finders) if ignore else set()
        true = [
            segment for segment in read_truth(Path(truth), *finders) if segment.pair not in ignored
        ]
        if not true:
            raise QueryError(f"{truth} lists no copy to look for. Add one that is not ignored.")
        store.set_bank("default", sound=sound)
        errors = add_all(store, items, track)
        for entry in track(uploads, "checking", len(uploads)):
            verdict = store.check(entry.path, include_weak=True)
            if verdict.error:
                errors[entry.name] = verdict.error
            for m in verdict.matches:
                spans = (m.query_start, m.query_end), (m.item_start, m.item_end)
                found.append(CopiedSegment((entry.id, m.item), *spans, m.score, m.flagged))
    return compare(true, found, ignored, len(uploads), false_flag_rate, errors)


def compare(
    truth: Sequence[CopiedSegment],
    found: Sequence[CopiedSegment],
    ignored: Collection[Pair],
    queries: int,
    false_flag_rate: float,
    errors: dict[str, str],
) -> Evaluation:
    """Score the segments that were found in `queries` uploads against the true ones."""
    counted = [segment for segment in found if segment.pair not in ignored]
    copies, best = {segment.pair for segment in truth}, best_scores(counted)
    flagged = {segment.pair for segment in counted if segment.flagged}
    wrong = (score for pair, score in best.items() if pair not in copies)
    threshold = threshold_for(wrong, false_flag_rate * queries)
    pairs, segments = pair_curve(truth, counted), segment_curve(truth, counted)
    figures = Figures(
        pair_uap=pairs.area,
        segment_uap=segments.area,
        queries=queries,
        copies=len(copies),
        recall=len(flagged & copies) / len(copies),
        false_flags=len(flagged - copies),
        ignored=len(ignored),
        ignored_flagged=len({s.pair for s in found if s.flagged and s.pair in ignored}),
        false_flag_rate=false_flag_rate,
        threshold_for_rate=threshold if threshold <= 1 else None,
        recall_at_rate=sum(best.get(pair, 0) > threshold - 5e-7 for pair in copies) / len(copies),
    )
    return Evaluation(figures, pairs, segments, errors)
