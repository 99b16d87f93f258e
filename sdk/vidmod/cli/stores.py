"""init, info and reindex."""

import typer
from rich.filesize import decimal

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import DeploymentFile, Json, Preset
from vidmod.cli.banks import print_banks


def init(context: typer.Context, preset: Preset = None, deployment: DeploymentFile = None) -> None:
    """Make a store. Optional: the first `add` makes one from the default preset.

    Example: `vidmod init --preset wechat`
    """
    with vidmod.open(context.obj) as store:
        store.init(preset=preset, deployment=deployment)
        terminal.say(f"made a store at {store.path}")


def info(context: typer.Context, as_json: Json = False) -> None:
    """Show the store's deployment, sizes and health.

    Exits 0, or 2 if anything is wrong with it.
    """
    with vidmod.open(context.obj) as store:
        found = store.info()
    if as_json:
        terminal.print_json(found)
    else:
        health = "see the errors" if found.problems else "good"
        rows = [
            ("catalog", f"{found.catalog}, format {found.format}, {decimal(found.catalog_bytes)}"),
            ("indexes", f"{decimal(found.index_bytes)} in the folder"),
            *((f"lane {name}", text) for name, text in found.lanes.items()),
            ("sources", f"{terminal.count(found.without_source, 'item')} without a reachable file"),
            (
                "health",
                health + f"; mended {terminal.count(found.mended, 'item')}" * bool(found.mended),
            ),
        ]
        terminal.print_table(["store", found.path], rows)
        print()
        print_banks(found.banks)
    for problem in found.problems:
        terminal.complain(problem)
    raise typer.Exit(terminal.FAILED if found.problems else 0)


def reindex(
    context: typer.Context, preset: Preset = None, deployment: DeploymentFile = None
) -> None:
    """Rebuild the indexes from the catalog, or move the store to another deployment.

    A move reads the items' source files again. If anything fails, nothing changes.

    Example: `vidmod reindex --preset wechat`
    """
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        store.reindex(preset=preset, deployment=deployment, track=bars.track)
        items = sum(bank.items for bank in store.banks())
    terminal.say(f"reindexed {terminal.count(items, 'item')}")
