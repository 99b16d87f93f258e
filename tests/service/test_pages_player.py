"""Looking at a case, in Chromium."""

import io

import numpy as np
import pytest
from clips import save, scene
from muxing import Audio, Video, film, mux
from pages_helpers import match, pixels
from playwright.sync_api import expect
from service_helpers import until
from sounds import sound_file, tune

from vidmod.results import Label

# For each video: where it is, and a small copy of the frame that it shows.
SHOWING = """() => [...document.querySelectorAll("video")].map((video) => {
  const pen = new OffscreenCanvas(96, 54).getContext("2d");
  pen.drawImage(video, 0, 0, 96, 54);
  const { currentTime: at, playbackRate: rate, paused, muted, seeking } = video;
  return { at, rate, paused, muted, seeking, frame: [...pen.getImageData(0, 0, 96, 54).data] };
})"""
NOTE_FILTERS = """
window.filters = [];
new MutationObserver(() => {
  for (const one of document.querySelectorAll("video")) filters.push(getComputedStyle(one).filter);
}).observe(document, { childList: true, subtree: true });
"""


def settled(page, count=2):
    """The state of each video, once that many have loaded and found their place."""

    def look():
        is_busy = page.locator('.screen[aria-busy="true"]').count()
        videos = page.evaluate(SHOWING)
        return (
            not is_busy
            and len(videos) == count
            and not any(v["seeking"] for v in videos)
            and videos
        )

    return until(look)


def unlikeness(one, other):
    return np.abs(np.subtract(one["frame"], other["frame"])).mean()


def times(page):
    return page.locator(".screen .time").all_inner_texts()


def test_pictures_start_blurred_and_muted_and_greyscale_is_kept(site, visit, films):
    def sharpness():
        return np.abs(np.diff(pixels(page.locator(".frame").first)[10:70, 10:-10], axis=1)).max()

    def colourfulness():
        return np.ptp(pixels(page.locator(".frame").first)[10:70, 10:-10], axis=2).mean()

    case = site.case_with(films / "1.mp4", seconds=20, matches=[match("1.mp4", (3, 5), (3, 5))])
    page = visit("ann")
    page.evaluate(NOTE_FILTERS)
    page.goto(f"{site.api.url}/#/cases/{case}")
    assert [(video["muted"], video["paused"]) for video in settled(page)] == [(True, True)] * 2
    filters = page.evaluate("filters")
    assert filters
    assert all(float(one.removeprefix("blur(").partition("px")[0]) >= 16 for one in filters)
    assert (sharpness() < 12, colourfulness() > 20) == (True, True)

    page.keyboard.press("b")
    page.keyboard.press("g")
    assert (sharpness() > 30, colourfulness() < 1) == (True, True)
    assert all(video["paused"] for video in settled(page))
    page.reload()
    settled(page)
    assert (sharpness() < 12, colourfulness() < 1) == (True, True)


@pytest.mark.parametrize("speed", [2, -1])
def test_both_sides_play_in_step_at_the_copys_speed(site, visit, tmp_path, speed):
    copied = scene(1, 3 * abs(speed), start=10)[::speed]
    upload = save(tmp_path / "up.mp4", scene(8, 1) + copied + scene(2, 5))
    found = match("1.mp4", (1, 4), (10, 10 + 3 * abs(speed)), evidence={"speed": speed})
    page = visit("ann", f"cases/{site.case_with(upload, seconds=9, matches=[found])}")
    first = settled(page)
    assert times(page) == ["0:01.0", "0:10.0" if speed > 0 else "0:13.0"]
    expect(
        page.get_by_text("backwards" if speed < 0 else "at 2\u00d7 the item's speed")
    ).to_be_visible()

    page.keyboard.press("ArrowRight")
    later = settled(page)
    assert times(page) == ["0:02.0", "0:12.0"]
    assert unlikeness(*later) < unlikeness(later[0], first[1]) / 2

    page.keyboard.press("Space")
    playing = until(lambda: (videos := page.evaluate(SHOWING))[0]["at"] > 1.3 and videos)
    assert playing[1]["rate"] == pytest.approx(abs(speed))
    assert playing[1]["at"] / abs(speed) == pytest.approx(playing[0]["at"], abs=0.4)
    expect(page.locator(".screen.upload .time")).to_have_text("0:04.0")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()


def test_a_long_match_plays_on_and_any_other_part_can_be_seen(site, visit, films):
    found = match("1.mp4", (2, 14), (2, 14))
    page = visit("ann", f"cases/{site.case_with(films / '1.mp4', seconds=20, matches=[found])}")
    page.get_by_label("Position in the upload").fill("7.6")
    page.keyboard.press("p")
    expect(page.locator(".screen.item .time")).to_contain_text("0:09")
    page.keyboard.press("p")

    page.get_by_label("Position in the upload").fill("18")
    expect(page.locator(".screen.item")).to_contain_text("Outside the match")
    expect(page.locator(".screen.upload .time")).to_have_text("0:18.0")
    page.get_by_label("Position in the item").fill("1")
    expect(page.locator(".screen.upload")).to_contain_text("Outside the match")
    page.get_by_role("button", name="Go to the match").click()
    settled(page)
    assert times(page) == ["0:02.0", "0:02.0"]


