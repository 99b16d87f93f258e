"""Banking videos, pictures and sound: reading their files, and describing them."""

from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import BinaryIO

from vidmod._support.errors import failure_of_one
from vidmod._support.progress import Progress, quiet
from vidmod.banks import thumbnails
from vidmod.banks.committing import Request, bank_for, bank_item
from vidmod.engine import Engine
from vidmod.media.sources import Source, is_rereadable, open_source, path_of, sha256_of
from vidmod.pipeline.short_files import read_together
from vidmod.pipeline.stages import Pipeline, Step
from vidmod.results import Added, Bank
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import Coverage, streams_of, to_make
from vidmod.storage.spool import Spool
from vidmod_core import Window
from vidmod_core.plan import Stream


def add(engine: Engine, source: Source, request: Request, progress: Progress = quiet) -> Added:
    attempt = partial(_add, engine, source, request, progress)
    return engine.repeating(attempt, can_repeat=is_rereadable(source))


def _add(engine: Engine, source: Source, request: Request, progress: Progress) -> Added:
    pipeline = engine.pipeline()
    coverage = to_make(pipeline.plan, engine.catalog.held_coverages())
    with open_source(source, pipeline.plan.deployment.limits) as file:

        def describe(spool: Spool, with_thumbnails: bool) -> float:
            bank, streams = bank_for(engine.catalog, request), streams_of(coverage, pipeline.plan)
            return spool_file(pipeline, file, bank, streams, spool, progress, with_thumbnails)

        new = _new_item(source, file, request, coverage)
        return bank_item(engine, pipeline.plan, new, request, describe)


def add_together(
    engine: Engine, work: Sequence[tuple[Source, Request]], progress: Progress
) -> list[Added | str]:
    """Add some short files, with batches that span them. A failure is given as its message."""
    pipeline, outcomes = engine.pipeline(), dict[int, Added | str]()
    plan, files, new_items = pipeline.plan, {}, dict[int, StoredItem]()
    coverage = to_make(plan, engine.catalog.held_coverages())
    wanted = streams_of(coverage, plan)
    with ExitStack() as stack:
        for number, (source, request) in enumerate(work):
            try:
                file = stack.enter_context(open_source(source, plan.deployment.limits))
                bank = bank_for(engine.catalog, request)
                # A file whose id is taken may need no reading, and thumbnails need more frames.
                if not (bank.thumbnails or engine.catalog.find(bank.name, request.item.item)):
                    new_items[number] = _new_item(source, file, request, coverage)
                    files[number] = _worth_banking(pipeline.decode(file, wanted), bank)
                else:
                    outcomes[number] = add(engine, source, request, progress)
            except Exception as error:  # One bad file must not fail the others.
                outcomes[number] = failure_of_one(error)
        batches = read_together(pipeline, files, wanted)
        for batch in stack.enter_context(closing(batches)):
            for number, steps in batch.items():
                describe = partial(_spool_steps, steps, progress)
                try:
                    request = work[number][1]
                    outcomes[number] = bank_item(engine, plan, new_items[number], request, describe)
                except Exception as error:
                    outcomes[number] = failure_of_one(error)
    return [outcomes[number] for number in range(len(work))]


def spool_file(
    pipeline: Pipeline,
    file: BinaryIO,
    bank: Bank,
    wanted: Collection[Stream],
    spool: Spool,
    progress: Progress = quiet,
    with_thumbnails: bool = False,
) -> float:
    """Describe a file into the spool. Returns the length of its longest track, in seconds."""
    window_seconds, sounds = pipeline.plan.deployment.window_seconds, pipeline.sounds(wanted)
    samplings = pipeline.samplings(wanted) | (thumbnails.SAMPLINGS if with_thumbnails else {})
    decoded = pipeline.decoder.decode(file, samplings, window_seconds, sounds=sounds)
    with closing(_worth_banking(decoded, bank)) as windows:
        steps = pipeline.run(thumbnails.spooled(windows, spool), wanted)
        return _spool_steps(steps, progress, spool, with_thumbnails)


def _worth_banking(
    windows: Generator[Window, None, None], bank: Bank
) -> Generator[Window, None, None]:
    """Leave out cover art and trimmed frames, which whoever banks a file may never have seen.

    They must neither flag nor clear an upload. A library holds past uploads, and so keeps them.
    """
    with closing(windows):
        yield from (w for w in windows if bank.purpose == "library" or not w.is_incidental)


def _spool_steps(steps: Iterable[Step], progress: Progress, spool: Spool, _: bool) -> float:
    seconds = 0.0
    for step in steps:
        spool.has_pictures |= step.medium == "picture"
        for stream, rows in step.rows.items():
            spool.append(stream, rows, step.track)
        progress(seconds := max(seconds, step.end_seconds))
    return seconds


def _new_item(source: Source, file: BinaryIO, request: Request, coverage: Coverage) -> StoredItem:
    """Its coverage has only recipes so far. Reading the file tells what its origins are."""
    path = path_of(source)
    origin = path.absolute() if path and is_rereadable(path) else None
    return StoredItem(request.item, sha256_of(file), origin, coverage)
