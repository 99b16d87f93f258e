"""A lazy matcher's frames are decoded only where it reads them, and are those of one pass."""

import io
import math

import numpy as np
import pytest
from clips import save, scene
from helpers import flags, toy_with

import vidmod
from vidmod.media.decoding.isolated import IsolatedDecoder
from vidmod.pipeline.late_frames import LateFrames
from vidmod_core import Frames, Window
from vidmod_core.testing import ContractError, checks_for


class Film:
    """A decoder of 8 frames a second, which starts at the key frame before the wanted moment."""

    def __init__(self, seconds, key_seconds=2):
        self.seconds, self.key_seconds, self.starts, self.decoded = seconds, key_seconds, [], 0
        self.image = np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)

    def __call__(self, start):
        self.starts.append(start)
        for second in range(int(start // self.key_seconds * self.key_seconds), self.seconds):
            self.decoded += 1
            times = second + np.arange(8) / 8
            yield Window({"grey": Frames.of([self.image] * 8, times, times + 1 / 8)}, second + 1)


def windows_of(film):
    late = LateFrames(film, 0, 8)
    for start in range(0, film.seconds, 32):
        late.advance(start - 4, start + 32)
        yield start, late


def test_only_the_seconds_that_are_asked_for_are_decoded_and_only_once():
    for start, late in windows_of(film := Film(128)):
        if start == 64:
            for first, last in [(80.3, 82), (81, 84), (80.3, 82), (70.3, 84)]:
                times = np.arange(math.floor(first * 8 - 1e-6), last * 8) / 8
                assert late.between(first, last).starts.tolist()[: len(times)] == times.tolist()
    assert (len(film.starts), film.decoded) == (2, 14)


def test_reading_carries_on_through_a_long_copy_and_keeps_one_window():
    for start, late in windows_of(film := Film(320)):
        if start:
            late.between(start + 20, start + 22)
        assert 32 * 8 <= len(late.between(-math.inf, math.inf)) <= len(late._frames) <= 37 * 8
    assert (film.starts, film.decoded) == ([0], 320)


def test_decoder_that_cannot_seek_does_work_in_proportion_to_the_length():
    for start, late in windows_of(film := Film(1280, key_seconds=1e9)):
        assert len(late.between(start + 20.05, start + 21.95)) == 16
        assert len(late.between(start + 10.05, start + 11.95)) == 16
    assert film.decoded < 3 * 1280


def test_track_that_is_missing_from_the_late_reading_is_a_failure():
    late = LateFrames(Film(8), 1, 8)
    late.advance(0, 8)
    assert not len(late.between(2, 4))
    assert "track 1 ended early" in str(late.failure)


@pytest.fixture(scope="module")
def upload(tmp_path_factory):
    """Its seconds 18 to 28 copy the first film."""
    frames = [*scene(7, 18), *scene(1, 10, 4), *scene(8, 6)]
    return save(tmp_path_factory.mktemp("late") / "upload.mp4", frames)


@pytest.fixture
def peering(tmp_path, films):
    """Gives a function that makes a store with this matcher, and returns what that has seen."""
    stores = []

    def make(matcher, decoder="pyav"):
        deployment = toy_with(
            tmp_path,
            ('"pyav"', f'"{decoder}"\n[samplings.frames]\n[samplings.grey]\nfps = 8\ngrey = true'),
            ('use = "hough"', f'use = "{matcher}"\nquery = ["look", "grey"]'),
        )
        stores.append(store := vidmod.open(tmp_path / matcher))
        store.init(deployment=deployment)
        store.add(films / "1.mp4")
        pipeline = store._engine.pipeline()
        return store, pipeline._component(pipeline.plan.matchers["hough"]).seen

    yield make
    for store in stores:
        store.close()


@pytest.fixture
def decodes(monkeypatch):
    """The samplings of each call to the decoder."""
    calls, decode = [], IsolatedDecoder.decode

    def noted(self, file, samplings, *arguments, **options):
        calls.append(sorted(samplings))
        return decode(self, file, samplings, *arguments, **options)

    monkeypatch.setattr(IsolatedDecoder, "decode", noted)
    return calls


@pytest.mark.parametrize("decoder", ["pyav", "fragile"])  # The second cannot seek.
def test_lazy_matcher_sees_what_an_eager_one_does(
    peering, decodes, upload, films, decoder, monkeypatch
):
    monkeypatch.setenv("VIDMOD_SAMPLING_SEED", "5")
    (eager, all_seen), (lazy, seen) = peering("peering", decoder), peering("lazy_peering", decoder)
    decodes.clear()
    assert flags(eager.check(upload)) != []
    assert decodes == [["frames", "grey"]]
    decodes.clear()
    assert lazy.check(films / "2.mp4").status == "clear"
    assert decodes == [["frames"]]
    decodes.clear()
    pipe = io.BufferedReader(io.BytesIO(upload.read_bytes()))
    pipe.seekable = lambda: False
    assert lazy.check(pipe).status == "match"
    assert decodes == [["frames"], ["grey"]]
    late, early = (
        {
            start: image
            for part in parts
            for start, image in zip(part.starts, part.images, strict=True)
        }
        for parts in (seen, all_seen)
    )
    common = late.keys() & early.keys()
    assert len(common) > 0.85 * len(early) > 60
    assert all(np.abs(late[at].astype(int) - early[at]).mean() < 1 for at in common)


def test_interleaved_copy_is_read_in_one_pass_since_two_may_swap_its_track(
    peering, decodes, tmp_path
):
    (eager, all_seen), (lazy, seen) = peering("peering"), peering("lazy_peering")
    frames = scene(7, 14)
    frames[81:208:2] = scene(1, 8, 4)[1::2]
    upload = save(tmp_path / "upload.mp4", frames)
    assert flags(eager.check(upload)) != []
    assert [match.item for match in lazy.check(upload).matches] == ["1.mp4"]
    assert decodes[-3:] == [["frames"], ["grey"], ["frames", "grey"]]
    assert len(seen[-1]) == pytest.approx(len(all_seen[-1]), abs=16)


def test_late_reading_that_fails_is_an_error_for_that_file_alone(peering, tmp_path):
    store, seen = peering("lazy_peering", "fragile")
    sound = save(tmp_path / "uploads" / "a.mp4", scene(1, 5, 4))
    sound.with_stem("b").write_bytes(sound.read_bytes() + b"\0\0\0\x0cfreelate")
    sound.with_stem("c").write_bytes(sound.read_bytes())
    verdicts = list(store.check_many(sorted(sound.parent.iterdir())))
    assert [verdict.status for verdict in verdicts] == ["match", "error", "match"]
    assert "oops" in verdicts[1].error
    assert len(seen[-1]) > 30


def test_contract_refuses_a_lazy_matcher_that_needs_a_list(monkeypatch):
    (check,) = (c for c in checks_for("matcher", "lazy_peering") if "lazy_query" in str(c))
    check()
    monkeypatch.setattr("toy_plugin.Peering.match", lambda self, query, items: query.copy())
    with pytest.raises(ContractError, match="copy"):
        check()
