"""From a list of files to tasks, and from their outcomes to results."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from vidmod._support.progress import Progress
from vidmod.banks.committing import prepare
from vidmod.engine import Engine
from vidmod.matching.checker import CheckOptions
from vidmod.media.walk import Entry
from vidmod.results import Added, Failed, Verdict
from vidmod.workers.dispatch import Workers, run_all
from vidmod.workers.resume import Journal
from vidmod.workers.tasks import AddTask, CheckTask, Outcome
from vidmod_core import ItemError


@dataclass(frozen=True)
class Batch:
    engine: Engine
    entries: Sequence[Entry]
    workers: Workers
    progress: Progress

    def add(
        self, bank: str, purpose: str | None, metadata: Mapping[str, Any], replace: bool
    ) -> Generator[Added | Failed, None, None]:
        taken: dict[tuple[str, str], Path] = {}

        def task_for(entry: Entry) -> AddTask | Failed:
            name, path = entry.bank or bank, entry.path.absolute()
            try:
                if entry.error:
                    raise ItemError(entry.error)
                if taken.setdefault((name, entry.id), path) != path:
                    raise ItemError(
                        f'an earlier file has the same id, "{entry.id}". '
                        "Add a folder that holds both, or give them ids in a manifest."
                    )
                request = prepare(name, entry.id, {**metadata, **entry.metadata}, purpose, replace)
            except ItemError as error:
                return Failed(source=entry.name, error=str(error))
            return AddTask(entry.name, path, request)

        # This process takes the indexes now, so that no worker comes to own them.
        self.engine.catalog.database.check_writable()
        self.engine.indexes.settle()
        size = self.workers.group_size(len(self.entries))
        outcomes = run_all(
            self.engine, map(task_for, self.entries), self.workers, size, self.progress
        )
        return cast(Generator[Added | Failed, None, None], outcomes)

    def check(self, options: CheckOptions, resume: Path | None) -> Generator[Verdict, None, None]:
        deployment = self.engine.pipeline().identity
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(resume, self.engine))) if resume else None

            def task_for(entry: Entry) -> CheckTask | Verdict:
                task = CheckTask(entry.name, entry.path.absolute(), options, deployment)
                if entry.error:
                    return task.failed(entry.error)
                return (journal and journal.recall(task)) or task

            def note(outcomes: list[Outcome]) -> None:
                if journal:
                    journal.note(cast(list[Verdict], outcomes))

            # A file with a deadline must not spend it waiting for others.
            size = 1 if options.deadline_seconds else self.workers.group_size(len(self.entries))
            work = map(task_for, self.entries)
            outcomes = run_all(
                self.engine, work, self.workers, size, self.progress, note, checks=True
            )
            yield from cast(Generator[Verdict, None, None], stack.enter_context(closing(outcomes)))
