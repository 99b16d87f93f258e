"""Allow-lists, exclusions, and the stretches that `add` points out."""

import pytest
from clips import SIZE, save, scene
from helpers import cli, flags
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidmod
from vidmod.matching.findings import Finding
from vidmod.matching.judging import judge
from vidmod.storage.catalog import StoredItem
from vidmod_core import Segment


@pytest.fixture
def default_store(films, tmp_path):
    """The toy matcher cannot tell one moment of a scene from another, nor where a copy lies."""
    with vidmod.open(tmp_path / "default") as store:
        store.add(films / "1.mp4")
        yield store


def test_allowed_trailer_clears_its_own_stretch_alone(default_store, tmp_path):
    store = default_store
    trailer = scene(1, 7, start=2)
    store.add(save(tmp_path / "trailer.mp4", trailer), bank="promo", purpose="allowlist")
    alone = store.check(tmp_path / "trailer.mp4", banks="default")
    assert (alone.status, flags(alone)) == ("clear", [("1.mp4", 0, 7, False)])
    assert alone.matches[0].suppressed == 'allowed by "trailer.mp4" in bank "promo"'

    then_film = store.check(save(tmp_path / "up.mp4", trailer + scene(1, 8, start=12)))
    assert flags(then_film) == [("1.mp4", 0, 7, False), ("1.mp4", 7, 15, True)]
    store.disable("trailer.mp4", bank="promo")
    assert store.check(tmp_path / "trailer.mp4").status == "match"


def side_by_side(left, right):
    frames = [Image.new("RGB", (2 * SIZE[0], SIZE[1])) for _ in left]
    for frame, one, other in zip(frames, left, right, strict=True):
        frame.paste(one, (0, 0))
        frame.paste(other, (SIZE[0], 0))
    return frames


def test_allowed_video_clears_a_copy_inside_it_but_none_beside_it(default_store, films, tmp_path):
    with default_store as store:
        store.add(films / "2.mp4", bank="ok", purpose="allowlist")
        beside = save(tmp_path / "beside.mp4", side_by_side(scene(2, 8), scene(1, 8)))
        assert flags(store.check(beside)) == [("1.mp4", 0, 8, True)]
        store.add(beside, bank="ok")
        assert flags(store.check(beside)) == [("1.mp4", 0, 8, False)]


def test_excluded_stretch_is_suppressed_and_the_rest_is_not(store, films, tmp_path):
    assert cli(store.path, "exclude", "1.mp4", "0", "0:08", "--reason", "intro").exit_code == 0
    intro = save(tmp_path / "up.mp4", scene(1, 8) + scene(7, 5))
    result = cli(store.path, "check", intro, "--csv", tmp_path / "out.csv")
    assert result.exit_code == 0
    assert "not flagged: 0-8 s of the item is excluded: intro" in result.stdout
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1
    assert flags(store.check(films / "1.mp4")) == [("1.mp4", 0, 8, False), ("1.mp4", 8, 20, True)]
    store.clear_exclusions("1.mp4")
    assert store.check(intro).status == "match"


@pytest.mark.parametrize(("start", "end"), [(5, 5), (-1, 3), (25, 30), (1, float("nan"))])
def test_exclusion_must_lie_in_the_item(store, start, end):
    with pytest.raises(vidmod.ItemError, match="no stretch"):
        store.exclude("1.mp4", start, end)


def test_exclusions_do_not_outlive_their_content(store, films):
    store.exclude("1.mp4", 0)
    assert store.add(films / "1.mp4", replace=True).excluded[0].end == 20
    assert store.add(films / "3.mp4", id="1.mp4", replace=True).excluded == []


