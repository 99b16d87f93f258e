"""evaluate."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli import terminal
from vidmod.cli.arguments import DeploymentFile, Json, Lane, Preset, Top
from vidmod.evaluation import evaluate_copies, evaluate_search
from vidmod.evaluation.plot import check_plot_path, plot_curves
from vidmod_core import QueryError

Folder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Search with these, in a folder for each class.")
]


def evaluate(
    items: Annotated[Path, typer.Argument(help="The folder of videos to bank.")],
    queries: Annotated[Path | None, typer.Argument(help="The folder of uploads to check.")] = None,
    truth: Annotated[Path | None, typer.Argument(help="The true copies, in VSC22 columns.")] = None,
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
    captions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Search for these: video, caption, and maybe start, end."
        ),
    ] = None,
    image: Folder = None,
    video: Folder = None,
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
                preset=preset,
                deployment=deployment,
                track=bars.track,
            )
        _print(copies.figures.model_dump(mode="json"), as_json)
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
        _print(search.figures, as_json)
        errors = search.errors
    else:
        raise QueryError(
            "for copies, give QUERIES and TRUTH, with --ignore or --plot if wanted.\n"
            "  For search, give one of --captions, --image and --video, with --lane if wanted."
        )
    for name, problem in errors.items():
        terminal.complain(problem, name)
    raise typer.Exit(terminal.FAILED if errors else 0)


def _print(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        terminal.print_json(figures)
    else:
        terminal.print_table(["figure", "value"], figures.items())
