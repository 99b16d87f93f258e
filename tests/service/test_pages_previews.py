"""The previews that the reviewers' pages play, and the pages' own files."""

import io
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import pytest
from clips import FPS, save, scene
from muxing import Audio, Video, film, mux
from pages_helpers import distance, played
from sounds import RATE, sound_file

from vidmod.service.pages import preview_routes, previews
from vidmod.service.pages.footage import RATE_HZ


@pytest.fixture(scope="module")
def copy(site, films):
    return site.submit(films / "1.mp4")


def ask(site, case, side="upload", **wanted):
    return site.client("ann").get(f"/media/cases/{case}/{side}/preview", params=wanted)


def preview(site, case, side="upload", **wanted):
    reply = ask(site, case, side, **wanted)
    assert reply.status_code == 200, reply.text
    return (*played(reply.content), json.loads(reply.headers["Vidmod-Preview"]))


def moment_of(image, seed, near):
    """Which moment of a scene, within a second of `near`, a picture shows."""
    distances = [distance(image, frame) for frame in scene(seed, 2, near - 1)]
    assert min(distances) < 4
    return near - 1 + np.argmin(distances) / FPS


def beep(at, seconds):
    times = np.arange(seconds * RATE) / RATE
    return np.sin(2000 * times) * 0.5 * ((times >= at) & (times < at + 0.5))


def onset(samples):
    return np.argmax(np.abs(samples) > 0.2) / RATE_HZ


def test_a_preview_holds_the_wanted_seconds_and_is_kept_nowhere(site, copy):
    before = {path for path in site.store.path.rglob("*") if path.is_file()}
    images, _, codecs, facts = preview(site, copy, start=12, seconds=2)
    assert (codecs, len(images), facts["goes_on"], facts["loudness"]) == (["h264"], 40, True, None)
    assert moment_of(images[0], 1, 12) == pytest.approx(12, abs=0.1)
    assert moment_of(images[-1], 1, 14) == pytest.approx(13.95, abs=0.1)
    assert ask(site, copy, seconds=0.1).headers["Cache-Control"] == "no-store"
    assert {path for path in site.store.path.rglob("*") if path.is_file()} <= before


def test_an_item_can_play_backwards(site, copy):
    images, *_ = preview(site, copy, "matches/0", start=5, seconds=2, backwards=True)
    assert moment_of(images[0], 1, 7) == pytest.approx(6.95, abs=0.1)
    assert moment_of(images[-1], 1, 5) == pytest.approx(5, abs=0.1)


def test_viewings_are_in_the_audit_trail(site, films):
    case = site.submit(films / "2.mp4")
    for side in ("upload", "matches/0"):
        preview(site, case, side, seconds=0.1)
    seen = site.admin.get("/v1/audit", params={"case": case, "actor": "ann"}).json()["results"]
    assert [entry["details"]["what"] for entry in seen] == ["item of match 0", "upload"]


def test_a_format_that_browsers_lack_plays_with_its_tracks_and_sound(site):
    tracks = Video(film(1, 5), "mpeg2video"), Video(film(7, 5, (107, 61)), "ffv1", "yuv444p")
    case = site.submit(
        mux("matroska", *tracks, Audio(beep(1, 5), "ac3"), Audio(beep(3, 5), "flac")), "a"
    )
    images, samples, codecs, facts = preview(site, case, start=2, seconds=2, track=1, sound_track=1)
    assert (codecs, facts["tracks"], facts["sound_tracks"]) == (["h264", "aac"], [0, 1], [0, 1])
    assert distance(images[0], scene(7, 0.1, 2)[0]) < 8
    assert onset(samples) == pytest.approx(1, abs=0.05)
    assert np.argmax(np.array(facts["loudness"]) > 50) == 48
    assert preview(site, case, seconds=1)[2] == ["h264"]


def test_a_sound_file_plays(site):
    case = site.submit(sound_file("wma", beep(2, 4)), "song")
    images, samples, _, facts = preview(site, case, start=1, seconds=2)
    assert (images, facts["has_pictures"], facts["damage"]) == ([], False, None)
    assert onset(samples) == pytest.approx(1, abs=0.15)


def test_a_photo_is_shown_larger_than_a_video(site):
    scene(1, 0.1, 4)[0].resize((1920, 1080)).save(photo := io.BytesIO(), "TIFF")
    images, *_ = preview(site, site.submit(photo.getvalue(), "photo"), seconds=0.1)
    assert [image.shape for image in images] == [(810, 1440, 3)]


