"""Policies of sentences and examples in the default preset, and calibrating on one's own files."""

import numpy as np
import pytest
from clips import SIZE, save, scene
from PIL import Image, ImageDraw, ImageFont

import vidmod
from vidmod.training import train
from vidmod_plugins.zeroshot import train as trainer


def stop_sign():
    sign = Image.new("RGB", SIZE, "white")
    draw, middle = ImageDraw.Draw(sign), (SIZE[0] // 2, SIZE[1] // 2)
    draw.regular_polygon((*middle, middle[1] - 4), 8, fill=(200, 0, 0))
    draw.text(middle, "STOP", "white", ImageFont.load_default(SIZE[1] * 2 // 7), "mm")
    return sign


def test_a_sentence_finds_its_seconds_and_the_starter_policies_stay_quiet(tmp_path):
    sign = [stop_sign()] * len(scene(1, 3))
    upload = save(tmp_path / "up.mp4", scene(1, 4) + sign + scene(2, 3))
    with vidmod.open(tmp_path / "store") as store:
        store.set_policy("stop", sentences=["a stop sign"])
        for name, keywords in vidmod.read_policies().items():
            store.set_policy(name, **keywords)
        (label,) = store.check(upload).labels
    assert (label.policy, label.flagged) == ("stop", True)
    assert (label.start, label.end) == pytest.approx((4, 7), abs=0.6)


def test_what_is_ordinary_on_a_platform_stops_being_flagged(tmp_path, monkeypatch):
    few = dict(list(trainer.vocabulary().items())[::30])
    monkeypatch.setattr(trainer, "vocabulary", lambda: few)
    monkeypatch.setattr(trainer, "_FEWEST_LOOKS", 10)
    sign, settings = tmp_path / "sign.png", {"prompts": "a photo of {}."}
    stop_sign().save(sign)
    (folder := tmp_path / "ordinary").mkdir()
    stop_sign().rotate(3, fillcolor="white").save(folder / "sign.png")
    with pytest.raises(vidmod.TrainingError, match="1 distinct frames, and at least 10"):
        train("zeroshot", [folder], tmp_path / "none", settings=settings)
    for seed in range(11):
        scene(seed, 1)[0].save(folder / f"{seed}.png")
    trained = train("zeroshot", [folder], tmp_path / "own.safetensors", settings=settings)
    assert trained.figures == {"files": 12, "looks": 12}

    scores = []
    for looks in ({}, {"weights": tmp_path / "own.safetensors"}):
        with vidmod.open(tmp_path / f"store{len(looks)}") as store:
            store.init(deployment={"extends": "default", "labellers": {"looks": looks}})
            store.set_policy("stop", sentences=["a stop sign"])
            scores.append(store.check(sign, include_weak=True).labels[0].score)
    assert np.sign(np.subtract(scores, 0.5)).tolist() == [1, -1]
