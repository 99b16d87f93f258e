"""Results on stdout; progress and messages on stderr. Users' text is always shown as text."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import typer
from pydantic import BaseModel
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from vidmod._support.errors import explain
from vidmod._support.escaping import printable

P = ParamSpec("P")
T = TypeVar("T")

FAILED = 2
_messages = Console(stderr=True, soft_wrap=True)


def say(message: str, style: str = "") -> None:
    _messages.print(Text("\n  ".join(map(printable, message.split("\n  "))), style))


def warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


def complain(problem: str, subject: str | None = None) -> None:
    say(f"error: {subject}: {problem}" if subject else f"error: {problem}", "red")


def reporting(command: Callable[P, None]) -> Callable[P, None]:
    """Whatever goes wrong exits 2, so that no failure can pass for a match or for clear."""

    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except typer.Exit:
            raise
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(FAILED) from None
        except KeyboardInterrupt:
            complain("interrupted.")
            raise typer.Exit(FAILED) from None
        except Exception as error:
            complain(explain(error))
            raise typer.Exit(FAILED) from None

    return run


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            say("\n  ".join(self.format(record).splitlines()))
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            say(record.getMessage())


def print_json(value: object) -> None:
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print(json.dumps(plain), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(Text(printable(header)), overflow="fold") for header in headers)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def span(start_seconds: float, end_seconds: float) -> str:
    return f"{start_seconds:.1f}-{end_seconds:.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Bars:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        self._task = task = self._progress.add_task(label, total=total, detail="")
        for step in steps:
            yield step
            self._progress.update(task, advance=1, detail="")
        self._progress.remove_task(task)

    def seconds_read(self, seconds: float) -> None:
        self._progress.update(self._task, detail=f"{seconds:.0f} s read")


@contextmanager
def progress_bars() -> Iterator[Bars]:
    """Bars that show only on a terminal, and leave a piped stdout alone."""
    columns: list[Any] = [*Progress.get_default_columns(), MofNCompleteColumn()]
    with Progress(
        *columns,
        TextColumn("{task.fields[detail]}"),
        console=_messages,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not _messages.is_terminal,
    ) as progress:
        yield Bars(progress)
