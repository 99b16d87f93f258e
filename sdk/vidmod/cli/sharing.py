"""The commands `export`, `import` and `hash`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.adding import complain_of, sum_up
from vidmod.cli.arguments import BankPurpose, Json, Replace
from vidmod.sharing.exchange import ExportFormat
from vidmod.sharing.vpdq import write_list


def export(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A file for features, or a new folder for lists.")],
    bank: Annotated[str | None, typer.Option(metavar="NAME", help="By default `default`.")] = None,
    format: Annotated[
        ExportFormat, typer.Option(metavar="NAME", help="features, vpdq-text or vpdq-json.")
    ] = "features",
    policies: Annotated[
        bool | None, typer.Option(help="Carry the policies too. By default, if no --bank is named.")
    ] = None,
) -> None:
    """Write a bank without its media, for another vidmod store or for users of vPDQ.

    Example: `vidmod export studio.zip --bank studio`
    """
    with vidmod.open(context.obj) as store:
        written = store.export_bank(path, bank=bank, format=format, policies=policies)
        left_out = sum(b.items for b in store.banks() if b.name == (bank or "default")) - written
        names = ", ".join(policy.name for policy in store.policies() if format == "features")
    terminal.say(f"wrote {terminal.count(written, 'item')} to {path}")
    if names and (policies or (policies is None and not bank)):
        terminal.say(f"It also holds the policies {names}. --no-policies leaves them out.")
    elif names and policies is None:
        terminal.say("It holds no policies. --policies adds them.")
    if left_out > 0:
        terminal.warn(f"left out {left_out}: sound files, or disabled, blank or wholly excluded")


def import_(
    context: typer.Context,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Exports, vPDQ lists, or folders of them."),
    ],
    bank: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default an export's own, or `default`.")
    ] = None,
    purpose: BankPurpose = None,
    replace: Replace = False,
    policies: Annotated[
        bool | None,
        typer.Option(help="Set an export's policies. By default, without --bank and --purpose."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Bank exported features, or vPDQ lists as text or JSON.

    Example: `vidmod import hashes/ --bank partner`

    Exits 0, or 2 if anything could not be added.
    """
    began = datetime.now(UTC)
    with vidmod.open(context.obj) as store:
        outcomes = store.import_bank(
            paths, bank=bank, purpose=purpose, replace=replace, policies=policies
        )
        if names := [policy.name for policy in store.policies() if policy.updated >= began]:
            terminal.say(f"these policies are now in force: {', '.join(names)}")
    for outcome in outcomes:
        complain_of(outcome)
    sum_up(outcomes, bank or "default", as_json)


def hash_(
    path: Annotated[Path, typer.Argument(help="A picture or video.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print vPDQ's JSON.")] = False,
) -> None:
    """Print PDQ hashes as a vPDQ list: frame, quality, hash and seconds, once a second.

    Example: `vidmod hash film.mp4 > film.txt`
    """
    if not (hashes := vidmod.pdq_hashes(path)):
        raise vidmod.MediaError("it is blank, so it has no hash.")
    print(write_list(hashes, "json" if as_json else "text"), end="")
