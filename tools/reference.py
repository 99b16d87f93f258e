"""Generate the pages of docs/reference from the code. A test checks that they are current."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import typer.main
from api_reference import api_pages

from vidmod.cli.commands import app
from vidmod.deployments.describe import Option, SchemaName, describe_all, json_schema
from vidmod_core.registry import Registry

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by tools/reference.py. -->\n"


def pages() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    schemas = {name: json_schema(name) for name in get_args(SchemaName)}
    return {
        FOLDER / "cli.md": "\n".join(_commands()),
        FOLDER / "components.md": "\n".join(_components()),
        **{FOLDER / name: f"{NOTICE}\n{text}" for name, text in api_pages().items()},
        **{FOLDER / f"{n}.schema.json": json.dumps(s, indent=1) + "\n" for n, s in schemas.items()},
    }


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    yield f"{NOTICE}\n# Command line\n"
    commands = {"": group}
    for name, command in group.commands.items():
        inner = getattr(command, "commands", {})
        commands |= {f"{name} {word}": one for word, one in inner.items()} or {name: command}
    for name, command in commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        words = [
            p.metavar or (n if p.required else f"[{n}]") for p in arguments if (n := p.name.upper())
        ]
        usage = " ".join([name, *words, "[OPTIONS]"] if name else ["[--store DIR] COMMAND"])
        yield f"## {name or 'vidmod'}\n\n```text\nvidmod {usage}\n```\n\n{command.help}\n"
        labels = dict(zip(arguments, words, strict=True))
        rows = [
            (f"`{labels.get(p) or _flag(p)}`", _default(p), p.help or "") for p in command.params
        ]
        yield from _table("Parameter", rows)


def _flag(option: Any) -> str:
    value = "" if option.is_flag else option.metavar or option.name.upper()
    return f"{' / '.join([*option.opts, *option.secondary_opts])} {value}".strip()


def _default(parameter: Any) -> str:
    return (
        "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"
    )


def _components() -> Iterator[str]:
    yield f"{NOTICE}\n# Components\n"
    yield "`vidmod plugins NAME` shows the same facts for any component that is installed.\n"
    registry, previous_kind = Registry(), None
    registry.offers = [
        o for o in registry.offers if o.component.target.startswith("vidmod_plugins.")
    ]
    for component in describe_all(registry):
        if component.kind != previous_kind:
            yield "## Indexes\n" if component.kind == "index" else f"## {component.kind.title()}s\n"
        previous_kind = component.kind
        yield f"### `{component.name}`\n\n{component.summary}\n"
        if facts := [f"{fact}: {text}." for fact, text in component.wiring().items()]:
            yield " ".join(fact[0].upper() + fact[1:] for fact in facts) + "\n"
        yield from _options("Option", component.options)
        yield from _options("Training setting", component.settings)
        if component.card:
            yield f"Weights card:\n\n{component.card}"


def _options(title: str, options: Sequence[Option]) -> Iterator[str]:
    return _table(
        title, [(f"`{o.name}`", f"`{json.dumps(o.default)}`", o.description) for o in options]
    )


def _table(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"| {title} | Default | |\n|---|---|---|"
        yield "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
