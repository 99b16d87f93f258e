"""The command line, with a stopwatch on each stage: `staged.py COSTS.json ARGUMENT...`."""

import json
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil
from measuring import Cost

from vidmod.cli import main
from vidmod.media.decoding.session import Session
from vidmod.pipeline import stages
from vidmod.pipeline.output_checks import calling
from vidmod.storage.features import Features
from vidmod.storage.indexes.access import Indexes
from vidmod_core.plan import Part

DECODING, LATE_DECODING = "decoding", "decoding for the matcher"


class Stopwatch:
    """Time goes to the innermost stage. Memory is this process's, when a stage starts or stops.

    Decoding overlaps the rest, so its wall time is only that for which it was waited for.
    """

    def __init__(self) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        self.decoder_bytes = 0
        self.late_seconds = 0.0  # the decoders' CPU time in readings that a matcher asked for
        self._stages, self._process = ["start-up and the rest"], psutil.Process()
        self._cpu, self._wall = 0.0, self._process.create_time()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.lap()
        self._stages.append(name)
        try:
            yield
        finally:
            self.lap()
            self._stages.pop()

    def lap(self) -> None:
        cost, cpu, wall = self.costs[self._stages[-1]], time.process_time(), time.time()
        cost.cpu_seconds += cpu - self._cpu
        cost.wall_seconds += wall - self._wall
        cost.peak_bytes = max(cost.peak_bytes, self._process.memory_info().rss)
        self._cpu, self._wall = cpu, wall

    def wrap(self, owner: object, method: str, name: str) -> None:
        original: Callable[..., Any] = getattr(owner, method)

        def timed(*arguments: Any, **options: Any) -> Any:
            with self.stage(name):
                return original(*arguments, **options)

        setattr(owner, method, timed)

    def follow_decoders(self) -> None:
        converse = Session._converse

        def measured(session: Session, request: Any) -> None:
            decoder = psutil.Process(session.process.pid)
            before = sum(decoder.cpu_times()[:2])
            converse(session, request)
            with suppress(psutil.Error):  # It may have been killed.
                self.decoder_bytes = max(self.decoder_bytes, decoder.memory_info().rss)
                if not session.reads_ahead:
                    self.late_seconds += sum(decoder.cpu_times()[:2]) - before

        setattr(Session, "_converse", measured)  # noqa: B010 (mypy forbids the assignment)


def run(costs: Path) -> None:
    watch = Stopwatch()

    @contextmanager
    def timing(part: Part, lock: Any) -> Iterator[None]:
        with watch.stage(f'{part.kind} "{part.component.name}"'), calling(part, lock):
            yield

    vars(stages)["calling"] = timing
    watch.wrap(Session, "_next", DECODING)
    watch.follow_decoders()
    for method in ("open", "search", "settle"):
        watch.wrap(Indexes, method, "index")
    for method in ("rows", "put"):
        watch.wrap(Features, method, "catalog")
    try:
        main()
    finally:
        watch.lap()
        usage, decoding = resource.getrusage(resource.RUSAGE_CHILDREN), watch.costs[DECODING]
        decoding.cpu_seconds += usage.ru_utime + usage.ru_stime - watch.late_seconds
        watch.costs[LATE_DECODING].cpu_seconds = watch.late_seconds
        decoding.peak_bytes = watch.decoder_bytes
        costs.write_text(json.dumps({name: asdict(cost) for name, cost in watch.costs.items()}))


if __name__ == "__main__":
    run(Path(sys.argv.pop(1)))
