"""The command `bank`."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import BankPurpose, Json
from vidmod.results import SoundRule


def bank(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Without one, list them all.")] = None,
    purpose: BankPurpose = None,
    threshold: Annotated[
        str | None,
        typer.Option(metavar="SCORE", help="Over 0, up to 1; or `default`. Higher flags less."),
    ] = None,
    thumbnails: Annotated[
        bool | None, typer.Option(help="Keep small pictures of new items, for reports.")
    ] = None,
    excuses: Annotated[
        list[str] | None,
        typer.Option(metavar="BANK", help="An allow-list clears only this bank; may be repeated."),
    ] = None,
    excuses_all: Annotated[
        bool, typer.Option("--excuses-all", help="An allow-list clears every bank, as at first.")
    ] = False,
    sound: Annotated[
        SoundRule | None,
        typer.Option(metavar="RULE", help="`flags` or `lists` a match of a video's sound alone."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the bank.")] = False,
    with_items: Annotated[
        bool, typer.Option("--with-items", help="With --delete: erase its items too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the banks, change or delete one, or make one by giving its purpose.

    Example: `vidmod bank trailers --purpose allowlist --excuses studio`
    """
    given = {"purpose": purpose, "threshold": threshold, "thumbnails": thumbnails, "sound": sound}
    settings: dict[str, Any] = {
        key: None if value == "default" else value
        for key, value in given.items()
        if value is not None
    }
    if excuses and excuses_all:
        raise vidmod.QueryError("give --excuses or --excuses-all, not both.")
    if excuses or excuses_all:
        settings["excuses"] = excuses or None
    with vidmod.open(context.obj) as store:
        if delete or with_items:
            if name is None or settings or not delete:
                raise vidmod.QueryError("to delete a bank, give its name, --delete and no setting.")
            store.remove_bank(name, with_items=with_items)
            terminal.say(f'deleted bank "{name}"')
            return
        if name is None and settings:
            raise vidmod.QueryError("name the bank to make or change.")
        banks = [] if purpose else [b for b in store.banks() if name in (None, b.name)]
        if name is not None and not (purpose or banks):
            raise vidmod.StoreError(f'no bank named "{name}". Give it a --purpose to make it.')
        if name is not None and settings:
            banks = [store.set_bank(name, **settings)]
    if as_json:
        for found in banks:
            terminal.print_json(found)
    else:
        print_banks(banks)


def print_banks(banks: Iterable[vidmod.Bank]) -> None:
    rows = [
        (
            b.name,
            b.purpose if b.excuses is None else f"{b.purpose} for {', '.join(b.excuses) or 'none'}",
            b.threshold or "default",
            "yes" if b.thumbnails else "",
            b.sound,
            b.items,
            round(b.seconds),
        )
        for b in banks
    ]
    terminal.print_table(
        ["bank", "purpose", "threshold", "thumbnails", "sound", "items", "seconds"], rows
    )
