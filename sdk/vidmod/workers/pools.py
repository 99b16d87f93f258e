"""Where jobs run. Either crew tries a file again if its worker dies."""

import queue
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol

from vidmod._support.progress import Progress
from vidmod.engine import Engine
from vidmod.workers.index_server import Desk, serving
from vidmod.workers.tasks import Job, Outcome, run, run_in_worker
from vidmod_core import QueryError, StoreError

MOST_JOBS = 256
_TRIES = 3
_DIED = f"its worker died {_TRIES} times. Check the machine's memory, and try it alone."
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Crew(Protocol):
    def submit(self, job: Job) -> Any: ...
    def outcome(self, job: Job, ticket: Any) -> Outcome: ...
    def close(self) -> None: ...


def run_all(
    engine: Engine, work: Iterable[Job | Outcome], jobs: int, ray: str | None, progress: Progress
) -> Iterator[Outcome]:
    """The outcomes, in order. An outcome among the jobs is passed on in its turn."""
    if jobs == 1 and ray is None:
        yield from (run(job, engine, progress) if isinstance(job, Job) else job for job in work)
        return
    with ExitStack() as stack:
        desk = None if engine.catalog.database.is_shared else stack.enter_context(serving(engine))
        path = engine.folder.path
        crew: Crew = _Processes(path, desk, jobs) if ray is None else _Ray(path, desk, ray)
        stack.enter_context(closing(crew))
        ahead = 16 * MOST_JOBS  # so that one long video leaves no worker idle
        waiting: deque[tuple[Job | Outcome, Any]] = deque()

        def oldest() -> Outcome:
            job, ticket = waiting.popleft()
            return crew.outcome(job, ticket) if isinstance(job, Job) else job

        for job in work:
            waiting.append((job, crew.submit(job) if isinstance(job, Job) else None))
            if len(waiting) > ahead:
                yield oldest()
        while waiting:
            yield oldest()


class _Processes:
    """Each worker has an executor of its own, since a death fails all that an executor holds."""

    def __init__(self, store: Path, desk: Desk | None, count: int) -> None:
        self.place, self.is_closed = (store, desk), False
        self.threads = ThreadPoolExecutor(count)
        self.idle: queue.LifoQueue[Any] = queue.LifoQueue()
        self.hired: list[Any] = []

    def submit(self, job: Job) -> Future[Outcome]:
        return self.threads.submit(self._run, job)

    def outcome(self, job: Job, ticket: Future[Outcome]) -> Outcome:
        return ticket.result()

    def close(self) -> None:
        self.is_closed = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.hired:
            worker.shutdown(kill_workers=True)
        self.threads.shutdown()

    def _run(self, job: Job) -> Outcome:
        import loky

        for _ in range(_TRIES):
            try:
                worker = self.idle.get_nowait()
            except queue.Empty:
                # The timeout ends a worker whose parent was killed.
                worker = loky.ProcessPoolExecutor(1, timeout=30, env=_ONE_THREAD)
                self.hired.append(worker)
            if self.is_closed:
                break
            try:
                outcome: Outcome = worker.submit(run_in_worker, job, *self.place).result()
            except loky.BrokenProcessPool:
                continue
            self.idle.put(worker)
            return outcome
        return job.failed(_DIED)


class _Ray:
    def __init__(self, store: Path, desk: Desk | None, address: str) -> None:
        try:
            import ray
        except ImportError as error:
            raise QueryError("Ray is not installed. Install vidmod's extra `ray`.") from error
        self.ray, self.place, self.is_guest = ray, (store, desk), ray.is_initialized()
        self.tickets: set[Any] = set()
        if not self.is_guest:
            start_ray(address)
        self.task = ray.remote(num_cpus=1, max_retries=_TRIES - 1)(run_in_worker)

    def submit(self, job: Job) -> Any:
        self.tickets.add(ticket := self.task.remote(job, *self.place))
        return ticket

    def outcome(self, job: Job, ticket: Any) -> Outcome:
        try:
            outcome: Outcome = self.ray.get(ticket)
        except self.ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except (self.ray.exceptions.WorkerCrashedError, self.ray.exceptions.OutOfMemoryError):
            outcome = job.failed(_DIED)
        except self.ray.exceptions.RayError as error:
            outcome = job.failed(f"Ray failed: {error}")
        self.tickets.discard(ticket)
        return outcome

    def close(self) -> None:
        for ticket in self.tickets:
            self.ray.cancel(ticket, force=True)
        if not self.is_guest:
            self.ray.shutdown()


def start_ray(address: str, **options: Any) -> None:
    """A local Ray's node now and then dies as it starts, so that is tried again."""
    import ray

    own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    for tries_left in reversed(range(_TRIES if own else 1)):
        try:
            ray.init(address, log_to_driver=False, configure_logging=False, **(own | options))
            return
        except Exception as error:  # Ray raises the base class for that
            ray.shutdown()
            if not tries_left:
                raise StoreError(f"cannot reach Ray at {address}: {error}") from error
