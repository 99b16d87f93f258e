"""Time `check` and `add` by stage, beside bare decoding and any peer, in one run.

python benchmarks/speed.py VIDEOS --store STORE [--peer "COMMAND"] [--no-add]
"""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

from measuring import Cost, measure, print_costs

import vidmod

FLOOR = "bare decoding, every frame"
BARE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass
"""


def staged(name: str, arguments: list[object], scratch: Path) -> dict[str, Cost]:
    command = [sys.executable, Path(__file__).with_name("staged.py"), scratch / "costs.json"]
    whole, _ = measure([*command, *arguments], statuses=(0, 1))
    stages = {k: Cost(**v) for k, v in json.loads((scratch / "costs.json").read_text()).items()}
    order = sorted(stages, key=lambda stage: -stages[stage].cpu_seconds)
    return {name: whole} | {f"  {name}: {stage}": stages[stage] for stage in order}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a video, or a folder of them")
    parser.add_argument("--store", type=Path, required=True, help="checked against; not changed")
    parser.add_argument("--peer", help="a command, which gets the videos as arguments")
    parser.add_argument("--no-add", action="store_true", help="time only `check`")
    options = parser.parse_args()
    with vidmod.open(options.store) as store:
        files = [entry.path for entry in store.walk(options.videos).entries]

    costs = {FLOOR: measure([sys.executable, "-c", BARE, *files])[0]}
    if options.peer:
        costs["peer"] = measure([*shlex.split(options.peer), *files])[0]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        costs |= staged("check", ["--store", options.store, "check", options.videos], scratch)
        if not options.no_add:
            with vidmod.open(scratch / "store") as fresh:
                deployment = store.plan.deployment
                if deployment.catalog:
                    raise SystemExit("adding would write to the shared catalog. Pass --no-add.")
                fresh.init(deployment=options.store / "deployment.toml")
            costs |= staged("add", ["--store", fresh.path, "add", options.videos], scratch)
    print_costs(costs, "peer" if options.peer else FLOOR)


if __name__ == "__main__":
    main()
