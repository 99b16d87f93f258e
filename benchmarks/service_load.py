"""Measure `vidmod serve` on a copy of a store: its throughput, its memory and its queue.

python benchmarks/service_load.py throughput STORE UPLOADS [--jobs N]
python benchmarks/service_load.py memory STORE UPLOADS [--count 2000]
python benchmarks/service_load.py queue STORE UPLOADS [--count 100000]

`throughput` sends the uploads from 32 clients, and runs `vidmod check` on them in the same run.
`queue` needs an upload that is flagged, whose verdict it copies into each case.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import httpx2
import psutil
from measuring import measure

import vidmod
from vidmod.storage.review_schema import cases, checks, mentions

VIDMOD = [sys.executable, "-c", "from vidmod.cli import main; main()"]
CLIENTS = 32


class Service:
    def __init__(self, process: psutil.Process, client: httpx2.Client) -> None:
        self.process, self.client = process, client

    def check(self, files: Sequence[Path]) -> list[dict[str, Any]]:
        """Each client sends a file, waits for its verdict, and takes the next."""

        def one(path: Path) -> dict[str, Any]:
            with path.open("rb") as file:
                check = self.client.post("/v1/checks?wait=true", files={"file": file}).json()
            while check["state"] != "done":
                check = self.client.get(f"/v1/checks/{check['id']}?wait=true").json()
            return dict(check["verdict"])

        with ThreadPoolExecutor(CLIENTS) as pool:
            return list(pool.map(one, files))

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return float(sum(sum(member.cpu_times()[:4]) for member in self.family()))


@contextmanager
def serving(store: Path, jobs: int) -> Iterator[Service]:
    command, log = [*VIDMOD, "--store", str(store)], store.with_name("log")
    token = subprocess.check_output([*command, "token", "add", "load", "--role=admin"], text=True)
    options = ["--port=0", f"--jobs={jobs}", "--rate=1000000"]
    with log.open("w") as file, subprocess.Popen([*command, "serve", *options], stderr=file) as run:
        try:
            while not (said := log.read_text()).endswith("\n"):
                time.sleep(0.1)
            url = json.loads(said.splitlines()[0])["url"]
            headers = {"Authorization": f"Bearer {token.strip()}"}
            with httpx2.Client(base_url=url, headers=headers, timeout=600) as client:
                while client.get("/readyz").status_code != 200:
                    time.sleep(0.5)
                yield Service(psutil.Process(run.pid), client)
        finally:
            run.terminate()


def throughput(store: Path, files: list[Path], options: argparse.Namespace) -> None:
    """Both start cold once. Each is also given without its start, which is paid only once."""
    command = [*VIDMOD, "--store", store, "check", "--json", "--jobs", options.jobs]
    (empty := store.with_name("empty.mp4")).touch()
    measure([*command, empty], statuses=(2,))  # This one builds the copy's indexes, if need be.
    start, _ = measure([*command, *[empty] * options.jobs], statuses=(2,))
    whole, printed = measure([*command, *files], statuses=(0, 1))
    with serving(store, options.jobs) as service:
        began, at_start = time.monotonic(), service.cpu_seconds()
        verdicts = service.check(files)
        wall, cpu = time.monotonic() - began, service.cpu_seconds() - at_start
    expected = [json.loads(line)["status"] for line in printed.splitlines()]
    if [verdict["status"] for verdict in verdicts] != expected:
        raise SystemExit("the service and the command gave different verdicts.")
    print(f"{len(files)} files, {expected.count('match')} flagged, {options.jobs} jobs")
    print(f"{'':34}{'CPU s':>8}{'wall s':>8}")
    warm = whole.cpu_seconds - start.cpu_seconds, whole.wall_seconds - start.wall_seconds
    for name, seconds in {
        "check": (whole.cpu_seconds, whole.wall_seconds),
        "check, less its start": warm,
        "serve, once ready": (cpu, wall),
        "serve / check, in throughput": (whole.cpu_seconds / cpu, whole.wall_seconds / wall),
        "the same, less the start": (warm[0] / cpu, warm[1] / wall),
    }.items():
        print(f"{name:34}{seconds[0]:8.2f}{seconds[1]:8.2f}")
    print(f"the service took {at_start:.2f} CPU s to start")


def memory(store: Path, files: list[Path], options: argparse.Namespace) -> None:
    step, endless = (options.count or 2000) // 10, itertools.cycle(files)
    print(f"{'checks':>8}{'API MB':>9}{'all MB':>9}{'open files':>12}")
    with serving(store, options.jobs) as service:
        for number in range(1, 11):
            service.check(list(itertools.islice(endless, step)))
            sizes = [member.memory_info().rss / 1e6 for member in service.family()]
            files_open = sum(member.num_fds() for member in service.family())
            print(f"{number * step:8}{sizes[0]:9.1f}{sum(sizes):9.1f}{files_open:12}", flush=True)


def queue(store: Path, files: list[Path], options: argparse.Namespace) -> None:
    count = options.count or 100_000
    add_cases(store, files, count)
    with serving(store, 1) as service:
        for method, route in (
            ("GET", "/healthz"),
            ("GET", "/v1/cases?state=open&state=appealed"),
            ("GET", f"/v1/cases?state=open&after={count - 1000}"),
            ("GET", "/v1/cases?order=newest"),
            ("GET", "/v1/cases?kind=error"),  # There is none, so every case is looked at.
            ("GET", "/v1/cases?bank=bank0"),
            ("GET", "/v1/cases?bank=bank1&item=item7"),
            ("GET", "/v1/cases?uploader=uploader7"),
            ("GET", "/v1/cases?claim=mine"),
            ("GET", "/v1/cases/counts"),
            ("POST", "/v1/cases/next"),
            ("GET", "/v1/dismissals"),
            ("GET", "/metrics"),
        ):
            times, before = [], sum(service.process.cpu_times()[:2])
            for _ in range(10):
                began = time.monotonic()
                service.client.request(method, route).raise_for_status()
                times.append(1000 * (time.monotonic() - began))
            cpu = 100 * (sum(service.process.cpu_times()[:2]) - before)
            print(f"{method:5}{route:42}{statistics.median(times):7.1f} ms{cpu:7.1f} CPU ms")


def add_cases(store: Path, files: list[Path], count: int) -> None:
    """Half are open. They are written straight to the catalog, since checking would take hours."""
    rng, now = Random(0), time.time()
    with vidmod.open(store) as opened:
        flagged = next(one for one in map(opened.check, files) if one.status == "match")
        check = {"submitter": "load", "name": "a.mp4", "sha256": "", "size": 0, "submitted": now}
        check |= {"state": "done", "setbacks": 0, "verdict": flagged.model_dump(mode="json")}
        with opened._engine.catalog.database.recording() as sql:
            for first in range(1, count + 1, 1000):
                rows: dict[Any, list[dict[str, Any]]] = {checks: [], cases: [], mentions: []}
                for key in range(first, min(first + 1000, count + 1)):
                    outcome = rng.choice([None, None, "confirmed", "dismissed"])
                    state = {"state": "closed" if outcome else "open", "closed": outcome and now}
                    case = {"kind": "match", "version": 1, "opened": now, "outcome": outcome}
                    item = {"bank": f"bank{key % 2}", "item": f"item{rng.randrange(1000)}"}
                    names = {"id": str(key), "uploader": f"uploader{rng.randrange(5000)}"}
                    rows[checks].append(check | names | {"key": key})
                    rows[cases].append(case | state | {"check_key": key})
                    rows[mentions].append(item | {"check_key": key, "flagged": True})
                for table, some in rows.items():
                    sql.execute(table.insert(), some)


def main() -> None:
    parts = {part.__name__: part for part in (throughput, memory, queue)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("store", type=Path, help="One that has never been served.")
    parser.add_argument("uploads", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--count", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = shutil.copytree(options.store, Path(folder, "store"))
        parts[options.part](store, sorted(options.uploads.iterdir()), options)


if __name__ == "__main__":
    main()
