"""Filling a folder with the pretrained models that a deployment needs."""

import filecmp
from fnmatch import fnmatch
from pathlib import Path

from vidmod._support.atomic_write import copy_whole, replacing
from vidmod._support.progress import Track, untracked
from vidmod.deployments.load import DeploymentLike, choose_plan
from vidmod.media.sources import PathLike
from vidmod_core import HubModel, ModelError


def fetch_models(
    folder: PathLike,
    *,
    preset: str | None = None,
    deployment: DeploymentLike | None = None,
    track: Track = untracked,
) -> list[str]:
    """Download a deployment's models, for $VIDMOD_MODELS on a machine with no network.

    Each is fetched at the revision that the deployment uses. Returns the models' names.
    """
    import huggingface_hub as hub

    plan = choose_plan(preset, deployment)
    # A reader whose extra is not installed is left out, since no policy can use it.
    read = plan.named(name for one in plan.deployment.labellers.values() for name in one.input)
    idle = [part for part in plan.parts_behind(set(read) - set(plan.stored)) if part.obstacle]
    parts = (part for part in plan.parts if part not in idle)
    models = list(dict.fromkeys(model for part in parts for model in part.options.hub_models()))
    names = [model.name for model in models]
    for name in names:
        if len({model.revision for model in models if model.name == name}) > 1:
            raise ModelError(f'a folder holds one revision of "{name}", and two are in use.')
    for model in track(models, "fetching", len(models)):
        try:
            listed = hub.list_repo_files(model.name, revision=model.revision)
            for file in listed:
                if any(fnmatch(file, pattern) for pattern in model.files):
                    cached = hub.hf_hub_download(model.name, file, revision=model.revision)
                    _copy(Path(cached), Path(folder, model.name, file))
            with replacing(Path(folder, model.name, HubModel.REVISION_FILE)) as record:
                record.write(f"{model.revision}\n".encode())
        except Exception as error:  # the hub and HTTP libraries share no base class
            reason = str(error).strip().partition("\n")[0]
            raise ModelError(f'cannot fetch "{model.name}": {reason}') from error
    return names


def _copy(source: Path, target: Path) -> None:
    if not (target.is_file() and filecmp.cmp(source, target)):
        copy_whole(source, target)
