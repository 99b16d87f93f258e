"""Time two threads and two processes on one embedded store, against one thread on one core.

python benchmarks/parallel.py STORE UPLOADS

Each way checks every upload once. Its clock starts after every checker has loaded its models and
checked one upload. The machine needs two idle cores, and Linux.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import vidmod
from vidmod._support.process import tune_process


@cache
def opened(path: Path) -> vidmod.Store:
    tune_process()
    return vidmod.open(path)


def check(store: Path, upload: Path) -> str:
    return opened(store).check(upload).status


def timed(
    pool: ThreadPoolExecutor | ProcessPoolExecutor, store: Path, uploads: list[Path]
) -> float:
    with pool:
        list(pool.map(partial(check, store), uploads[:4]))
        began = time.monotonic()
        statuses = list(pool.map(partial(check, store), uploads))
        seconds = time.monotonic() - began
    if "error" in statuses:
        raise SystemExit("some uploads could not be checked, so the times would mean nothing.")
    return seconds


def in_threads(store: Path, uploads: list[Path], count: int) -> float:
    """The decoders' processes inherit the cores that this process is held to."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
    return timed(ThreadPoolExecutor(count), store, uploads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("uploads", type=Path)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    store, uploads = options.store, sorted(options.uploads.iterdir())
    fresh, seconds = multiprocessing.get_context("spawn"), {}
    for name, count in {"one thread on one core": 1, "two threads": 2}.items():
        with ProcessPoolExecutor(1, fresh) as process:
            seconds[name] = process.submit(in_threads, store, uploads, count).result()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    seconds["two processes"] = timed(ProcessPoolExecutor(2, fresh), store, uploads)
    for name, taken in seconds.items():
        print(f"{name}: {taken:.1f} s, {taken / seconds['one thread on one core']:.2f}")


if __name__ == "__main__":
    main()
