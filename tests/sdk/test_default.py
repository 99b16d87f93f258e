"""The default deployment, with its real models and shipped weights."""

import io
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
from clips import FPS, SIZE, disguised, save, scene
from helpers import cli, json_lines, spans
from PIL import Image, ImageDraw, ImageFont

import vidmod
from vidmod_core import overlap
from vidmod_plugins.kit.edits import EDITS


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def edited(frames, name):
    other = [np.asarray(frame) for frame in scene(20, len(frames) / FPS)]
    clip = EDITS[name]([np.asarray(frame) for frame in frames], Random(1), lambda n: other[:n])
    return [Image.fromarray(f[: len(f) // 2 * 2, : f.shape[1] // 2 * 2]) for f in clip]


def test_demo_finds_the_copy_and_clears_the_lookalike():
    demo = Path(__file__).parents[2] / "examples" / "demo.py"
    output = subprocess.check_output([sys.executable, demo], text=True)
    assert "edited.mp4: match" in output
    assert "s copies film-2.mp4" in output
    assert "lookalike.mp4: clear" in output


def test_disguised_copy_is_placed_in_time_and_in_the_frame(real_store, tmp_path):
    upload = disguised(scene(8, 3.5) + scene(1, 6, start=7.25) + scene(9, 2))
    (match,) = real_store.check(save(tmp_path / "up.mp4", upload)).matches
    assert match.item == "1.mp4"
    assert spans(match) == pytest.approx((3.5, 9.5, 7.25, 13.25), abs=0.5)
    assert overlap(match.query_region, (42 / 384, 14 / 216, 342 / 384, 184 / 216)) > 0.7


@pytest.mark.parametrize(
    "name", ["crop", "turn", "tilt", "filmed_screen", "grey", "inset", "tiles", "stickers", "blur"]
)
def test_edits_are_seen_through(real_store, tmp_path, name):
    upload = save(tmp_path / "up.mp4", edited(scene(3, 6, start=5), name))
    (match,) = real_store.check(upload).matches
    assert match.item == "3.mp4"
    assert spans(match) == pytest.approx((0, 6, 5, 11), abs=1)


@pytest.mark.parametrize("speed", [0.5, 1.25, 2])
def test_changed_speed(real_store, tmp_path, speed):
    upload = save(tmp_path / "up.mp4", scene(2, 10, start=4), fps=FPS * speed)
    (match,) = real_store.check(upload).matches
    assert spans(match) == pytest.approx((0, 10 / speed, 4, 14), abs=0.7)


@pytest.mark.parametrize(
    "retime",
    [
        lambda f: f[:24] * 4,
        lambda f: f[::-1],
        lambda f: f[:1] * 64,
        lambda f: [f[n // 16 * 16] for n in range(64)],
    ],
    ids=["looped", "reversed", "frozen", "slide show"],
)
def test_retimed_copies(real_store, tmp_path, retime):
    matches = real_store.check(save(tmp_path / "up.mp4", retime(scene(1, 4, start=6)))).matches
    assert {match.item for match in matches} == {"1.mp4"}
    assert all(4 <= match.item_start <= match.item_end <= 12 for match in matches)


def test_jump_cut_gives_two_matches(real_store, tmp_path):
    upload = save(tmp_path / "up.mp4", scene(2, 5, start=13) + scene(2, 5, start=2))
    found = sorted(map(spans, real_store.check(upload).matches))
    assert found == [pytest.approx(span, abs=0.7) for span in [(0, 5, 13, 18), (5, 10, 2, 7)]]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_same_scene_at_another_time_is_listed_but_not_flagged(real_store, tmp_path, seed):
    upload = save(tmp_path / "up.mp4", scene(seed, 8, start=100))
    verdict = real_store.check(upload, include_weak=True)
    assert verdict.status == "clear"
    assert f"{seed}.mp4" in {match.item for match in verdict.matches}


def test_unrelated_footage_with_the_same_disguise_is_clear(real_store, tmp_path):
    real_store.add(save(tmp_path / "a.mp4", disguised(scene(30, 6))), bank="boxed")
    try:
        assert real_store.check(save(tmp_path / "b.mp4", disguised(scene(31, 6)))).status == "clear"
    finally:
        real_store.remove("a.mp4", bank="boxed")


def test_screenshot_is_matched_and_searched_to_its_second(real_store):
    screenshot = png(scene(3, 1, start=12)[0])
    (match,) = real_store.check(screenshot).matches
    assert (match.item, match.item_start) == ("3.mp4", pytest.approx(12, abs=1))
    hits = real_store.search(image=screenshot, top=2)
    assert (len(hits), hits[0].item) == (2, "3.mp4")


def test_banked_picture_is_found_in_a_video(tmp_path):
    poster = scene(5, 1)[0]
    with vidmod.open(tmp_path / "store") as store:
        store.add(png(poster), id="poster")
        upload = save(tmp_path / "up.mp4", scene(8, 3) + [poster] * 4 * FPS + scene(9, 3))
        (match,) = store.check(upload).matches
    assert spans(match) == pytest.approx((3, 7, 0, 0), abs=1)


def test_search_by_video(real_store, tmp_path):
    hits = real_store.search(video=save(tmp_path / "q.mp4", scene(2, 4, start=40)))
    assert (len(hits), hits[0].item) == (3, "2.mp4")
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_search_by_text_finds_the_moment(real_store, tmp_path):
    sign = Image.new("RGB", SIZE, "white")
    ImageDraw.Draw(sign).text((192, 108), "PIZZA", "red", ImageFont.load_default(90), "mm")
    film = save(tmp_path / "sign.mp4", scene(6, 5) + [sign] * 3 * FPS + scene(7, 4))
    real_store.add(film, bank="library")
    try:
        (hit,) = real_store.search(text='a sign that says "pizza"', top=1)
        assert (hit.bank, hit.item) == ("library", "sign.mp4")
        assert (hit.start, hit.end) == pytest.approx((5, 8), abs=1.1)
        assert all(h.bank == "default" for h in real_store.search(text="pizza", banks=["default"]))
    finally:
        real_store.remove("sign.mp4", bank="library")


@pytest.mark.parametrize("query", [{}, {"text": " "}, {"text": "a", "top": 0}, {"text": "a " * 80}])
def test_bad_questions(real_store, query):
    with pytest.raises(vidmod.QueryError):
        real_store.search(**query)


def test_texts_file_as_windows_saves_it(real_store, tmp_path):
    real_store.close()
    (tmp_path / "q.txt").write_bytes("\ufeffa café\r\n\r\n triangles \r\n".encode())
    lines = json_lines(cli(real_store.path, "search", "--texts", tmp_path / "q.txt", "--json"))
    assert [(line["query"], len(line["hits"])) for line in lines] == [
        ("a café", 3),
        ("triangles", 3),
    ]