def test_add_points_out_a_shared_intro(empty_store, tmp_path):
    for seed in (1, 2, 3):
        save(tmp_path / f"show/{seed}.mp4", scene(9, 5) + scene(seed, 6))
    result = cli(empty_store.path, "add", tmp_path / "show")
    assert result.stderr.count("vidmod exclude") == 3
    (shared,) = empty_store.add(save(tmp_path / "4.mp4", scene(4, 3) + scene(9, 5))).shared
    assert (shared.start, shared.end) == pytest.approx((3, 8), abs=0.6)
    assert shared.others == ["1.mp4", "2.mp4", "3.mp4"]
    assert empty_store.add(save(tmp_path / "5.mp4", scene(1, 6))).shared == []


def test_add_takes_no_duplicate_for_an_intro(empty_store, tmp_path):
    for name, seconds in (("a", 6), ("b", 6), ("longer", 12)):
        empty_store.add(save(tmp_path / f"{name}.mp4", scene(1, seconds)))
    added = empty_store.add(save(tmp_path / "c.mp4", scene(1, 6)))
    assert (added.duplicates, added.shared) == (["a.mp4", "b.mp4"], [])


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20)), max_size=4),
    st.sampled_from([1.0, -1.0]),
)
def test_pieces_tile_a_match_and_no_long_stretch_is_cleared_without_cause(ranges, speed):
    excluded = [vidmod.Exclusion(start=start, end=start + length) for start, length in ranges]
    record = StoredItem(vidmod.Item(bank="b", item="i", seconds=99, excluded=excluded), "")
    times = {"query_start": 100, "query_end": 140, "item_start": 10, "item_end": 50}
    found = Finding(record, Segment(score=0.9, evidence={"speed": speed}, **times), "copies", 0.5)
    pieces = sorted(judge([found], {0: vidmod.Bank(name="b")}), key=lambda m: m.query_start)
    assert [m.query_start for m in pieces] + [140] == [100] + [m.query_end for m in pieces]

    def is_excluded(second):
        return any(e.start <= second <= e.end for e in excluded) and 10 < second < 50

    for piece in pieces:
        assert min(piece.query_start - 100, 40) == (
            piece.item_start - 10 if speed > 0 else 50 - piece.item_end
        )
        for second in range(round(piece.item_start), round(piece.item_end)):
            near = [is_excluded(second + shift) for shift in (-0.5, 0.5, 1.5)]
            assert not near[1] if piece.flagged else any(near)


@pytest.mark.parametrize("cleared", [0, 1])
@pytest.mark.parametrize("by", ["allowlist", "exclusion"])
def test_cleared_part_of_a_film_hides_no_other_part_beside_it(default_store, tmp_path, cleared, by):
    parts = scene(5, 7), scene(6, 7)
    default_store.add(save(tmp_path / "film.mp4", parts[0] + parts[1]))
    if by == "exclusion":
        default_store.exclude("film.mp4", 7 * cleared, 7 * cleared + 7)
    else:
        default_store.add(save(tmp_path / "trailer.mp4", parts[cleared]), bank="ok", purpose=by)
    verdict = default_store.check(save(tmp_path / "up.mp4", side_by_side(*parts)))
    assert {(m.flagged, round(m.item_start / 7)) for m in verdict.matches} == {
        (False, cleared),
        (True, 1 - cleared),
    }


def test_blocked_seconds_spliced_into_an_allowed_video_are_flagged(default_store, films, tmp_path):
    default_store.add(films / "2.mp4", bank="ok", purpose="allowlist")
    spliced = scene(2, 8) + scene(1, 3, start=4) + scene(2, 9, start=11)
    assert flags(default_store.check(save(tmp_path / "up.mp4", spliced))) == [
        ("1.mp4", 8, 11, True)
    ]


def test_allowed_poster_clears_itself_and_not_the_film(default_store, films, tmp_path):
    scene(1, 1, start=10)[0].save(poster := tmp_path / "poster.png")
    default_store.add(poster, bank="ok", purpose="allowlist")
    assert [match.flagged for match in default_store.check(poster).matches] == [False]
    assert flags(default_store.check(films / "1.mp4")) == [("1.mp4", 0, 20, True)]
