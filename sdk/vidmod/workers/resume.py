"""The verdicts of an earlier run, so that a rerun skips what is done."""

import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vidmod._support.atomic_write import check_output
from vidmod._support.version import version
from vidmod.engine import Engine
from vidmod.results import Verdict
from vidmod.workers.tasks import CheckTask
from vidmod_core.plan import digest

_OPENING = b'{"done": '


class Journal:
    """One line for each checked file.

    A line is reused only if the file, the options and the store are unchanged.
    """

    def __init__(self, path: Path, engine: Engine) -> None:
        check_output(path, (), _OPENING)
        settings = engine.catalog.database.settings()
        self._state = [settings["store_id"], settings["revision"], version()]
        self._keys: dict[str, str] = {}
        self._done: dict[str, Verdict] = {}
        self._lock = threading.Lock()
        path.touch(0o600)
        self._file = path.open("a+b")
        self._file.seek(0)
        line = b"\n"
        for line in self._file:
            # A kill may have cut a line short.
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                entry = json.loads(line)
                self._done[entry["done"]] = Verdict.model_validate(entry["verdict"])
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def recall(self, task: CheckTask) -> Verdict | None:
        try:
            stat = task.path.stat()
        except (OSError, ValueError):
            return None
        file = [os.fspath(task.path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        options = task.options
        question = task.name, options.banks, options.policies, options.include_weak, task.deployment
        key = digest([self._state, question, file])
        if key not in self._done and task.path.is_file():
            self._keys[task.name] = key
        return self._done.get(key)

    def note(self, verdicts: Iterable[Verdict]) -> None:
        """Keep verdicts, from any thread. Errors are not kept, so that a rerun tries again."""
        with self._lock:
            for verdict in verdicts:
                if (key := self._keys.pop(verdict.query, None)) and not verdict.error:
                    entry = {"done": key, "verdict": verdict.model_dump(mode="json")}
                    self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()

    def close(self) -> None:
        with self._lock:
            self._file.close()
