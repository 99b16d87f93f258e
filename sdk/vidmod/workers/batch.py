"""From a list of files to jobs, and from their outcomes to results."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from vidmod._support.progress import Progress
from vidmod.banks import adding
from vidmod.engine import Engine
from vidmod.media.walk import Entry
from vidmod.results import Added, Failed, Verdict
from vidmod.workers.pools import MOST_JOBS, run_all
from vidmod.workers.resume import Journal
from vidmod.workers.tasks import AddJob, CheckJob
from vidmod_core import ItemError, QueryError


@dataclass(frozen=True)
class Batch:
    engine: Engine
    entries: Iterable[Entry]
    jobs: int
    ray: str | None
    progress: Progress

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MOST_JOBS:
            raise QueryError(f"jobs is {self.jobs}; it must be from 1 to {MOST_JOBS}.")

    def add(
        self, bank: str, purpose: str | None, metadata: Mapping[str, Any], replace: bool
    ) -> Iterator[Added | Failed]:
        taken: dict[tuple[str, str], Path] = {}

        def job_for(entry: Entry) -> AddJob | Failed:
            name, path = entry.bank or bank, entry.path.absolute()
            try:
                if entry.error:
                    raise ItemError(entry.error)
                if taken.setdefault((name, entry.id), path) != path:
                    raise ItemError(
                        f'an earlier file has the same id, "{entry.id}". '
                        "Add a folder that holds both, or give them ids in a manifest."
                    )
                request = adding.prepare(
                    name, entry.id, {**metadata, **entry.metadata}, purpose, replace
                )
            except ItemError as error:
                return Failed(source=entry.name, error=str(error))
            return AddJob(entry.name, path, request)

        work = map(job_for, self.entries)
        outcomes = run_all(self.engine, work, self.jobs, self.ray, self.progress)
        return cast(Iterator[Added | Failed], outcomes)

    def check(
        self, banks: list[str] | None, include_weak: bool, resume: Path | None
    ) -> Generator[Verdict, None, None]:
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(resume, self.engine))) if resume else None

            def job_for(entry: Entry) -> CheckJob | Verdict:
                job = CheckJob(entry.name, entry.path.absolute(), banks, include_weak)
                if entry.error:
                    return job.failed(entry.error)
                return (journal and journal.recall(job)) or job

            work = map(job_for, self.entries)
            for outcome in run_all(self.engine, work, self.jobs, self.ray, self.progress):
                verdict = cast(Verdict, outcome)
                if journal:
                    journal.note(verdict)
                yield verdict
