"""Lists what users of vidmod may rely on, as one line of text for each name."""

import inspect
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import get_args

import typer.main
from pydantic import BaseModel

import vidmod
from vidmod.cli.commands import app
from vidmod.deployments.presets import PRESETS
from vidmod_core import RowKind
from vidmod_core.registry import Registry

MODULES = {
    "vidmod": None,
    "vidmod.evaluation": None,
    "vidmod.training": ["train"],
    "vidmod_core": None,
    "vidmod_core.testing": None,
    "vidmod_plugins.kit.devices": ["Placement", "to_unit"],
    "vidmod_plugins.kit.edits": None,
    "vidmod_plugins.kit.heads": None,
    "vidmod_plugins.kit.jitter": None,
    "vidmod_plugins.kit.models": ["loading", "model_file", "model_source"],
    "vidmod_plugins.kit.optimising": ["Step", "optimise"],
    "vidmod_plugins.kit.weights": ["load_weights"],
}


def public_names():
    return sorted({*_python(), *_commands(), *_components(), *_deployments()})


def recipe_digests(folder):
    """For each preset, the digest of each stream that it stores. `folder` takes a store of each."""
    digests = {}
    for preset in PRESETS:
        with vidmod.open(folder / preset) as store:
            store.init(preset=preset)
            digests[preset] = {stream.key: stream.recipe for stream in store.plan.stored}
    return digests


def _python():
    for path, names in MODULES.items():
        module = import_module(path)
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == path]
        for name in names or getattr(module, "__all__", own):
            if not name.startswith("_"):
                yield from _members(f"{path}.{name}", getattr(module, name))
    yield from (f"row kind {kind}" for kind in get_args(RowKind))


def _members(name, value):
    yield name
    if inspect.isroutine(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            is_by_place = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({parameter.name}{f' at {place}' if is_by_place else ''})"
    elif inspect.isclass(value):
        if issubclass(value, BaseModel):
            yield from (f"{name}.{field}" for field in value.model_fields)
        if is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in fields(value))
        for owner in value.__mro__:
            for member in vars(owner) if owner.__module__.startswith("vidmod") else ():
                if not member.startswith(("_", "model_")):
                    yield from _members(f"{name}.{member}", getattr(value, member))


def _commands():
    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        yield f"command {name}"
        for parameter in command.params:
            if parameter.param_type_name == "option":
                yield from (
                    f"command {name} {f}" for f in parameter.opts + parameter.secondary_opts
                )


def _components():
    for offer in Registry().offers:
        component = offer.component
        if component.target.startswith("vidmod_plugins."):
            title = f"{offer.kind} {component.name}"
            yield title
            yield from (f"{title} option {name}" for name in component.options.model_fields)
            yield from (f"{title} output {name}" for name in component.gives)
            for name in component.training.settings.model_fields if component.training else ():
                yield f"{title} setting {name}"


def _deployments():
    for name, table in vidmod.Deployment.model_json_schema()["$defs"].items():
        yield from (f"deployment {name}.{key}" for key in table.get("properties", ()))
    for preset, path in PRESETS.items():
        deployment = vidmod.validate(path)
        for table in ("samplings", "encoders", "aggregators", "indexes", "matchers", "lanes"):
            yield from (f"preset {preset} {table}.{name}" for name in getattr(deployment, table))
        # A file that extends a preset may give its index this name, and every lane then uses it.
        renamed = vidmod.validate({"extends": preset, "indexes": {"milvus": {}}})
        if {lane.index for lane in renamed.lanes.values()} == {"milvus"}:
            yield f"preset {preset} indexes.milvus"
