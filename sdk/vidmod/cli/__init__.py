"""The command line: it parses, calls the SDK and prints."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli import banking, checking, evaluating, extending, searching
from vidmod.cli.process import tune_process
from vidmod.cli.terminal import Messages, reporting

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


_COMMANDS: dict[str, Callable[..., None]] = {
    "init": banking.init,
    "add": banking.add,
    "check": checking.check,
    "search": searching.search,
    "list": banking.list_items,
    "remove": banking.remove,
    "plugins": extending.plugins,
    "train": extending.train,
    "evaluate": evaluating.evaluate,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(reporting(_command))


def main() -> None:
    tune_process()
    logging.getLogger("vidmod").addHandler(Messages())
    logging.getLogger("vidmod.training").setLevel(logging.INFO)
    app()
