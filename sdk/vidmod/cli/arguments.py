"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from vidmod.cli.terminal import count, say
from vidmod.presets import PRESETS
from vidmod.searching import MOST_HITS
from vidmod.sources import Entry
from vidmod.store import Store

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Files, or folders to read recursively."),
]
Bank = Annotated[str, typer.Option(metavar="NAME", help="The bank.")]
Banks = Annotated[
    list[str] | None,
    typer.Option("--bank", metavar="NAME", help="Only this bank; may be repeated."),
]
Lane = Annotated[str | None, typer.Option(metavar="NAME", help="Search with this lane alone.")]
Top = Annotated[int, typer.Option(metavar="K", min=1, max=MOST_HITS, help="Hits for each query.")]
Json = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each result.")]
Preset = Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}.")]
DeploymentFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A deployment in TOML.")]


def entries_of(store: Store, paths: Sequence[str]) -> list[Entry]:
    listing = store.walk(paths)
    if listing.skipped:
        say(f"skipped {count(listing.skipped, 'file')}: neither video nor picture")
    return listing.entries
