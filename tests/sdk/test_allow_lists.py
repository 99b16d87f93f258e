"""What an allowed item clears, on the default deployment: its own footage, but no quotation."""

import pytest
from clips import SIZE, save, scene
from helpers import cli, flags
from PIL import Image, ImageFilter

import vidmod


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    with vidmod.open(tmp_path_factory.mktemp("allow") / "store") as store:
        yield store


@pytest.fixture
def bench(shared_store, tmp_path):
    """Banks and checks drawn frames. The store is emptied afterwards, and keeps its models."""

    class Bench:
        store = shared_store

        def ban(self, frames, id="banned", bank="default"):
            return shared_store.add(save(tmp_path / f"{id}.mp4", frames), id=id, bank=bank)

        def allow(self, frames, id="allowed"):
            file = save(tmp_path / f"{id}.mp4", frames)
            return shared_store.add(file, id=id, bank="ok", purpose="allowlist")

        def check(self, frames):
            """Its bytes differ from those of an allowed file of the same frames."""
            options = {"movflags": "faststart"}
            return shared_store.check(save(tmp_path / "up.mp4", frames, options=options))

    yield Bench()
    for bank in shared_store.banks():
        shared_store.remove_bank(bank.name, with_items=True)


def inset(frames, backgrounds):
    framed = [background.copy() for background in backgrounds]
    for picture, frame in zip(framed, frames, strict=True):
        picture.paste(frame.resize((SIZE[0] * 5 // 8, SIZE[1] * 5 // 8)), (120, 20))
    return framed


def test_report_stays_clear_and_the_video_that_it_quotes_flags(bench, tmp_path):
    banned, report = scene(1, 7), scene(2, 3) + scene(1, 7) + scene(3, 3)
    bench.ban(banned)
    (cleared,) = bench.allow(report).clears
    assert (cleared.item, round(cleared.start), round(cleared.end)) == ("banned", 0, 7)
    assert cleared.only_in_context
    assert flags(bench.check(report)) == [("banned", 3, 10, False)]
    assert flags(bench.check(report[:128])) == [("banned", 3, 8, False)]
    assert flags(bench.check(banned)) == [("banned", 0, 7, True)]
    assert bench.check(report[32:160]).status == "match"
    assert flags(bench.check(scene(4, 3) + banned[32:])) == [("banned", 3, 8, True)]

    for id, frames in {"banned": banned, "allowed": report[1:]}.items():
        bench.store.add(save(tmp_path / f"past/{id}.mp4", frames), bank="past", purpose="library")
    statuses = {verdict.query: verdict.status for verdict in bench.store.rescan()}
    assert statuses == {"banned.mp4": "match", "allowed.mp4": "clear"}


def test_video_in_a_reports_inset_flags_without_the_studio_around_it(bench):
    banned = scene(1, 6)
    bench.ban(banned)
    bench.allow(report := inset(banned, scene(2, 6)))
    assert flags(bench.check(report)) == [("banned", 0, 6, False)]
    assert flags(bench.check(banned)) == [("banned", 0, 6, True)]
    assert flags(bench.check(inset(banned, scene(3, 6)))) == [("banned", 0, 6, True)]


def test_video_under_a_reports_ticker_flags_without_it(bench):
    banned, anchor = scene(1, 6), [frame.filter(ImageFilter.CONTOUR) for frame in scene(2, 6)]
    report = [frame.copy() for frame in banned]
    for frame, face in zip(report, anchor, strict=True):
        frame.paste(face.resize((120, 90)), (264, 0))
        frame.paste(face.resize((SIZE[0], 40)), (0, 176))
    bench.ban(banned)
    assert [cleared.only_in_context for cleared in bench.allow(report).clears] == [True]
    assert [bench.check(frames).status for frames in (report, banned)] == ["clear", "match"]
    bench.allow(banned, "itself")
    assert bench.check(banned).status == "clear"


@pytest.mark.parametrize(("purpose", "status"), [("blocklist", "match"), ("rights", "clear")])
def test_short_quotation_by_itself_flags_only_from_a_blocklist(bench, purpose, status):
    bench.store.set_bank("default", purpose=purpose)
    bench.ban(scene(1, 10))
    studio = [frame.filter(ImageFilter.CONTOUR) for frame in scene(2, 3)]
    bench.allow(studio + scene(1, 4, start=3) + studio)
    assert bench.check(scene(1, 4, start=3)).status == status
    assert bench.check(scene(1, 10)).status == "match"


def test_intro_stock_shot_and_trailer_clear_what_they_hold(bench):
    intro, stock, story = scene(1, 4), scene(2, 4, start=3), scene(3, 9)
    bench.ban(intro + stock + story, "film")
    allowed = {"intro": intro, "stock": scene(2, 11), "trailer": scene(4, 2) + story[:80]}
    for id, frames in allowed.items():
        assert [cleared.only_in_context for cleared in bench.allow(frames, id).clears] == [False]
    for held in (intro, stock, story[:64]):
        assert flags(bench.check(held + scene(5, 2))) == [("film", 0, 4, False)]
    assert flags(bench.check(story)) == [("film", 0, 5, False), ("film", 5, 9, True)]


def test_items_that_each_hold_a_part_do_not_allow_the_whole(bench):
    bench.ban(banned := scene(1, 10))
    bench.allow(scene(2, 2) + banned[:80], "first")
    bench.allow(scene(3, 2) + banned[80:], "second")
    assert flags(bench.check(banned)) == [("banned", 0, 10, True)]


def test_only_the_seconds_that_the_allowed_item_holds_are_cleared(bench):
    film = scene(1, 14)
    bench.ban(film)
    bench.allow(allowed := scene(2, 5) + film[80:144] + scene(2, 5, start=9))
    verdict = bench.check([Image.blend(*pair, 0.5) for pair in zip(allowed, film, strict=True)])
    seconds = {True: 0, False: 0}
    for match in verdict.matches:
        seconds[match.flagged] += match.query_end - match.query_start
    assert seconds[True] >= 9
    assert seconds[False] <= 5


def test_allow_list_excuses_only_the_banks_that_it_names(bench, tmp_path):
    for bank in ("studio", "abuse"):
        bench.ban(scene(1, 8), bank=bank)
    store = bench.store
    assert (
        cli(store.path, "bank", "ok", "--purpose", "allowlist", "--excuses", "studio").exit_code
        == 0
    )
    said = cli(store.path, "add", save(tmp_path / "clip.mp4", scene(1, 4)), "--bank", "ok").stderr
    assert 'of banned in bank "studio", in any upload' in said
    assert "abuse" not in said
    verdict = store.check(tmp_path / "clip.mp4")
    assert {match.bank: match.flagged for match in verdict.matches} == {
        "studio": False,
        "abuse": True,
    }
    store.set_bank("ok", excuses=None)
    assert store.check(tmp_path / "clip.mp4").status == "clear"
    with pytest.raises(vidmod.StoreError, match='closest: "studio"'):
        store.set_bank("ok", excuses=["studi"])
    with pytest.raises(vidmod.StoreError, match="only an allow-list"):
        store.set_bank("abuse", excuses=["studio"])


@pytest.mark.parametrize("excluded", [(0, 4), (8, 12)])
def test_scene_that_occurs_twice_counts_until_both_are_excluded(bench, tmp_path, excluded):
    teaser = scene(1, 4)
    bench.ban(teaser + scene(2, 4) + teaser)
    bench.store.exclude("banned", *excluded)
    starts = [round(match.item_start) for match in bench.check(teaser).matches if match.flagged]
    assert starts == [8 - excluded[0]]
    bench.store.add(tmp_path / "up.mp4", bank="past", purpose="library")
    assert [verdict.status for verdict in bench.store.rescan()] == ["match"]
    bench.store.exclude("banned", 8 - excluded[0], 12 - excluded[0])
    assert bench.check(teaser).status == "clear"
