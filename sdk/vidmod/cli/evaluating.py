"""The `evaluate` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli import terminal
from vidmod.cli.arguments import DeploymentFile, Json, Lane, Preset, Top
from vidmod.evaluation import evaluate_copies, evaluate_search
from vidmod.evaluation.plot import check_plot_path, plot_curves
from vidmod.results import SoundRule
from vidmod_core import QueryError

ClassFolder = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Search with the files here, which need a subfolder for each class."
    ),
]


def evaluate(
    items: Annotated[Path, typer.Argument(help="The folder of videos to add.")],
    queries: Annotated[Path | None, typer.Argument(help="The folder of uploads to check.")] = None,
    truth: Annotated[
        Path | None, typer.Argument(help="A CSV of the true copies, in VSC22 columns.")
    ] = None,
    ignore: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of pairs to leave out: query_id, ref_id."),
    ] = None,
    false_flag_rate: Annotated[
        float,
        typer.Option(
            metavar="RATE", min=0, help="Suggest a threshold for this many false flags per upload."
        ),
    ] = 0.01,
    sound: Annotated[
        SoundRule, typer.Option(metavar="RULE", help="`flags` or `lists` a video's sound alone.")
    ] = "lists",
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision against recall: PNG, SVG or PDF."),
    ] = None,
    captions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Search for the captions in this CSV: video, caption, and optionally start, end.",
        ),
    ] = None,
    image: ClassFolder = None,
    video: ClassFolder = None,
    top: Top = 10,
    lane: Lane = None,
    preset: Preset = None,
    deployment: DeploymentFile = None,
    as_json: Json = False,
) -> None:
    """Measure `check` or `search` on your own data, in a store that is thrown away afterwards.

    Copies: `vidmod evaluate refs/ queries/ truth.csv --plot curves.png`

    Search: `vidmod evaluate videos/ --captions captions.csv`

    Exits 0, or 2 if any file could not be read or any query failed.
    """
    searches = sum(given is not None for given in (captions, image, video))
    if queries and truth and not searches and not lane:
        if plot:
            check_plot_path(plot)
        with terminal.progress_bars() as bars:
            copies = evaluate_copies(
                items,
                queries,
                truth,
                ignore=ignore,
                false_flag_rate=false_flag_rate,
                sound=sound,
                preset=preset,
                deployment=deployment,
                track=bars.track,
            )
        _print_figures(copies.figures.model_dump(mode="json"), as_json)
        if plot:
            plot_curves(copies, plot)
        errors = copies.errors
    elif searches == 1 and not (queries or ignore or plot):
        with terminal.progress_bars() as bars:
            search = evaluate_search(
                items,
                captions=captions,
                images=image,
                videos=video,
                top=top,
                lane=lane,
                preset=preset,
                deployment=deployment,
                track=bars.track,
            )
        _print_figures(search.figures, as_json)
        errors = search.errors
    else:
        raise QueryError(
            "for copies, give QUERIES and TRUTH, and optionally --ignore or --plot.\n"
            "  For search, give one of --captions, --image and --video, and optionally --lane."
        )
    for name, problem in errors.items():
        terminal.complain(problem, name)
    raise typer.Exit(terminal.FAILED if errors else 0)


def _print_figures(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        terminal.print_json(figures)
    else:
        terminal.print_table(["figure", "value"], figures.items())
