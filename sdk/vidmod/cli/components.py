"""The commands `plugins`, `validate`, `schema` and `models`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.cli import terminal
from vidmod.cli.arguments import DeploymentFile, Json, Preset
from vidmod.deployments.describe import Description, SchemaName, describe_all, json_schema
from vidmod_core.errors import suggest
from vidmod_core.registry import Registry


def plugins(
    name: Annotated[str | None, typer.Argument(help="Show this component in full.")] = None,
    as_json: Json = False,
) -> None:
    """List the installed components, or show one's options, inputs, outputs and weights card.

    Example: `vidmod plugins verify`

    Exits 0, or 2 if the list has a broken plugin or two that claim one name.
    """
    registry = Registry()
    known, problems = describe_all(registry), registry.problems()
    found = [c for c in known if name in (None, c.name)] or [c for c in known if c.plugin == name]
    if name is not None:
        unknown = f'no component named "{name}" ({suggest(name, {c.name for c in known})}).'
        problems = [p for p in problems if f'"{name}"' in p] if found else [unknown, *problems]
    for component in found if as_json or name else ():
        terminal.print_json(component) if as_json else _show(component)
    if not (as_json or name):
        rows = [(c.kind, c.name, c.plugin, "yes" if c.trainable else "", c.summary) for c in found]
        terminal.print_table(["kind", "name", "plugin", "trainable", "summary"], rows)
    for problem in problems:
        terminal.complain(problem)
    raise typer.Exit(terminal.FAILED if problems else 0)


def _show(component: Description) -> None:
    facts = {"plugin": component.plugin, "summary": component.summary, **component.wiring()}
    terminal.print_table([component.kind, component.name], facts.items())
    for title, options in (("option", component.options), ("training setting", component.settings)):
        if options:
            print()
            cells = [
                (o.name, "required" if o.required else json.dumps(o.default), o.description)
                for o in options
            ]
            terminal.print_table([title, "default", ""], cells)
    card = ["", "weights card", *component.card.splitlines()] if component.card else []
    print(*map(printable, card), "", sep="\n")


def validate(file: Annotated[Path, typer.Argument(help="A deployment in TOML.")]) -> None:
    """Check a deployment, without loading a model or opening a video.

    Exits 0, or 2 with every mistake by its key path.
    """
    lanes = vidmod.validate(file).lanes.values()
    answers = dict.fromkeys(question for lane in lanes for question in lane.answers)
    print(printable(f"{file} is sound, and answers: {', '.join(answers)}"))


def schema(name: Annotated[SchemaName, typer.Argument(help="`deployment` or `results`.")]) -> None:
    """Print the JSON Schema of a deployment file, or of the results that `--json` prints."""
    print(json.dumps(json_schema(name), indent=1))


def models(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to put them.")],
    preset: Preset = None,
    deployment: DeploymentFile = None,
) -> None:
    """Download the pretrained models of the store, or of a preset or deployment.

    On a machine with no network, set VIDMOD_MODELS to a copy of the folder.

    Example: `vidmod models models/ --preset wechat`
    """
    own = vidmod.open(context.obj).path / "deployment.toml"
    if preset is None and deployment is None and own.is_file():
        deployment = own
    with terminal.progress_bars() as bars:
        names = vidmod.fetch_models(folder, preset=preset, deployment=deployment, track=bars.track)
    terminal.say(f"{folder} holds {', '.join(names) or 'nothing, since no model is needed'}")
