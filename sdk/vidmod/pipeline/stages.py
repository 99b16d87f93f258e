"""Running a plan's stages: one decode, and only the stages that the wanted streams need."""

import threading
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from vidmod._support.deadline import check_deadline
from vidmod.media.decoding.isolated import IsolatedDecoder
from vidmod.pipeline.output_checks import calling, outputs_of_batch, segments_of, stamped
from vidmod.pipeline.samplings import only_read, samplings_of
from vidmod_core import (
    Aggregation,
    Detections,
    Embeddings,
    Frames,
    Inputs,
    MediaError,
    Medium,
    Rows,
    Sampling,
    Segment,
    Sound,
    SoundSampling,
    Window,
    is_flat,
)
from vidmod_core.plan import Part, Plan, Stream, digest, file_digest

Streams = dict[Stream, Any]


@dataclass(frozen=True)
class Step:
    """The wanted streams' new rows, once a track has been read up to `end_seconds`.

    The streams of the other medium are empty.
    """

    rows: Streams
    end_seconds: float
    track: int = 0
    medium: Medium = "picture"
    is_incidental: bool = False


Steps = Generator[Step, None, None]


@dataclass
class _Track:
    """How far one track of one file has come through the stages."""

    number: int = 0
    medium: Medium = "picture"
    is_incidental: bool = False
    end_seconds: float = 0.0
    rows: Streams = field(default_factory=dict)  # of the window that is being described
    aggregations: dict[str, Aggregation] = field(default_factory=dict)  # by stage
    last_inputs: dict[str, list[Any]] = field(default_factory=dict)  # for stages that look back

    @classmethod
    def of(cls, window: Window) -> "_Track":
        return cls(window.track, window.medium, window.is_incidental)

    def step(self, wanted: Collection[Stream]) -> Step:
        rows = {s: self.rows[s] if s in self.rows else _nothing(s) for s in wanted}
        self.rows = {}
        return Step(rows, self.end_seconds, self.number, self.medium, self.is_incidental)


