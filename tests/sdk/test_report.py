"""The evidence page, in Chromium."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from clips import disguised, save, scene
from helpers import cli
from PIL import Image
from playwright.sync_api import sync_playwright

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
