"""Build a copy-detection set from edits that no shipped weights or thresholds have seen.

    python benchmarks/held_back_edits.py FOOTAGE OUT [--seed N] [--copies N] [--clean N]

FOOTAGE holds refs/ (videos to bank), other/ (unrelated videos) and, optionally, lookalikes/ (the
scene of the reference with the same name, at another time). OUT gets refs/, queries/, truth.csv
and queries.csv. Clean queries are edited as copies are. It needs `ffmpeg` on the PATH.

The set is only worth something while these kinds of edit stay out of training and tuning. Do not
add them to `vidmod_plugins.kit.edits`, and run the set rarely.
"""

import argparse
import csv
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random

import av

FPS = 20
END_MARGIN_SECONDS = 0.3  # A file's last frames may be missing, so no excerpt reaches them.


def moved(across: str, down: str) -> str:
    """A filter that takes each pixel from the place that two expressions give."""
    return f"geq='p({across},{down})':interpolation=nearest"


def mixed(effect: str, blend: str) -> str:
    """A filter that blends the picture with a filtered version of itself."""
    return f"format=gbrp,split[plain][twin];[twin]{effect}[changed];[plain][changed]blend={blend}"


# Each edit is an FFmpeg filter graph. {w} and {h} are the picture's size, and {k} is a strength
# from 0.7 to 1.3. Other footage is at hand as [other].
_TWIST = "{k}*1.2*max(0,1-hypot(X/W-0.5,Y/H-0.5)*2.2)"
WARPS = {
    "ripple": moved("X+W*0.018*{k}*sin(Y/H*22+T*5)", "Y+H*0.018*{k}*sin(X/W*18+T*4)"),
    "swirl": moved(
        f"st(0,{_TWIST});W/2+(X-W/2)*cos(ld(0))-(Y-H/2)*sin(ld(0))",
        f"st(0,{_TWIST});H/2+(X-W/2)*sin(ld(0))+(Y-H/2)*cos(ld(0))",
    ),
    "glitch": moved("mod(X+W+W*0.09*{k}*sin(floor(Y/H*14)*78.2+floor(T*5)*12.9),W)", "Y"),
    "frosted_glass": moved("X+W*0.03*{k}*(random(0)-0.5)", "Y+W*0.03*{k}*(random(0)-0.5)"),
    "kaleidoscope": moved("min(X,W-1-X)", "Y"),
    "sliding_panels": moved("X", "mod(Y+H+H*0.12*{k}*sin(T*1.5+floor(X/W*3)*2.1),H)"),
    "beat_zoom": "zoompan=z='1+0.35*{k}*exp(-5*mod(it,0.6))':x='(iw-iw/zoom)/2':y='(ih-ih/zoom)/2'"
    f":d=1:s={{w}}x{{h}}:fps={FPS}",
}
LOOKS = {
    "neon_edges": mixed("gblur=sigma=1,sobel=scale=2*{k}", "all_expr='min(255,A*0.3+B)'"),
    "thermal": "format=yuv444p,pseudocolor=preset=turbo",
    "solarise": "lutrgb=r='255-abs(2*val-255)':g='255-abs(2*val-255)':b='255-abs(2*val-255)'",
    "bloom": mixed("gblur=sigma=12", "all_mode=screen"),
    "halftone": "format=gray,geq='255*gt(p(X,Y),128+62*(sin(X*{k})+sin(Y*{k})))'",
    "colour_pop": "colorhold=color=0xc06040:similarity=0.2*{k}",
    "tilt_shift": mixed("gblur=sigma=7", "all_expr='A+(B-A)*clip(abs(Y/H-0.5)*6*{k}-0.6,0,1)'"),
    "echo_trails": "tmix=frames=13:weights='2 0 0 0 2 0 0 0 2 0 0 0 5'",
    "strobe": "eq=brightness='0.3*{k}*sgn(sin(t*19))':eval=frame",
}
COVERS = {
    "light_leak": "format=gbrp,split[plain][twin];[twin]scale=32:32,"
    "geq=r='255*exp(-6*pow(X/W-0.5-0.5*sin(T),2))':g='150*exp(-9*pow(X/W-0.5-0.5*sin(T),2))':b=30,"
    "scale={w}:{h},setsar=1[leak];[plain][leak]blend=all_mode=screen",
    "round_mask": "geq=lum='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),16)'"
    ":cb='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),128)'"
    ":cr='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),128)'",
    "keyed_highlights": "format=yuva420p,lumakey=threshold=1:tolerance=0.3*{k}[front];"
    "[other][front]overlay=shortest=1",
    "censor_mosaic": "split[plain][twin];[twin]crop=iw*0.35*{k}:ih*0.45*{k},pixelize=24:24[patch];"
    "[plain][patch]overlay=(W-w)/2:(H-h)/3",
}
FAMILIES = [WARPS, LOOKS, COVERS]
EDITS = WARPS | LOOKS | COVERS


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
    """An excerpt between unrelated ones. The whole video takes its shape and gets the edits."""

    before: list[Excerpt]
    subject: Excerpt
    after: list[Excerpt]
    edits: list[str]

    @property
    def excerpts(self) -> list[Excerpt]:
        return [*self.before, self.subject, *self.after]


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