class Pipeline:
    """Builds each component on first use, and keeps it. Safe to use from many threads."""

    def __init__(self, plan: Plan, lock: AbstractContextManager[Any] | None = None) -> None:
        """The components that are not thread-safe take turns by `lock`."""
        self.plan, self._lock = plan, lock or threading.RLock()
        self.decoder = IsolatedDecoder(plan.decoder, plan.deployment.limits)
        self._built: dict[int, Any] = {}
        self._only_read = only_read(plan)

    @cached_property
    def identity(self) -> str:
        """A digest of the whole deployment, with its defaults and the content of its weights."""
        versions = [part.component.version for part in self.plan.parts]
        return digest([self.plan.document(lambda _, weights: file_digest(weights)), versions])

    def load(self, wanted: Collection[Stream], matchers: Iterable[str] = ()) -> None:
        """Build these matchers and the stages behind these streams, or raise what prevents it."""
        sources = {stream.source for stream in self.plan.upstream(wanted)}
        stages = [stage.part for name, stage in self.plan.stages.items() if name in sources]
        for part in [*stages, *(self.plan.matchers[name] for name in matchers)]:
            self._component(part)

    @contextmanager
    def using(self, part: Part) -> Iterator[Any]:
        """A component, for calls whose errors name it."""
        with calling(part, self._lock):
            yield self._component(part)

    def match(
        self, matcher: str, query: Inputs, items: Sequence[Inputs]
    ) -> Sequence[Sequence[Segment]]:
        check_deadline()
        part = self.plan.matchers[matcher]
        with self.using(part) as component:
            return segments_of(component.match(query, items), len(items), part)

    def samplings(self, wanted: Collection[Stream], seed: int | None = None) -> dict[str, Sampling]:
        """`seed` places the samples of an upload that is checked."""
        names = {stream.source for stream in self.plan.upstream(wanted)}
        return {name: s for name, s in samplings_of(self.plan, seed).items() if name in names}

    def sounds(self, wanted: Collection[Stream]) -> dict[str, SoundSampling]:
        names = {stream.source for stream in self.plan.upstream(wanted)}
        return {name: s for name, s in self.plan.deployment.sounds.items() if name in names}

    def decode(
        self, file: BinaryIO, wanted: Collection[Stream], seed: int | None = None
    ) -> Generator[Window, None, None]:
        samplings, seconds = self.samplings(wanted, seed), self.plan.deployment.window_seconds
        return self.decoder.decode(file, samplings, seconds, sounds=self.sounds(wanted))

    def read(self, file: BinaryIO, wanted: Collection[Stream]) -> Steps:
        """Decode and describe a file. A MediaError comes after all that could be read."""
        with closing(self.decode(file, wanted)) as windows:
            yield from self.run(windows, wanted)

    def run(self, windows: Iterable[Window], wanted: Collection[Stream]) -> Steps:
        """Describe the windows of one file."""
        needed, failure = self.plan.upstream(wanted), None
        tracks: dict[tuple[Medium, int], _Track] = {}
        try:
            for window in windows:
                track = tracks.setdefault((window.medium, window.track), _Track.of(window))
                self._describe([(track, window)], needed)
                yield track.step(wanted)
        except MediaError as error:
            failure = error
        for track in tracks.values():
            yield from self._finish(track, needed, wanted)
        if failure:
            raise failure

    def run_together(
        self, windows: Sequence[Window], wanted: Collection[Stream]
    ) -> list[list[Step]]:
        """Describe several tracks of one window each, in batches that span them."""
        needed, tracks = self.plan.upstream(wanted), [_Track.of(window) for window in windows]
        self._describe(list(zip(tracks, windows, strict=True)), needed)
        return [[track.step(wanted), *self._finish(track, needed, wanted)] for track in tracks]

    def read_text(self, text: str, wanted: Collection[Stream]) -> Streams:
        track = _Track()
        self._advance([track], self.plan.upstream(wanted, text=True), is_last=True, text=text)
        return track.step(wanted).rows

    def _describe(self, work: Sequence[tuple[_Track, Window]], needed: Collection[Stream]) -> None:
        for track, window in work:
            frames = {n: f if n in self._only_read else shown(f) for n, f in window.frames.items()}
            sampled = *frames.items(), *window.sounds.items()
            track.rows = {self.plan.streams[name]: rows for name, rows in sampled}
            track.end_seconds = window.end_seconds
        self._advance([track for track, _ in work], needed, is_last=False)

    def _finish(
        self, track: _Track, needed: Collection[Stream], wanted: Collection[Stream]
    ) -> Steps:
        """Yield the rows that aggregators have held back until the end of a track."""
        if track.aggregations:
            self._advance([track], needed, is_last=True)
            yield track.step(wanted)

    def _advance(
        self,
        tracks: Sequence[_Track],
        needed: Collection[Stream],
        *,
        is_last: bool,
        text: str | None = None,
    ) -> None:
        """Add every needed stream to each track's rows, which start as one window's frames."""
        for name, stage in self.plan.stages.items():
            outputs = {stream.output: stream for stream in needed if stream.source == name}
            if not outputs:
                continue
            check_deadline()
            part, made = stage.part, list[list[object]]()
            inputs = [[track.rows.get(stream, ()) for stream in stage.inputs] for track in tracks]
            with calling(part, self._lock):
                if text is not None and part.component.reads_text:
                    made = [[self._component(part).encode_text(text, set(outputs))]]
                elif part.kind == "encoder":
                    made = self._encode(name, tracks, inputs, set(outputs))
                else:
                    for track, given in zip(tracks, inputs, strict=True):
                        made.append(self._aggregate(name, track, given, set(outputs), is_last))
            for track, given, results in zip(tracks, inputs, made, strict=True):
                for stream in outputs.values():
                    parts = [stamped(result, stream, part) for result in results]
                    rows = join(parts) if parts else _nothing(stream)
                    if part.component.looks_back and len(given[0]):
                        rows = rows[rows.starts >= given[0].starts[0]]
                    track.rows[stream] = rows

    def _encode(
        self, name: str, tracks: Sequence[_Track], inputs: Sequence[Inputs], outputs: set[str]
    ) -> list[list[object]]:
        """For each track, a list with what the encoder gave, which is empty if it had no rows."""
        part = self.plan.stages[name].part
        batch = {place: given for place, given in enumerate(inputs) if len(given[0])}
        if not batch:
            return [[] for _ in tracks]
        if part.component.looks_back:
            batch = {p: _after_last_rows(tracks[p], name, given) for p, given in batch.items()}
        encoder, windows = self._component(part), list(batch.values())
        if len(windows) > 1 and hasattr(encoder, "encode_many"):
            made = outputs_of_batch(encoder.encode_many(windows, outputs), len(windows), part)
        else:
            made = [encoder.encode(window, outputs) for window in windows]
        by_place = dict(zip(batch, made, strict=True))
        return [[by_place[place]] if place in batch else [] for place in range(len(tracks))]

    def _aggregate(
        self, name: str, track: _Track, inputs: Inputs, outputs: set[str], is_last: bool
    ) -> list[object]:
        made: list[object] = []
        if len(inputs[0]):
            if name not in track.aggregations:
                aggregator = self._component(self.plan.stages[name].part)
                is_selective = hasattr(aggregator, "begin_for")
                begun = aggregator.begin_for(outputs) if is_selective else aggregator.begin()
                track.aggregations[name] = begun
            made.append(track.aggregations[name].push(inputs))
        if is_last and name in track.aggregations:
            made.append(track.aggregations[name].finish())
        return made

    def _component(self, part: Part) -> Any:
        if id(part) not in self._built:
            with self._lock, calling(part, self._lock):
                if id(part) not in self._built:
                    self._built[id(part)] = part.build()
        return self._built[id(part)]


def gather(steps: Iterable[Step], wanted: Collection[Stream]) -> Streams:
    """All the rows of one track at once."""
    taken = list(steps)
    return {stream: join([_nothing(stream), *(s.rows[stream] for s in taken)]) for stream in wanted}


def gather_tracks(steps: Iterable[Step], wanted: Collection[Stream]) -> list[Streams]:
    """All the rows of each track of a file."""
    by_track = defaultdict(list)
    for step in steps:
        by_track[step.medium, step.track].append(step)
    return [gather(of_track, wanted) for of_track in by_track.values()]


def join(parts: list[Any]) -> Any:
    return type(parts[0]).join(parts)


def shown(frames: Frames) -> Frames:
    """Drop the blank frames. They look alike in every video, so no stage may see one."""
    return frames[np.array([not is_flat(image) for image in frames.images], bool)]


def _after_last_rows(track: _Track, stage: str, inputs: Inputs) -> Inputs:
    """Put the last moment of the window before in front of these inputs, and keep their own."""
    before = track.last_inputs.get(stage)
    track.last_inputs[stage] = [rows[rows.starts >= inputs[0].starts[-1]] for rows in inputs]
    return [join(list(pair)) for pair in zip(before, inputs, strict=True)] if before else inputs


def _nothing(stream: Stream) -> Rows:
    if stream.kind in ("frames", "grey"):
        return Frames.of([], [], [])
    if stream.kind == "sound":
        return Sound.of(np.zeros(0), SoundSampling().rate_hz)
    return Detections.of([], [], []) if stream.kind == "detections" else Embeddings.empty()
