"""Running a plan's stages: one decode, and only the stages that the wanted streams need."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from vidmod_core import (
    Aggregation,
    Decoder,
    Embeddings,
    Frames,
    Matcher,
    MediaError,
    PluginError,
    Rows,
    Sampling,
    Window,
    is_flat,
)
from vidmod_core.plan import Part, Plan, Stream

Streams = dict[Stream, Any]


@dataclass(frozen=True)
class Step:
    """The wanted streams' new rows, once the video has been read up to `end_seconds`."""

    rows: Streams
    end_seconds: float


class Pipeline:
    """Builds each component on first use, and keeps it."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._built: dict[int, Any] = {}

    @cached_property
    def decoder(self) -> Decoder:
        decoder: Decoder = self.plan.decoder.build()
        return decoder

    def matcher(self, name: str) -> Matcher:
        matcher: Matcher = self._component(self.plan.matchers[name])
        return matcher

    def samplings(self, wanted: Collection[Stream]) -> dict[str, Sampling]:
        names = {stream.source for stream in self.plan.upstream(wanted)}
        return {name: s for name, s in self.plan.deployment.samplings.items() if name in names}

    def read(self, file: BinaryIO, wanted: Collection[Stream]) -> Iterator[Step]:
        """Decode and describe a file. A MediaError comes after all that could be read."""
        seconds = self.plan.deployment.window_seconds
        return self.run(self.decoder.decode(file, self.samplings(wanted), seconds), wanted)

    def run(self, windows: Iterable[Window], wanted: Collection[Stream]) -> Iterator[Step]:
        needed = self.plan.upstream(wanted)
        running: dict[str, Aggregation] = {}
        end_seconds, failure = 0.0, None
        try:
            for window in windows:
                rows: Streams = {self.plan.streams[n]: shown(f) for n, f in window.frames.items()}
                self._advance(rows, needed, running, last=False)
                end_seconds = window.end_seconds
                yield Step({stream: rows[stream] for stream in wanted}, end_seconds)
        except MediaError as error:
            failure = error
        if running:
            rows = {stream: _nothing(stream) for stream in needed if not stream.output}
            self._advance(rows, needed, running, last=True)
            yield Step({stream: rows[stream] for stream in wanted}, end_seconds)
        if failure:
            raise failure

    def read_text(self, text: str, wanted: Collection[Stream]) -> Streams:
        rows: Streams = {}
        self._advance(rows, self.plan.upstream(wanted, text=True), {}, last=True, text=text)
        return {stream: rows[stream] for stream in wanted}

    def _advance(
        self,
        rows: Streams,
        needed: Collection[Stream],
        running: dict[str, Aggregation],
        *,
        last: bool,
        text: str | None = None,
    ) -> None:
        """Add every needed stream to `rows`, which holds the frames of one window."""
        for name, stage in self.plan.stages.items():
            outputs = {stream.output: stream for stream in needed if stream.source == name}
            if not outputs:
                continue
            inputs, made = [rows.get(stream, ()) for stream in stage.inputs], list[object]()
            if text is not None and stage.part.component.reads_text:
                made.append(self._component(stage.part).encode_text(text, set(outputs)))
            elif stage.part.kind == "encoder":
                if len(inputs[0]):
                    made.append(self._component(stage.part).encode(inputs, set(outputs)))
            else:
                if len(inputs[0]):
                    if name not in running:
                        running[name] = self._component(stage.part).begin()
                    made.append(running[name].push(inputs))
                if last and name in running:
                    made.append(running[name].finish())
            for stream in outputs.values():
                parts = [_stamped(one, stream, stage.part) for one in made]
                rows[stream] = join(parts) if parts else _nothing(stream)

    def _component(self, part: Part) -> Any:
        if id(part) not in self._built:
            self._built[id(part)] = part.build()
        return self._built[id(part)]


def gather(steps: Iterable[Step], wanted: Collection[Stream]) -> Streams:
    """All the rows of a video at once."""
    taken = list(steps)
    return {stream: join([_nothing(stream), *(s.rows[stream] for s in taken)]) for stream in wanted}


def join(parts: list[Any]) -> Any:
    return type(parts[0]).join(parts)


def shown(frames: Frames) -> Frames:
    """Blank frames look alike in every video, so no stage ever sees one."""
    return frames[np.array([not is_flat(image) for image in frames.images], bool)]


def _nothing(stream: Stream) -> Rows:
    return Frames.of([], [], []) if stream.kind in ("frames", "grey") else Embeddings.empty()


def _stamped(made: object, stream: Stream, part: Part) -> Rows:
    """One of a component's outputs, checked and marked with its space."""
    rows = made.get(stream.output) if isinstance(made, Mapping) else None
    culprit = f'{part.kind} "{part.component.name}" gave'
    if stream.kind in ("frames", "grey"):
        if not isinstance(rows, Frames):
            raise PluginError(
                f'{culprit} no Frames for "{stream.output}". Report it to its author.'
            )
        return rows
    if not isinstance(rows, Embeddings):
        raise PluginError(
            f'{culprit} no Embeddings for "{stream.output}". Report it to its author.'
        )
    if stream.kind in ("float", "score"):
        if rows.vectors.ndim != 2 or not np.isfinite(rows.vectors).all():
            raise PluginError(f"{culprit} rows that are not finite vectors. Check its weights.")
        rows = replace(rows, vectors=rows.vectors.astype(np.float32, copy=False))
    return replace(rows, space=stream.space)