def draw_query(subject: Footage, others: Sequence[Footage], edit: str, rng: Random) -> Query:
    """A query with the given edit. One in three gets a second edit, from another family."""
    before, after = (
        [draw_excerpt(rng.choice(others), rng.uniform(2, 5), rng)] if rng.random() < 0.6 else []
        for _ in range(2)
    )
    chosen = {edit}
    if rng.random() < 1 / 3:
        chosen.add(
            rng.choice([name for family in FAMILIES if edit not in family for name in family])
        )
    excerpt = draw_excerpt(subject, rng.uniform(4, 12), rng)
    return Query(before, excerpt, after, [name for name in EDITS if name in chosen])


def render(query: Query, other: Footage, target: Path, rng: Random) -> None:
    width, height = query.subject.footage.size
    conform = (
        f"fps={FPS},scale={width}:{height}:force_original_aspect_ratio=increase,"
        f"crop={width}:{height},setsar=1,format=yuv420p"
    )
    inputs, graph, count = [], [], len(query.excerpts)
    for number, excerpt in enumerate(query.excerpts):
        inputs += ["-ss", str(excerpt.start_seconds), "-i", str(excerpt.footage.path)]
        graph.append(
            f"[{number}:v]setpts=PTS-STARTPTS,{conform},tpad=stop=-1:stop_mode=clone,"
            f"trim=end_frame={excerpt.frames}[part{number}]"
        )
    parts = "".join(f"[part{number}]" for number in range(count))
    graph.append(f"{parts}concat=n={count},fps={FPS}[step0]")
    for number, name in enumerate(query.edits):
        edit = EDITS[name].format(w=width, h=height, k=round(rng.uniform(0.7, 1.3), 2))
        if "[other]" in edit:
            inputs += ["-stream_loop", "-1", "-i", str(other.path)]
            graph.append(f"[{count}:v]{conform}[other]")
        for label in ("plain", "twin"):  # Two edits must not share a label.
            edit = edit.replace(f"[{label}]", f"[{label}{number}]")
        graph.append(f"[step{number}]{edit},format=yuv420p[step{number + 1}]")
    command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-filter_complex_threads", "1", *inputs]
    command += ["-filter_complex", ";".join(graph), "-map", f"[step{len(query.edits)}]"]
    command += ["-c:v", "libx264", "-preset", "veryfast", "-crf", "26", "-threads", "1"]
    subprocess.run([*command, str(target)], check=True)


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def build(source: Path, out: Path, copies: int, clean: int, seed: int) -> None:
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
    queries = [draw_query(one, others, edit, rng) for one, edit in zip(subjects, cycle(EDITS))]
    rng.shuffle(queries)

    truth: list[Sequence[object]] = [
        ("query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end")
    ]
    listing: list[Sequence[object]] = [("query_id", "edits", "seconds", "resembles")]
    for number, query in enumerate(queries):
        name, subject = f"Q{number:04d}", query.subject
        render(query, rng.choice(others), out / "queries" / f"{name}.mp4", rng)
        if subject.footage in refs:
            starts = sum(excerpt.seconds for excerpt in query.before), subject.start_seconds
            times = [round(start + more, 2) for start in starts for more in (0, subject.seconds)]
            truth.append((name, subject.footage.path.stem, *times))
        seconds = round(sum(excerpt.seconds for excerpt in query.excerpts), 2)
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
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--copies", type=int, default=160, help="queries that copy a reference")
    parser.add_argument("--clean", type=int, default=80, help="queries that copy nothing")
    arguments = parser.parse_args()
    build(arguments.footage, arguments.out, arguments.copies, arguments.clean, arguments.seed)


if __name__ == "__main__":
    main()
