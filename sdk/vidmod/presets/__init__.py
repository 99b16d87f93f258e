"""The deployments that ship with vidmod."""

from pathlib import Path

from vidmod.sources import PathLike
from vidmod_core import DeploymentError
from vidmod_core.errors import suggest
from vidmod_core.plan import Plan
from vidmod_core.registry import Registry
from vidmod_core.wiring import load_plan

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def choose_plan(preset: str | None, deployment: PathLike | None, registry: Registry) -> Plan:
    """The plan of a deployment file or of a preset; with neither, of `default`."""
    if deployment is not None:
        if preset is not None:
            raise DeploymentError("give a preset or a deployment file, not both.")
        return load_plan(Path(deployment), registry)
    name = "default" if preset is None else preset
    if name not in PRESETS:
        raise DeploymentError(f'no preset named "{name}" ({suggest(name, PRESETS)}).')
    return load_plan(PRESETS[name], registry)
