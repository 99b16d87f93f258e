"""The command `add`."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.cli import terminal
from vidmod.cli.arguments import Bank, BankPurpose, Jobs, Json, Ray, Replace, entries_of, pairs

_MOST_ADVICE = 20
_SHORTEST_SOUND_SECONDS = 3


def add(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Files, or folders to read recursively."),
    ] = None,
    bank: Bank = "default",
    purpose: BankPurpose = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of path, and maybe id, bank and metadata."),
    ] = None,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Of each item; may be repeated.")
    ] = None,
    replace: Replace = False,
    jobs: Jobs = 1,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Bank videos, pictures and sound. An id is the path below the folder given, or the file name.

    Example: `vidmod add films/ --bank studio --purpose rights`

    Exits 0, or 2 if any file could not be added.
    """
    if not (paths or manifest):
        raise vidmod.QueryError("name files or folders, or a --manifest.")
    listed = vidmod.read_manifest(manifest) if manifest else []
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        outcomes = store.add_many(
            listed + entries_of(store, paths or []),
            bank=bank,
            purpose=purpose,
            metadata=pairs(metadata, "--metadata"),
            replace=replace,
            jobs=jobs,
            ray=ray,
            progress=bars.seconds_read,
            track=bars.track,
            on_added=complain_of,
        )
    sum_up(outcomes, bank, as_json)


def complain_of(outcome: vidmod.Added | vidmod.Failed) -> None:
    if isinstance(outcome, vidmod.Failed):
        terminal.complain(outcome.error, outcome.source)
    elif outcome.is_blank or not outcome.enabled:
        state = "blank" if outcome.is_blank else "disabled"
        terminal.warn(f"{outcome.item} is {state}, so nothing can match it")
    elif outcome.medium == "sound" and outcome.seconds < _SHORTEST_SOUND_SECONDS:
        terminal.warn(
            f"{outcome.item} lasts under {_SHORTEST_SOUND_SECONDS} s, and may never match"
        )


def sum_up(outcomes: Sequence[vidmod.Added | vidmod.Failed], bank: str, as_json: bool) -> None:
    """Print the advice, then a line for each bank or JSON for each file, and exit."""
    added = [outcome for outcome in outcomes if isinstance(outcome, vidmod.Added)]
    _tell_shared([stretch for item in added for stretch in item.shared])
    _tell_duplicates(added)
    _tell_cleared(added)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in outcomes:
        if as_json:
            terminal.print_json(outcome)
        if isinstance(outcome, vidmod.Added):
            tallies[outcome.bank][outcome.outcome] += 1
    if failed := sum(isinstance(outcome, vidmod.Failed) for outcome in outcomes):
        tallies[next(iter(tallies)) if len(tallies) == 1 else bank]["failed"] = failed
    for name, tally in () if as_json else tallies.items():
        counts = ", ".join(f"{number} {outcome}" for outcome, number in sorted(tally.items()))
        print(f"{printable(name)}: {counts}")
    raise typer.Exit(terminal.FAILED if failed else 0)


def _tell_shared(stretches: Sequence[vidmod.Shared]) -> None:
    for shared in stretches[:_MOST_ADVICE]:
        times = f"{shared.start:.1f}", f"{shared.end:.1f}"
        separator = ["--"] if shared.item.startswith("-") else []
        command = ["vidmod", "exclude", "--bank", shared.bank, *separator, shared.item, *times]
        terminal.say(
            f"note: {terminal.span(shared.start, shared.end)} of {shared.item} is shared with "
            f"{', '.join(shared.others)}\n  If it is an intro or a logo: {shlex.join(command)}"
        )
    if more := stretches[_MOST_ADVICE:]:
        terminal.say(f"note: {len(more)} more stretches are shared")


def _tell_duplicates(added: Sequence[vidmod.Added]) -> None:
    repeated = [item for item in added if item.duplicates]
    for item in repeated[:_MOST_ADVICE]:
        terminal.say(f"note: {item.item} is a duplicate of {', '.join(item.duplicates)}")
    if more := repeated[_MOST_ADVICE:]:
        terminal.say(f"note: {len(more)} more items are duplicates")


def _tell_cleared(added: Sequence[vidmod.Added]) -> None:
    pairs = [(item, cleared) for item in added for cleared in item.clears]
    for item, cleared in pairs[:_MOST_ADVICE]:
        where = f"only in copies of {item.item}" if cleared.only_in_context else "in any upload"
        what = "the sound of " if cleared.medium == "sound" else ""
        terminal.say(
            f"note: {item.item} clears {what}{terminal.span(cleared.start, cleared.end)} of "
            f'{cleared.item} in bank "{cleared.bank}", {where}'
        )
    if more := pairs[_MOST_ADVICE:]:
        terminal.say(f"note: {len(more)} more stretches are cleared; --json lists them all")
