"""Build a copy-detection set, with its truth, from footage and a list of edits.

    python benchmarks/edited_copies.py FOOTAGE OUT --edits effects|held-back

FOOTAGE holds refs/ (videos to bank), other/ (unrelated videos) and, optionally, lookalikes/ (the
scene of the reference with the same name, at another time). OUT gets refs/, queries/, truth.csv
and queries.csv. Clean queries are edited as copies are. It needs `ffmpeg` on the PATH.

The kinds of edit in `effects` are trained on. Those in `held-back` are in no training or tuning,
and their set is only worth something while that holds, so run it rarely.
"""

import argparse
import csv
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random

import app_effects
import av
import held_back_edits

FPS = 20
END_MARGIN_SECONDS = 0.3  # A file's last frames may be missing, so no excerpt reaches them.

Runs = Sequence[Sequence[int]]
"""The numbers of an excerpt's frames in the order shown. Each run is one row of the truth."""

Edit = str | Callable[[int, float], Runs]
"""An edit of the picture or of time. Either has a strength from 0.7 to 1.3.

The first is an FFmpeg filter graph, in which {w} and {h} are the picture's size, {fps} is its
frame rate, {k} is the strength and [other] is unrelated footage. The second is a function of an
excerpt's number of frames and the strength.
"""

Families = Sequence[Mapping[str, Edit]]
"""Edits by name, in the order in which they are applied. A query gets at most one of a family."""

LISTS: dict[str, Families] = {
    "effects": app_effects.FAMILIES,
    "held-back": held_back_edits.FAMILIES,
}


@dataclass(frozen=True)
class Footage:
    path: Path
    seconds: float
    size: tuple[int, int]


@dataclass(frozen=True)
class Excerpt:
    footage: Footage
    start_seconds: float
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / FPS


@dataclass(frozen=True)
class Query:
    """An excerpt between unrelated ones. The whole video takes its shape."""

    before: list[Excerpt]
    subject: Excerpt
    after: list[Excerpt]
    edits: dict[str, Edit]

    @property
    def excerpts(self) -> list[Excerpt]:
        return [*self.before, self.subject, *self.after]


@dataclass(frozen=True)
class Treatment:
    """A query's edits at drawn strengths: runs of its subject, and filters for the whole video."""

    runs: Runs
    filters: list[str]


def list_footage(folder: Path) -> list[Footage]:
    found = []
    for path in sorted(folder.glob("*.mp4")):
        with av.open(path) as container:
            stream = container.streams.video[0]
            size = stream.width // 2 * 2, stream.height // 2 * 2
            found.append(Footage(path, (container.duration or 0) / av.time_base, size))
    return found


def draw_excerpt(footage: Footage, seconds: float, rng: Random) -> Excerpt:
    usable = footage.seconds - END_MARGIN_SECONDS
    frames = max(1, int(min(seconds, usable) * FPS))
    return Excerpt(footage, round(rng.uniform(0, max(0, usable - frames / FPS)), 2), frames)


def draw_query(
    subject: Footage, others: Sequence[Footage], edit: str, families: Families, rng: Random
) -> Query:
    """A query with the given edit. One in three gets a second edit, from another family."""
    before, after = (
        [draw_excerpt(rng.choice(others), rng.uniform(2, 5), rng)] if rng.random() < 0.6 else []
        for _ in range(2)
    )
    chosen = {edit}
    if rng.random() < 1 / 3:
        chosen.add(
            rng.choice([name for family in families if edit not in family for name in family])
        )
    excerpt = draw_excerpt(subject, rng.uniform(4, 12), rng)
    edits = {name: family[name] for family in families for name in family if name in chosen}
    return Query(before, excerpt, after, edits)


def draw_treatment(query: Query, rng: Random) -> Treatment:
    width, height = query.subject.footage.size
    runs: Runs = [range(query.subject.frames)]
    filters = []
    for edit in query.edits.values():
        strength = round(rng.uniform(0.7, 1.3), 2)
        if isinstance(edit, str):
            filters.append(edit.format(w=width, h=height, fps=FPS, k=strength))
        else:
            runs = edit(query.subject.frames, strength)
    return Treatment(runs, filters)


def frame_filter(runs: Runs, frames: int) -> str:
    """A filter that takes these runs from the first `frames` frames of an endless stream."""
    order = [frame for run in runs for frame in run]
    if order == list(range(frames)):
        return f"trim=end_frame={frames}"
    # shuffleframes gives as many frames as it takes, so any spare places are filled and cut off.
    places = order + [0] * (frames - len(order))
    shuffle = f"shuffleframes='{' '.join(map(str, places))}'"
    # It also reads ahead, which would put the stream's end too late without new timestamps.
    return f"{shuffle},trim=end_frame={len(order)},settb=1/{FPS},setpts=N"


