"""A deployment with its components found, its options checked and its streams named."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vidmod_core.components import Component, Kind, Mark, Options, Question, RowKind, import_target
from vidmod_core.deployment import Deployment, Lane
from vidmod_core.errors import DeploymentError, ModelError, suggest
from vidmod_core.sound import Medium


@dataclass(frozen=True)
class Part:
    """One use of a component."""

    kind: Kind
    component: Component
    options: Options
    plugin: str = ""
    obstacle: str = ""  # why it cannot run: an extra is missing, or its backbone is the wrong one

    def build(self) -> Any:
        if self.obstacle:
            raise ModelError(self.obstacle)
        return import_target(self.component.target, str(self))(self.options)

    def __str__(self) -> str:
        owner = (
            f' of plugin "{self.plugin}"' if self.plugin not in ("", self.component.name) else ""
        )
        return f'{self.kind} "{self.component.name}"{owner}'

    @property
    def weights(self) -> dict[str, Path]:
        files = {name: getattr(self.options, name) for name in self.options.marked(Mark.WEIGHTS)}
        return {name: file for name, file in files.items() if file is not None}

    @property
    def device(self) -> str | None:
        """Its option `device`, such as "auto", "cpu" or "cuda:1", if it has that option."""
        return getattr(self.options, "device", None)

    def identity(self) -> list[object]:
        """Everything that decides the part's output for a given input.

        An option that is false or unset is left out, so that a plugin can gain a new option
        without changing the recipes of existing stores.
        """
        options = self.options.model_dump(mode="json", exclude=self.options.marked(Mark.RUNTIME))
        options = {
            name: value
            for name, value in options.items()
            if value is not False and value is not None
        }
        sets = [name for name in options if isinstance(getattr(self.options, name), Set)]
        options |= {name: sorted(options[name], key=str) for name in sets}
        options |= {name: file_digest(path) for name, path in self.weights.items()}
        return [self.component.name, self.component.version, options]


@dataclass(frozen=True)
class Stream:
    """The frames or sound of a sampling, or one output of a stage."""

    source: str  # the name of the sampling or stage
    output: str  # empty for a sampling
    kind: RowKind
    recipe: str  # a digest of all that made these rows
    space: str  # equal for streams that can be compared
    backbone: str = ""  # the network that made these rows, in words; empty for pictures
    medium: Medium = "picture"

    @property
    def key(self) -> str:
        return f"{self.source}.{self.output}" if self.output else self.source


@dataclass(frozen=True)
class Stage:
    """An encoder or aggregator, and the streams that it reads."""

    part: Part
    inputs: tuple[Stream, ...]


@dataclass(frozen=True)
class Plan:
    deployment: Deployment
    decoder: Part
    stages: Mapping[str, Stage]  # each after those that it reads
    indexes: Mapping[str, Part]
    matchers: Mapping[str, Part]
    streams: Mapping[str, Stream]  # by "stage.output", and by "stage" for its first output
    labellers: Mapping[str, Part] = field(default_factory=dict)

    def named(self, names: Iterable[str]) -> list[Stream]:
        return [self.streams[name] for name in names]

    def lanes_for(self, question: Question, name: str | None = None) -> list[Lane]:
        """Return the named lane, or else the question's usual lanes, with their fallbacks.

        Raises if there is none.
        """
        able = {n: lane for n, lane in self.main_lanes.items() if question in lane.answers}
        if not able:
            raise DeploymentError(
                f'no lane of this deployment answers "{question}". The default preset does.'
            )
        names = [n for n, lane in able.items() if n == name or not (name or lane.on_request)]
        if not names:
            hint = suggest(name or "", able)
            raise DeploymentError(f'name a lane that answers "{question}" ({hint}).')
        fallbacks = (lane for lane in self.deployment.lanes.values() if lane.fallback_for in names)
        return [*(able[name] for name in names), *fallbacks]

    @property
    def main_lanes(self) -> dict[str, Lane]:
        """The lanes that are no fallback for another."""
        return {n: lane for n, lane in self.deployment.lanes.items() if not lane.fallback_for}

    def medium_of(self, lane: Lane) -> Medium:
        return self.streams[lane.input].medium

    def read_by(self, lanes: Collection[Lane]) -> set[Stream]:
        """Every stream that these lanes need of an item or a query, and those it is made from."""
        names = [lane.query_input for lane in lanes]
        for lane in lanes:
            names += self.deployment.matchers[lane.matcher].query_input
        return self.upstream([*self.stored_by(lanes), *self.named(names)])

    @property
    def stored(self) -> list[Stream]:
        """The streams of an item that the catalog keeps, those of fallback lanes included."""
        return list(dict.fromkeys([*self.stored_by(self.deployment.lanes.values()), *self.kept]))

    @property
    def kept(self) -> list[Stream]:
        """The streams that the catalog keeps of every item for the sake of policies."""
        labellers = self.deployment.labellers.values()
        return self.named(name for one in labellers if one.stored for name in one.input)

    def stored_by(self, lanes: Iterable[Lane]) -> list[Stream]:
        """The streams of an item that these lanes index or match."""
        names = []
        for lane in lanes:
            names.append(lane.input)
            for matcher in lane.matchers:
                names += self.deployment.matchers[matcher].input
        return list(dict.fromkeys(self.named(names)))

    def matches_stored(self, matcher: str) -> bool:
        """Whether this matcher can take a stored item as its query."""
        read = self.named(self.deployment.matchers[matcher].query_input)
        return self.matchers[matcher].component.matches_stored or set(read) <= set(self.stored)

    @property
    def recipes(self) -> set[str]:
        """Two plans can share stored features if these are equal."""
        return {stream.recipe for stream in self.stored}

    @property
    def parts(self) -> list[Part]:
        stages = (stage.part for stage in self.stages.values())
        matchers = *self.matchers.values(), *self.labellers.values()
        return [self.decoder, *stages, *self.indexes.values(), *matchers]

    @property
    def layout(self) -> str:
        """Equal for plans that keep the same indexes, in the same places."""
        places = {
            digest(
                [
                    n.index,
                    self.indexes[n.index].identity(),
                    self.streams[n.input].recipe,
                    n.hash_lists,
                    *filter(None, [n.fallback_for, n.last_byte_within]),
                ]
            )
            for n in self.deployment.lanes.values()
        }
        return digest(sorted(places))

    def require_runnable(self) -> None:
        """Raise DeploymentError if any part cannot run. This imports and downloads nothing.

        Wiring lets such a plan through, so that an existing store can still be listed, exported
        and reindexed, and so that a head can be trained for a new backbone. A part that only
        fallback lanes or policies need is left to raise when it is needed, which may be never.
        """
        judged = (name for one in self.deployment.labellers.values() for name in one.input)
        every, main = (
            {stream.source for stream in streams}
            for streams in (
                self.read_by(self.deployment.lanes.values()) | self.upstream(self.named(judged)),
                self.read_by(self.main_lanes.values()) | self.upstream(self.kept),
            )
        )
        spare = [stage.part for name, stage in self.stages.items() if name in every - main]
        spare += self.labellers.values()
        parts = (part for part in self.parts if not any(part is one for one in spare))
        if obstacles := dict.fromkeys(part.obstacle for part in parts if part.obstacle):
            raise DeploymentError("\n  ".join(obstacles))

    def document(self, place: Callable[[Part, Path], str]) -> dict[str, Any]:
        """Return the deployment with all defaults filled in.

        `place` gives the path to write for each weights file.
        """

        def options(part: Part) -> dict[str, Any]:
            fields = type(part.options).model_fields
            untrained = {n: False for n in part.options.marked(Mark.WEIGHTS) if fields[n].default}
            files = {name: place(part, file) for name, file in part.weights.items()}
            return part.options.model_dump(mode="json", exclude_none=True) | untrained | files

        document = self.deployment.model_dump(mode="json", exclude_none=True)
        stages = {name: stage.part for name, stage in self.stages.items()}
        others = {"indexes": self.indexes, "matchers": self.matchers, "labellers": self.labellers}
        for table, parts in {"encoders": stages, "aggregators": stages, **others}.items():
            for name, choice in document[table].items():
                choice |= options(parts[name])
        document["decoder"] |= options(self.decoder)
        # These are written even if empty, which tells a choice from a file that predates them.
        stated = "sounds", "labellers"
        return {key: value for key, value in document.items() if value != {} or key in stated}

    def upstream(self, wanted: Iterable[Stream], *, text: bool = False) -> set[Stream]:
        """Return `wanted` and every stream that they are made from.

        For a text, the search stops at the encoder that reads it.
        """
        found = set(wanted)
        for name, stage in reversed(list(self.stages.items())):
            is_entry = text and stage.part.component.reads_text
            if not is_entry and any(stream.source == name for stream in found):
                found.update(stage.inputs)
        return found

    def parts_behind(self, wanted: Iterable[Stream]) -> list[Part]:
        """The stages that make these streams, each after those that it reads."""
        sources = {stream.source for stream in self.upstream(wanted)}
        return [stage.part for name, stage in self.stages.items() if name in sources]

    def reads_text(self, wanted: Iterable[Stream]) -> bool:
        """Whether these streams can be made from a text alone."""
        return all(stream.output for stream in self.upstream(wanted, text=True))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
