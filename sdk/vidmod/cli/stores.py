"""The commands on a whole store: `init`, `info`, `reindex`, `backup` and `migrate`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

import vidmod
from vidmod._support.escaping import printable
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
    """Show the store's deployment, sizes and health, and what a `reindex` would gain.

    Exits 0, or 2 if anything is wrong with it.
    """
    with vidmod.open(context.obj) as store:
        found = store.info()
    if as_json:
        terminal.print_json(found)
    else:
        health = "see the errors" if found.problems else "good"
        if found.mended:
            health += f"; mended {terminal.count(found.mended, 'item')}"
        if found.incomplete:
            health += f"; {terminal.count(found.incomplete, 'item')} without all features"
        rows = [
            ("catalog", f"{found.catalog}, format {found.format}, {decimal(found.catalog_bytes)}"),
            ("deployment", found.deployment or "cannot be loaded"),
            ("indexes", f"{decimal(found.index_bytes)} in the folder"),
            *((f"lane {name}", text) for name, text in found.lanes.items()),
            ("sources", f"{terminal.count(found.without_source, 'item')} without a reachable file"),
            ("sound", f"{terminal.count(found.without_sound, 'item')} whose sound was never read"),
            ("policies", found.policies),
            ("health", health),
        ]
        terminal.print_table(["store", found.path], rows)
        print()
        print_banks(found.banks)
        _print_gains(found)
    for problem in found.problems:
        terminal.complain(problem)
    raise typer.Exit(terminal.FAILED if found.problems else 0)


def _print_gains(found: vidmod.Info) -> None:
    if not found.reindex_command:
        return
    lines = ["A reindex would gain:", *(f"  {gain}" for gain in found.reindex_gains)]
    lines += ["It reads the items' files again:", f"  {found.reindex_command}"]
    if "--skip-missing" in found.reindex_command:
        lines.append("Items whose files are gone gain nothing, and are found as they are now.")
    if not found.reindex_command.endswith(" reindex"):
        lines.append(
            'To keep settings of your own, put them in a FILE with extends = "default", '
            "and pass --deployment FILE."
        )
    print("", *map(printable, lines), sep="\n")


def reindex(
    context: typer.Context,
    preset: Preset = None,
    deployment: DeploymentFile = None,
    skip_missing: Annotated[
        bool,
        typer.Option(
            "--skip-missing",
            help="Keep items whose files are gone, and disable those no lane can find.",
        ),
    ] = False,
) -> None:
    """Rebuild the indexes from the catalog, or move the store to another deployment.

    A move reads the items' source files again. If anything fails, nothing changes.

    Example: `vidmod reindex --preset wechat`
    """
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        skipped = store.reindex(
            preset=preset, deployment=deployment, skip_missing=skip_missing, track=bars.track
        )
        items = sum(bank.items for bank in store.banks())
    terminal.say(f"reindexed {terminal.count(items - len(skipped), 'item')}")
    if kept := sum(item.enabled for item in skipped):
        terminal.say(f"{kept} skipped, and still found by their earlier features")
    if disabled := sum(not item.enabled for item in skipped):
        terminal.warn(
            f"{disabled} skipped and disabled, so nothing matches them. "
            "To bring one back, `vidmod add` its file again and `vidmod enable` it."
        )


def backup(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
) -> None:
    """Copy the store as it is at one moment, while others go on using it. The copy is a store.

    Example: `vidmod backup backups/monday`
    """
    with vidmod.open(context.obj) as store:
        store.backup(folder)
    terminal.say(f"copied the store to {folder}")


def migrate(context: typer.Context) -> None:
    """Upgrade a catalog on PostgreSQL to this version's format. An embedded one upgrades itself."""
    with vidmod.open(context.obj) as store:
        steps = store.migrate()
    for step in steps:
        terminal.say(f"upgraded to {step}")
    if not steps:
        terminal.say("the store has the current format")
