"""Measuring a deployment's copy detection against a truth file."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike
from vidmod.evaluation.metrics import Claim, Curve, Pair, best_scores, pair_curve, segment_curve
from vidmod.evaluation.temporary_store import add_all, entries_in, trial_store
from vidmod.evaluation.truth import read_pairs, read_truth
from vidmod.media.sources import PathLike
from vidmod.results import Result, Score
from vidmod.tables.file_names import Names
from vidmod_core import QueryError


class Figures(Result):
    pair_uap: Score
    segment_uap: Score
    queries: int
    copies: int  # true pairs
    recall: Score  # this and the next three hold at the deployment's threshold
    false_flags: int
    ignored: int
    ignored_flagged: int
    false_flag_rate: float  # as asked for, per upload
    threshold_for_rate: Score | None  # the lowest that keeps to it; None if not even 1 does
    recall_at_rate: Score


@dataclass(frozen=True)
class Evaluation:
    figures: Figures
    pairs: Curve
    segments: Curve
    errors: dict[str, str]  # by file; the copies in or of such a file count as missed


def evaluate_copies(
    refs: PathLike,
    queries: PathLike,
    truth: PathLike,
    *,
    ignore: PathLike | None = None,
    false_flag_rate: float = 0.01,
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    track: Track = untracked,
) -> Evaluation:
    """Bank `refs` in a temporary store, check `queries`, and compare with `truth`."""
    if not 0 <= false_flag_rate < math.inf:
        raise QueryError("the false-flag rate must be a number from 0 up, such as 0.01.")
    found: list[Claim] = []
    with trial_store(preset, deployment) as store:
        store.plan.lanes_for("check")
        items, uploads = entries_in(store, refs), entries_in(store, queries)
        names = Names(uploads), Names(items)
        ignored = read_pairs(Path(ignore), *names) if ignore else set()
        true = [claim for claim in read_truth(Path(truth), *names) if claim.pair not in ignored]
        if not true:
            raise QueryError(f"{truth} lists no copy to look for.")
        errors = add_all(store, items, track)
        for entry in track(uploads, "checking", len(uploads)):
            verdict = store.check(entry.path, include_weak=True)
            if verdict.error:
                errors[entry.name] = verdict.error
            for m in verdict.matches:
                spans = (m.query_start, m.query_end), (m.item_start, m.item_end)
                found.append(Claim((entry.id, m.item), *spans, m.score, m.flagged))
    return compare(true, found, ignored, len(uploads), false_flag_rate, errors)


def compare(
    truth: Sequence[Claim],
    found: Sequence[Claim],
    ignored: Collection[Pair],
    queries: int,
    false_flag_rate: float,
    errors: dict[str, str],
) -> Evaluation:
    counted = [claim for claim in found if claim.pair not in ignored]
    copies, best = {claim.pair for claim in truth}, best_scores(counted)
    flagged = {claim.pair for claim in counted if claim.flagged}
    wrong = sorted((score for pair, score in best.items() if pair not in copies), reverse=True)
    allowed = math.floor(false_flag_rate * queries + 1e-9)
    threshold = (wrong[allowed] if allowed < len(wrong) else 0.0) + 1e-6
    pairs, segments = pair_curve(truth, counted), segment_curve(truth, counted)
    figures = Figures(
        pair_uap=pairs.area,
        segment_uap=segments.area,
        queries=queries,
        copies=len(copies),
        recall=len(flagged & copies) / len(copies),
        false_flags=len(flagged - copies),
        ignored=len(ignored),
        ignored_flagged=len({c.pair for c in found if c.flagged and c.pair in ignored}),
        false_flag_rate=false_flag_rate,
        threshold_for_rate=threshold if threshold <= 1 else None,
        recall_at_rate=sum(best.get(pair, 0) > threshold - 5e-7 for pair in copies) / len(copies),
    )
    return Evaluation(figures, pairs, segments, errors)