def test_a_damaged_upload_shows_what_can_be_read(site, films):
    whole = (films / "3.mp4").read_bytes()
    case = site.submit(whole[: len(whole) // 3], "cut")
    read = site.case(case)["seconds"]
    images, _, _, facts = preview(site, case, start=int(read) - 1, seconds=4)
    assert moment_of(images[0], 3, int(read) - 1) == pytest.approx(int(read) - 1, abs=0.1)
    assert (facts["goes_on"], facts["read_seconds"]) == (False, pytest.approx(read, abs=0.3))
    assert facts["damage"]
    junk = ask(site, site.submit(b"no media", "junk"))
    assert junk.status_code == 422
    assert str(site.store.path) not in junk.text


def test_an_item_needs_its_unchanged_file_or_thumbnails(site, tmp_path):
    def refusal():
        return ask(site, case, "matches/0", seconds=1).json()["detail"]

    upload = save(tmp_path / "upload.mp4", scene(21, 5))
    site.store.add(source := shutil.copy(upload, tmp_path / "item.mp4"), bank="fragile")
    case = site.submit(upload)
    assert preview(site, case, "matches/0", seconds=1)[3]["thumbnails_because"] is None
    source.write_bytes(b"other")
    assert "has changed since it was added. The store keeps no thumbnails" in refusal()

    site.store.set_bank("fragile", thumbnails=True)
    site.store.add(shutil.copy(upload, source), bank="fragile")
    source.unlink()
    images, _, _, facts = preview(site, case, "matches/0", start=3, seconds=1)
    assert facts["thumbnails_because"] == "its source file cannot be reached."
    assert distance(images[0], scene(21, 0.1, 3)[0]) < distance(images[0], scene(21, 0.1, 1)[0])

    site.store.add(save(source, scene(22, 1)), bank="fragile", replace=True)
    assert "replaced since the check" in refusal()
    site.store.remove("item.mp4", bank="fragile")
    assert "no longer in the store" in refusal()


def test_only_a_reviewer_gets_a_preview_and_only_a_short_one(site, copy):
    path = f"/media/cases/{copy}/upload/preview"
    assert site.api.client().get(path).status_code == 401
    assert site.api.client("platform", "submit").get(path).status_code == 403
    assert [ask(site, *where).status_code for where in ((999,), (copy, "matches/9"))] == [404, 404]
    for wanted in (
        {"seconds": 17},
        {"seconds": "nan"},
        {"start": -1},
        {"start": "inf"},
        {"track": 5},
    ):
        assert ask(site, copy, **wanted).status_code == 422


def test_a_slow_file_is_given_up_and_shows_no_other_moment(site, copy, monkeypatch):
    monkeypatch.setattr(previews, "DEADLINE_SECONDS", 0)
    assert "took over 0 s" in ask(site, copy, start=1, seconds=4).json()["detail"]


def test_few_previews_are_made_at_once_and_few_wait(site, copy, monkeypatch):
    making, may_finish, make = [], threading.Event(), previews.Previews.of_upload

    def slowly(*arguments):
        making.append(None)
        may_finish.wait(30)
        return make(*arguments)

    monkeypatch.setattr(previews.Previews, "of_upload", slowly)
    monkeypatch.setattr(preview_routes, "MOST_WAITING", 1)
    site.client("ann")
    with ThreadPoolExecutor(4) as pool:
        replies = [pool.submit(ask, site, copy, seconds=0.1) for _ in range(4)]
        assert next(as_completed(replies)).result().status_code == 503
        assert site.admin.get("/v1/cases/counts").status_code == 200
        assert len(making) <= preview_routes.MOST_AT_ONCE
        may_finish.set()
    assert sorted(reply.result().status_code for reply in replies) == [200, 200, 200, 503]


def test_the_pages_allow_no_frame_no_inline_script_and_no_other_file(site):
    fetch = site.api.client().get
    policy = fetch("/").headers["Content-Security-Policy"]
    assert all(rule in policy for rule in ("default-src 'none'", "frame-ancestors 'none'"))
    assert "unsafe" not in policy
    assert fetch("/static/app.js").headers["Content-Type"].startswith("text/javascript")
    assert fetch("/static/..%2Fpreviews.py").status_code == 404
