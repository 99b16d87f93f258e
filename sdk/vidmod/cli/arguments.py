"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from vidmod.cli.terminal import count, say
from vidmod.deployments.presets import PRESETS
from vidmod.matching.searching import MOST_HITS
from vidmod.media.walk import Entry
from vidmod.results import Purpose
from vidmod.store import Store
from vidmod.workers.dispatch import MOST_JOBS
from vidmod_core import QueryError

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Files, or folders to read recursively."),
]
Bank = Annotated[str, typer.Option(metavar="NAME", help="The bank.")]
Banks = Annotated[
    list[str] | None,
    typer.Option("--bank", metavar="NAME", help="Only this bank; may be repeated."),
]
Policies = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="NAME", help="Only this policy; may be repeated."),
]
PolicyName = Annotated[str, typer.Argument(help="The policy's name.")]
NoPolicies = Annotated[bool, typer.Option("--no-policies", help="Leave the policies out.")]
Lane = Annotated[str | None, typer.Option(metavar="NAME", help="Search with this lane alone.")]
Top = Annotated[int, typer.Option(metavar="K", min=1, max=MOST_HITS, help="Hits for each query.")]
Json = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each result.")]
Preset = Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}.")]
DeploymentFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A deployment in TOML.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As `vidmod list` shows them.")]
BankPurpose = Annotated[
    Purpose | None,
    typer.Option(metavar="NAME", help=f"Of the bank: {', '.join(get_args(Purpose))}."),
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite taken ids.")]
Jobs = Annotated[int, typer.Option(metavar="N", min=1, max=MOST_JOBS, help="Processes to work in.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on Ray: an address, `auto` or `local`.")
]
Csv = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the matches in VSC22 columns.")
]
PlainIds = Annotated[
    bool, typer.Option("--plain-ids", help="Write --csv as the VSC22 scorer reads it.")
]
ReportFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the evidence as one HTML page.")
]


def pairs(settings: Sequence[str] | None, option: str) -> dict[str, str]:
    split = [setting.partition("=") for setting in settings or []]
    if not all(key and equals for key, equals, _ in split):
        raise QueryError(f"{option} takes KEY=VALUE.")
    return {key: value for key, _, value in split}


def repeated(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help}; may be repeated.")


def chosen_policies(names: list[str] | None, leaves_out: bool) -> list[str] | None:
    if names and leaves_out:
        raise QueryError("give --policy or --no-policies, not both.")
    return [] if leaves_out else names


def entries_of(store: Store, paths: Sequence[str]) -> list[Entry]:
    listing = store.walk(paths)
    if listing.skipped:
        say(f"skipped {count(listing.skipped, 'file')}: no video, picture or sound")
    return listing.entries
