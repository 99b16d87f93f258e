"""Describing short files together, so that encoders get full batches."""

import logging
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, islice

from vidmod.pipeline.stages import Pipeline, Step, Steps
from vidmod_core import Window
from vidmod_core.plan import Stream

log = logging.getLogger(__name__)

Batch = dict[int, Iterable[Step]]
"""Each file's steps: a list if they are computed already, or else an iterator that may raise."""


def read_together(
    pipeline: Pipeline,
    files: Mapping[int, Generator[Window, None, None]],
    wanted: Collection[Stream],
) -> Generator[Batch, None, None]:
    """Yield every file's steps once, by its key. A batch must be used before the next is asked for.

    `files` gives each file's windows, which are decoded only as they are read. Files with one
    window of each medium wait until together they fill one. Any other file, or one that
    fails, comes alone, so that it never affects the rest.
    """
    waiting: dict[int, list[Window]] = {}
    window_seconds = pipeline.plan.deployment.window_seconds
    for key, file in files.items():
        with closing(file) as windows:
            opening, rest = _opening(windows, window_seconds)
            if rest is None:
                waiting[key] = opening
            else:
                yield {key: pipeline.run(chain(opening, rest), wanted)}
        lengths = (max(1.0, *(w.end_seconds for w in short)) for short in waiting.values())
        if sum(lengths) >= window_seconds:
            yield _described(pipeline, waiting, wanted)
            waiting = {}
    if waiting:
        yield _described(pipeline, waiting, wanted)


def read_alone(
    pipeline: Pipeline, file: Generator[Window, None, None], wanted: Collection[Stream]
) -> Steps:
    """One file's steps. A short file is read to its end first, which frees its decoder."""
    with closing(file) as windows:
        opening, rest = _opening(windows, pipeline.plan.deployment.window_seconds)
        yield from pipeline.run(chain(opening, rest or ()), wanted)


def _opening(
    windows: Iterator[Window], window_seconds: float
) -> tuple[list[Window], Iterator[Window] | None]:
    """The first windows of a file, and the others, which are None if the file is short."""
    opening: list[Window] = []
    try:
        for window in windows:
            is_second = any(window.medium == earlier.medium for earlier in opening)
            opening.append(window)
            if is_second or window.end_seconds >= window_seconds:
                return opening, windows
    except Exception as error:  # It is raised again when this file's steps are read.
        return opening, _failing(error)
    return opening, None


def _failing(error: Exception) -> Iterator[Window]:
    yield from ()
    raise error


def _described(
    pipeline: Pipeline, files: dict[int, list[Window]], wanted: Collection[Stream]
) -> Batch:
    try:
        tracks = iter(pipeline.run_together(list(chain(*files.values())), wanted))
    except Exception as error:  # The file that is at fault fails again by itself.
        log.debug("a batch failed, so its files are described one by one", exc_info=error)
        return {key: pipeline.run(windows, wanted) for key, windows in files.items()}
    return {key: list(chain(*islice(tracks, len(windows)))) for key, windows in files.items()}
