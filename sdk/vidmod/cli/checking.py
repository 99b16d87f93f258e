"""The commands `check`, `watch` and `rescan`."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import vidmod
from vidmod._support.escaping import printable
from vidmod.banks.settings import check_name
from vidmod.cli import terminal
from vidmod.cli.arguments import (
    Banks,
    Csv,
    Jobs,
    Json,
    NoPolicies,
    Paths,
    PlainIds,
    Policies,
    Ray,
    ReportFile,
    chosen_policies,
    entries_of,
)
from vidmod.cli.verdicts import HEADERS, cells_of, rows_of
from vidmod.media.sources import Source

_EXIT_CODES = {"clear": 0, "match": 1, "error": terminal.FAILED}


@dataclass(frozen=True)
class _Outputs:
    """Where verdicts are written, and in which form."""

    as_json: bool
    report: Path | None
    csv: Path | None
    plain_ids: bool
    include_weak: bool = False

    def __post_init__(self) -> None:
        if self.plain_ids and not self.csv:
            raise vidmod.QueryError(
                "--plain-ids changes what --csv writes. Name a file with --csv."
            )


def check(
    context: typer.Context,
    paths: Paths,
    banks: Banks = None,
    policies: Policies = None,
    no_policies: NoPolicies = False,
    as_json: Json = False,
    csv: Csv = None,
    plain_ids: PlainIds = False,
    report: ReportFile = None,
    include_weak: Annotated[
        bool, typer.Option("--all", help="Also list the candidates and labels below the threshold.")
    ] = False,
    jobs: Jobs = 1,
    ray: Ray = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep verdicts here, and skip those it has.")
    ] = None,
    id: Annotated[
        str | None,
        typer.Option("--id", metavar="ID", help="Your own id for the one upload that is named."),
    ] = None,
    deadline: Annotated[
        float | None,
        typer.Option(metavar="S", help="A file that takes longer is an error, with its matches."),
    ] = None,
) -> None:
    """Find the stretches of uploads that copy banked items or break policies.

    The path `-` reads one upload from standard input.

    Example: `vidmod check uploads/ --report evidence.html`

    Exits 0 if all is clear, 1 if something matched, and 2 if anything could not be checked.
    """
    outputs = _Outputs(as_json, report, csv, plain_ids, include_weak)
    policies = chosen_policies(policies, no_policies)
    if "-" in paths:
        if len(paths) > 1 or ray or resume:
            raise vidmod.QueryError(
                "- reads one upload. Leave out other paths, --ray and --resume."
            )
        with vidmod.open(context.obj) as store:
            upload = sys.stdin.buffer
            verdict = store.check(
                upload,
                banks=banks,
                policies=policies,
                include_weak=include_weak,
                id=id,
                deadline_seconds=deadline,
            )
            statuses, rows = _deliver(store, [(verdict, upload)], outputs)
        _sum_up(statuses, rows)
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        store.ready("check", banks=banks, policies=policies)
        entries = entries_of(store, paths)
        if id is not None:
            check_name(id, "upload's id", vidmod.QueryError)
            if len(entries) != 1:
                raise vidmod.QueryError(f"--id is for one upload, and {len(entries)} were named.")
        verdicts = store.check_many(
            entries,
            banks=banks,
            policies=policies,
            include_weak=include_weak,
            jobs=jobs,
            ray=ray,
            resume=resume,
            deadline_seconds=deadline,
            progress=bars.seconds_read,
        )
        with closing(verdicts):
            named = (verdict.model_copy(update={"id": id}) for verdict in verdicts)
            tracked = bars.track(named, "checking", len(entries))
            checked = zip(tracked, (entry.path for entry in entries), strict=True)
            statuses, rows = _deliver(store, checked, outputs)
    _sum_up(statuses, rows)


def rescan(
    context: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, the whole bank.")
    ] = None,
    bank: Annotated[str | None, typer.Option(metavar="NAME", help="The bank.")] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option("--policy", metavar="NAME", help="A policy; may be repeated."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", help="Only what is new from then on: 2027-01-31, local time."),
    ] = None,
    libraries: Annotated[
        list[str] | None,
        typer.Option("--library", metavar="NAME", help="Only this library; may be repeated."),
    ] = None,
    as_json: Json = False,
    csv: Csv = None,
    plain_ids: PlainIds = False,
    report: ReportFile = None,
) -> None:
    """Find banked items, or what breaks policies, among the libraries, from stored features.

    With no ID, --bank or --policy, it takes the bank `default` and every policy.

    Example: `vidmod rescan new-film.mp4 --bank studio`

    Exits 0 if no video is flagged, 1 if any is, and 2 on an error.
    """
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        verdicts = store.rescan(
            ids or None,
            bank=bank,
            policies=policies,
            since=since,
            libraries=libraries,
            track=bars.track,
        )
        statuses, rows = _deliver(
            store, ((v, None) for v in verdicts), _Outputs(as_json, report, csv, plain_ids)
        )
    if rows:
        terminal.print_table(["video", *HEADERS[1:]], rows)
    terminal.say(f"{terminal.count(statuses['match'], 'video')} of the library matched")
    raise typer.Exit(max((_EXIT_CODES[status] for status in +statuses), default=0))


def watch(
    context: typer.Context,
    stream: Annotated[str, typer.Argument(help="`-` for stdin, a growing file, or a URL.")],
    banks: Banks = None,
    policies: Policies = None,
    no_policies: NoPolicies = False,
    idle_seconds: Annotated[
        float, typer.Option(metavar="S", help="Give up after so long without data.")
    ] = 30.0,
    as_json: Json = False,
) -> None:
    """Check a live source, and print each match and label while it is still playing.

    Example: `ffmpeg -i rtmp://host/live -c copy -f mpegts - | vidmod watch - --json`

    Exits 0 if it ended clear, 1 if something matched, and 2 if it dropped or was damaged.
    """
    # It is unbuffered, since Python cannot exit while a thread waits on its own stdin.
    source: Any = open(sys.stdin.fileno(), "rb", 0, closefd=False) if stream == "-" else stream  # noqa: SIM115
    with vidmod.open(context.obj) as store:
        policies = chosen_policies(policies, no_policies)
        for event in store.watch(source, banks=banks, policies=policies, idle_seconds=idle_seconds):
            if as_json:
                terminal.print_json(event)
            elif found := event.match or event.label:
                cells = [f"{event.seconds:.1f} s", event.event, *filter(None, cells_of(found))]
                print(printable("  ".join(cells)), flush=True)
    if event.error:
        terminal.complain(event.error, event.query)
    terminal.say(f"the stream ended after {event.seconds:.1f} s: {event.status}")
    raise typer.Exit(_EXIT_CODES[event.status or "error"])


def _deliver(
    store: vidmod.Store,
    checked: Iterable[tuple[vidmod.Verdict, Source | None]],
    outputs: _Outputs,
) -> tuple[Counter[str], list[list[str]]]:
    """Write each verdict out as it comes. Returns the statuses, and the rows of a table."""
    statuses, rows = Counter[str](), list[list[str]]()
    with ExitStack() as stack:
        page = stack.enter_context(store.report(outputs.report)) if outputs.report else None
        writer, unwritten = None, 0
        if outputs.csv:
            form = {"include_weak": outputs.include_weak, "plain_ids": outputs.plain_ids}
            writer = stack.enter_context(vidmod.MatchWriter(outputs.csv, **form))
        for verdict, source in checked:
            statuses[verdict.status] += 1
            if verdict.error:
                terminal.complain(verdict.error, verdict.query)
            if outputs.as_json:
                terminal.print_json(verdict)
            else:
                rows += rows_of(verdict)
            if writer:
                writer.write(verdict)
                unwritten += any(label.flagged for label in verdict.labels)
            if page:
                page.add(verdict, source)
    if unwritten:
        terminal.warn(f"--csv has no rows for labels, which flag {unwritten} here. Use --json.")
    return statuses, rows


def _sum_up(statuses: Counter[str], rows: list[list[str]]) -> NoReturn:
    if rows:
        terminal.print_table(HEADERS, rows)
    terminal.say(
        f"{statuses['match']} matched, {statuses['clear']} clear, "
        f"{statuses['error']} could not be checked"
    )
    raise typer.Exit(max(_EXIT_CODES[status] for status in +statuses))
