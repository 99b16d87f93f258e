"""Running a component's trainer on the user's footage, and saving what it learned."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike, choose_plan
from vidmod.media.sources import PathLike, as_text
from vidmod.media.walk import Entry, walk
from vidmod.pipeline.stages import Pipeline
from vidmod.tables.captions import read_captions
from vidmod.training.cache import Cache, write_tensors
from vidmod.training.training_data import Use, Workbench
from vidmod_core import Options, Trained, Training, TrainingError
from vidmod_core.backbones import METADATA_KEY, backbones_under
from vidmod_core.components import import_target
from vidmod_core.deployment import problems_in
from vidmod_core.errors import suggest
from vidmod_core.extras import missing_extra
from vidmod_core.plan import Plan, digest
from vidmod_core.registry import Registry

CACHE_NAME = "vidmod-cache"
log = logging.getLogger(__name__)


def train(
    component: str,
    paths: Sequence[PathLike],
    out: PathLike,
    *,
    captions: PathLike | None = None,
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    cache: PathLike | None = None,
    track: Track = untracked,
) -> Trained:
    """Train a component as a deployment uses it, and write its weights.

    Features and checkpoints go to `cache`, by default a folder beside `out`. After an
    interruption, the same call goes on from there.
    """
    target, training = Path(out), _training_of(component, Registry())
    chosen = _settings_of(training, settings or {})
    if training.needs_captions != (captions is not None):
        raise TrainingError(
            f'"{component}" needs --captions FILE: a CSV with the columns video and caption.'
            if training.needs_captions
            else f'"{component}" reads no captions. Leave them out.'
        )
    if target.exists() or not target.parent.is_dir():
        raise TrainingError(f"{target} exists, or its folder does not. Name a new file.")
    if preset is None and deployment is None:
        preset = training.preset
    pipeline = Pipeline(choose_plan(preset, deployment))
    use = Use.of(component, pipeline.plan)
    _require_inputs(use, pipeline.plan)
    folder = Path(cache) if cache else target.with_name(CACHE_NAME)
    entries = _entries(paths, pipeline, folder)
    lines = read_captions(Path(captions), entries) if captions else []

    files = [entry.path for entry in entries]
    job = [
        use.identity(),
        chosen.model_dump(mode="json"),
        seed,
        [(as_text(f.absolute()), f.stat().st_size, f.stat().st_mtime_ns) for f in files],
        [(as_text(line.file.absolute()), line.text, line.span) for line in lines],
    ]
    kept = Cache(folder, digest(job))
    workshop = Workbench(files, lines, seed, pipeline, use, kept, track)
    trained: Trained = import_target(training.target, str(use.part))(workshop, chosen)
    card = {
        "component": component,
        "settings": chosen.model_dump_json(),
        "figures": json.dumps(dict(trained.figures)),
        "untrained": json.dumps(dict(trained.untrained)),
    }
    # A matcher of items learns from similarities, whatever made them.
    if use.part.kind != "matcher" or use.part.component.judges:
        card[METADATA_KEY] = json.dumps(backbones_under(use.part, use.item_streams))
    write_tensors(target, trained.tensors, card)
    kept.drop_checkpoints()
    return trained


def _training_of(component: str, registry: Registry) -> Training:
    for offer in registry.offers:
        if offer.component.name == component and (training := offer.component.training):
            if lack := missing_extra(offer.package, training.extra or offer.component.extra):
                raise TrainingError(f'training "{component}" {lack}')
            return training
    trainable = [offer.component.name for offer in registry.offers if offer.component.training]
    raise TrainingError(f'"{component}" has no trainer ({suggest(component, trainable)}).')


def _require_inputs(use: Use, plan: Plan) -> None:
    """The stages before the component must be able to run. It and later ones need not."""
    for part in plan.parts_behind([*use.item_streams, *use.query_streams]):
        if part.obstacle:
            raise TrainingError(part.obstacle)


def _settings_of(training: Training, settings: Mapping[str, Any]) -> Options:
    try:
        return training.settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(training.settings.model_fields)
        raise TrainingError("; ".join(problems_in(error)) + f" (settings: {known})") from error


def _entries(paths: Sequence[PathLike], pipeline: Pipeline, cache: Path) -> list[Entry]:
    """List each file once. A file listed twice could be both held out and learned from."""
    named, entries = {Path(path) for path in paths}, {}
    for entry in walk(paths, pipeline.decoder, without=cache).entries:
        if not entry.error and entry.path.exists():
            entries[entry.path.absolute()] = entry
            continue
        problem = f"{entry.name}: {entry.error or 'not found. Check the path.'}"
        if entry.path in named:
            raise TrainingError(problem)
        log.warning("left out %s", problem)
    return list(entries.values())
