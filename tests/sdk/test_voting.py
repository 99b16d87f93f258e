"""A lane whose rows vote finds every item, follows a copy to its end, and does bounded work."""

from collections import defaultdict

import numpy as np
import pytest
from clips import scene
from helpers import TOY
from sounds import Audio, noise, save_sound, save_video, tune

import vidmod
from vidmod.matching import voting
from vidmod_plugins.fingerprint.matcher import FingerprintMatcher

RATE = 8000
STREAMS = {side: f"fingerprint.{side}" for side in ("landmarks", "probes", "sketch")}
DEPLOYMENT = {
    "extends": TOY,
    "window_seconds": 16,
    "sounds": {"sound": {"rate_hz": RATE}},
    "aggregators": {"fingerprint": {"use": "fingerprint", "input": "sound"}},
    "indexes": {"files": {"use": "fastscan"}},
    "matchers": {
        "fingerprint": {
            "use": "fingerprint",
            "input": [STREAMS["landmarks"], STREAMS["sketch"]],
            "query": [STREAMS["probes"], STREAMS["sketch"]],
        }
    },
    "lanes": {
        "sound": {
            "answers": ["check"],
            "input": STREAMS["landmarks"],
            "query": STREAMS["probes"],
            "index": "files",
            "matcher": "fingerprint",
            "candidates": 1,
            "neighbours": 4,
            "places_per_minute": 15,
        }
    },
}


@pytest.fixture
def store(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=DEPLOYMENT)
        yield store


@pytest.fixture
def file(tmp_path):
    def save(name, *parts):
        return save_sound(tmp_path / f"{name}.wav", np.concatenate(parts), RATE)

    return save


def music(seed, seconds, start=0):
    return tune(seed, seconds, start, rate=RATE)


def test_a_song_is_found_in_more_items_than_the_index_names_at_once(store, file):
    song = music(1, 6)
    store.add_many([file(n, music(10 + n, 1 + n / 7), song) for n in range(14)])
    assert len({match.item for match in store.check(file("up", song)).matches}) == 14


def test_videos_that_are_only_listed_hide_nothing_and_are_not_all_listed(store, file, monkeypatch):
    monkeypatch.setattr(voting, "_MOST_LISTED", 2)
    song = music(1, 4)
    folder = file("song", song + noise(1, 4, 0.01, RATE)).parent  # The videos are nearer than it.

    def video(name, seed, samples):
        return save_video(folder / f"{name}.mkv", scene(seed, 4), Audio(samples, "flac", RATE))

    store.add_many([video(n, 1, song + n * 1e-4) for n in range(8)])
    store.add_many([folder / "song.wav", video("same", 2, song + noise(2, 4, 0.01, RATE))])
    media = {match.item: match.medium for match in store.check(video("up", 2, song)).matches}
    assert (media["song.wav"], media["same.mkv"]) == ("sound", "both")
    assert len(media) < 8


def test_two_pieces_that_play_at_once_are_both_found(store, file):
    store.add_many([file(n, music(n, 12)) for n in (1, 2, 3)])
    verdict = store.check(file("up", music(1, 12) + 0.8 * music(2, 12)))
    assert {match.item for match in verdict.matches} == {"1.wav", "2.wav"}


def test_a_copy_is_followed_through_windows_that_elect_nothing(store, file, monkeypatch):
    store.add(file("song", music(1, 50)))
    elected = voting._elected

    def only_at_first(moments, *rest):
        return elected(moments, *rest) if moments[0] < 10 else defaultdict(list)

    monkeypatch.setattr(voting, "_elected", only_at_first)
    (match,) = store.check(file("up", music(1, 40, 5))).matches
    assert (match.query_start, match.query_end) == pytest.approx((0, 40), abs=0.5)


def test_the_matcher_sees_only_the_places_that_were_elected(store, file, monkeypatch):
    store.add_many([file(n, music(n, 4)) for n in range(1, 15)])
    counts, match = [], FingerprintMatcher.match

    def counting(self, query, items):
        counts.append(len(items))
        return match(self, query, items)

    monkeypatch.setattr(FingerprintMatcher, "match", counting)
    assert store.check(file("up", music(50, 16))).status == "clear"
    assert 0 < sum(counts) <= 6
