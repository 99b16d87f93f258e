"""What sound costs to add and to check, against a set's references and then against a large bank.

python benchmarks/sound.py SET RECORDINGS OUT [--hours 100]

SET has refs/ and queries/. RECORDINGS is a folder of sound that the queries do not use, which is
remixed to fill half of the bank; made-up pieces fill the rest. OUT gets the store, and the rows of
both checks as small.csv and large.csv.
"""

import argparse
import shutil
import sys
import wave
from pathlib import Path

import av
import numpy as np
from measuring import Cost, measure
from sound_material import RATE, distractors, piece, read

ITEM_SECONDS = 300
BATCH_ITEMS = 240  # Only this many are on the disk at once.


def save(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def save_upload(path: Path, samples: np.ndarray) -> None:
    """As AAC at 44.1 kHz, so that it costs as much to decode as a real upload."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", 44_100, {"aac_coder": "fast"}, layout="mono")
        for first in range(0, len(samples), RATE):
            frame = av.AudioFrame.from_ndarray(samples[None, first : first + RATE], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, first
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def hours_in(folder: Path) -> float:
    return sum(len(read(path)) for path in folder.iterdir()) / RATE / 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("set", "recordings", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--hours", type=float, default=100)
    args = parser.parse_args()
    program = [Path(sys.executable).with_name("vidmod"), "--store", args.out / "store"]

    def run(label: str, hours: float, *arguments: object) -> Cost:
        cost, _ = measure([*program, *arguments], statuses=(0, 1))
        print(f"{label:48}{cost.cpu_seconds / hours:6.1f} CPU-seconds an hour", flush=True)
        return cost

    def check(size: str) -> np.ndarray:
        rows = "--all", "--csv", args.out / f"{size}.csv"
        of_set = run(f"check the set, {size} bank", asked, "check", queries, *rows)
        rows = "--all", "--csv", args.out / f"{size}-unrelated.csv"
        of_hour = run(f"check an unrelated hour, {size} bank", 1, "check", unrelated, *rows)
        return np.array([of_set.cpu_seconds, of_hour.cpu_seconds])

    queries, unrelated = args.set / "queries", args.out / "unrelated.m4a"
    asked = hours_in(queries)
    save_upload(unrelated, np.concatenate([piece(10**6 + n, 60) for n in range(60)]))
    run("add the references", hours_in(args.set / "refs"), "add", args.set / "refs")
    small = check("small")

    count, batch = round(args.hours * 3600 / ITEM_SECONDS), args.out / "batch"
    for number, samples in enumerate(distractors(args.recordings, count, ITEM_SECONDS), 1):
        save(batch / f"distractor-{number}.wav", samples)
        if number % BATCH_ITEMS == 0 or number == count:
            hours = len(list(batch.iterdir())) * ITEM_SECONDS / 3600
            run(f"add {hours:.0f} hours", hours, "add", batch)
            shutil.rmtree(batch)
    print(
        "large / small: the set {:.2f}, the unrelated hour {:.2f}".format(*check("large") / small)
    )
    size = sum(path.stat().st_size for path in (args.out / "store").rglob("*"))
    print(f"the store has {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
