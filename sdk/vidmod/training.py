"""Running a component's trainer on the user's footage, and saving what it learned."""

import json
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pydantic import ValidationError
from safetensors.numpy import save

from vidmod.pipeline import Pipeline, gather
from vidmod.presets import choose_plan
from vidmod.progress import Track, untracked
from vidmod.sources import PathLike, open_source, walk
from vidmod_core import (
    Array,
    Frames,
    Inputs,
    MediaError,
    Sampling,
    Trained,
    TrainingError,
    Window,
    is_flat,
)
from vidmod_core.components import import_target
from vidmod_core.deployment import problems_in
from vidmod_core.errors import suggest
from vidmod_core.plan import Part, Plan, Stream
from vidmod_core.registry import Registry

T = TypeVar("T")
log = logging.getLogger(__name__)


def train(
    component: str,
    paths: Sequence[PathLike],
    out: PathLike,
    *,
    preset: str | None = None,
    deployment: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    track: Track = untracked,
) -> Mapping[str, float]:
    """Train a component as a deployment uses it, write its weights, and return its figures."""
    registry, target = Registry(), Path(out)
    offers = {
        o.component.name: o.component.training for o in registry.offers if o.component.training
    }
    if component not in offers:
        raise TrainingError(f'"{component}" has no trainer ({suggest(component, offers)}).')
    training = offers[component]
    try:
        chosen = training.settings.model_validate(settings or {})
    except ValidationError as error:
        known = ", ".join(training.settings.model_fields)
        raise TrainingError("; ".join(problems_in(error)) + f" (settings: {known})") from error
    if target.exists() or not target.parent.is_dir():
        raise TrainingError(f"{target} exists, or its folder does not. Name a new file.")
    if preset is None and deployment is None:
        preset = training.preset
    pipeline = Pipeline(choose_plan(preset, deployment, registry))
    entries = walk(paths, pipeline.decoder).entries
    for entry in entries:
        if entry.error or not entry.path.exists():
            raise TrainingError(f"{entry.name}: {entry.error or 'not found. Check the path.'}")
    files = [entry.path for entry in entries]
    workshop = _Workshop(files, seed, pipeline, *_use_of(component, pipeline.plan), track)
    trained: Trained = import_target(training.target, component)(workshop, chosen)
    card = {
        "component": component,
        "settings": chosen.model_dump_json(),
        "figures": json.dumps(dict(trained.figures)),
    }
    target.write_bytes(save({k: np.array(v, order="C") for k, v in trained.tensors.items()}, card))
    return trained.figures


def _use_of(component: str, plan: Plan) -> tuple[Part, list[Stream], list[Stream]]:
    """The part that uses a component, and what it reads of an item and of a query."""
    for stage in plan.stages.values():
        if stage.part.component.name == component:
            return stage.part, list(stage.inputs), list(stage.inputs)
    for name, part in plan.matchers.items():
        if part.component.name == component:
            choice = plan.deployment.matchers[name]
            return part, plan.named(choice.input), plan.named(choice.query_input)
    raise TrainingError(f'the deployment does not use "{component}". Name one that does.')


@dataclass(frozen=True)
class _Workshop:
    files: Sequence[Path]
    seed: int
    pipeline: Pipeline
    part: Part
    item_streams: list[Stream]
    query_streams: list[Stream]
    tracker: Track

    @property
    def options(self) -> Any:
        return self.part.options

    def read(self, file: Path, sampling: Sampling, seconds: float) -> Frames:
        try:
            with open_source(file) as opened:
                window = next(self.pipeline.decoder.decode(opened, {"frames": sampling}, seconds))
        except MediaError as error:
            log.warning("left out %s: %s", file, error)
            return Frames.of([], [], [])
        frames = window.frames["frames"]
        return frames[np.array([not is_flat(image) for image in frames.images], bool)]

    def inputs(self, frames: Frames, *, as_query: bool = False) -> Inputs:
        wanted = self.query_streams if as_query else self.item_streams
        sampled = {n: _resampled(frames, s) for n, s in self.pipeline.samplings(wanted).items()}
        rows = gather(self.pipeline.run([Window(sampled, frames.ends[-1])], wanted), wanted)
        return [rows[stream] for stream in wanted]

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        return iter(self.tracker(steps, label, total))


def _resampled(frames: Frames, sampling: Sampling) -> Frames:
    """What the decoder would give for a video of these frames."""
    ticks = np.array([sampling.tick(seconds) for seconds in frames.starts])
    is_sampled = np.diff(ticks, prepend=-math.inf) > 0
    images = [_scaled(image, sampling) for image in frames.images[is_sampled]]
    ends = np.minimum((ticks[is_sampled] + 1) / sampling.fps, frames.ends[-1])
    return Frames.of(images, frames.starts[is_sampled], ends)


def _scaled(image: Array, sampling: Sampling) -> Array:
    picture = Image.fromarray(image).convert("L" if sampling.grey else "RGB")
    return np.asarray(picture.resize(sampling.fit(*picture.size), Image.Resampling.BOX))
