"""add."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.cli import terminal
from vidmod.cli.arguments import Bank, BankPurpose, Jobs, Json, Ray, Replace, entries_of, pairs

_MOST_ADVICE = 20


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
    """Bank videos and pictures. An item's id is its path below the folder given, or its file name.

    Example: `vidmod add films/ --bank studio --purpose rights`

    Exits 0, or 2 if any file could not be added.
    """
    if not (paths or manifest):
        raise vidmod.QueryError("name files or folders, or a --manifest.")
    listed = vidmod.read_manifest(manifest) if manifest else []
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:

        def track(outcomes: Iterable[Any], label: str, total: int) -> Iterator[Any]:
            for outcome in bars.track(outcomes, label, total):
                if label == "adding":
                    complain_of(outcome)
                yield outcome

        outcomes = store.add_many(
            listed + entries_of(store, paths or []),
            bank=bank,
            purpose=purpose,
            metadata=pairs(metadata, "--metadata"),
            replace=replace,
            jobs=jobs,
            ray=ray,
            progress=bars.seconds_read,
            track=track,
        )
    _advise(
        [s for outcome in outcomes if isinstance(outcome, vidmod.Added) for s in outcome.shared]
    )
    sum_up(outcomes, bank, as_json)


def complain_of(outcome: vidmod.Added | vidmod.Failed) -> None:
    if isinstance(outcome, vidmod.Failed):
        terminal.complain(outcome.error, outcome.source)
    elif outcome.is_blank or not outcome.enabled:
        state = "blank" if outcome.is_blank else "disabled"
        terminal.warn(f"{outcome.item} is {state}, so nothing can match it")


def sum_up(outcomes: Sequence[vidmod.Added | vidmod.Failed], bank: str, as_json: bool) -> None:
    """Print a line for each bank, or JSON for each file, and exit."""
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


def _advise(stretches: Sequence[vidmod.Shared]) -> None:
    for shared in stretches[:_MOST_ADVICE]:
        times = f"{shared.start:.1f}", f"{shared.end:.1f}"
        separator = ["--"] * shared.item.startswith("-")
        command = ["vidmod", "exclude", "--bank", shared.bank, *separator, shared.item, *times]
        terminal.say(
            f"note: {terminal.span(shared.start, shared.end)} of {shared.item} is shared with "
            f"{', '.join(shared.others)}\n  If it is an intro or a logo: {shlex.join(command)}"
        )
    if more := stretches[_MOST_ADVICE:]:
        terminal.say(f"note: {len(more)} more stretches are shared")
