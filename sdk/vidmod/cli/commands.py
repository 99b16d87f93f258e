"""Every command, under its name."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli import (
    adding,
    banks,
    checking,
    components,
    evaluating,
    items,
    policies,
    policy_trial,
    searching,
    serving,
    sharing,
    stores,
    training,
)
from vidmod.cli.terminal import reporting

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode="markdown")


@app.callback()
def _store(
    context: typer.Context,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default $VIDMOD_STORE, else ./vidmod-store."),
    ] = None,
) -> None:
    """Find edited, partial copies of known videos, and search video by text, image or video.

    Start with `vidmod add known/`, then `vidmod check uploads/`.
    """
    context.obj = store


_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Questions": {
        "check": checking.check,
        "watch": checking.watch,
        "rescan": checking.rescan,
        "search": searching.search,
    },
    "Banks": {
        "add": adding.add,
        "list": items.list_items,
        "edit": items.edit,
        "remove": items.remove,
        "disable": items.disable,
        "enable": items.enable,
        "exclude": items.exclude,
        "bank": banks.bank,
    },
    "Sharing": {"export": sharing.export, "import": sharing.import_, "hash": sharing.hash_},
    "The store": {
        "init": stores.init,
        "info": stores.info,
        "reindex": stores.reindex,
        "backup": stores.backup,
        "migrate": stores.migrate,
    },
    "Components": {
        "plugins": components.plugins,
        "validate": components.validate,
        "schema": components.schema,
        "models": components.models,
        "train": training.train,
        "evaluate": evaluating.evaluate,
    },
}
for _panel, _commands in _COMMANDS.items():
    for _name, _command in _commands.items():
        app.command(_name, rich_help_panel=_panel)(reporting(_command))
app.command("serve", rich_help_panel="Service")(reporting(serving.serve))


def _add_group(name: str, panel: str, about: str, commands: dict[str, Callable[..., None]]) -> None:
    group = typer.Typer(no_args_is_help=True, help=about)
    app.add_typer(group, name=name, rich_help_panel=panel)
    for word, command in commands.items():
        group.command(word)(reporting(command))


_add_group(
    "policy",
    "Policies",
    "Flag what was never banked, by rules of your own.",
    {
        "set": policies.set_policy,
        "load": policies.load,
        "list": policies.list_policies,
        "remove": policies.remove,
        "test": policy_trial.try_out,
    },
)
_add_group(
    "token",
    "Service",
    "Say who may use the service.",
    {"add": serving.add_token, "list": serving.list_tokens, "revoke": serving.revoke_token},
)
