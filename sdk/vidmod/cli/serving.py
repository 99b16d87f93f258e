"""The commands of the service: `serve` and `token`. They import it only when they run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Json
from vidmod.service.settings import Settings
from vidmod.store import Store
from vidmod.workers.dispatch import MOST_JOBS
from vidmod_core import QueryError

if TYPE_CHECKING:
    from vidmod.review.tokens import Tokens

_MOST_USUAL_JOBS = 4
_MEGABYTE = 1_000_000
Name = Annotated[str, typer.Argument(metavar="NAME", help="Whose it is: a person or a program.")]


def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = Settings.host,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65_535, help="0 takes any free port.")
    ] = Settings.port,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MOST_JOBS,
            help=f"Processes that check. By default one for each core, up to {_MOST_USUAL_JOBS}.",
        ),
    ] = None,
    media: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep uploads here. All hosts of a store must share it."),
    ] = None,
    max_megabytes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest upload.")
    ] = Settings.max_bytes // _MEGABYTE,
    max_queue: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most checks that may wait, for each token.")
    ] = Settings.max_queue,
    rate: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most uploads a minute, for each token.")
    ] = Settings.rate,
    appeal_days: Annotated[
        float,
        typer.Option(metavar="DAYS", min=0, max=3650, help="How long a confirmed upload is kept."),
    ] = Settings.appeal_days,
    keep_days: Annotated[
        float,
        typer.Option(metavar="DAYS", min=1, max=3650, help="How long a clear check is remembered."),
    ] = Settings.keep_days,
) -> None:
    """Run the moderation service: an HTTP API for checks, and pages for reviewers.

    It needs the extra `service`, and makes a default store if there is none. Callers need a
    token from `vidmod token add`. It logs lines of JSON to stderr, and SIGTERM stops it cleanly.

    Example: `vidmod serve --port 8000`
    """
    try:
        from vidmod.service.server import run
    except ModuleNotFoundError as error:
        raise QueryError(
            f'`vidmod serve` needs the extra "service" (not installed: {error.name}). '
            'Install vidmod again with it, as in `pip install ".[service]"` in its folder.'
        ) from error

    has_cores = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_cores else os.cpu_count() or 1
    settings = Settings(
        host=host,
        port=port,
        jobs=jobs or min(cores, _MOST_USUAL_JOBS),
        media=media,
        max_bytes=max_megabytes * _MEGABYTE,
        max_queue=max_queue,
        rate=rate,
        appeal_days=appeal_days,
        keep_days=keep_days,
    )
    with vidmod.open(context.obj) as store:
        run(store, settings)


def add_token(
    context: typer.Context,
    name: Name,
    role: Annotated[
        Literal["submit", "review", "admin"],
        typer.Option(help="submit sends checks and appeals; review decides cases; admin does all."),
    ],
) -> None:
    """Make a token for the service, and print it. It cannot be shown again.

    Example: `vidmod token add ann --role review`
    """
    with vidmod.open(context.obj) as store:
        store._made()
        print(_tokens(store).add(name, role))


def list_tokens(context: typer.Context, as_json: Json = False) -> None:
    """List the tokens by name, with their roles."""
    with vidmod.open(context.obj) as store:
        tokens = _tokens(store).all()
    if as_json:
        for token in tokens:
            terminal.print_json(token)
    elif tokens:
        rows = [(token.name, token.role, f"{token.added:%Y-%m-%d %H:%M} UTC") for token in tokens]
        terminal.print_table(["name", "role", "added"], rows)
    else:
        terminal.say("no tokens. `vidmod token add NAME --role admin` makes one.")


def revoke_token(context: typer.Context, name: Name) -> None:
    """Stop a token from working, at once. A new token of that name takes over its checks."""
    with vidmod.open(context.obj) as store:
        _tokens(store).revoke(name)
    terminal.say(f'revoked "{name}"')


def _tokens(store: Store) -> "Tokens":
    from vidmod.review.tokens import Tokens

    return Tokens(store._engine.catalog.database)
