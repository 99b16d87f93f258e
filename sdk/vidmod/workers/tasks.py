"""The work on one file, which is the same wherever it runs."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vidmod._support.errors import failure_of_one
from vidmod._support.process import tune_process
from vidmod._support.progress import Progress, quiet
from vidmod.banks import adding
from vidmod.engine import Engine
from vidmod.matching import checking
from vidmod.results import Added, Failed, Verdict
from vidmod.storage.folder import StoreFolder
from vidmod.workers.index_server import Desk, RemoteIndexes


@dataclass(frozen=True)
class AddJob:
    name: str
    path: Path
    request: adding.Request

    def work(self, engine: Engine, progress: Progress) -> Added | Failed:
        return adding.add(engine, self.path, self.request, progress)

    def failed(self, problem: str) -> Failed:
        return Failed(source=self.name, error=problem)


@dataclass(frozen=True)
class CheckJob:
    name: str
    path: Path
    banks: list[str] | None
    include_weak: bool

    def work(self, engine: Engine, progress: Progress) -> Verdict:
        verdict = checking.check(engine, self.path, self.banks, self.include_weak, progress)
        return verdict.model_copy(update={"query": self.name})

    def failed(self, problem: str) -> Verdict:
        return Verdict(query=self.name, status="error", error=problem)


Job = AddJob | CheckJob
Outcome = Added | Failed | Verdict


def run(job: Job, engine: Engine, progress: Progress = quiet) -> Outcome:
    """What is wrong with this file is its outcome. What would fail every file is raised."""
    try:
        return job.work(engine, progress)
    except Exception as error:
        return job.failed(failure_of_one(error))


def run_in_worker(job: Job, store: Path, desk: Desk | None) -> Outcome:
    deployment = StoreFolder(store).deployment
    return run(
        job, _engine(store, desk, deployment.stat().st_mtime_ns if deployment.exists() else 0)
    )


@lru_cache(maxsize=1)
def _engine(store: Path, desk: Desk | None, edited: int) -> Engine:
    """One for each worker, so that its models load once, unless the deployment is `edited`."""
    tune_process()
    return Engine(store, RemoteIndexes(desk) if desk else None)
