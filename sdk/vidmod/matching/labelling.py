"""Judging a query by the store's policies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from vidmod.engine import Engine
from vidmod.matching.labellers import Labeller, labellers_of, recipes_of
from vidmod.pipeline.output_checks import sightings_of
from vidmod.pipeline.stages import Pipeline, Step
from vidmod.results import Label
from vidmod.storage.catalog import Catalog
from vidmod_core import Embeddings, Labelling, ModelError, PluginError, QueryError
from vidmod_core.plan import Stream


@dataclass(frozen=True)
class _Task:
    """One policy, as one labeller judges it."""

    policy: str
    labeller: Labeller
    threshold: float
    prepared: Any
    reads: set[Stream]  # those of the labeller's inputs that this policy needs


class Rulebook:
    """The policies that are in force at one moment, each ready for its labellers."""

    def __init__(self, engine: Engine, pipeline: Pipeline, names: Sequence[str] | None) -> None:
        """`names` picks some policies. An unknown one raises StoreError."""
        self.pipeline = pipeline
        self.tasks: dict[str, list[_Task]] = defaultdict(list)  # by labeller
        self.fault: str | None = None  # why some policy cannot be judged
        with engine.snapshot(pipeline.plan) as catalog:
            keys = catalog.policies.keys()
            self.names = list(keys if names is None else dict.fromkeys(names))
            for name in self.names:
                if name not in keys:
                    raise catalog.policies.unknown(name)
                # A policy never changes under its key, so it need be prepared only once.
                prepare = partial(_tasks_of, keys[name], catalog, pipeline)
                try:
                    tasks = engine.remembered((pipeline.identity, "policy", keys[name]), prepare)
                except (QueryError, ModelError, PluginError) as error:
                    self.fault = self.fault or f'the policy "{name}" cannot be judged: {error}'
                    continue
                for task in tasks:
                    self.tasks[task.labeller.name].append(task)
        self.labellers = [tasks[0].labeller for tasks in self.tasks.values()]
        self.wanted = self.read_by(self.labellers)

    def read_by(self, labellers: Iterable[Labeller]) -> set[Stream]:
        """The streams that these labellers need for their policies."""
        return {
            s for labeller in labellers for task in self.tasks[labeller.name] for s in task.reads
        }


class Labelled:
    """What the policies make of one query, as far as it has been read."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook, self._pipeline = rulebook, rulebook.pipeline
        self._begun: dict[tuple[str, int], Labelling] = {}  # by labeller and track

    def take(self, step: Step, labellers: Sequence[Labeller] | None = None) -> None:
        """Show a step to these labellers, or to all."""
        for labeller in self._rulebook.labellers if labellers is None else labellers:
            inputs = [step.rows.get(stream, Embeddings.empty()) for stream in labeller.inputs]
            key = labeller.name, step.track
            if len(inputs[0]):
                with self._pipeline.using(labeller.part) as matcher:
                    if key not in self._begun:
                        tasks = self._rulebook.tasks[labeller.name]
                        self._begun[key] = matcher.begin([task.prepared for task in tasks])
                    self._begun[key].push(inputs)

    def labels(self, *, include_weak: bool = False) -> list[Label]:
        """The flagged labels, best first. `include_weak` adds each other policy's best."""
        kept: list[Label] = []
        tracks: dict[str, dict[int, list[Label]]] = defaultdict(dict)  # of those kept, by policy
        for label in sorted(
            self._all(), key=lambda n: (not n.flagged, -n.score, n.start, n.policy)
        ):
            better = tracks[label.policy]
            is_wanted = label.flagged or (include_weak and not better)
            others = (one for track, some in better.items() if track != label.track for one in some)
            if is_wanted and not any(_repeats(label, one) for one in others):
                kept.append(label)
                better.setdefault(label.track, []).append(label)
        return kept

    def _all(self) -> Iterator[Label]:
        for (name, track), labelling in self._begun.items():
            part, tasks = self._pipeline.plan.labellers[name], self._rulebook.tasks[name]
            with self._pipeline.using(part):
                found = sightings_of(labelling.sightings(), len(tasks), part)
            for task, sightings in zip(tasks, found, strict=True):
                for sighting in sightings:
                    yield Label(
                        policy=task.policy,
                        flagged=sighting.score >= task.threshold,
                        medium=task.labeller.medium,
                        track=track,
                        labeller=name,
                        threshold=task.threshold,
                        **vars(sighting),
                    )


def _tasks_of(key: int, catalog: Catalog, pipeline: Pipeline) -> list[_Task]:
    stored = catalog.policies.at(key)
    labellers = labellers_of(stored, pipeline.plan)
    rows, tasks = catalog.policies.rows(key, recipes_of(labellers)), []
    for labeller in labellers:
        prepared = labeller.prepare(stored, rows, pipeline)
        reads = labeller.inputs_for(prepared, pipeline)
        pipeline.load(reads)
        threshold = labeller.threshold_of(stored)
        tasks.append(_Task(stored.policy.name, labeller, threshold, prepared, reads))
    return tasks


def _repeats(label: Label, better: Label) -> bool:
    """A transparent picture, say, is judged on each of its backgrounds, and is listed once."""
    is_within = better.start <= label.start and label.end <= better.end
    is_alike = (label.labeller, label.text) == (better.labeller, better.text)
    return is_alike and is_within
