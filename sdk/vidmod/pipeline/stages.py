"""Running a plan's stages: one decode, and only the stages that the wanted streams need."""

import threading
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from vidmod.media.decoding.isolated import IsolatedDecoder
from vidmod.pipeline.output_checks import blaming, segments_of, stamped
from vidmod_core import (
    Aggregation,
    Embeddings,
    Frames,
    Inputs,
    MediaError,
    Rows,
    Sampling,
    Segment,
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


Steps = Generator[Step, None, None]


class Pipeline:
    """Builds each component on first use, and keeps it."""

    def __init__(self, plan: Plan, lock: AbstractContextManager[Any] | None = None) -> None:
        """Components need not be safe from threads: they run under `lock`."""
        self.plan, self._lock = plan, lock or threading.RLock()
        self.decoder = IsolatedDecoder(plan.decoder, plan.deployment.limits)
        self._built: dict[int, Any] = {}

    def load(self, part: Part) -> None:
        with self._lock, blaming(part):
            self._component(part)

    def match(
        self, matcher: str, query: Inputs, items: Sequence[Inputs]
    ) -> Sequence[Sequence[Segment]]:
        part = self.plan.matchers[matcher]
        with self._lock, blaming(part):
            return segments_of(self._component(part).match(query, items), len(items), part)

    def samplings(self, wanted: Collection[Stream]) -> dict[str, Sampling]:
        names = {stream.source for stream in self.plan.upstream(wanted)}
        return {name: s for name, s in self.plan.deployment.samplings.items() if name in names}

    def read(self, file: BinaryIO, wanted: Collection[Stream]) -> Steps:
        """Decode and describe a file. A MediaError comes after all that could be read."""
        seconds = self.plan.deployment.window_seconds
        with closing(self.decoder.decode(file, self.samplings(wanted), seconds)) as windows:
            yield from self.run(windows, wanted)

    def run(self, windows: Iterable[Window], wanted: Collection[Stream]) -> Steps:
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
            with self._lock, blaming(stage.part):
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
                parts = [stamped(one, stream, stage.part) for one in made]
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
