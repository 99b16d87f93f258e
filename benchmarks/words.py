"""Measure how well word patterns find codes, lines of text and speech, and what that costs.

python benchmarks/words.py --footage FOLDER [--backgrounds FOLDER] [--fonts FILE...]
    [--ordinary PATH...] [--timed VIDEO --peer "COMMAND"]

Each code, line and phrase gets a policy of its own, and the files go through `vidmod check`.
"""

import argparse
import json
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from measuring import measure, print_costs
from planted_words import Planted, plant_pictures, plant_speech
from speed import PEER, VIDMOD

import vidmod

READERS = "codes", "screen", "speech"
PLACED_WITHIN_SECONDS = {"codes": 1.0, "screen": 1.0, "speech": 2.0}
# Short words are the likeliest to be read or heard where there are none.
SHORT_WORDS = "ass bet cash coin drug gun kill loan meth nude pill porn scam sex weed xxx"
Labels = Mapping[str, list[dict[str, Any]]]


def flagged(store: Path, paths: Sequence[Path]) -> Labels:
    """The flagged labels of each file, by its name."""
    _, output = measure([*VIDMOD, "--store", store, "check", *paths, "--json"], statuses=(0, 1))
    verdicts = map(json.loads, output.splitlines())
    return {Path(v["query"]).name: [one for one in v["labels"] if one["flagged"]] for v in verdicts}


def print_found(planted: Sequence[Planted], labels: Labels) -> None:
    """A label in another file than its policy's, or at other seconds, is a false flag."""
    results, true = defaultdict(list), 0
    for number, one in enumerate(planted):
        slack = PLACED_WITHIN_SECONDS[one.reader]
        own = [label for label in labels[one.file] if label["policy"] == f"p{number}"]
        errors = [max(abs(at["start"] - one.start), abs(at["end"] - one.end)) for at in own]
        true += sum(error <= slack for error in errors)
        for group in (("all", 0), ("size", one.size), ("tilt", one.tilt)):
            results[one.reader, *group].append(min(errors, default=slack + 1))
    print(f"{'':18}{'planted':>8}{'placed':>8}{'worst s':>9}")
    for (reader, measure_name, value), errors in sorted(results.items()):
        placed = [error for error in errors if error <= PLACED_WITHIN_SECONDS[reader]]
        name = f"{reader} {measure_name} {value}".removesuffix(" all 0")
        print(f"{name:18}{len(errors):8}{len(placed):8}{max(placed, default=0):9.2f}")
    print(f"false or misplaced flags: {sum(map(len, labels.values())) - true}")


def print_ordinary(store: Path, paths: Sequence[Path]) -> None:
    with vidmod.open(store) as opened:
        opened.set_policy("short", words=SHORT_WORDS.split())
    labels = flagged(store, paths)
    print(f"\nordinary files flagged: {sum(map(bool, labels.values()))} of {len(labels)}")
    for name, own in labels.items():
        for label in own:
            print(f"  {name}: {label}")


def print_cost(video: Path, peer: str, scratch: Path) -> None:
    costs = {PEER: measure([*shlex.split(peer), video])[0]}
    for reader in READERS:
        with vidmod.open(scratch / reader) as store:
            store.set_policy("short", words=SHORT_WORDS.split(), readers=reader)
        check = [*VIDMOD, "--store", scratch / reader, "check", video]
        costs[reader] = measure(check, statuses=(0, 1))[0]
    print(f"\n{video}, against one policy and no items")
    print_costs(costs, PEER)


def spread(folder: Path | None, count: int) -> list[Path]:
    files = sorted(folder.iterdir()) if folder else []
    return files[:: max(1, len(files) // count)][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, help="a folder of videos to draw on")
    parser.add_argument("--backgrounds", type=Path, help="a folder of sound files to speak over")
    parser.add_argument("--count", type=int, default=10, help="how many files of each to take")
    parser.add_argument("--fonts", type=Path, nargs="+", default=[], help="TrueType files")
    parser.add_argument("--ordinary", type=Path, nargs="+", help="files that should not be flagged")
    parser.add_argument("--timed", type=Path, help="a video with speech, to time each reader on")
    parser.add_argument("--peer", help="a command, which gets that video as its argument")
    options = parser.parse_args()
    if bool(options.timed) != bool(options.peer):
        parser.error("give --timed and --peer together")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (clips := scratch / "clips").mkdir()
        planted = plant_pictures(spread(options.footage, options.count), options.fonts, clips)
        planted += plant_speech(spread(options.backgrounds, options.count), clips)
        with vidmod.open(scratch / "store") as store:
            for number, one in enumerate(planted):
                store.set_policy(f"p{number}", words=one.words, readers=one.reader)
        if planted:
            print_found(planted, flagged(scratch / "store", [clips]))
        if options.ordinary:
            print_ordinary(scratch / "store", options.ordinary)
        if options.timed:
            print_cost(options.timed, options.peer, scratch)


if __name__ == "__main__":
    main()
