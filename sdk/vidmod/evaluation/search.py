"""Measuring `search` against captions, or against pictures or videos that are sorted by class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike
from vidmod.evaluation.temporary_store import add_all, entries_in, trial_store
from vidmod.matching.searching import check_top
from vidmod.media.sources import PathLike
from vidmod.media.walk import Entry, class_of
from vidmod.results import Hit
from vidmod.tables.captions import read_captions
from vidmod_core import MediaError, QueryError, Question, Span, spans
from vidmod_core.ranking import mean_average_precision_at, recall_at

_MIN_OVERLAP = 0.3  # A hit finds the moment if their intersection over union is at least this.


@dataclass(frozen=True)
class LabelledQuery:
    """One query, with the answers that count as right."""

    name: str
    query: Any
    answers: Mapping[str, Sequence[Span]]
    """The ids of the right items, each with its right moments if those are known."""
    own_item: str | None = None
    """The item that is the same file as the query. It counts neither as right nor as wrong."""


@dataclass(frozen=True)
class SearchEvaluation:
    """The result of `evaluate_search`."""

    figures: dict[str, float]
    """`queries`, `r@K` and `map@K`. Captions with times add `moment@1` and `overlap@1`."""
    errors: dict[str, str]
    """The error of each file or caption that failed. A query that failed counts as missed."""


def evaluate_search(
    items: PathLike,
    *,
    captions: PathLike | None = None,
    images: PathLike | None = None,
    videos: PathLike | None = None,
    top: int = 10,
    lane: str | None = None,
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    track: Track = untracked,
) -> SearchEvaluation:
    """Add the folder `items` to a temporary store, search it, and score the `top` hits.

    Give exactly one source of queries. `captions` is a CSV file with the columns `video` and
    `caption`, and a hit is right if its video has that caption. `images` and `videos` are folders
    with a subfolder for each class, and a hit is right if its folder has the same name as the
    query's.
    """
    given: dict[Question, PathLike | None] = {"text": captions, "image": images, "video": videos}
    asked = [(question, path) for question, path in given.items() if path is not None]
    if len(asked) != 1:
        raise QueryError("give exactly one of captions, images and videos.")
    check_top(top)
    ((question, path),) = asked
    with trial_store(preset, deployment) as store:
        store.plan.lanes_for(question, lane)
        banked = entries_in(store, items)
        if question == "text":
            tasks = _caption_queries(Path(path), banked)
        else:
            tasks = _class_queries(entries_in(store, path), banked)
        errors, found = add_all(store, banked, track), []
        for task in track(tasks, "searching", len(tasks)):
            try:
                query: dict[str, Any] = {question: task.query}
                hits = store.search(**query, top=top + (task.own_item is not None), lane=lane)
            except (MediaError, QueryError) as error:
                hits, errors[task.name] = [], str(error)
            found.append([hit for hit in hits if hit.item != task.own_item][:top])
    return SearchEvaluation(figures_of(tasks, found, top), errors)


def figures_of(
    tasks: Sequence[LabelledQuery], found: Sequence[Sequence[Hit]], top: int
) -> dict[str, float]:
    """Score the hits that each query found."""
    right, overlaps = np.zeros((len(tasks), top), bool), []
    for row, (task, hits) in enumerate(zip(tasks, found, strict=True)):
        right[row, : len(hits)] = [hit.item in task.answers for hit in hits]
        if any(task.answers.values()):
            moments = task.answers.get(hits[0].item, []) if hits else []
            overlaps.append(max((_overlap(hits[0], span) for span in moments), default=0.0))
    figures: dict[str, float] = {"queries": len(tasks)}
    figures |= {f"r@{k}": recall_at(right, k) for k in sorted({1, 5, 10, top}) if k <= top}
    figures[f"map@{top}"] = mean_average_precision_at(right, top)
    if overlaps:
        figures["moment@1"] = float(np.mean(np.array(overlaps) >= _MIN_OVERLAP))
        figures["overlap@1"] = float(np.mean(overlaps))
    return {name: round(value, 6) for name, value in figures.items()}


def _overlap(hit: Hit, moment: Span) -> float:
    """Return the intersection over union of a hit and a true moment."""
    both = (hit.start, hit.end), moment
    return spans.common_seconds(*both) / spans.length(both)


def _caption_queries(path: Path, items: Sequence[Entry]) -> list[LabelledQuery]:
    ids = {entry.path: entry.id for entry in items}
    answers: dict[str, dict[str, list[Span]]] = defaultdict(dict)
    for caption in read_captions(path, items):
        moments = answers[caption.text].setdefault(ids[caption.file], [])
        moments += [caption.span] if caption.span else []
    return [LabelledQuery(text, text, videos) for text, videos in answers.items()]


def _class_queries(queries: Sequence[Entry], items: Sequence[Entry]) -> list[LabelledQuery]:
    classes: dict[str, dict[str, list[Span]]] = defaultdict(dict)
    for entry in items:
        classes[class_of(entry.path)][entry.id] = []
    if len(classes) < 2:
        raise QueryError("sort the items into a folder for each class. At least two are needed.")
    if unknown := sorted({class_of(entry.path) for entry in queries} - classes.keys()):
        raise QueryError(
            f"no item lies in a folder named {', '.join(unknown)}. Sort queries and items into "
            "folders of the same names, one for each class."
        )
    ids = {entry.path.resolve(): entry.id for entry in items}
    return [
        LabelledQuery(
            entry.name, entry.path, classes[class_of(entry.path)], ids.get(entry.path.resolve())
        )
        for entry in queries
    ]
