"""The command `policy test`."""

import math
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Jobs, Json, Paths, PolicyName, repeated

if TYPE_CHECKING:
    from vidmod.evaluation import PolicyEvaluation


def try_out(
    context: typer.Context,
    name: PolicyName,
    paths: Paths,
    breaking: Annotated[
        list[str] | None, repeated("--breaking", "PATH", "Files that break the policy")
    ] = None,
    false_flag_rate: Annotated[
        float, typer.Option(metavar="R", help="Suggest a threshold for this share of false flags.")
    ] = 0.01,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Show the worst mistakes as pictures, in HTML."),
    ] = None,
    jobs: Jobs = 1,
    as_json: Json = False,
) -> None:
    """Try a policy on your own files, and show its worst mistakes.

    A file counts as ordinary, unless its folder has the policy's name or --breaking names it.

    Example: `vidmod policy test guns ordinary/ --breaking reported/ --report mistakes.html`

    Exits 0, or 2 if any file could not be checked.
    """
    from vidmod.evaluation import evaluate_policy  # Other commands need not load it.

    with (
        vidmod.open(context.obj) as store,
        store.report(report) if report else nullcontext() as page,
        terminal.progress_bars() as bars,
    ):
        found = evaluate_policy(
            store,
            name,
            paths,
            breaking=breaking or (),
            false_flag_rate=false_flag_rate,
            jobs=jobs,
            track=bars.track,
        )
        for mistake in (mistakes := [*found.false_flags, *found.misses]):
            if page:
                page.add(mistake.verdict, mistake.path)
    for file, error in found.errors.items():
        terminal.complain(error, file)
    if as_json:
        terminal.print_json(found.figures)
    else:
        _print_trial(found)
    if mistakes and not report:
        terminal.say("Add --report mistakes.html to see the worst mistakes as pictures.")
    raise typer.Exit(terminal.FAILED if found.errors else 0)


def _print_trial(found: "PolicyEvaluation") -> None:
    figures, rate = found.figures, f"{100 * found.figures.false_flag_rate:g}%"
    rows = [("ordinary files flagged", f"{figures.false_flags} of {figures.ordinary}")]
    if figures.recall is not None:
        caught = round(figures.recall * figures.breaking)
        rows.append(("files that break it flagged", f"{caught} of {figures.breaking}"))
        rows.append(("average precision", f"{figures.average_precision:.3f}"))
    if figures.ordinary:
        rows.append(
            (f"threshold for {rate} false flags", f"{figures.threshold_for_rate or 'none'}")
        )
    if figures.recall_at_rate is not None:
        rows.append(("recall at that threshold", f"{figures.recall_at_rate:.3f}"))
    if figures.own_examples:
        rows.append(("left out, as its own examples", str(figures.own_examples)))
    terminal.print_table(["policy", figures.policy], rows)
    mistakes = [
        (kind, mistake.verdict.query, f"{mistake.score:.3f}")
        for kind, some in (("false flag", found.false_flags), ("miss", found.misses))
        for mistake in some
    ]
    if mistakes:
        print()
        terminal.print_table(["worst mistakes", "file", "score"], mistakes)
    if 0 < figures.false_flag_rate * figures.ordinary < 1:
        needed = math.ceil(1 / figures.false_flag_rate)
        terminal.warn(
            f"a threshold for {rate} needs at least {needed} ordinary files to be trusted"
        )
    elif figures.threshold_for_rate:
        setting = ["--threshold", str(figures.threshold_for_rate), "--", figures.policy]
        terminal.say(f"To use that threshold: {shlex.join(['vidmod', 'policy', 'set', *setting])}")
