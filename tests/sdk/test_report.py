"""The evidence page, in Chromium."""

import base64
import io
import re
import shutil
from functools import partial

import numpy as np
import pytest
from clips import disguised, save, scene
from helpers import cli
from PIL import Image
from playwright.sync_api import sync_playwright
from sounds import RATE, hear, save_sound, save_video, tune

import vidmod

HOSTILE = '<img src=x onerror="document.title=1"><b>\u202e.mp4'


@pytest.fixture(scope="module")
def visit():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        def visit(path):
            page, fetched = browser.new_page(), []
            page.on("request", lambda request: fetched.append(request.url))
            page.goto(path.as_uri())
            assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
            return page

        yield visit
        browser.close()


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"), float)


def report_on(store, upload, path):
    with store.report(path) as report:
        report.add(store.check(upload), upload)
    return path


def test_page_shows_the_evidence_blurred_until_clicked(real_store, visit, tmp_path):
    upload = save(tmp_path / "up.mp4", disguised(scene(8, 4) + scene(2, 8, start=11)))
    page = visit(report_on(real_store, upload, tmp_path / "r.html"))
    assert [page.locator(part).count() for part in (".timeline", ".picture", ".map")] == [2, 6, 1]
    track, copied = (page.locator(part).first.bounding_box() for part in (".track", ".copied"))
    assert (copied["x"] - track["x"]) / track["width"] == pytest.approx(4 / 12, abs=0.05)

    picture = page.locator(".picture").first
    frame, outline = picture.bounding_box(), picture.locator(".outline").bounding_box()
    assert outline["width"] / frame["width"] == pytest.approx(300 / 344, abs=0.05)

    def sharpness(element):
        return np.abs(np.diff(pixels(element)[30:-50, 60:-60])).max()

    assert sharpness(picture) < 8
    picture.click()
    assert sharpness(picture) > 40
    assert sharpness(page.locator(".picture").nth(1)) < 8


def test_both_sides_show_one_moment(real_store, tmp_path):
    upload = save(tmp_path / "up.mp4", scene(8, 2) + scene(3, 7, start=12))
    text = report_on(real_store, upload, tmp_path / "r.html").read_text()
    found = [base64.b64decode(data) for data in re.findall('jpeg;base64,([^"]+)', text)]
    earlier, of_upload, of_item = (np.asarray(Image.open(io.BytesIO(f)), float) for f in found[1:4])
    assert np.abs(of_upload - of_item).mean() < np.abs(of_upload - earlier).mean() * 0.75


def test_names_stay_text_and_errors_show(empty_store, films, visit, tmp_path):
    empty_store.add(films / "1.mp4", bank=HOSTILE, id=HOSTILE, metadata={HOSTILE: [HOSTILE]})
    empty_store.exclude(HOSTILE, 0, 5, bank=HOSTILE, reason=HOSTILE)
    empty_store.close()
    shutil.copy(films / "1.mp4", tmp_path / HOSTILE)
    arguments = tmp_path / HOSTILE, tmp_path / "gone.mp4", films / "3.mp4"
    assert (
        cli(empty_store.path, "check", *arguments, "--report", tmp_path / "r.html").exit_code == 2
    )
    page = visit(tmp_path / "r.html")
    text = page.inner_text("body")
    assert (page.title(), page.locator("img[src=x]").count()) == ("vidmod report", 0)
    assert text.count(HOSTILE.replace("\u202e", r"\u202e")) >= 8
    assert "1 matched, 1 clear, 1 could not be checked" in text
    assert "Not flagged: 0-5 s of the item is excluded" in text
    assert "cannot be opened" in text


def test_item_pictures_need_an_unchanged_source_or_thumbnails(empty_store, films, tmp_path):
    def page():
        return report_on(empty_store, films / "1.mp4", tmp_path / "r.html").read_text()

    def has_jpeg():
        return empty_store._engine.catalog.thumbnails.exist_for(record().key)

    def record():
        return empty_store._engine.catalog.get("default", "a.mp4")

    source = shutil.copy(films / "1.mp4", tmp_path / "a.mp4")
    empty_store.add(source)
    assert (page().count("Item at"), has_jpeg()) == (3, False)
    shutil.copy(films / "2.mp4", source)
    assert "Item at" not in page()
    assert "has changed since it was added" in page()

    empty_store.set_bank("default", thumbnails=True)
    empty_store.add(shutil.copy(films / "1.mp4", source))
    source.unlink()
    assert page().count("Item at") == 3
    empty_store.set_bank("default", thumbnails=False)
    assert not has_jpeg()
    assert "cannot be reached. The store keeps no thumbnails" in page()


def test_report_overwrites_no_video(store, films):
    with pytest.raises(vidmod.QueryError, match="another kind of file"):
        store.report(films / "1.mp4")


def verdict_of(matches=(), labels=(), seconds=12):
    status = "match" if any(found.flagged for found in (*matches, *labels)) else "clear"
    return vidmod.Verdict(
        query="up", status=status, matches=matches, labels=labels, seconds=seconds
    )


def sound_match(item, medium="sound", **changes):
    """Seconds 2 to 10 of the upload are 3 to 13 of the item, a quarter faster and higher."""
    times = {"query_start": 2, "query_end": 10, "item_start": 3, "item_end": 13}
    evidence = {"speed": 1.25, "tempo": 1.25, "pitch": 1.25}
    facts = {"bank": "default", "item": item, "score": 0.9, "flagged": True, "evidence": evidence}
    return vidmod.Match(medium=medium, **facts | times | changes)


