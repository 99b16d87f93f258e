"""The commands on items: `list`, `edit`, `remove`, `disable`, `enable` and `exclude`."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.cli import terminal
from vidmod.cli.arguments import Bank, Banks, Ids, Json, pairs
from vidmod_core import Medium


def list_items(
    context: typer.Context,
    banks: Banks = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only ids that start so.")
    ] = None,
    enabled: Annotated[
        bool | None, typer.Option("--enabled/--disabled", help="Only those that are, or are not.")
    ] = None,
    metadata: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Only those that have this; may be repeated."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", help="Only those added from then on: 2027-01-31, local time."),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="At most so many.")] = None,
    after: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="BANK ID", help="Start after this item, the last of a page."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the banked items, in order of bank and id.

    Example: `vidmod list --bank studio --metadata owner=studio-7 --limit 100`
    """
    with vidmod.open(context.obj) as store:
        items = store.items(
            banks=banks,
            prefix=prefix or "",
            enabled=enabled,
            metadata=pairs(metadata, "--metadata"),
            since=since,
            limit=limit,
            after=after,
        )
    if as_json:
        for item in items:
            terminal.print_json(item)
    else:
        rows = [(item.bank, item.item, f"{item.seconds:.1f}", _notes(item)) for item in items]
        terminal.print_table(["bank", "item", "seconds", ""], rows)


def _notes(item: vidmod.Item) -> str:
    notes = [] if item.enabled else ["disabled"]
    if item.is_hash_list:
        notes.append("hash list")
    if item.medium != "picture":
        notes.append("sound file" if item.medium == "sound" else "with sound")
    if item.tracks > 1:
        notes.append(f"{item.tracks} tracks")
    for exclusion in item.excluded:
        part = f" of its {exclusion.medium}" if exclusion.medium else ""
        notes.append(f"{terminal.span(exclusion.start, exclusion.end)}{part} excluded")
    return ", ".join(notes)


def edit(
    context: typer.Context,
    id: Annotated[str, typer.Argument(help="As `vidmod list` shows it.")],
    bank: Bank = "default",
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Set this; may be repeated.")
    ] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Remove this; may be repeated.")
    ] = None,
) -> None:
    """Change an item's metadata, and print what it is now.

    Example: `vidmod edit film.mp4 --metadata owner=studio-8 --unset case`
    """
    if not (metadata or unset):
        raise vidmod.QueryError("give --metadata KEY=VALUE or --unset KEY.")
    with vidmod.open(context.obj) as store:
        item = store.edit(id, bank=bank, metadata=pairs(metadata, "--metadata"), unset=unset or ())
    terminal.print_json(item.metadata)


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
    """Act on each id, report those that fail, and return the others."""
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
    medium: Annotated[
        Medium | None, typer.Option(metavar="NAME", help="Only its `picture`, or only its `sound`.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Undo all of the item's.")] = False,
) -> None:
    """Let a stretch of an item, such as a shared intro, flag nothing.

    Example: `vidmod exclude episode-1.mp4 0 12 --reason intro`
    """
    with vidmod.open(context.obj) as store:
        if clear and start is None:
            item = store.clear_exclusions(id, bank=bank)
        elif not clear and start is not None and end is not None:
            span = _seconds(start), _seconds(end)
            item = store.exclude(id, *span, bank=bank, reason=reason, medium=medium)
        else:
            raise vidmod.QueryError("give a START and an END, or --clear.")
    print(printable(f"{item.item}: {_notes(item) or 'nothing excluded'}"))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(:[0-5]\d){0,2}(\.\d+)?", text):
        raise vidmod.QueryError(f'"{text}" is no time. Write seconds, as 62.5, or 1:02.5.')
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.split(":"))))
