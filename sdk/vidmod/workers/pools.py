"""Pools of workers. Each tries a file again if its worker dies."""

import os
import queue
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from vidmod._support.process import end_with_parent
from vidmod.workers.gpus import gpu_share
from vidmod.workers.tasks import Outcome, StoreAddress, Task, run_in_worker
from vidmod_core import QueryError, StoreError

_TRIES = 3
_DIED = f"its worker died {_TRIES} times on this file. Check the free memory, and run it by itself."
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Pool(Protocol):
    def submit(self, tasks: Sequence[Task]) -> Future[list[Outcome]]: ...
    def close(self) -> None: ...


class ProcessPool:
    """Each worker has an executor of its own, since a death fails all that an executor holds."""

    def __init__(self, store: StoreAddress, worker_count: int) -> None:
        self._store, self._is_closed = store, False
        self._threads = ThreadPoolExecutor(worker_count)
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()
        self._workers: list[Any] = []
        # Workers end by being killed, so this process deletes their temporary files.
        self._scratch = tempfile.TemporaryDirectory(prefix="vidmod-")

    def submit(self, tasks: Sequence[Task]) -> Future[list[Outcome]]:
        return self._threads.submit(self._run, tasks)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.shutdown(kill_workers=True)
        self._threads.shutdown()
        self._scratch.cleanup()

    def _run(self, tasks: Sequence[Task]) -> list[Outcome]:
        import loky

        for _ in range(_TRIES if len(tasks) == 1 else 1):
            try:
                worker = self._idle.get_nowait()
            except queue.Empty:
                worker = loky.ProcessPoolExecutor(
                    1,
                    env=_ONE_THREAD | {"TMPDIR": self._scratch.name},
                    initializer=end_with_parent,
                    initargs=(os.getpid(),),
                )
                self._workers.append(worker)
            if self._is_closed:
                raise StoreError("the batch was stopped.")
            try:
                outcomes: list[Outcome] = worker.submit(run_in_worker, tasks, self._store).result()
            except loky.BrokenProcessPool:
                continue
            except Exception:
                self._idle.put(worker)  # The task failed, but its worker lives.
                raise
            self._idle.put(worker)
            return outcomes
        if len(tasks) == 1:
            return [tasks[0].failed(_DIED)]
        # Any of the files may have killed the worker, so each now gets tries of its own.
        return [outcome for task in tasks for outcome in self._run([task])]


class RayPool:
    def __init__(self, store: StoreAddress, address: str, can_use_gpu: bool) -> None:
        try:
            import ray
        except ImportError as error:
            raise QueryError("Ray is not installed. Install vidmod's extra `ray`.") from error
        self._ray, self._store, self._was_running = ray, store, ray.is_initialized()
        self._unfinished: set[Any] = set()
        if not self._was_running:
            start_ray(address)
        nodes = ray.nodes() if can_use_gpu else []  # type: ignore[no-untyped-call]
        share = gpu_share(node["Resources"] for node in nodes if node["Alive"])
        # Without `max_calls`, Ray ends a worker after each task with a GPU, and its models with it.
        self._remote = ray.remote(num_cpus=1, num_gpus=share, max_calls=0, max_retries=_TRIES - 1)(
            run_in_worker
        )

    def submit(self, tasks: Sequence[Task]) -> Future[list[Outcome]]:
        outcomes: Future[list[Outcome]] = Future()
        self._unfinished.add(reference := self._remote.remote(tasks, self._store))

        def finish(done: Future[Any]) -> None:
            self._unfinished.discard(reference)
            errors, error = self._ray.exceptions, done.exception()
            if error is None:
                outcomes.set_result(done.result())
            elif isinstance(error, errors.RayTaskError):
                outcomes.set_exception(error.cause)
            else:
                has_died = isinstance(error, errors.WorkerCrashedError | errors.OutOfMemoryError)
                problem = _DIED if has_died else f"Ray failed: {error}"
                outcomes.set_result([task.failed(problem) for task in tasks])

        reference.future().add_done_callback(finish)
        return outcomes

    def close(self) -> None:
        for reference in list(self._unfinished):
            self._ray.cancel(reference, force=True)
        if not self._was_running:
            self._ray.shutdown()


def start_ray(address: str, **options: Any) -> None:
    """A local Ray's node now and then dies as it starts, so that is tried again."""
    import ray

    own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    for tries_left in reversed(range(_TRIES if own else 1)):
        try:
            ray.init(address, log_to_driver=False, configure_logging=False, **(own | options))
            return
        except Exception as error:  # Ray raises the base class when a node dies.
            ray.shutdown()
            if not tries_left:
                raise StoreError(f"cannot reach Ray at {address}: {error}") from error