def written(store, verdict, upload, path):
    with store.report(path) as report:
        report.add(verdict, upload)
    return path


def embedded(path, kind):
    return [
        base64.b64decode(data) for data in re.findall(f'{kind};base64,([^"]+)', path.read_text())
    ]


SPED_UP = np.concatenate([tune(9, 2), tune(1, 8, 3, tempo=1.25, pitch=1.25), tune(9, 2, 2)])


@pytest.fixture
def music_video(empty_store, tmp_path):
    path = save_video(
        tmp_path / "song.mp4", [image.reduce(2) for image in scene(1, 14)], tune(1, 14)
    )
    empty_store.add(path)
    return path


def test_a_sound_match_can_be_heard_and_compared(empty_store, music_video, visit, tmp_path):
    upload = save_sound(tmp_path / "up.mp3", SPED_UP)
    path = written(empty_store, verdict_of([sound_match("song.mp4")]), upload, tmp_path / "r.html")
    page = visit(path)
    assert "25% faster and 3.9 semitones higher" in page.inner_text("article")
    parts = ".timeline", "audio", ".picture", ".map"
    assert [page.locator(part).count() for part in parts] == [2, 2, 0, 0]
    assert page.locator("audio").evaluate_all("all => all.every(a => a.paused && !a.autoplay)")
    page.locator("audio").last.click(position={"x": 20, "y": 16})
    page.wait_for_function("() => document.querySelectorAll('audio')[1].currentTime > 0")

    of_upload, of_item = map(hear, embedded(path, "mpeg"))
    assert of_upload.find(SPED_UP[4 * RATE : 5 * RATE]) == (0, 2)
    assert of_item.find(tune(1, 1, 9)) == (0, 6)
    drawn = [np.asarray(Image.open(io.BytesIO(f)).convert("L")) for f in embedded(path, "jpeg")]
    assert np.corrcoef(drawn[0].ravel(), drawn[1].ravel())[0, 1] > 0.9
    assert path.stat().st_size < 150_000


def test_a_match_of_both_has_pictures_and_sound_unless_the_file_is_gone(
    empty_store, music_video, tmp_path
):
    upload = shutil.copy(music_video, tmp_path / "up.mp4")
    evidence = {"sound": 0.9, "tempo": 1.002, "pitch": 1.0}
    verdict = verdict_of([sound_match("song.mp4", "both", evidence=evidence)])
    text = written(empty_store, verdict, upload, tmp_path / "r.html").read_text()
    assert (text.count("<audio"), text.count("Item at")) == (2, 3)
    assert "at the same tempo and at the same pitch" in text
    music_video.unlink()
    text = written(empty_store, verdict, upload, tmp_path / "r.html").read_text()
    assert text.count("<audio") == 1
    assert "No sound of the item: its source file cannot be reached." in text


def test_the_matched_track_is_played_and_only_the_middle_of_a_long_match(
    empty_store, music_video, tmp_path
):
    cover, song = tune(2, 40), tune(1, 40)
    upload = save_sound(tmp_path / "up.wav", np.stack([cover + song / 4, cover - song / 4]))
    match = sound_match("song.mp4", query_start=0, query_end=40, query_track=1)
    path = written(empty_store, verdict_of([match]), upload, tmp_path / "r.html")
    heard = hear(embedded(path, "mpeg")[0])
    assert (heard.find(tune(1, 1, 15)), round(heard.tracks[0].ends[-1])) == ((0, 5), 20)
    assert "in sound track 1 of the upload" in path.read_text()


def test_labels_show_their_seconds_and_what_was_read_stays_text(
    empty_store, music_video, visit, tmp_path
):
    label = partial(vidmod.Label, policy=HOSTILE, score=0.9, flagged=True, start=4, end=9)
    labels = [
        label(region=(0.5, 0, 1, 0.5), text=f"https://a.test/{HOSTILE}", labeller=HOSTILE),
        label(medium="sound", text="free coins"),
    ]
    page = visit(written(empty_store, verdict_of(labels=labels), music_video, tmp_path / "r.html"))
    text = page.inner_text("body")
    assert (page.title(), page.locator("article a, img[src=x]").count()) == ("vidmod report", 0)
    assert "Found: https://a.test/<img src=x" in text
    assert all(part in text for part in ("2 flagged", "Heard: free coins", "0:02.5 – 0:10.5"))  # noqa: RUF001
    assert re.findall(r"Upload at 0:0(\d)", text) == ["4", "6", "8"]
    picture = page.locator(".picture").first
    frame, outline = picture.bounding_box(), picture.locator(".outline").bounding_box()
    assert (outline["x"] - frame["x"]) / frame["width"] == pytest.approx(0.5, abs=0.02)


def test_a_clear_upload_shows_its_nearest_label(empty_store, music_video, tmp_path):
    near = vidmod.Label(policy="guns", score=0.3, flagged=False, start=4, end=5, threshold=0.5)
    path = written(empty_store, verdict_of(labels=[near]), music_video, tmp_path / "r.html")
    assert "Not flagged: the score is below the threshold of 0.50." in path.read_text()
    assert len(embedded(path, "jpeg")) == 1
