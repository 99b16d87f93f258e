"""The wechat preset, with its real models and shipped weights."""

import pytest
from clips import disguised, save, scene
from helpers import spans

import vidmod


@pytest.fixture(scope="module")
def wechat(tmp_path_factory, films):
    with vidmod.open(tmp_path_factory.mktemp("wechat")) as store:
        store.init(preset="wechat")
        store.add(films / "1.mp4")
        store.add(films / "2.mp4")
        yield store


def test_edited_copy_is_found_and_seems_more_edited(wechat, films, tmp_path):
    upload = disguised(scene(8, 3) + scene(2, 10, start=5) + scene(9, 3))
    verdict = wechat.check(save(tmp_path / "up.mp4", upload))
    assert verdict.matches[0].item == "2.mp4"
    assert spans(verdict.matches[0])[:2] == pytest.approx((3, 13), abs=1.6)
    assert 1 >= verdict.signals["edited"] > wechat.check(films / "2.mp4").signals["edited"] >= 0


def test_exact_reupload_is_flagged_even_behind_a_gate(wechat, films):
    assert wechat.check(films / "1.mp4").status == "match"
    wechat.close()
    path = wechat.path / "deployment.toml"
    text = path.read_text()
    path.write_text(text.replace("gate = 0.0", "gate = 1.0"))
    with vidmod.open(wechat.path) as gated:
        verdict = gated.check(films / "1.mp4")
    path.write_text(text)
    assert (verdict.status, verdict.matches[0].flagged) == ("match", True)