def test_findings_are_outlined_explained_and_reached_from_the_timeline(site, visit):
    def outline(side):
        frame, box = (
            page.locator(f".{side} {part}").bounding_box() for part in (".frame", ".outline")
        )
        return pytest.approx(
            [(box["x"] - frame["x"]) / frame["width"], box["height"] / frame["height"]], abs=0.02
        )

    regions = {"query_region": (0.5, 0, 1, 0.6), "item_region": (0.1, 0.1, 0.9, 0.9)}
    matches = [
        match("2.mp4", (0, 1), (6, 7), **regions),
        match("1.mp4", (1, 2), (1, 2), query_track=1),
    ]
    label = Label(
        policy="scams",
        score=0.8,
        flagged=True,
        start=3,
        end=4,
        text="FREE coins",
        labeller="screen",
    )
    upload = mux("matroska", Video(film(2, 5)), Video(film(1, 5)))
    page = visit(
        "ann", f"cases/{site.case_with(upload, seconds=5, matches=matches, labels=[label])}"
    )
    settled(page)
    assert (outline("upload"), outline("item")) == ([0.5, 0.6], [0.1, 0.8])
    expect(page.get_by_text("The copy fills 30% of the upload's picture.")).to_be_visible()

    page.keyboard.press("b")
    page.keyboard.press("j")
    assert unlikeness(*settled(page)) < 4
    expect(page.get_by_role("button", name="Unblur")).to_have_attribute("aria-pressed", "false")
    page.get_by_label("The upload's picture track").select_option("0")
    assert unlikeness(*settled(page)) > 10

    page.locator(".timeline").get_by_role("button", name="scams, 0:03.0\u20130:04.0").click()
    settled(page, 1)
    expect(page.locator(".read")).to_have_text("Read on screenFREE coins")
    expect(page.locator(".screen.item")).to_be_hidden()


def test_a_photo_stands_beside_its_moment_of_the_item(site, visit):
    scene(1, 0.1, 12)[0].save(photo := io.BytesIO(), "PNG")
    found = match("1.mp4", (0, 0), (12, 12))
    page = visit("ann", f"cases/{site.case_with(photo.getvalue(), matches=[found])}")
    assert unlikeness(*settled(page)) < 3
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_disabled()


def test_a_sound_match_is_heard_one_side_at_a_time(site, visit, films):
    song = tune(1, 6)
    (item := site.store.path.parent / "song.mkv").write_bytes(
        mux("matroska", Video(film(30, 2)), Audio(song))
    )
    site.store.add(item)
    found = match("song.mkv", (0, 3), (2, 5), medium="sound", evidence={"speed": 1, "pitch": 1.12})
    case = site.case_with(sound_file("flac", song[len(song) // 3 :]), seconds=4, matches=[found])
    page = visit("ann", f"cases/{case}")
    assert [video["muted"] for video in settled(page)] == [True, True]
    expect(page.get_by_role("img", name="The shape of the sound")).to_have_count(2)
    expect(page.get_by_text("2.0 semitones higher")).to_be_visible()
    for muted in ([False, True], [True, False], [True, True]):
        page.keyboard.press("m")
        assert [video["muted"] for video in settled(page)] == muted
    page.keyboard.press("p")
    until(lambda: all(video["at"] > 0.3 for video in page.evaluate(SHOWING)))


def test_a_damaged_upload_can_be_seen_as_far_as_it_goes(site, visit, films):
    whole = (films / "3.mp4").read_bytes()
    page = visit("ann", f"cases/{site.submit(whole[: len(whole) // 4], 'cut.mp4')}")
    expect(page.locator(".notice")).to_contain_text("It could be checked only up to 0:0")
    settled(page, 1)
    page.goto(f"{site.api.url}/#/cases/{site.submit(b'no media', 'junk.mp4')}")
    expect(page.locator(".screen.upload")).to_contain_text("The upload cannot be shown")
    expect(page.get_by_label("Reason", exact=True)).to_be_visible()


def test_an_upload_can_be_seen_beyond_where_its_check_gave_up(site, visit, films):
    case = site.case_with(films / "1.mp4", status="error", error="it took too long.", seconds=1)
    page = visit("ann", f"cases/{case}")
    slider = page.get_by_label("Position in the upload")
    expect(slider).to_have_attribute("max", "9")
    slider.fill("8.5")
    expect(slider).to_have_attribute("max", "17")


def test_one_side_plays_when_the_other_is_gone(site, visit, films):
    matches = [match("removed.mp4", (0, 1), (0, 1)), match("2.mp4", (2, 4), (2, 4))]
    page = visit("ann", f"cases/{site.case_with(films / '2.mp4', seconds=20, matches=matches)}")
    expect(page.locator(".screen.item")).to_contain_text("no longer in the store", ignore_case=True)
    expect(page.get_by_text("The item has been removed since the check.")).to_be_visible()
    settled(page, 1)

    for upload in site.api.uploads():
        upload.unlink()
    page.keyboard.press("j")
    expect(page.locator(".screen.upload")).to_contain_text("Its file has been deleted")
    page.keyboard.press("p")
    expect(page.locator(".screen.item .time")).to_contain_text("0:03")
