"""Time `check` and `add` by stage, beside bare decoding and any peer, in one run.

python benchmarks/speed.py VIDEOS... --store STORE [--peer "COMMAND"] [--no-add] [--brief]

Each of VIDEOS is a file or a folder, and is timed as one command, with its start-up.
"""

import argparse
import json
import shlex
import statistics
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from measuring import Cost, measure, print_costs

import vidmod

FLOOR = "bare decoding, every frame"
PEER = "peer"
VIDMOD = [sys.executable, "-c", "from vidmod.cli import main; main()"]
BARE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass
"""


def by_stage(name: str, arguments: list[object], scratch: Path) -> tuple[Cost, dict[str, Cost]]:
    command = [sys.executable, Path(__file__).with_name("staged.py"), scratch / "costs.json"]
    whole, _ = measure([*command, *arguments], statuses=(0, 1))
    stages = {k: Cost(**v) for k, v in json.loads((scratch / "costs.json").read_text()).items()}
    order = sorted(stages, key=lambda stage: -stages[stage].cpu_seconds)
    return whole, {f"  {name}: {stage}": stages[stage] for stage in order}


def adding(videos: Path, store: Path, scratch: Path) -> dict[str, Cost]:
    with vidmod.open(store) as original, vidmod.open(scratch / "store") as fresh:
        if original.plan.deployment.catalog:
            raise SystemExit("adding would write to the shared catalog. Pass --no-add.")
        fresh.init(deployment=store / "deployment.toml")
    whole, stages = by_stage("add", ["--store", fresh.path, "add", videos], scratch)
    return {"add": whole} | stages


def costs_of(videos: Path, options: argparse.Namespace) -> dict[str, Cost]:
    with vidmod.open(options.store) as store:
        files = [entry.path for entry in store.walk(videos).entries]
    costs, check = {}, ["--store", options.store, "check", videos]
    if not (options.brief and options.peer):
        costs[FLOOR] = measure([sys.executable, "-c", BARE, *files])[0]
    if options.peer:
        costs[PEER] = measure([*shlex.split(options.peer), *files])[0]
    # The stopwatch has a cost of its own, so the whole is timed without it.
    costs["check"] = measure([*VIDMOD, *check], statuses=(0, 1))[0]
    if not options.brief:
        with tempfile.TemporaryDirectory() as scratch:
            costs |= by_stage("check", check, Path(scratch))[1]
            costs |= {} if options.no_add else adding(videos, options.store, Path(scratch))
    return costs


def print_summary(tables: Mapping[Path, Mapping[str, Cost]], unit: str) -> None:
    ratios = {
        str(videos): costs["check"].cpu_seconds / costs[unit].cpu_seconds
        for videos, costs in tables.items()
    }
    print(f"\nCPU time of check / {unit}")
    mean = statistics.geometric_mean(ratios.values())
    for name, ratio in [*ratios.items(), ("geometric mean", mean)]:
        print(f"{ratio:6.2f}  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+", help="videos, or folders of them")
    parser.add_argument("--store", type=Path, required=True, help="checked against; not changed")
    parser.add_argument("--peer", help="a command, which gets the videos as arguments")
    parser.add_argument("--no-add", action="store_true", help="time only `check`")
    parser.add_argument(
        "--brief", action="store_true", help="only `check` as a whole, and the peer"
    )
    options = parser.parse_args()
    tables, unit = {}, PEER if options.peer else FLOOR
    for videos in options.videos:
        print(f"\n{videos}")
        tables[videos] = costs_of(videos, options)
        print_costs(tables[videos], unit)
    print_summary(tables, unit)


if __name__ == "__main__":
    main()
