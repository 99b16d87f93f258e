"""Running the queue's checks, each worker in a process of its own that a file may safely kill."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import TYPE_CHECKING, cast

from vidmod._support.errors import explain
from vidmod.matching.checker import CheckOptions
from vidmod.results import Verdict
from vidmod.review.queue import Job, Lease
from vidmod.workers.pools import ProcessPool
from vidmod.workers.tasks import CheckTask, StoreAddress
from vidmod_core import StoreError

if TYPE_CHECKING:
    from vidmod.service.state import Service

log = logging.getLogger(__name__)

# A host that keeps dying interrupts innocent checks too, some of them four or five times.
MOST_SETBACKS = 10
_INTERRUPTED = (
    f"the service stopped {MOST_SETBACKS} times while checking it, so it may be the cause. "
    "Check the free memory, and run it by itself."
)
_IDLE_SECONDS = 0.5  # how often an idle worker looks for checks that other hosts have accepted
_TRIAL_SECONDS, _MOST_REST_SECONDS = 15.0, 30.0


class _StoppedError(Exception):
    pass


class Checkers:
    """This host's workers, and the thread that renews their leases."""

    def __init__(self, service: "Service") -> None:
        self._service, self._has_ended = service, threading.Event()
        self._workers = [_Worker(service, number) for number in range(service.settings.jobs)]
        self._threads = [threading.Thread(target=one.run, daemon=True) for one in self._workers]
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    @property
    def are_ready(self) -> bool:
        return any(worker.is_ready for worker in self._workers)

    def start(self) -> None:
        for thread in (*self._threads, self._renewer):
            thread.start()

    def wake(self) -> None:
        for worker in self._workers:
            worker.has_news.set()

    def stop(self) -> None:
        """The service must be stopping. Returns once every check is finished or put back."""
        self.wake()
        for thread in self._threads:
            thread.join()
        self._has_ended.set()
        self._renewer.join()

    def _renew(self) -> None:
        while not self._has_ended.wait(self._service.settings.lease_seconds / 5):
            try:
                held = [lease.name for worker in self._workers if (lease := worker.lease)]
                self._service.desk.queue.renew(held)
            except Exception:
                log.exception("cannot renew the leases")


class _Worker:
    """It takes checks only after a trial has shown that it can check at all.

    So when a model or an index fails, the checks wait, and do not all turn into errors.
    """

    def __init__(self, service: "Service", number: int) -> None:
        self._service, self._queue, self._number = service, service.desk.queue, number
        self._pool: ProcessPool | None = None
        self._next_trial, self._rest_seconds = 0.0, 1.0
        self.has_news, self.is_ready = threading.Event(), False
        self.lease: Lease | None = None

    def run(self) -> None:
        stopping = self._service.stopping
        while not stopping.is_set():
            try:
                self.has_news.clear()
                if not self._step():
                    self.has_news.wait(_IDLE_SECONDS)
            except Exception as error:
                self.is_ready = False
                if not stopping.is_set():
                    log.error("cannot check uploads, so they wait: %s", explain(error))
                stopping.wait(self._rest_seconds)
                self._rest_seconds = min(2 * self._rest_seconds, _MOST_REST_SECONDS)
        self._end_process()

    def _step(self) -> bool:
        """Do the next group of checks. Returns False if there is none."""
        if not (uploads := self._service.desk.media.uploads).is_dir():
            raise StoreError(f"{uploads} cannot be reached. Check that its disk is mounted.")
        if not self._service.desk.can_flag():
            return False
        if not self.is_ready or time.monotonic() > self._next_trial:
            self._try_out()
        jobs = self._service.settings.jobs
        # Groups get smaller as the queue does, so that the workers end together.
        share = 1 if jobs == 1 else 2 * jobs
        self.lease = lease = self._queue.lease(share, takes_suspects=self._number == 0)
        if not lease:
            return False
        try:
            if lease.jobs[0].setbacks >= MOST_SETBACKS:
                self._fail(lease, _INTERRUPTED)
            else:
                self._check(lease)
        except Exception:
            self._queue.put_back(lease, is_setback=False)
            raise
        finally:
            self.lease = None
        return True

    def _check(self, lease: Lease) -> None:
        try:
            verdicts = self._run(list(map(self._task, lease.jobs)))
        except _StoppedError:
            raise
        except Exception as error:
            self._try_out()  # If that passes, the fault may lie with these files.
            setbacks = lease.jobs[0].setbacks
            if setbacks + 1 >= MOST_SETBACKS:
                self._fail(lease, explain(error))
            else:
                log.warning("a check failed, and will be tried again: %s", explain(error))
                self._queue.put_back(lease, is_setback=True, wait_seconds=2**setbacks)
            return
        self._finish(lease, dict(zip(lease.jobs, verdicts, strict=True)))

    def _try_out(self) -> None:
        """Check an empty file, which loads the models and opens the indexes, or raises."""
        (verdict,) = self._run([CheckTask("trial", Path(os.devnull), CheckOptions(), "")])
        if verdict.sha256 is None:  # It did not get as far as reading the file.
            raise StoreError(verdict.error)
        self.is_ready, self._rest_seconds = True, 1.0
        self._next_trial = time.monotonic() + _TRIAL_SECONDS

    def _run(self, tasks: Sequence[CheckTask]) -> list[Verdict]:
        service, give_up = self._service, None
        if service.stopping.is_set():
            raise _StoppedError
        self._pool = self._pool or ProcessPool(StoreAddress.of(service.engine), 1)
        future = self._pool.submit(tasks)
        while not wait([future], _IDLE_SECONDS).done:
            if service.stopping.is_set():
                give_up = give_up or time.monotonic() + service.settings.stop_seconds
                if time.monotonic() > give_up or not self.lease:
                    raise _StoppedError
        if error := future.exception():
            self._end_process()
            raise error if isinstance(error, Exception) else _StoppedError
        return cast(list[Verdict], future.result())

    def _fail(self, lease: Lease, problem: str) -> None:
        self._finish(lease, {job: self._task(job).failed(problem) for job in lease.jobs})

    def _finish(self, lease: Lease, verdicts: dict[Job, Verdict]) -> None:
        service = self._service
        # A signal that stops the service may have reached a decoder too, which is no file's fault.
        is_stopping = service.stopping.is_set()
        told = {
            job: service.redactor.verdict(verdict)
            for job, verdict in verdicts.items()
            if not (is_stopping and verdict.error)
        }
        finished = self._queue.finish(lease, told)
        if len(told) < len(verdicts):
            self._queue.put_back(lease, is_setback=False)
        for job in finished:
            verdict, seconds = verdicts[job], time.time() - job.submitted
            service.metrics.checked(verdict.status, seconds)
            facts = {"check": job.id, "submitter": job.submitter, "status": verdict.status}
            log.info("checked", extra={"facts": facts | {"error": verdict.error}})
        service.waiters.wake(*((job.submitter, job.id) for job in finished))
        service.courier.wake()

    def _task(self, job: Job) -> CheckTask:
        deployment = self._service.engine.pipeline().identity
        return CheckTask(job.name, job.path, CheckOptions(), deployment)

    def _end_process(self) -> None:
        if pool := self._pool:
            self._pool = None
            pool.close()
