"""Many banked moments that look alike: all are compared, and the best takes the seconds."""

from dataclasses import replace

import pytest
from clips import save, scene
from helpers import spans, toy_with
from toy_plugin import Thumbnail

import vidmod
from vidmod.matching import crowds
from vidmod.matching.findings import Finding
from vidmod.matching.judging import judge
from vidmod.matching.stitching import stitch
from vidmod.matching.tally import Tally
from vidmod.results import Exclusion
from vidmod.storage.catalog import StoredItem
from vidmod_core import Region, Segment

MOMENTS = 12


def quiet(moment, seconds=2):
    """One moment of a scene in which only a small inset ever changes."""
    (backdrop,), frames = scene(4, 1 / 16), []
    for inset in scene(100 + moment, 1 / 16) * seconds:
        frames.append(backdrop.copy())
        frames[-1].paste(inset.resize((96, 54)), (144, 80))
    return frames


@pytest.fixture
def narrow_store(tmp_path):
    """Its index gives two rows at first."""
    change = "threshold = 0.6", "threshold = 1\ncandidates = 1\nneighbours = 2"
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with(tmp_path, change))
        yield store


@pytest.fixture
def crowded_store(narrow_store, tmp_path):
    for moment in range(MOMENTS):
        narrow_store.add(save(tmp_path / f"{moment}.mp4", quiet(moment), fps=1))
    return narrow_store


def calls_to(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: calls.append(given) or original(*given))
    return calls


def test_every_item_that_looks_alike_is_compared(crowded_store, tmp_path):
    verdict = crowded_store.check(save(tmp_path / "up.mp4", quiet(50), fps=1), include_weak=True)
    assert len({match.item for match in verdict.matches}) == MOMENTS


def test_an_upload_that_copies_nothing_takes_one_index_call(crowded_store, tmp_path, monkeypatch):
    calls = calls_to(monkeypatch, crowded_store._engine.indexes, "search")
    assert crowded_store.check(save(tmp_path / "up.mp4", scene(9, 2))).status == "clear"
    assert len(calls) == 1


def test_a_crowd_too_large_to_compare_is_never_clear(crowded_store, tmp_path, monkeypatch):
    monkeypatch.setattr(crowds, "MOST_RIVALS", 5)
    monkeypatch.setattr(crowds, "_PAGE_ROWS", 4)
    upload = save(tmp_path / "up.mp4", quiet(50), fps=1)
    verdict = crowded_store.check(upload, include_weak=True)
    assert verdict.status == "error"
    assert "only the nearest were compared" in verdict.error
    assert len({match.item for match in verdict.matches}) < MOMENTS
    crowded_store.set_bank("default", threshold=0.6)
    assert crowded_store.check(upload).status == "match"


@pytest.fixture
def faint_upload(tmp_path, monkeypatch):
    """Its biases say that it is as like much other footage as it is like the crowd."""
    encode = Thumbnail.encode

    def with_biases(self, inputs, outputs):
        rows = encode(self, inputs, outputs)["vectors"]
        return {"vectors": replace(rows, biases=rows.biases - 0.52)}

    monkeypatch.setattr(Thumbnail, "encode", with_biases)
    monkeypatch.setattr(crowds, "_FIRST_FAINT_ITEMS", 1)
    monkeypatch.setattr(crowds, "_ROUND_ITEMS", 2)
    return save(tmp_path / "up.mp4", quiet(50), fps=1)


def test_a_faint_crowd_is_compared_in_full_if_the_matcher_sees_it_too(
    crowded_store, faint_upload, monkeypatch
):
    verdict = crowded_store.check(faint_upload, include_weak=True)
    assert len({match.item for match in verdict.matches}) == MOMENTS
    monkeypatch.setattr(crowds, "MOST_RIVALS", 5)
    assert crowded_store.check(faint_upload).status == "error"


def test_one_chance_likeness_among_faint_rivals_costs_one_round(
    crowded_store, faint_upload, monkeypatch
):
    pipeline, compared = crowded_store._engine.pipeline(), []
    match = pipeline.match

    def match_only_at_first(matcher, query, items):
        compared.append(len(items))
        return match(matcher, query, items) if len(compared) == 1 else [[] for _ in items]

    monkeypatch.setattr(pipeline, "match", match_only_at_first)
    monkeypatch.setattr(crowds, "MOST_RIVALS", 5)
    assert crowded_store.check(faint_upload).status == "clear"
    assert compared[1:] == [2]


def test_every_moment_of_a_long_item_is_shown_to_the_matcher(narrow_store, tmp_path, monkeypatch):
    between = scene(9, 1 / 16) * 38
    frames = [frame for moment in range(8) for frame in quiet(moment) + between]
    narrow_store.add(save(tmp_path / "long.mp4", frames, fps=1))
    calls = calls_to(monkeypatch, narrow_store._engine.pipeline(), "match")
    narrow_store.check(save(tmp_path / "up.mp4", quiet(50), fps=1))
    shown = {int(at) for _, _, items in calls for item in items for at in item[0].starts}
    assert shown >= set(range(0, 320, 40))


