"""Sound in every question, with the shipped fingerprint beside the toy's pictures."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from clips import save, scene
from helpers import TOY, cli, json_lines, toy_with_sound
from muxing import Audio
from sounds import save_sound, save_video, tune

import vidmod
from vidmod.deployments.load import choose_plan
from vidmod.evaluation import evaluate_copies
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import strengthened
from vidmod.storage.catalog import StoredItem
from vidmod_core import Segment


def found(verdict):
    matches = sorted(verdict.matches, key=lambda m: (m.medium, m.query_start, m.item))
    return [(m.item, m.medium, m.flagged) for m in matches]


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    save_sound(folder / "song.mp3", tune(1, 40))
    save_video(folder / "film.mp4", scene(1, 12), tune(2, 12))
    save_video(folder / "dance.mp4", scene(5, 12), tune(1, 12, start=20))
    save_video(folder / "copy.mp4", scene(1, 9, start=2), tune(2, 9, start=2))
    save_video(folder / "soundtrack.mp4", scene(6, 9), tune(2, 9, start=2))
    save_video(folder / "dubbed.mp4", scene(1, 9, start=2), tune(1, 9, start=5))
    save_sound(folder / "other.flac", tune(3, 10))
    save(folder / "silent.mp4", scene(7, 3))
    return folder


@pytest.fixture
def bare(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with_sound())
        yield store


@pytest.fixture
def store(bare, media):
    bare.add_many([media / "song.mp3", media / "film.mp4"])
    return bare


def test_a_sound_file_flags_under_other_pictures_and_across_windows(store, media, tmp_path):
    assert [(i.item, i.medium) for i in store.items()] == [
        ("film.mp4", "both"),
        ("song.mp3", "sound"),
    ]
    samples = np.concatenate([tune(4, 6), tune(1, 24, start=5, tempo=1.2, pitch=0.9), tune(5, 4)])
    (match,) = store.check(save_sound(tmp_path / "up.opus", samples)).matches
    assert (match.item, match.medium, match.flagged) == ("song.mp3", "sound", True)
    assert (match.query_start, match.query_end) == pytest.approx((6, 30), abs=1)
    assert (match.item_start, match.item_end) == pytest.approx((5, 33.8), abs=1.2)
    assert (match.evidence["tempo"], match.evidence["pitch"]) == pytest.approx((1.2, 0.9), abs=0.02)
    assert store.add(media / "song.mp3").outcome == "unchanged"


def test_each_upload_of_a_batch_gets_its_own_media(store, media):
    names = "copy.mp4", "soundtrack.mp4", "dubbed.mp4", "other.flac", "silent.mp4"
    verdicts = list(store.check_many([media / name for name in names]))
    assert [(verdict.status, found(verdict)) for verdict in verdicts] == [
        ("match", [("film.mp4", "both", True)]),
        ("clear", [("film.mp4", "sound", False)]),
        ("match", [("film.mp4", "picture", True), ("song.mp3", "sound", True)]),
        ("clear", []),
        ("clear", []),
    ]
    assert verdicts[0].matches[0].evidence["tempo"] == pytest.approx(1, abs=0.02)
    assert "only the sound of this video" in verdicts[1].matches[0].suppressed


def test_a_bank_may_flag_the_sound_of_its_videos(store, media):
    assert "flags" in cli(store.path, "bank", "default", "--sound", "flags").stdout
    assert found(store.check(media / "soundtrack.mp4")) == [("film.mp4", "sound", True)]
    assert found(store.check(media / "copy.mp4")) == [("film.mp4", "both", True)]


def test_allowed_music_clears_that_music_and_never_pictures(store, media, tmp_path):
    store.set_bank("default", sound="flags")
    allowed = save_sound(tmp_path / "licensed.flac", tune(2, 30))
    store.add(allowed, bank="licensed", purpose="allowlist")
    assert found(store.check(media / "soundtrack.mp4")) == [("film.mp4", "sound", False)]
    assert found(store.check(media / "copy.mp4")) == [
        ("film.mp4", "picture", True),
        ("film.mp4", "sound", False),
    ]
    assert store.check(media / "dance.mp4").status == "match"


def test_allowed_pictures_never_clear_the_song_under_them(store, media, tmp_path):
    store.add(save(tmp_path / "clip.mp4", scene(1, 9, start=2)), bank="ok", purpose="allowlist")
    assert found(store.check(media / "dubbed.mp4")) == [
        ("film.mp4", "picture", False),
        ("song.mp3", "sound", True),
    ]


def test_an_allowed_video_clears_its_song_only_with_its_pictures(bare, media, tmp_path):
    bare.add(media / "song.mp3")
    (cleared,) = bare.add(media / "dance.mp4", bank="ok", purpose="allowlist").clears
    assert (cleared.item, cleared.medium, cleared.only_in_context) == ("song.mp3", "sound", True)
    repost = save_video(tmp_path / "repost.mp4", scene(5, 9, start=1), tune(1, 9, start=21))
    other = save_video(tmp_path / "other.mp4", scene(6, 9), tune(1, 9, start=21))
    assert [bare.check(upload).status for upload in (repost, other)] == ["clear", "match"]
    bare.add_many([repost, other], bank="past", purpose="library")
    assert [(v.query, v.status) for v in bare.rescan()] == [
        ("other.mp4", "match"),
        ("repost.mp4", "clear"),
    ]
    bare.set_bank("ok", sound="flags")
    assert bare.check(other).status == "clear"


def test_an_exclusion_may_name_one_medium(store, media):
    store.set_bank("default", sound="flags")
    store.exclude("film.mp4", 0, medium="picture")
    assert [flagged for *_, flagged in found(store.check(media / "copy.mp4"))] == [False, True]
    assert (
        "of its sound excluded"
        in cli(store.path, "exclude", "film.mp4", 0, 12, "--medium", "sound").stdout
    )
    assert store.check(media / "copy.mp4").status == "clear"


@pytest.mark.parametrize(
    ("score", "item_start", "key", "is_strong"),
    [(0.3, 10, 1, True), (0.1, 10, 1, False), (0.3, 14, 1, False), (0.3, 10, 2, False)],
)
def test_only_the_same_items_sound_in_step_lifts_a_doubtful_picture(
    score, item_start, key, is_strong
):
    def finding(key, score, item_start, **more):
        item = vidmod.Item(bank="b", item=str(key), seconds=60, medium="both")
        times = {"item_start": item_start, "item_end": item_start + 8}
        segment = Segment(score=score, query_start=0, query_end=8, **times)
        return Finding(StoredItem(item, "", key=key), segment, "lane", 0.5, **more)

    picture, sound = finding(1, score, 10), finding(key, 0.9, item_start, medium="sound")
    assert strengthened([picture], [sound])[0].is_strong == is_strong
    assert not strengthened([picture], [replace(sound, threshold=0.95)])[0].is_strong


def test_sound_lifts_a_match_that_its_pictures_alone_do_not_flag(store, media, tmp_path):
    alone = store.check(media / "dubbed.mp4").matches
    (score,) = (match.score for match in alone if match.medium == "picture")
    strict = toy_with_sound()
    strict["lanes"]["copies"] = {"threshold": score + (1 - score) / 4}
    store.reindex(deployment=strict)
    assert ("film.mp4", "picture", True) not in found(store.check(media / "dubbed.mp4"))
    assert found(store.check(media / "copy.mp4")) == [("film.mp4", "both", True)]
    store.exclude("film.mp4", 0, medium="sound")
    assert store.check(media / "copy.mp4").status == "clear"
    store.clear_exclusions("film.mp4")
    store.add(save_video(tmp_path / "ok.mp4", scene(1, 12)), bank="ok", purpose="allowlist")
    assert store.check(media / "copy.mp4").status == "clear"


def test_a_store_with_no_sound_never_listens_and_refuses_a_sound_file(bare, media, tmp_path):
    hushed = save_video(tmp_path / "hushed.mp4", scene(7, 3), np.zeros(48_000, np.float32))
    assert bare.add(hushed).medium == "picture"
    bare.add(media / "song.mp3", bank="ok", purpose="allowlist")
    pipeline, heard = bare._engine.pipeline(), []
    sounds = pipeline.sounds
    pipeline.sounds = lambda wanted: heard.append(found := sounds(wanted)) or found
    assert (bare.check(media / "dance.mp4").status, heard) == ("clear", [{}])
    verdict = bare.check(media / "other.flac")
    assert (verdict.status, "only sound" in verdict.error) == ("error", True)
    with (media / "song.mp3").open("rb") as stream:
        assert [(e.status, "only sound" in e.error) for e in bare.watch(stream)] == [
            ("error", True)
        ]


def test_a_store_with_only_sound_clears_a_silent_video_and_no_torn_one(bare, media, tmp_path):
    bare.add(media / "song.mp3")
    assert bare.check(media / "silent.mp4").status == "clear"
    assert found(bare.check(media / "dance.mp4")) == [("song.mp3", "sound", True)]
    data = (media / "other.flac").read_bytes()
    assert bare.check(data[: len(data) // 2]).status == "error"
    silence = bare.add(save_sound(tmp_path / "silence.wav", np.zeros(48_000, np.float32)))
    assert (silence.is_blank, silence.medium) == (True, "sound")
    assert bare.check(tmp_path / "silence.wav").status == "clear"


def test_watch_tells_a_song_while_it_plays(store, tmp_path):
    samples = np.concatenate([tune(4, 4), tune(1, 16, start=5), tune(5, 16)])
    with save_video(tmp_path / "live.ts", scene(8, 1) * 36, samples).open("rb") as stream:
        began, ended, end = store.watch(stream)
    assert (began.event, began.match.medium, end.status) == ("match", "sound", "match")
    assert began.seconds < 16
    assert (ended.match.query_start, ended.match.query_end) == pytest.approx((4, 20), abs=1.5)


def test_rescan_and_exports_keep_the_sound(store, media, tmp_path):
    library = [
        shutil.copy(media / name, tmp_path) for name in ("dance.mp4", "copy.mp4", "other.flac")
    ]
    store.add_many(library, bank="past", purpose="library")
    assert {verdict.query: found(verdict) for verdict in store.rescan()} == {
        "copy.mp4": [("film.mp4", "both", True)],
        "dance.mp4": [("song.mp3", "sound", True)],
    }
    fast = save_sound(tmp_path / "fast.flac", tune(1, 10, tempo=1.25, pitch=1.1))
    store.add(fast, bank="other", purpose="library")
    ((match,),) = (verdict.matches for verdict in store.rescan(libraries="other"))
    ratios = [match.evidence[key] for key in ("speed", "tempo", "pitch")]
    assert ratios == pytest.approx([1.25, 1.25, 1.1], abs=0.02)
    store.export_bank(tmp_path / "bank.zip")
    with vidmod.open(tmp_path / "partner") as partner, vidmod.open(tmp_path / "deaf") as deaf:
        partner.init(deployment=toy_with_sound())
        assert [a.medium for a in partner.import_bank(tmp_path / "bank.zip")] == ["both", "sound"]
        assert [a.outcome for a in partner.import_bank(tmp_path / "bank.zip")] == ["unchanged"] * 2
        assert found(partner.check(media / "dubbed.mp4")) == found(
            store.check(media / "dubbed.mp4")
        )
        deaf.init(deployment=TOY)
        film, song = deaf.import_bank(tmp_path / "bank.zip")
        assert (film.medium, "no lane of this deployment" in song.error) == ("picture", True)


def test_items_without_sound_keep_working_until_a_reindex_hears_them(empty_store, media, tmp_path):
    store = empty_store
    store.add(media / "film.mp4")
    store.add(gone := shutil.copy(media / "dance.mp4", tmp_path), bank="past", purpose="library")
    assert store.info().without_sound == 2
    shutil.move(gone, tmp_path / "elsewhere")
    store.reindex(deployment=toy_with_sound())
    (info,) = json_lines(cli(store.path, "info", "--json"))
    assert (info["without_sound"], info["incomplete"], info["problems"]) == (1, 0, [])
    assert found(store.check(media / "copy.mp4")) == [("film.mp4", "both", True)]

    store.add(media / "song.mp3")
    assert [(v.query, v.status) for v in store.rescan("song.mp3")] == [("dance.mp4", "error")]
    shutil.move(tmp_path / "elsewhere", gone)
    store.reindex()
    assert [(v.query, v.status) for v in store.rescan("song.mp3")] == [("dance.mp4", "match")]
    with pytest.raises(vidmod.StoreError, match="sound file, and the deployment reads no sound"):
        store.reindex(deployment=TOY)
    store.remove("song.mp3")
    store.reindex(deployment=TOY)
    assert [item.medium for item in store.items()] == ["picture", "picture"]


def test_damaged_sound_stops_no_reindex_and_a_rescan_says_what_it_could_not_hear(
    empty_store, media, tmp_path, caplog
):
    odd = save_video(tmp_path / "odd.mkv", scene(6, 4), Audio(tune(2, 4), "ac3"))
    odd.write_bytes(odd.read_bytes().replace(b"A_AC3", b"A_XYZ"))
    empty_store.add(tmp_path / "odd.mkv", bank="past", purpose="library")
    empty_store.reindex(deployment=toy_with_sound() | {"samplings": {"frames": {"size": 300}}})
    assert "left the sound of" in caplog.text
    assert (empty_store.info().without_sound, empty_store.info().incomplete) == (1, 0)
    empty_store.add(media / "film.mp4")
    assert empty_store.rescan() == []
    empty_store.set_bank("default", sound="flags")
    assert [verdict.status for verdict in empty_store.rescan()] == ["error"]


def test_an_import_gives_sound_to_an_item_that_keeps_its_file(store, media, tmp_path):
    store.export_bank(tmp_path / "bank.zip")
    with vidmod.open(tmp_path / "older") as older:
        older.init(deployment=TOY)
        older.set_bank("default", thumbnails=True)
        older.add(file := shutil.copy(media / "film.mp4", tmp_path))
        shutil.move(file, tmp_path / "away")
        older.reindex(deployment=toy_with_sound())
        shutil.move(tmp_path / "away", file)
        assert [a.medium for a in older.import_bank(tmp_path / "bank.zip")] == ["both", "sound"]
        catalog = older._engine.catalog
        film = catalog.get("default", "film.mp4")
        assert (str(film.source), catalog.thumbnails.exist_for(film.key)) == (file, True)


def test_an_evaluation_counts_a_videos_sound_as_its_bank_would(media, tmp_path):
    for folder, name in (("refs", "film.mp4"), ("queries", "soundtrack.mp4")):
        (tmp_path / folder).mkdir()
        shutil.copy(media / name, tmp_path / folder)
    truth = tmp_path / "truth.csv"
    truth.write_text(
        "query_id,ref_id,query_start,query_end,ref_start,ref_end\nsoundtrack,film,0,9,2,11"
    )
    given = tmp_path / "refs", tmp_path / "queries", truth
    runs = (
        evaluate_copies(*given, sound=s, deployment=toy_with_sound()) for s in ("lists", "flags")
    )
    assert [run.figures.recall for run in runs] == [0, 1]


def test_a_deployment_loses_the_presets_sound_with_what_it_needs():
    sounds = dict.fromkeys(choose_plan("default").deployment.sounds, False)
    for changes in ({"decoder": {"use": "fragile"}}, {"sounds": sounds}):
        plan = choose_plan(None, {"extends": "default"} | changes)
        assert "secondlook" in plan.matchers
        assert {stream.medium for stream in plan.streams.values()} == {"picture"}
        assert ("codes" in plan.labellers, "speech" in plan.labellers) == (True, False)
    with pytest.raises(vidmod.DeploymentError, match="reads no sound"):
        vidmod.validate(toy_with_sound() | {"decoder": {"use": "fragile"}})
