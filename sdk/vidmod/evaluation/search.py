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
from vidmod_core import MediaError, QueryError, Question, Span
from vidmod_core.ranking import mean_average_precision_at, recall_at

_LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Task:
    name: str
    query: Any
    answers: Mapping[str, Sequence[Span]]  # the right items' ids, with their moments if known
    itself: str | None = None  # the item that is this very file, which counts neither way


@dataclass(frozen=True)
class SearchEvaluation:
    figures: dict[str, float]
    errors: dict[str, str]  # by file or caption; such a query counts as missed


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
    """Bank `items`, and search for each caption, or with each file of a folder.

    A hit is right if its video has that caption, or if it lies in a folder of the same name as
    the query.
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
            tasks = _by_caption(Path(path), banked)
        else:
            tasks = _by_class(entries_in(store, path), banked)
        errors, found = add_all(store, banked, track), []
        for task in track(tasks, "searching", len(tasks)):
            try:
                query: dict[str, Any] = {question: task.query}
                hits = store.search(**query, top=top + (task.itself is not None), lane=lane)
            except (MediaError, QueryError) as error:
                hits, errors[task.name] = [], str(error)
            found.append([hit for hit in hits if hit.item != task.itself][:top])
    return SearchEvaluation(figures_of(tasks, found, top), errors)


def figures_of(tasks: Sequence[Task], found: Sequence[Sequence[Hit]], top: int) -> dict[str, float]:
    right, overlaps = np.zeros((len(tasks), top), bool), []
    for row, (task, hits) in enumerate(zip(tasks, found, strict=True)):
        right[row, : len(hits)] = [hit.item in task.answers for hit in hits]
        if any(task.answers.values()):
            moments = task.answers.get(hits[0].item, []) if hits else []
            overlaps.append(max((_overlap(hits[0], *span) for span in moments), default=0.0))
    figures: dict[str, float] = {"queries": len(tasks)}
    figures |= {f"r@{k}": recall_at(right, k) for k in sorted({1, 5, 10, top}) if k <= top}
    figures[f"map@{top}"] = mean_average_precision_at(right, top)
    if overlaps:
        figures["moment@1"] = float(np.mean(np.array(overlaps) >= _LEAST_OVERLAP))
        figures["overlap@1"] = float(np.mean(overlaps))
    return {name: round(value, 6) for name, value in figures.items()}


def _overlap(hit: Hit, start: float, end: float) -> float:
    """Intersection over union."""
    shared = min(hit.end, end) - max(hit.start, start)
    return max(0.0, shared) / (max(hit.end, end) - min(hit.start, start))


def _by_caption(path: Path, items: Sequence[Entry]) -> list[Task]:
    ids = {entry.path: entry.id for entry in items}
    answers: dict[str, dict[str, list[Span]]] = defaultdict(dict)
    for caption in read_captions(path, items):
        moments = answers[caption.text].setdefault(ids[caption.file], [])
        moments += [caption.span] if caption.span else []
    return [Task(text, text, videos) for text, videos in answers.items()]


def _by_class(queries: Sequence[Entry], items: Sequence[Entry]) -> list[Task]:
    classes: dict[str, dict[str, list[Span]]] = defaultdict(dict)
    for entry in items:
        classes[class_of(entry.path)][entry.id] = []
    if len(classes) < 2:
        raise QueryError("the items need a folder for each class, and two classes or more.")
    if unknown := sorted({class_of(entry.path) for entry in queries} - classes.keys()):
        raise QueryError(
            f"no item lies in a folder named {', '.join(unknown)}. Sort queries and items into "
            "folders of the same names, one for each class."
        )
    ids = {entry.path.resolve(): entry.id for entry in items}
    return [
        Task(entry.name, entry.path, classes[class_of(entry.path)], ids.get(entry.path.resolve()))
        for entry in queries
    ]
