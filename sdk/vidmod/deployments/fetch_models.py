"""Filling a folder with the pretrained models that a deployment needs."""

import filecmp
from fnmatch import fnmatch
from pathlib import Path

from vidmod._support.atomic_write import copy_whole
from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike, choose_plan
from vidmod.media.sources import PathLike
from vidmod_core import ModelError


def fetch_models(
    folder: PathLike,
    *,
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    track: Track = untracked,
) -> list[str]:
    """Download a deployment's models, for $VIDMOD_MODELS on a machine with no network.

    What is there already is not fetched again. Returns their names.
    """
    import huggingface_hub as hub

    plan = choose_plan(preset, deployment)
    models = list(dict.fromkeys(m for part in plan.parts for m in part.options.hub_models()))
    for model in track(models, "fetching", len(models)):
        try:
            listed = hub.list_repo_files(model.name, revision=model.revision)
            for file in listed:
                if any(fnmatch(file, pattern) for pattern in model.files):
                    cached = hub.hf_hub_download(model.name, file, revision=model.revision)
                    _copy(Path(cached), Path(folder, model.name, file))
        except Exception as error:  # the hub and HTTP libraries share no base class
            reason = str(error).strip().partition("\n")[0]
            raise ModelError(f'cannot fetch "{model.name}": {reason}') from error
    return [model.name for model in models]


def _copy(source: Path, target: Path) -> None:
    if not (target.is_file() and filecmp.cmp(source, target)):
        copy_whole(source, target)
