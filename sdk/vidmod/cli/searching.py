"""The `search` command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import vidmod
from vidmod._support.errors import failure_of_one
from vidmod.cli import terminal
from vidmod.cli.arguments import Banks, Json, Lane, Top, entries_of
from vidmod.media.walk import Entry
from vidmod.results import Hits
from vidmod.tables.reader import read_lines
from vidmod_core import Question


def search(
    context: typer.Context,
    text: Annotated[str | None, typer.Option(help="Search for this description.")] = None,
    texts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search for each line of this file.")
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Search with this picture, or with each one in this folder."
        ),
    ] = None,
    video: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Search with this video, or with each one in this folder."
        ),
    ] = None,
    banks: Banks = None,
    top: Top = 10,
    lane: Lane = None,
    as_json: Json = False,
) -> None:
    """Find the items, and the seconds in them, that best fit a text, image or video.

    Example: `vidmod search --text "a person draws a bow" --top 5`

    Exits 0, or 2 if any query failed.
    """
    if sum(query is not None for query in (text, texts, image, video)) != 1:
        raise vidmod.QueryError("give exactly one of --text, --texts, --image and --video.")
    question: Question = "image" if image else "video" if video else "text"
    rows, has_failed = [], False
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        store.ready(question, banks=banks, lane=lane)
        ask = partial(store.search, banks=banks, top=top, lane=lane)

        def ask_file(entry: Entry) -> list[vidmod.Hit]:
            if entry.error:
                raise vidmod.MediaError(entry.error)
            return ask(image=entry.path) if image else ask(video=entry.path)

        queries: list[tuple[str, Callable[[], list[vidmod.Hit]]]]
        if path := image or video:
            queries = [
                (entry.name, partial(ask_file, entry)) for entry in entries_of(store, [path])
            ]
        else:
            lines = _read_descriptions(texts) if texts else [text or ""]
            queries = [(line, partial(ask, text=line)) for line in lines]
        for query, answer in bars.track(queries, "searching", len(queries)):
            try:
                hits, problem = answer(), None
            except Exception as error:
                hits, problem, has_failed = [], failure_of_one(error), True
                terminal.complain(problem, query[:200])
            if as_json:
                terminal.print_json(Hits(query=query, error=problem, hits=hits))
                continue
            rows += [
                [
                    "" if rank else query,
                    hit.bank,
                    hit.item,
                    f"{hit.score:.3f}",
                    terminal.span(hit.start, hit.end),
                ]
                for rank, hit in enumerate(hits)
            ]
    if rows:
        terminal.print_table(["query", "bank", "item", "score", "where"], rows)
    raise typer.Exit(terminal.FAILED if has_failed else 0)


def _read_descriptions(file: Path) -> list[str]:
    if texts := [line.strip() for line in read_lines(file) if line.strip()]:
        return texts
    raise vidmod.QueryError(f"{file} is empty. Write one description on each line.")
