"""The default preset finds a policy's words in a code, on screen and in speech."""

import numpy as np
import pytest
import zxingcpp
from clips import FPS, save, scene
from PIL import Image, ImageDraw, ImageFont
from sounds import save_video, tune
from speech import spoken_over

import vidmod

QUICK = {"extends": "default", "aggregators": {"whisper": {"model": "openai/whisper-tiny"}}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with vidmod.open(tmp_path_factory.mktemp("readers") / "store") as store:
        store.init(deployment=QUICK)
        store.set_policy("scams", words=["free coins", "scam.example"])
        yield store


def test_each_reader_places_what_it_finds(store, tmp_path):
    code = zxingcpp.create_barcode("https://scam.example/win", zxingcpp.BarcodeFormat.QRCode)
    pictures = scene(1, 12)
    for picture in pictures[20 : 20 + FPS]:
        picture.paste(Image.fromarray(np.array(code.to_image(scale=2))), (250, 100))
    for picture in pictures[5 * FPS : 6 * FPS]:
        font = ImageFont.load_default(18)
        ImageDraw.Draw(picture).text(
            (40, 40), "FREE COINS", "white", font, stroke_width=2, stroke_fill=0
        )
    sound = spoken_over(0.03 * tune(1, 12), {9: "you can get free coins today"})
    verdict = store.check(save_video(tmp_path / "a.mp4", pictures, sound))
    labels = sorted(verdict.labels, key=lambda label: label.start)
    assert verdict.status == "match"
    texts = [one.text.lower().replace(" ", "") for one in labels]
    assert texts == ["https://scam.example/win", "freecoins", "freecoins"]
    assert [one.start for one in labels] == pytest.approx([1.25, 5, 9.6], abs=0.7)
    assert [one.end for one in labels] == pytest.approx([2.25, 6, 10.3], abs=0.7)
    assert store.check(save(tmp_path / "silent.mp4", scene(1, 2))).status == "clear"


def test_a_small_line_on_a_blank_picture_is_read(store, tmp_path):
    picture = Image.new("RGB", (1280, 720), "white")
    ImageDraw.Draw(picture).text((300, 704), "free coins", "black", ImageFont.load_default(13))
    picture.save(tmp_path / "a.png")
    assert [label.text for label in store.check(tmp_path / "a.png").labels] == ["free coins"]


def test_words_in_a_script_that_cannot_be_read_on_screen_get_a_warning(store, caplog):
    store.set_policy("abroad", words=["café", "免费", "бесплатно"], readers=["codes", "screen"])
    store.remove_policy("abroad")
    (message,) = caplog.messages
    assert (
        '"screen" does not know the letters of 1 of these patterns, such as "бесплатно"' in message
    )
