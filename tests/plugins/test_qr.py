"""Codes are read and placed, however they are drawn and whatever they hold."""

import numpy as np
import pytest
import zxingcpp
from clips import FPS, save, scene
from PIL import Image, ImageOps

from vidmod_core import Frames, GuardedSampling, Options
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder
from vidmod_plugins.qr.encoder import QrEncoder

LINK = "https://scam.example/win"


def code(content=LINK, module=3, kind="QRCode"):
    made = zxingcpp.create_barcode(content, getattr(zxingcpp.BarcodeFormat, kind))
    large = ImageOps.expand(Image.fromarray(np.array(made.to_image(scale=10))), 20, 255)
    side = round(large.width * module / 10)
    return large.resize((side, side), Image.Resampling.LANCZOS)


def read(frames):
    return QrEncoder(Options()).encode([frames], {"texts"})["texts"]


def read_still(*placed, region=(0, 0, 1, 1)):
    picture = scene(1, 1 / FPS)[0].convert("L").resize((640, 360))
    for drawn, place in placed:
        picture.paste(drawn, place)
    return read(Frames.of([np.asarray(picture)], [0], [0], [region]))


@pytest.mark.parametrize(
    "drawn",
    [
        code(module=1.5),
        code(module=8),
        code().rotate(35, Image.Resampling.BICUBIC, expand=True, fillcolor=255),
        ImageOps.invert(code()),
        ImageOps.mirror(code()),
        code(kind="Aztec").rotate(90),
        code(kind="DataMatrix", module=4),
    ],
)
def test_a_code_is_read_once_however_it_is_drawn(drawn):
    assert read_still((drawn, (40, 20))).texts.tolist() == [LINK]


def test_several_codes_are_placed_within_their_frame():
    rows = read_still((code("one"), (0, 0)), (code("two"), (480, 240)), region=(0.5, 0, 1, 1))
    places = dict(zip(rows.texts, rows.regions[:, :2].tolist(), strict=True))
    assert places["one"] == pytest.approx([0.5 + 9 / 640, 18 / 360], abs=0.01)
    assert places["two"] == pytest.approx([0.5 + 249 / 640, 258 / 360], abs=0.01)
    assert not len(read_still())


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("免费 café", "免费 café"),
        ("免费 café".encode(), "免费 café"),
        ("café".encode("utf-16"), "café"),
        (b"\0scam.example\x1b[2J\xff", " scam.example [2Jÿ"),
    ],
)
def test_any_content_becomes_printable_text(content, text):
    assert read_still((code(content), (40, 20))).texts.tolist() == [text]


def test_a_code_that_shows_for_one_second_is_sampled_whatever_the_seed(tmp_path):
    pictures = scene(2, 4)
    for picture in pictures[25 : 25 + FPS]:
        picture.paste(code(module=2), (250, 100))
    path = save(tmp_path / "a.mp4", pictures)
    for seed in range(1, 9):
        samplings = {"sharp": GuardedSampling(fps=1.5, size=1280, grey=True, seed=seed)}
        with path.open("rb") as file:
            (window,) = PyAVDecoder(PyAVOptions()).decode(file, samplings, 48)
        rows = read(window.frames["sharp"])
        assert set(rows.texts) == {LINK}
        assert 25 / FPS <= rows.starts.min() <= rows.starts.max() < 25 / FPS + 1
