"""init, add, list and remove."""

from collections import Counter
from typing import Annotated

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Bank, DeploymentFile, Json, Paths, Preset, entries_of


def init(context: typer.Context, preset: Preset = None, deployment: DeploymentFile = None) -> None:
    """Make a store. Optional: the first `add` makes one from the default preset.

    Example: `vidmod init --preset wechat`
    """
    with vidmod.open(context.obj) as store:
        store.init(preset=preset, deployment=deployment)
        terminal.say(f"made a store at {store.path}")


def add(
    context: typer.Context,
    paths: Paths,
    bank: Bank = "default",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite taken ids.")] = False,
) -> None:
    """Bank videos and pictures. An item's id is its path below the folder given, or its file name.

    Example: `vidmod add films/ --bank rights`

    Exits 0, or 2 if any file could not be added.
    """
    outcomes: Counter[str] = Counter()
    taken: set[str] = set()
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        entries = entries_of(store, paths)
        for entry in bars.track(entries, "adding", len(entries)):
            try:
                if entry.error:
                    raise vidmod.MediaError(entry.error)
                added = store.add(
                    entry.path,
                    bank=bank,
                    id=entry.id,
                    replace=replace and entry.id not in taken,
                    progress=bars.seconds_read,
                )
            except Exception as error:
                problem = terminal.failure_of_one(error)
                if isinstance(error, vidmod.ItemError) and entry.id in taken:
                    problem = "an earlier file has the same id. Add a folder that holds both."
                terminal.complain(problem, entry.name)
                outcomes["failed"] += 1
                continue
            taken.add(entry.id)
            outcomes[added.outcome] += 1
            if added.is_blank:
                terminal.say(f"warning: {entry.name} is blank, so nothing can match it", "yellow")
    tally = ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items()))
    print(f"{terminal.printable(bank)}: {tally}")
    raise typer.Exit(terminal.FAILED if outcomes["failed"] else 0)


def list_items(context: typer.Context, as_json: Json = False) -> None:
    """List the banked items."""
    with vidmod.open(context.obj) as store:
        items = store.items()
    if as_json:
        for item in items:
            terminal.print_json(item.model_dump(mode="json"))
    else:
        rows = [(item.bank, item.item, f"{item.seconds:.1f}") for item in items]
        terminal.print_table(["bank", "item", "seconds"], rows)


def remove(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As `vidmod list` shows them.")],
    bank: Bank = "default",
) -> None:
    """Delete items and their features.

    Example: `vidmod remove trailers/a.mp4 --bank rights`

    Exits 0, or 2 if any id is unknown.
    """
    unique, removed = list(dict.fromkeys(ids)), 0
    with vidmod.open(context.obj) as store:
        for id in unique:
            try:
                store.remove(id, bank=bank)
                removed += 1
            except vidmod.ItemError as error:
                terminal.complain(str(error), id)
    print(f"{terminal.printable(bank)}: {removed} removed")
    raise typer.Exit(0 if removed == len(unique) else terminal.FAILED)
