"""The work on files, which is the same wherever it runs."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vidmod._support.errors import failure_of_one
from vidmod._support.process import tune_process
from vidmod._support.progress import Progress, quiet
from vidmod.banks import adding
from vidmod.banks.committing import Request
from vidmod.engine import Engine
from vidmod.matching import checking
from vidmod.matching.checker import CheckOptions
from vidmod.matching.judging import verdict_of
from vidmod.results import Added, Failed, Verdict
from vidmod.storage.folder import StoreFolder
from vidmod_core import StoreError


@dataclass(frozen=True)
class AddTask:
    name: str
    path: Path
    request: Request

    def run(self, engine: Engine, progress: Progress) -> Added | Failed:
        return adding.add(engine, self.path, self.request, progress)

    def failed(self, problem: str) -> Failed:
        return Failed(source=self.name, error=problem)


@dataclass(frozen=True)
class CheckTask:
    name: str
    path: Path
    options: CheckOptions
    # The deployment's digest, for the error verdict of a file that could not be checked.
    deployment: str

    def run(self, engine: Engine, progress: Progress) -> Verdict:
        return checking.check(engine, self.path, self.options, progress, name=self.name)

    def failed(self, problem: str) -> Verdict:
        return verdict_of(self.name, [], self.deployment, problem)


Task = AddTask | CheckTask
Outcome = Added | Failed | Verdict


@dataclass(frozen=True)
class StoreAddress:
    """Where a worker finds the store."""

    path: Path
    host: str | None  # the one host that may open it, if it is embedded

    @classmethod
    def of(cls, engine: Engine) -> "StoreAddress":
        is_shared = engine.catalog.database.is_shared
        return cls(engine.folder.path, None if is_shared else socket.gethostname())


def run(tasks: Sequence[Task], engine: Engine, progress: Progress = quiet) -> list[Outcome]:
    """Do one task, or several of one kind on short files.

    What is wrong with a file is its outcome. What would fail every file is raised.
    """
    try:
        if len(tasks) == 1:
            return [tasks[0].run(engine, progress)]
        return engine.repeating(lambda: _run_together(tasks, engine, progress))
    except Exception as error:
        problem = failure_of_one(error)
    if len(tasks) == 1:
        return [tasks[0].failed(problem)]
    return [outcome for task in tasks for outcome in run([task], engine, progress)]


def run_in_worker(tasks: Sequence[Task], store: StoreAddress) -> list[Outcome]:
    if store.host not in (None, socket.gethostname()):
        raise StoreError(
            "a worker on another host cannot use this embedded store. "
            "Share it through PostgreSQL and a Milvus server."
        )
    deployment = StoreFolder(store.path).deployment
    edited = deployment.stat().st_mtime_ns if deployment.exists() else 0
    return run(tasks, _engine(store.path, edited))


def _run_together(tasks: Sequence[Task], engine: Engine, progress: Progress) -> list[Outcome]:
    if isinstance(tasks[0], CheckTask):
        uploads = [(task.name, task.path) for task in tasks]
        return list(checking.check_together(engine, uploads, tasks[0].options, progress))
    adds = [task for task in tasks if isinstance(task, AddTask)]
    outcomes = adding.add_together(engine, [(task.path, task.request) for task in adds], progress)
    return [
        task.failed(outcome) if isinstance(outcome, str) else outcome
        for task, outcome in zip(adds, outcomes, strict=True)
    ]


@lru_cache(maxsize=1)
def _engine(store: Path, edited: int) -> Engine:
    """A worker keeps its engine, and so its models, until the deployment file is `edited`."""
    tune_process()
    return Engine(store)
