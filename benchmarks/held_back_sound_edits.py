"""Sound edits that nothing is tuned on, and a set with exact ground truth that is made with them.

    python benchmarks/held_back_sound_edits.py SOUND OUT

SOUND holds refs/ and other/. A sources.csv in it or beside it, with the columns `file` and `kind`,
tells music from speech. OUT gets refs/, queries/, truth.csv and queries.csv. It needs an ffmpeg
program that has the rubberband filter. Whoever tunes a matcher should neither read this file nor
look at single results on its set.
"""

import argparse
import csv
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from vidmod_core import Array

RATE = 24_000
LEVEL = 0.06  # the root mean square of every clip
RAW = ("-f", "f32le", "-ar", str(RATE))


@dataclass
class Studio:
    """What an edit may draw on. None of its sounds is a reference."""

    rng: np.random.Generator
    others: dict[str, list[Array]]  # by kind

    def take(self, kind: str, count: int) -> Array:
        sounds = self.others.get(kind) or [s for some in self.others.values() for s in some]
        sound = sounds[self.rng.integers(len(sounds))]
        return levelled(np.resize(np.roll(sound, -self.rng.integers(len(sound))), count))


Step = Callable[[Array, Studio], Array]


@dataclass(frozen=True)
class Edit:
    steps: Sequence[Step]
    tempo: float = 1  # how many times as fast the steps make it
    needs_music: bool = False  # Nobody lays commentary over speech.


def ffmpeg(data: bytes, *arguments: object) -> bytes:
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def decoded(source: Path | str, data: bytes = b"") -> Array:
    return np.frombuffer(ffmpeg(data, "-i", source, "-ac", 1, *RAW, "-"), np.float32)


def raw(samples: Array) -> bytes:
    return samples.T.astype(np.float32).tobytes()


def levelled(samples: Array) -> Array:
    return np.asarray(samples * LEVEL / max(float(samples.std()), 1e-5))


def filtered(graph: str) -> Step:
    def step(samples: Array, studio: Studio) -> Array:
        made = ffmpeg(raw(samples), *RAW, "-ac", 1, "-i", "-", "-af", graph, *RAW, "-")
        return np.frombuffer(made, np.float32)

    return step


def coded(options: str) -> Step:
    def step(samples: Array, studio: Studio) -> Array:
        data = ffmpeg(raw(samples), *RAW, "-ac", 1, "-i", "-", *options.split(), "-")
        return decoded("-", data)

    return step


def tape(speed: float) -> Step:
    return filtered(f"asetrate={round(RATE * speed)},aresample={RATE}")


def vocoder(tempo: float = 1, pitch: float = 1) -> Step:
    return filtered(f"rubberband=tempo={tempo}:pitch={pitch}")


def under(kind: str, decibels: float, layers: int = 1) -> Step:
    """Other sound, which is louder by this much."""

    def step(samples: Array, studio: Studio) -> Array:
        other = levelled(np.sum([studio.take(kind, len(samples)) for _ in range(layers)], axis=0))
        return levelled(levelled(samples) + other * 10 ** (decibels / 20))

    return step


