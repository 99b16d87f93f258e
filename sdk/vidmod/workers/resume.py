"""The verdicts of an earlier run, so that a rerun skips what is done."""

import json
import os
from contextlib import suppress
from pathlib import Path

from vidmod._support.atomic_write import check_output
from vidmod.engine import Engine
from vidmod.results import Verdict
from vidmod.workers.tasks import CheckJob
from vidmod_core.plan import digest

_OPENING = b'{"done": '


class Journal:
    """A line for each file. It counts while the file, the question and the banks are the same."""

    def __init__(self, path: Path, engine: Engine) -> None:
        check_output(path, (), _OPENING)
        with engine.lock:
            settings = engine.catalog.database.settings()
        deployment = engine.plan.deployment.model_dump(mode="json")
        self._state = [settings["store_id"], settings["revision"], deployment]
        self._keys: dict[str, str] = {}
        self._done: dict[str, Verdict] = {}
        path.touch(0o600)
        self._file = path.open("a+b")
        self._file.seek(0)
        line = b"\n"
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError, RecursionError):  # a kill may tear one
                entry = json.loads(line)
                self._done[entry["done"]] = Verdict.model_validate(entry["verdict"])
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def recall(self, job: CheckJob) -> Verdict | None:
        try:
            stat = job.path.stat()
        except (OSError, ValueError):
            return None
        file = [os.fspath(job.path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        key = digest([self._state, job.name, job.banks, job.include_weak, file])
        if key not in self._done and job.path.is_file():
            self._keys[job.name] = key
        return self._done.get(key)

    def note(self, verdict: Verdict) -> None:
        """A file that could not be checked is tried again."""
        if (key := self._keys.pop(verdict.query, None)) and not verdict.error:
            entry = {"done": key, "verdict": verdict.model_dump(mode="json")}
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()

    def close(self) -> None:
        self._file.close()