def segment(start, end, item_start, score=0.9, speed=1, **evidence):
    item_end = item_start + (end - start) * abs(speed)
    times = {"query_start": start, "query_end": end, "item_start": item_start, "item_end": item_end}
    return Segment(score=score, evidence={"speed": speed, **evidence}, **times)


def finding(key, score, motion, span=(0, 6), bank=1, excluded=(), speed=1, seconds=6):
    item = vidmod.Item(bank=str(bank), item=str(key), seconds=seconds, excluded=excluded)
    stored = StoredItem(item, "", key=key, bank_key=bank)
    return Finding(stored, segment(*span, 0, score, speed, motion=motion), "copies", 0.5)


def judged(*found, **options):
    banks = dict.fromkeys((1, 2), vidmod.Bank(name="any"))
    matches = judge(found, banks, **options)
    return [(m.item, m.query_start, m.query_end, m.flagged) for m in matches]


WINNER, LOOKALIKE = finding(1, 0.97, 0.9), finding(2, 0.65, 0.7)


def test_the_best_item_takes_only_its_own_seconds_from_a_lookalike():
    assert judged(WINNER, LOOKALIKE) == [("1", 0, 6, True)]
    assert judged(WINNER, LOOKALIKE, with_losers=True)[1] == ("2", 0, 6, False)
    assert judged(WINNER, finding(2, 0.85, 0.8, (2, 2.7))) == [("1", 0, 6, True)]
    assert judged(WINNER, finding(2, 0.65, 0.7, (0, 10)))[1] == ("2", 6, 10, True)


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(finding(2, 0.85, 0.55), id="a poor duplicate"),
        pytest.param(finding(2, 0.65, 0.0), id="a still"),
        pytest.param(finding(2, 0.95, 0.0, speed=0, seconds=0), id="a banked picture"),
        pytest.param(finding(2, 0.95, 0.85, speed=0.5), id="a duplicate at another speed"),
        pytest.param(finding(2, 0.65, 0.7, bank=2), id="in another bank"),
        pytest.param(
            replace(
                LOOKALIKE, segment=replace(LOOKALIKE.segment, query_region=Region(0, 0, 0.4, 0.4))
            ),
            id="an inset",
        ),
    ],
)
def test_some_items_never_lose(other):
    assert ("2", 0, 6, True) in judged(WINNER, other)


def test_a_frozen_frame_of_a_lookalike_loses_to_a_copy_that_moves():
    frozen = finding(2, 0.65, 0.0, speed=0)
    assert judged(finding(1, 1.0, 0.7), frozen) == [("1", 0, 6, True)]


@pytest.mark.parametrize(("speed", "motion"), [(0, 0.0), (0.4, 0.75)])
def test_a_video_that_fits_only_when_slowed_or_frozen_loses(speed, motion):
    assert judged(WINNER, finding(2, 0.96, motion, speed=speed)) == [("1", 0, 6, True)]


def test_a_winner_that_is_not_flagged_takes_nothing():
    cleared = finding(1, 0.97, 0.9, excluded=[Exclusion(start=0, end=6)])
    for winner in (cleared, replace(WINNER, threshold=0.99)):
        assert judged(winner, LOOKALIKE)[0] == ("2", 0, 6, True)


def test_a_live_lookalike_is_retired_together_with_its_winner():
    tally = Tally([finding(1, 0.97, 0.9, (0, 20)), LOOKALIKE, finding(3, 0.9, 0.9, bank=2)])
    assert [one.stored.key for one in tally.retire(10)] == [3]
    assert judged(*tally.retire(30)) == [("1", 0, 20, True)]


def stitched(*segments):
    return sorted(spans(one) for one, _ in stitch((one, True) for one in segments))


def test_shuffled_pieces_keep_their_own_seconds_of_the_item():
    pieces = [segment(at, at + 1, source) for at, source in enumerate([5, 1, 7, 3, 0, 2, 1, 6])]
    assert stitched(*pieces) == [spans(piece) for piece in pieces]


@pytest.mark.parametrize("speed", [0.25, 1, 4, -0.25, -1, -4])
def test_pieces_of_one_copy_are_joined_at_any_speed(speed):
    whole = segment(0, 12, 10, speed=speed)
    parts = map(whole.part, [(0, 5), (4, 8), (8.5, 9.5), (9.5, 12)])
    assert stitched(*parts) == [pytest.approx(spans(whole))]


def test_a_change_of_speed_or_direction_starts_another_match():
    assert len(stitched(segment(0, 8, 0, speed=0.25), segment(8, 12, 2, speed=4))) == 2
    assert len(stitched(segment(0, 4, 0), segment(4, 8, 0, speed=-1))) == 2