def copied_seconds(query: Query, runs: Runs) -> list[list[float]]:
    """For each run, its start and end in the query, and then in the subject's footage."""
    rows, shown = [], sum(excerpt.frames for excerpt in query.before)
    for run in runs:
        in_query = [frame / FPS for frame in (shown, shown + len(run))]
        in_footage = [query.subject.start_seconds + f / FPS for f in (min(run), max(run) + 1)]
        rows.append([round(seconds, 2) for seconds in in_query + in_footage])
        shown += len(run)
    return rows


def render(query: Query, treatment: Treatment, other: Footage, target: Path) -> None:
    width, height = query.subject.footage.size
    conform = (
        f"fps={FPS},scale={width}:{height}:force_original_aspect_ratio=increase,"
        f"crop={width}:{height},setsar=1,format=yuv420p"
    )
    inputs, graph, count = [], [], len(query.excerpts)
    for number, excerpt in enumerate(query.excerpts):
        inputs += ["-ss", str(excerpt.start_seconds), "-i", str(excerpt.footage.path)]
        runs = treatment.runs if excerpt is query.subject else [range(excerpt.frames)]
        graph.append(
            f"[{number}:v]setpts=PTS-STARTPTS,{conform},tpad=stop=-1:stop_mode=clone,"
            f"{frame_filter(runs, excerpt.frames)}[part{number}]"
        )
    parts = "".join(f"[part{number}]" for number in range(count))
    graph.append(f"{parts}concat=n={count},fps={FPS}[step0]")
    for number, edit in enumerate(treatment.filters):
        if "[other]" in edit:
            inputs += ["-stream_loop", "-1", "-i", str(other.path)]
            graph.append(f"[{count}:v]{conform}[other]")
        # Two edits must not share a label.
        edit = re.sub(r"\[(?!other\])(\w+)\]", rf"[\g<1>{number}]", edit)
        graph.append(f"[step{number}]{edit},format=yuv420p[step{number + 1}]")
    command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-filter_complex_threads", "1", *inputs]
    command += ["-filter_complex", ";".join(graph), "-map", f"[step{len(treatment.filters)}]"]
    command += ["-c:v", "libx264", "-preset", "veryfast", "-crf", "26", "-threads", "1"]
    subprocess.run([*command, str(target)], check=True)


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def build(source: Path, out: Path, families: Families, copies: int, clean: int, seed: int) -> None:
    refs, others, lookalikes = (list_footage(source / n) for n in ("refs", "other", "lookalikes"))
    if not refs or not others:
        raise SystemExit(f"{source} needs the folders refs and other, with MP4 files in each.")
    if out.exists():
        raise SystemExit(f"{out} exists. Name a new folder.")
    (out / "queries").mkdir(parents=True)
    (out / "refs").mkdir()
    for ref in refs:
        shutil.copyfile(ref.path, out / "refs" / ref.path.name)

    rng = Random(seed)
    subjects = [*rng.choices(refs, k=copies), *rng.choices(others, k=clean), *lookalikes]
    # The edits take turns, so that each is tried on about as many copies.
    turns = zip(subjects, cycle(name for family in families for name in family))
    queries = [draw_query(subject, others, edit, families, rng) for subject, edit in turns]
    rng.shuffle(queries)

    truth: list[Sequence[object]] = [
        ("query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end")
    ]
    listing: list[Sequence[object]] = [("query_id", "edits", "seconds", "resembles")]
    for number, query in enumerate(queries):
        name, subject = f"Q{number:04d}", query.subject
        other, treatment = rng.choice(others), draw_treatment(query, rng)
        render(query, treatment, other, out / "queries" / f"{name}.mp4")
        rows = copied_seconds(query, treatment.runs)
        if subject.footage in refs:
            truth += [(name, subject.footage.path.stem, *times) for times in rows]
        seconds = round(rows[-1][1] + sum(excerpt.seconds for excerpt in query.after), 2)
        resembles = subject.footage.path.stem if subject.footage in lookalikes else ""
        listing.append((name, "+".join(query.edits), seconds, resembles))
    write_table(out / "truth.csv", truth)
    write_table(out / "queries.csv", listing)
    print(f"{len(refs)} references, {len(queries)} queries, {copies} copies")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("footage", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--edits", choices=LISTS, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--copies", type=int, default=160, help="queries that copy a reference")
    parser.add_argument("--clean", type=int, default=80, help="queries that copy nothing")
    given = parser.parse_args()
    build(given.footage, given.out, LISTS[given.edits], given.copies, given.clean, given.seed)


if __name__ == "__main__":
    main()
