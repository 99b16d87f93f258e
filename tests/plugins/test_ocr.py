"""Text on screen is read and placed, and is not read again while it stays."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vidmod_core import Detections, Frames
from vidmod_plugins.ocr import OcrOptions, networks
from vidmod_plugins.ocr.aggregator import OcrAggregator

SIZE = 640, 360


@pytest.fixture(scope="module")
def reader():
    return OcrAggregator(OcrOptions())


@pytest.fixture
def runs(monkeypatch):
    """The number of pixels in each call of the finder, and the width of each line that is read."""
    calls, run = {"found": [], "read": []}, networks._run

    def counted(session, image):
        scores = run(session, image)
        calls["found" if scores.ndim == 3 else "read"].append(image.size)
        return scores

    monkeypatch.setattr(networks, "_run", counted)
    return calls


def written(text, size=22, at=(60, 300), on=None, ink=255):
    picture = on.copy() if on else Image.new("L", SIZE, 90)
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text(at, text, ink, font, stroke_width=2 if on else 0, stroke_fill=0)
    return picture


def read(reader, pictures, window=100):
    times, running = np.arange(len(pictures)) / 1.5, reader.begin()
    frames = Frames.of([np.asarray(picture) for picture in pictures], times, times + 1 / 1.5)
    made = [running.push([frames[at : at + window]]) for at in range(0, len(frames), window)]
    rows = Detections.join([part["texts"] for part in [*made, running.finish()]])
    assert rows.fault() is None
    return rows


MIDDLE = written("Free coins today", at=(230, 170))


@pytest.mark.parametrize(
    "picture",
    [
        written("Free coins today", size=13),
        written("Free coins today", size=80, at=(10, 100)),
        written("Free coins today", ink=135),
        *(
            MIDDLE.rotate(turn, Image.Resampling.BICUBIC, fillcolor=90)
            for turn in (30, 90, 180, 270)
        ),
        ImageOps.mirror(MIDDLE),
    ],
)
def test_a_line_is_read_however_it_is_drawn(reader, picture):
    assert read(reader, [picture]).texts.tolist() == ["Free coins today"]


def test_a_line_is_placed_and_ends_when_it_goes(reader):
    blank, line = written(""), written("scam.example")
    rows = read(reader, [blank, line, line, blank, line], window=2)
    assert rows.texts.tolist() == ["scam.example"] * 3
    assert rows.starts * 1.5 == pytest.approx([1, 2, 4])
    assert rows.regions[0] * (SIZE * 2) == pytest.approx([60, 302, 204, 326], abs=8)


def test_a_still_picture_is_read_once_and_a_new_line_alone(reader, runs):
    title = written("Cooking at home", at=(60, 20))
    both = Image.fromarray(np.maximum(title, written("Free coins")))
    rows = read(reader, [title] * 9 + [both] * 3, window=2)
    assert rows.texts.tolist() == ["Cooking at home"] * 9 + ["Cooking at home", "Free coins"] * 3
    assert len(runs["read"]) == len(runs["found"]) == 2
    assert sum(runs["found"]) < SIZE[0] * SIZE[1] / 3


def test_a_caption_over_moving_video_is_carried_forward(reader, runs):
    blotches = np.random.default_rng(0).integers(0, 256, (20, 9, 16), np.uint8)
    moving = [Image.fromarray(small).resize(SIZE) for small in blotches]
    rows = read(reader, [written("Free coins today", at=(200, 170), on=on) for on in moving])
    assert rows.texts.tolist().count("Free coins today") == len(moving)
    assert len([pixels for pixels in runs["read"] if pixels > 48 * 200]) <= len(moving) / 2
    texts = ["Free coins today"] * 8 + ["Free coils today"]
    pictures = [written(text, on=on) for text, on in zip(texts, moving, strict=False)]
    assert [text for text in read(reader, pictures).texts if "Free" in text] == texts


def test_a_line_that_changes_by_one_letter_is_read_again(reader):
    texts = ["call 555 0133", "call 555 0138", "call 555 0138 now", "call 555 0138"]
    assert read(reader, list(map(written, texts))).texts.tolist() == texts


def test_frames_of_any_size_are_taken(reader):
    noise = np.random.default_rng(0).integers(0, 256, (64, 900), np.uint8)
    pictures = [noise[:1, :1], noise[:1], noise[:, :2], noise[:40, :40], written("scam.example")]
    assert read(reader, pictures).texts.tolist()[-1] == "scam.example"
