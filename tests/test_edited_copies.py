"""The builder of copy sets, on footage whose brightness tells the time."""

import csv
import importlib
import shutil
from pathlib import Path

import av
import pytest
from clips import save
from PIL import Image

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")

FPS = 20
LEVELS_PER_SECOND = 40


@pytest.fixture
def builder(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("edited_copies")


@pytest.fixture
def footage(tmp_path):
    clock = [Image.new("RGB", (64, 48), (n * LEVELS_PER_SECOND // FPS,) * 3) for n in range(120)]
    save(tmp_path / "footage/refs/clock.mp4", clock, fps=FPS)
    save(tmp_path / "footage/other/white.mp4", [Image.new("RGB", (64, 48), "white")] * 60, fps=FPS)
    return tmp_path / "footage"


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_truth_follows_an_edit_of_time(builder, footage, tmp_path):
    edits = {
        "shorter": lambda frames, _: [range(50, frames), range(10, 30)],
        "longer": lambda frames, _: [range(frames), range(10, 30)],
    }
    out = tmp_path / "set"
    builder.build(footage, out, [edits, {"plain": "null"}], copies=3, clean=1, seed=0)

    shown = {}
    for query in rows_of(out / "queries.csv"):
        with av.open(out / f"queries/{query['query_id']}.mp4") as video:
            levels = [frame.to_ndarray(format="rgb24").mean() for frame in video.decode(video=0)]
        assert len(levels) == round(float(query["seconds"]) * FPS)
        shown[query["query_id"]] = [level / LEVELS_PER_SECOND for level in levels]

    truth = rows_of(out / "truth.csv")
    assert len({row["query_id"] for row in truth}) == 3
    assert len(truth) >= 5
    for row in truth:
        start, end = (round(float(row[key]) * FPS) for key in ("query_start", "query_end"))
        seconds = shown[row["query_id"]][start:end]
        expected = float(row["ref_start"]), float(row["ref_end"]) - 1 / FPS
        assert (seconds[0], seconds[-1]) == pytest.approx(expected, abs=0.15)
