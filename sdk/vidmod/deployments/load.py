"""From a preset's name, a TOML file or a Python value to a checked plan."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vidmod.deployments.presets import PRESETS
from vidmod.media.sources import PathLike
from vidmod_core import DeploymentError
from vidmod_core.deployment import Deployment
from vidmod_core.errors import suggest
from vidmod_core.plan import Plan
from vidmod_core.registry import Registry
from vidmod_core.wiring import wire

DeploymentLike = PathLike | Mapping[str, Any] | Deployment
"""A TOML file, a mapping with the same keys, or a `Deployment`."""

_MOST_BYTES = 1 << 20


def validate(deployment: DeploymentLike) -> Deployment:
    """Check a deployment without loading a model or opening a video.

    Returns it with every default written out, or raises DeploymentError with every mistake by its
    key path.
    """
    plan = choose_plan(None, deployment)
    return Deployment.model_validate(plan.document(lambda _, weights: str(weights)))


def choose_plan(preset: str | None = None, deployment: DeploymentLike | None = None) -> Plan:
    """The plan of a deployment or of a preset; with neither, of `default`."""
    if deployment is None:
        deployment = _preset("default" if preset is None else preset)
    elif preset is not None:
        raise DeploymentError("give a preset or a deployment, not both.")
    if isinstance(deployment, str | os.PathLike):
        path = Path(deployment)
        document, folder, name = _read(path), path.parent, str(path)
    elif not isinstance(deployment, Mapping | Deployment):
        raise DeploymentError("a deployment is a TOML file's path, a mapping or a Deployment.")
    else:
        document, folder, name = _plain(deployment), Path(), "the deployment"
    if (base := document.pop("extends", None)) is not None:
        document = _merged(_read(_preset(str(base))), document)
    return wire(document, Registry(), folder, name)


def _preset(name: str) -> Path:
    if name not in PRESETS:
        raise DeploymentError(f'no preset named "{name}" ({suggest(name, PRESETS)}).')
    return PRESETS[name]


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise DeploymentError(f"{path} is over 1 MB. Name a deployment file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DeploymentError(f"{path}: {error.strerror}. Name a deployment file.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise DeploymentError(f"{path}: not TOML in UTF-8: {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, exclude_unset=True)
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, Mapping) else value


def _merged(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge. `false` removes one, and another `use` starts one afresh."""
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        if isinstance(old, dict) and value is False:
            del merged[key]
        elif isinstance(old, dict) and isinstance(value, Mapping):
            is_same = value.get("use", old.get("use")) == old.get("use")
            merged[key] = _merged(old, value) if is_same else value
        else:
            merged[key] = value
    return merged
