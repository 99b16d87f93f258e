"""evaluate."""

from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli import terminal
from vidmod.cli.arguments import DeploymentFile, Json, Preset
from vidmod.evaluation import evaluate_copies
from vidmod.evaluation.plot import check_plot_path, plot_curves


def evaluate(
    refs: Annotated[Path, typer.Argument(help="The folder of videos to bank.")],
    queries: Annotated[Path, typer.Argument(help="The folder of uploads.")],
    truth: Annotated[Path, typer.Argument(help="The true copies, in VSC22 columns.")],
    ignore: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pairs to leave out: query_id, ref_id.")
    ] = None,
    false_flag_rate: Annotated[
        float, typer.Option(metavar="RATE", min=0, help="False flags per upload to allow.")
    ] = 0.01,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision against recall: PNG, SVG or PDF."),
    ] = None,
    preset: Preset = None,
    deployment: DeploymentFile = None,
    as_json: Json = False,
) -> None:
    """Measure copy detection on your own data, in a store that is thrown away afterwards.

    Example: `vidmod evaluate refs/ queries/ truth.csv --plot curves.png`

    Exits 0, or 2 if any file could not be read.
    """
    if plot:
        check_plot_path(plot)
    with terminal.progress_bars() as bars:
        evaluation = evaluate_copies(
            refs,
            queries,
            truth,
            ignore=ignore,
            false_flag_rate=false_flag_rate,
            preset=preset,
            deployment=deployment,
            track=bars.track,
        )
    figures = evaluation.figures.model_dump(mode="json")
    if as_json:
        terminal.print_json(figures)
    else:
        terminal.print_table(["figure", "value"], figures.items())
    if plot:
        plot_curves(evaluation, plot)
    for name, problem in evaluation.errors.items():
        terminal.complain(problem, name)
    raise typer.Exit(terminal.FAILED if evaluation.errors else 0)
