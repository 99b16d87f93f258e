"""check."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Banks, Json, Paths, entries_of
from vidmod.vsc import MatchWriter

_HEADERS = ["upload", "status", "bank", "item", "score", "in the upload", "in the item"]


def check(
    context: typer.Context,
    paths: Paths,
    banks: Banks = None,
    as_json: Json = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the matches in VSC22 columns.")
    ] = None,
    include_weak: Annotated[
        bool, typer.Option("--all", help="Also list the candidates below the threshold.")
    ] = False,
) -> None:
    """Find the stretches of uploads that copy banked items.

    Example: `vidmod check uploads/ --json`

    Exits 0 if all is clear, 1 if something matched, and 2 if anything could not be checked.
    """
    statuses: Counter[str] = Counter()
    rows: list[list[str]] = []
    with vidmod.open(context.obj) as store, ExitStack() as stack:
        store.ready("check", banks=banks)
        entries = entries_of(store, paths)
        writer = stack.enter_context(MatchWriter(csv, include_weak)) if csv else None
        bars = stack.enter_context(terminal.progress_bars())
        for entry in bars.track(entries, "checking", len(entries)):
            try:
                if entry.error:
                    raise vidmod.MediaError(entry.error)
                verdict = store.check(
                    entry.path, banks=banks, include_weak=include_weak, progress=bars.seconds_read
                )
            except Exception as error:
                problem = terminal.failure_of_one(error)
                verdict = vidmod.Verdict(query=entry.name, status="error", error=problem)
            statuses[verdict.status] += 1
            if verdict.error:
                terminal.complain(verdict.error, verdict.query)
            if writer:
                writer.write(verdict)
            if as_json:
                terminal.print_json(verdict.model_dump(mode="json"))
            else:
                rows += _rows(verdict)
    if not as_json:
        terminal.print_table(_HEADERS, rows)
    terminal.say(
        f"{statuses['match']} matched, {statuses['clear']} clear, "
        f"{statuses['error']} could not be checked"
    )
    raise typer.Exit(terminal.FAILED if statuses["error"] else 1 if statuses["match"] else 0)


def _rows(verdict: vidmod.Verdict) -> Iterator[list[str]]:
    if not verdict.matches:
        yield [verdict.query, verdict.status]
    for match in verdict.matches:
        yield [
            verdict.query,
            verdict.status,
            match.bank,
            match.item,
            f"{match.score:.2f}" + ("" if match.flagged else " (not flagged)"),
            terminal.span(match.query_start, match.query_end),
            terminal.span(match.item_start, match.item_end),
        ]
