"""The pipeline around a matcher, on the toy deployment with its 8-second windows."""

import pytest
from clips import SIZE, save, scene
from helpers import spans, toy_with
from PIL import Image

import vidmod
from vidmod.matching.stitching import stitch
from vidmod_core import Segment

BLACK = [Image.new("RGB", SIZE)] * 64


def test_copy_across_windows_is_one_match(store, tmp_path):
    seen = []
    upload = save(tmp_path / "up.mp4", scene(8, 5) + scene(2, 16, start=3) + scene(9, 3))
    (match,) = store.check(upload, progress=seen.append).matches
    assert match.item == "2.mp4"
    assert spans(match) == pytest.approx((5, 21, 3, 19), abs=1)
    assert seen == pytest.approx([8, 16, 24], abs=0.3)


def test_file_that_breaks_keeps_its_matches(store, films):
    data = (films / "1.mp4").read_bytes()
    verdict = store.check(data[: len(data) * 3 // 4])
    assert (verdict.status, [match.item for match in verdict.matches]) == ("error", ["1.mp4"])
    assert "cut short" in verdict.error


def test_missing_file_is_an_error(store):
    verdict = store.check("no-such.mp4")
    assert (verdict.query, verdict.status) == ("no-such.mp4", "error")


def test_blank_frames_are_no_evidence(store, tmp_path):
    store.add(save(tmp_path / "opens-black.mp4", BLACK + scene(5, 4)))
    black = save(tmp_path / "black.mp4", BLACK)
    assert store.add(black).is_blank
    assert store.check(black, include_weak=True).matches == []
    assert store.check(save(tmp_path / "also.mp4", BLACK + scene(6, 4))).status == "clear"
    with pytest.raises(vidmod.QueryError, match="blank"):
        store.search(video=black)


def test_every_one_of_many_duplicates_is_reported(store, films):
    for number in range(11):
        store.add(films / "3.mp4", id=str(number))
    assert len(store.check(films / "3.mp4").matches) == 11


def test_long_still_item_does_not_crowd_out_another(empty_store, tmp_path):
    still = scene(4, 1)[:1]
    empty_store.add(save(tmp_path / "long.mp4", still * 150, fps=1))
    empty_store.add(save(tmp_path / "short.mp4", scene(4, 6, start=0.2)))
    verdict = empty_store.check(save(tmp_path / "up.mp4", still * 6, fps=1), include_weak=True)
    assert {match.item for match in verdict.matches} == {"long.mp4", "short.mp4"}


def test_binary_codes_can_name_the_candidates(tmp_path, films):
    change = '["check"]\ninput = "look"', '["check"]\ninput = "look.bits"'
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with(tmp_path, change))
        store.add(films / "1.mp4")
        assert store.check(films / "1.mp4").status == "match"


def test_question_without_a_lane_is_an_error(store):
    with pytest.raises(vidmod.DeploymentError, match='answers "text"'):
        store.search(text="a dog")


def test_stitching_keeps_jumps_apart_and_weak_segments_out():
    def segment(score, start, end, item_start):
        item = {"item_start": item_start, "item_end": item_start + end - start}
        return Segment(score=score, query_start=start, query_end=end, **item), score > 0.5

    found = [segment(0.9, 0, 8, 10), segment(0.8, 6, 12, 16), segment(0.7, 12, 16, 50)]
    found += [segment(0.2, 16, 20, 54), segment(0.1, 1, 7, 90)]
    assert [(s.score, *spans(s)) for s, _ in stitch(found)] == [
        (0.9, 0, 12, 10, 22),
        (0.7, 12, 16, 50, 54),
        (0.2, 16, 20, 54, 58),
    ]
