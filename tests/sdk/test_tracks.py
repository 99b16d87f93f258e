"""Every track of a file is checked, banked, exported and shown, each on its own clock."""

import shutil
import subprocess

import av
import numpy as np
import pytest
from clips import FPS, SIZE, save, scene

import vidmod


def save_tracks(path, *tracks):
    with av.open(str(path), "w") as container:
        streams = [
            container.add_stream("libx264", FPS, width=SIZE[0], height=SIZE[1]) for _ in tracks
        ]
        for frames in zip(*tracks, strict=True):
            for stream, frame in zip(streams, frames, strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        for stream in streams:
            container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def two_tracks(tmp_path_factory):
    return save_tracks(tmp_path_factory.mktemp("tracks") / "two.mkv", scene(7, 12), scene(1, 12, 3))


def place(verdict):
    """The two tracks of the one match, and by how many seconds the item is ahead."""
    (match,) = verdict.matches
    ahead = pytest.approx(match.item_start - match.query_start, abs=0.6)
    return verdict.status, match.query_track, match.item_track, ahead


def test_copy_in_a_second_track_is_found_and_shown(store, two_tracks, tmp_path):
    store.add(save(tmp_path / "decoy.mp4", scene(7, 12)), bank="ok", purpose="allowlist")
    verdict = store.check(two_tracks)
    assert (place(verdict), round(verdict.seconds)) == (("match", 1, 0, 3), 12)
    assert store.search(video=two_tracks, banks="default")[0].item == "1.mp4"
    *_, end = store.watch(two_tracks, idle_seconds=0.5)
    assert end.status == "match"
    with store.report(tmp_path / "report.html") as report:
        report.add(verdict, two_tracks)
    assert (tmp_path / "report.html").read_text().count("Upload at") == 3


def test_both_tracks_are_banked_and_exported(empty_store, two_tracks, tmp_path):
    added = empty_store.add(two_tracks)
    assert (added.tracks, round(added.seconds)) == (2, 12)
    empty_store.export_bank(tmp_path / "bank.zip")
    with vidmod.open(tmp_path / "other") as other:
        other.init(deployment=empty_store.path / "deployment.toml")
        other.import_bank(tmp_path / "bank.zip")
        for track, frames in enumerate((scene(7, 6, start=4), scene(1, 6, start=7))):
            assert place(other.check(save(tmp_path / "up.mp4", frames))) == ("match", 0, track, 4)


def test_rescan_finds_an_item_in_a_second_track(store, two_tracks):
    store.add(two_tracks, bank="past", purpose="library")
    (verdict,) = store.rescan()
    assert place(verdict) == ("match", 1, 0, 3)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_frames_that_were_trimmed_away_are_checked_but_not_banked(empty_store, tmp_path):
    """Trimming without encoding again keeps the frames since the last keyframe in the file."""
    whole, trimmed = tmp_path / "whole.mp4", tmp_path / "trimmed.mp4"
    save(tmp_path / "plain.mp4", scene(1, 5) + scene(2, 5))
    ffmpeg = ["ffmpeg", "-v", "error"]
    subprocess.run([*ffmpeg, "-i", tmp_path / "plain.mp4", "-sc_threshold", "0", whole], check=True)
    subprocess.run([*ffmpeg, "-ss", "5", "-i", whole, "-c", "copy", trimmed], check=True)
    store, hidden = empty_store, save(tmp_path / "hidden.mp4", scene(1, 5))
    assert store.add(trimmed).tracks == 1
    assert store.check(hidden).status == "clear"
    assert store.add(trimmed, bank="past", purpose="library").tracks == 2
    store.add(hidden, bank="other")
    assert place(store.check(trimmed, banks="other")) == ("match", 1, 0, 0)
    store.add(trimmed, bank="ok", purpose="allowlist")
    store.remove("trimmed.mp4")
    assert [store.check(file).status for file in (trimmed, hidden)] == ["clear", "match"]