def hall(seconds: float, wet: float) -> Step:
    """A few early reflections, and then a tail whose high notes die first."""

    def step(samples: Array, studio: Studio) -> Array:
        times = np.arange(round(seconds * RATE)) / RATE
        hiss = studio.rng.normal(size=len(times))
        dull = np.convolve(hiss, np.ones(6) / 3, "same")
        room = (dull + hiss * np.exp(-8 * times)) * 1000 ** (-times / seconds) * (times > 0.02)
        room[studio.rng.integers(RATE // 100, RATE // 12, 6)] += 12
        room *= wet / np.linalg.norm(room)
        room[0], size = 1, 1 << (len(samples) + len(room)).bit_length()
        echoing = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(room, size))
        return levelled(echoing[: len(samples)])

    return step


def ducked(samples: Array, studio: Studio) -> Array:
    """The music is 6 dB under a commentary, and drops by 9 dB more while a word is said."""
    voice = studio.take("speech", len(samples))
    energy, reach = np.cumsum(np.pad(voice**2, RATE // 8)), 2 * (RATE // 8)
    speaking = (np.sqrt((energy[reach:] - energy[:-reach]).clip(0) / reach) / LEVEL).clip(0, 1)
    return levelled(voice + levelled(samples) * 10 ** ((-6 - 9 * speaking) / 20))


def muted(samples: Array, studio: Studio) -> Array:
    """A third of a second is silenced in every second and a half."""
    seconds = np.arange(len(samples)) / RATE + studio.rng.random()
    return np.asarray(samples * (seconds % 1.5 > 1 / 3))


def bleeped(samples: Array, studio: Studio) -> Array:
    seconds = np.arange(len(samples)) / RATE + studio.rng.random()
    return np.asarray(
        samples + 3 * LEVEL * np.sin(2 * np.pi * 1000 * seconds) * (seconds % 2 < 0.4)
    )


def crackle(samples: Array, studio: Studio) -> Array:
    clicks = studio.rng.normal(0, 0.2, len(samples)) * (studio.rng.random(len(samples)) < 0.002)
    return np.asarray(samples + clicks)


def overdriven(samples: Array, studio: Studio) -> Array:
    return levelled(np.tanh(levelled(samples) * 25))


def circling(samples: Array, studio: Studio) -> Array:
    """It circles the listener's head, and reaches the far ear later."""
    turn, places = np.sin(np.arange(len(samples)) / RATE * 0.9), np.arange(len(samples))
    ears = [
        (1 + 0.9 * side) * np.interp(places + 8 * side, places, samples) for side in (turn, -turn)
    ]
    return np.stack(ears)


def inverted(samples: Array, studio: Studio) -> Array:
    return np.stack([samples, -samples])


EDITS = {
    "nightcore": Edit([tape(1.35), filtered("treble=g=6"), overdriven], 1.35),
    "daycore": Edit([tape(0.74), filtered("bass=g=12:f=120")], 0.74),
    "television": Edit([tape(25 / 24), coded("-ar 32000 -b:a 48k -f ac3")], 25 / 24),
    "quarter_tone": Edit([vocoder(pitch=1.03), coded("-b:a 40k -f mp3")]),
    "chipmunk": Edit([vocoder(pitch=1.33)]),
    "deep": Edit([vocoder(pitch=0.75)]),
    "hurried": Edit([filtered("atempo=1.38")], 1.38),
    "dragged": Edit([vocoder(tempo=0.72)], 0.72),
    "faster_and_lower": Edit([vocoder(1.2, 0.89)], 1.2),
    "slower_and_higher": Edit([vocoder(0.85, 1.19), coded("-b:a 20k -f opus")], 0.85),
    "voice_call": Edit([filtered("afftdn"), coded("-b:a 9k -application voip -f opus")]),
    "lo_fi": Edit([tape(0.93), filtered("vibrato=f=0.7:d=0.5,lowpass=2800"), crackle], 0.93),
    "circling": Edit([hall(2.2, 0.7), circling]),
    "inverted": Edit([tape(1.1), under("ambient", -6), inverted], 1.1),
    "commentary": Edit([tape(1.08), ducked], 1.08, needs_music=True),
    "mashup": Edit([vocoder(tempo=1.06), under("music", -2)], 1.06),
    "muted": Edit([muted, filtered("flanger=delay=2:depth=3")]),
    "next_door": Edit([filtered("lowpass=800,lowpass=1100"), hall(0.7, 1.0), under("speech", -9)]),
    "concert": Edit([hall(1.6, 0.9), under("speech", -4, layers=6), overdriven]),
    "reposted": Edit(
        [
            coded("-b:a 32k -f mp3"),
            tape(1.17),
            bleeped,
            filtered("acompressor=threshold=0.02:ratio=8:makeup=4,acrusher=bits=6"),
            coded("-b:a 16k -f opus"),
        ],
        1.17,
    ),
}


def clip(sound: Array, seconds: float, rng: np.random.Generator) -> tuple[Array, float]:
    """A stretch of the sound, and the moment at which it starts."""
    count = min(round(seconds * RATE), len(sound))
    first = int(rng.integers(len(sound) - count + 1))
    return levelled(sound[first : first + count]), first / RATE


def kinds_of(folder: Path) -> dict[str, str]:
    for table in (folder / "sources.csv", folder.resolve().parent / "sources.csv"):
        if table.exists():
            with table.open(encoding="utf-8", newline="") as file:
                return {Path(row["file"]).stem: row["kind"] for row in csv.DictReader(file)}
    return {}


def choose_copies(
    references: list[str], kinds: dict[str, str], count: int, rng: np.random.Generator
) -> Iterator[tuple[str, str]]:
    """Each edit in turn, with the reference that has waited longest among those that suit it."""
    waiting = [references[number] for number in rng.permutation(len(references))]
    for _, name in zip(range(count), cycle(EDITS), strict=False):
        suiting = (r for r in waiting if not EDITS[name].needs_music or kinds.get(r) == "music")
        waiting.remove(reference := next(suiting, waiting[0]))
        waiting.append(reference)
        yield name, reference


def write_query(samples: Array, edit: Edit, studio: Studio, path: Path) -> float:
    """Returns its length. Clean queries are edited too, so that no edit gives a copy away."""
    for step in edit.steps:
        samples = step(samples, studio)
    samples = np.atleast_2d(levelled(samples)).clip(-1, 1)
    coding = "-aac_coder", "fast", "-b:a", 48_000 * len(samples)
    ffmpeg(raw(samples), *RAW, "-ac", len(samples), "-i", "-", *coding, path)
    return int(samples.shape[1]) / RATE


def build(folder: Path, out: Path, copies: int, clean: int, seed: int) -> None:
    rng, kinds = np.random.default_rng(seed), kinds_of(folder)
    references = {path.stem: path for path in sorted((folder / "refs").iterdir())}
    studio, others = Studio(rng, {}), []
    for path in sorted((folder / "other").iterdir()):
        others.append(decoded(path))
        studio.others.setdefault(kinds.get(path.stem, ""), []).append(others[-1])
    plans: list[tuple[str, str | None]] = [*choose_copies(list(references), kinds, copies, rng)]
    plans += [(name, None) for _, name in zip(range(clean), cycle(EDITS), strict=False)]

    shutil.copytree(folder / "refs", out / "refs")
    (out / "queries").mkdir()
    truth = [["query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end"]]
    queries = [["query_id", "edits", "seconds", "resembles"]]
    for number, place in enumerate(rng.permutation(len(plans))):
        (name, reference), query = plans[place], f"H{number:04d}"
        before, middle, after = (others[n] for n in rng.integers(len(others), size=3))
        lead, tail = (clip(sound, rng.uniform(1, 8), rng)[0] for sound in (before, after))
        source = decoded(references[reference]) if reference else middle
        copied, start = clip(source, rng.uniform(6, 14), rng)
        edit, path = EDITS[name], out / "queries" / f"{query}.m4a"
        seconds = write_query(np.concatenate([lead, copied, tail]), edit, studio, path)
        queries.append([query, name, f"{seconds:.2f}", ""])
        if reference:
            ends = np.array([0, len(copied)]) / RATE
            times = [*(len(lead) / RATE + ends) / edit.tempo, *start + ends]
            truth.append([query, reference, *(f"{time:.2f}" for time in times)])
    for name, rows in (("truth.csv", truth), ("queries.csv", queries)):
        with (out / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    print(f"{len(references)} references, {copies} copies and {clean} clean queries in {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sound", type=Path, help="a folder with refs/ and other/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--copies", type=int, default=120)
    parser.add_argument("--clean", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    build(arguments.sound, arguments.out, arguments.copies, arguments.clean, arguments.seed)


if __name__ == "__main__":
    main()
