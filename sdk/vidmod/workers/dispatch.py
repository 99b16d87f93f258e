"""Handing tasks out in groups, and giving their outcomes back in order."""

import math
import stat
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from vidmod._support.progress import Progress
from vidmod.engine import Engine
from vidmod.workers.gpus import can_use_gpu
from vidmod.workers.pools import Pool, ProcessPool, RayPool
from vidmod.workers.tasks import Outcome, StoreAddress, Task, run
from vidmod_core import QueryError

MOST_JOBS = 256
_MOST_TOGETHER = 32
_MOST_BYTES_TOGETHER = 8 << 20
_GROUPS_AHEAD = 16 * MOST_JOBS  # so many that one long video leaves no worker idle
_GROUPS_PER_WORKER = 8

OnDone = Callable[[list[Outcome]], None]


@dataclass(frozen=True)
class Workers:
    """Where a batch runs: in this process, in `jobs` processes, or on Ray."""

    jobs: int = 1
    ray: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MOST_JOBS:
            raise QueryError(f"jobs is {self.jobs}; it must be from 1 to {MOST_JOBS}.")

    def group_size(self, files: int) -> int:
        """How many short files one worker may take at a time, and still leave work for the rest."""
        if self.ray is not None:
            return 1  # Ray repeats a whole task when its worker dies.
        if self.jobs == 1:
            return _MOST_TOGETHER
        return min(_MOST_TOGETHER, math.ceil(files / (_GROUPS_PER_WORKER * self.jobs)))


def run_all(
    engine: Engine,
    work: Iterable[Task | Outcome],
    workers: Workers,
    group_size: int,
    progress: Progress,
    on_done: OnDone = lambda outcomes: None,
    *,
    checks: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield the outcomes in the order of `work`. Entries that are outcomes already stay as is.

    `on_done` is told of outcomes as soon as they exist, in any order and from any thread.
    `checks` says that the tasks check files rather than add them.
    """
    groups = _grouped(work, group_size)
    if workers == Workers():
        for group in groups:
            if isinstance(group, list):
                on_done(outcomes := run(group, engine, progress))
                yield from outcomes
            else:
                yield group
        return
    store = StoreAddress.of(engine)
    pool: Pool
    if workers.ray is None:
        pool = ProcessPool(store, workers.jobs)
    else:
        pool = RayPool(store, workers.ray, can_use_gpu(engine, checks=checks))
    with closing(pool):
        waiting: deque[Future[list[Outcome]]] = deque()
        for group in groups:
            waiting.append(result := Future[list[Outcome]]())
            if isinstance(group, list):
                pool.submit(group).add_done_callback(partial(_pass_on, result, on_done))
            else:
                result.set_result([group])
            if len(waiting) > _GROUPS_AHEAD:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _pass_on(result: Future[list[Outcome]], on_done: OnDone, done: Future[list[Outcome]]) -> None:
    try:
        on_done(done.result())
        result.set_result(done.result())
    except BaseException as error:  # It is raised where the outcomes are read.
        result.set_exception(error)


def _grouped(work: Iterable[Task | Outcome], most: int) -> Iterator[list[Task] | Outcome]:
    """Gather neighbouring tasks on small files, so that they can share batches."""
    group, total = list[Task](), 0
    for one in work:
        size = _size(one) if isinstance(one, Task) else _MOST_BYTES_TOGETHER
        if group and (len(group) >= most or total + size >= _MOST_BYTES_TOGETHER):
            yield group
            group, total = [], 0
        if isinstance(one, Task):
            group.append(one)
            total += size
        else:
            yield one
    if group:
        yield group


def _size(task: Task) -> int:
    """Anything but an ordinary file counts as large, and so is read alone."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((found := task.path.stat()).st_mode):
            return found.st_size
    return _MOST_BYTES_TOGETHER
