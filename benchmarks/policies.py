"""Check a labelled folder by policies, as a user would, and write the verdicts for a scorer.

python benchmarks/policies.py DATA OUT [--ordinary FOLDER] [--deployment FILE]

DATA has sentences.csv, and train/ and test/ with a folder for each policy and for `none`.
OUT gets sentences.jsonl, for policies of a sentence alone, and examples.jsonl, for policies that
also have 16 examples and 64 counter-examples from train/.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path
from random import Random
from typing import Any

from measuring import measure
from speed import VIDMOD

import vidmod

EXAMPLES, COUNTER_EXAMPLES = 16, 64
WAYS = "sentences", "examples"


def sentences_of(data: Path) -> dict[str, str]:
    with (data / "sentences.csv").open(encoding="utf-8") as file:
        return {row["policy"]: row["sentence"] for row in csv.DictReader(file)}


def drawn(folder: Path, count: int) -> list[Path]:
    files = sorted(folder.iterdir())
    return Random(0).sample(files, min(count, len(files)))


def set_policies(store: vidmod.Store, data: Path) -> None:
    """Policies do not affect one another, so one check serves both ways of making them."""
    unlike = drawn(data / "train/none", COUNTER_EXAMPLES)
    for name, sentence in sentences_of(data).items():
        store.set_policy(f"sentences-{name}", sentences=[sentence])
        examples = drawn(data / "train" / name, EXAMPLES)
        store.set_policy(f"examples-{name}", sentences=[sentence], examples=examples, unlike=unlike)


def checked(store: Path, folder: Path) -> list[dict[str, Any]]:
    command = [*VIDMOD, "--store", store, "check", folder, "--all", "--json"]
    return list(map(json.loads, measure(command, statuses=(0, 1))[1].splitlines()))


def of_way(verdict: dict[str, Any], way: str) -> dict[str, Any]:
    labels = [
        label | {"policy": label["policy"].removeprefix(f"{way}-")}
        for label in verdict["labels"]
        if label["policy"].startswith(way)
    ]
    return verdict | {"labels": labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--ordinary", type=Path, help="videos whose flags are listed")
    parser.add_argument("--deployment", type=Path, help="in place of the default preset")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        with vidmod.open(Path(scratch, "store")) as store:
            store.init(deployment=options.deployment)
            set_policies(store, options.data)
        verdicts = checked(store.path, options.data / "test")
        for way in WAYS:
            lines = (json.dumps(of_way(verdict, way)) + "\n" for verdict in verdicts)
            (options.out / f"{way}.jsonl").write_text("".join(lines), encoding="utf-8")
        for verdict in checked(store.path, options.ordinary) if options.ordinary else ():
            for label in filter(lambda label: label["flagged"], verdict["labels"]):
                print(verdict["query"], *(label[k] for k in ("policy", "score", "start", "end")))


if __name__ == "__main__":
    main()
