"""list, remove, disable, enable, exclude and bank."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.cli import terminal
from vidmod.cli.arguments import Bank, BankPurpose, Banks, Ids, Json


def list_items(context: typer.Context, banks: Banks = None, as_json: Json = False) -> None:
    """List the banked items."""
    with vidmod.open(context.obj) as store:
        items = store.items(banks=banks)
    if as_json:
        for item in items:
            terminal.print_json(item)
    else:
        rows = [(item.bank, item.item, f"{item.seconds:.1f}", _notes(item)) for item in items]
        terminal.print_table(["bank", "item", "seconds", ""], rows)


def _notes(item: vidmod.Item) -> str:
    notes = ["disabled"] * (not item.enabled) + ["hash list"] * item.is_hash_list
    return ", ".join(notes + [f"{terminal.span(e.start, e.end)} excluded" for e in item.excluded])


def remove(context: typer.Context, ids: Ids, bank: Bank = "default") -> None:
    """Erase items and their features.

    Example: `vidmod remove trailers/a.mp4 --bank rights`

    Exits 0, or 2 if any id is unknown.
    """
    with vidmod.open(context.obj) as store:
        known = _each(ids, lambda id: store.item(id, bank=bank))
        store.remove(known, bank=bank)
    _sum_up(bank, known, ids, "removed")


def disable(context: typer.Context, ids: Ids, bank: Bank = "default") -> None:
    """Keep items, but leave them out of every question."""
    with vidmod.open(context.obj) as store:
        _sum_up(bank, _each(ids, lambda id: store.disable(id, bank=bank)), ids, "disabled")


def enable(context: typer.Context, ids: Ids, bank: Bank = "default") -> None:
    """Undo `disable`."""
    with vidmod.open(context.obj) as store:
        _sum_up(bank, _each(ids, lambda id: store.enable(id, bank=bank)), ids, "enabled")


def _each(ids: Iterable[str], act: Callable[[str], object]) -> list[str]:
    """The ids for which it worked."""
    done = []
    for id in dict.fromkeys(ids):
        try:
            act(id)
            done.append(id)
        except vidmod.ItemError as error:
            terminal.complain(str(error))
    return done


def _sum_up(bank: str, done: list[str], ids: list[str], verb: str) -> None:
    print(f"{printable(bank)}: {len(done)} {verb}")
    raise typer.Exit(0 if set(done) == set(ids) else terminal.FAILED)


def exclude(
    context: typer.Context,
    id: Annotated[str, typer.Argument(help="As `vidmod list` shows it.")],
    start: Annotated[str | None, typer.Argument(help="Seconds, or a time such as 1:02.5.")] = None,
    end: Annotated[str | None, typer.Argument(help="The same.")] = None,
    bank: Bank = "default",
    reason: Annotated[str, typer.Option(help="Shown with each match that it suppresses.")] = "",
    clear: Annotated[bool, typer.Option("--clear", help="Undo all of the item's.")] = False,
) -> None:
    """Let a stretch of an item, such as a shared intro, flag nothing.

    Example: `vidmod exclude episode-1.mp4 0 12 --reason intro`
    """
    with vidmod.open(context.obj) as store:
        if clear and start is None:
            item = store.clear_exclusions(id, bank=bank)
        elif not clear and start is not None and end is not None:
            item = store.exclude(id, _seconds(start), _seconds(end), bank=bank, reason=reason)
        else:
            raise vidmod.QueryError("give a START and an END, or --clear.")
    print(printable(f"{item.item}: {_notes(item) or 'nothing excluded'}"))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(:[0-5]\d){0,2}(\.\d+)?", text):
        raise vidmod.QueryError(f'"{text}" is no time. Write seconds, as 62.5, or 1:02.5.')
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.split(":"))))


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
    as_json: Json = False,
) -> None:
    """List the banks, change one, or make one by giving its purpose.

    Example: `vidmod bank trailers --purpose allowlist`
    """
    given = {"purpose": purpose, "threshold": threshold, "thumbnails": thumbnails}
    settings: dict[str, Any] = {
        key: None if value == "default" else value
        for key, value in given.items()
        if value is not None
    }
    with vidmod.open(context.obj) as store:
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
            b.purpose,
            b.threshold or "default",
            "yes" * b.thumbnails,
            b.items,
            round(b.seconds),
        )
        for b in banks
    ]
    terminal.print_table(["bank", "purpose", "threshold", "thumbnails", "items", "seconds"], rows)
