"""Guarded samplings: seeded instants, short shots, flashes and interleaved videos."""

import io
from functools import cache

import numpy as np
import pytest
from clips import FPS
from muxing import Video, film, mux, shows
from PIL import ExifTags, Image

from vidmod_core import Frames, GuardedSampling, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder

A, B, C = film(1, 5), film(2, 5), film(3, 5)
BLACK, WHITE = np.zeros_like(A[0]), np.full_like(A[0], 255)
SEEDS = range(1, 7)
RATE = 30  # The films are played at this rate where frames must be skipped.
# Encoders that put B-frames at fixed places, whatever is in them.
EVERY_OTHER_B = {"x264-params": "bframes=1:b-adapt=0:keyint=250"}
THREE_B = {"x264-params": "bframes=3:b-adapt=0:keyint=250"}
LONG_RUNS = {"x264-params": "bframes=16:b-adapt=0:b-pyramid=none:keyint=250"}


def written(images, options=None, rate=FPS, **video):
    return mux("mp4", Video(images, options=options or {}, rate=rate, **video))


def windows(data, seed, *, every_shot=True, window_seconds=60, **options):
    guard = {"seed": seed, "every_shot": every_shot}
    samplings = {"sparse": GuardedSampling(**guard), "dense": GuardedSampling(fps=8, **guard)}
    decoder = PyAVDecoder(PyAVOptions(**options))
    return decoder.decode(io.BytesIO(data), samplings, window_seconds)


def sampled(data, seed, track=0, **options):
    """The sparse and the dense samples of a track."""
    found = [window for window in windows(data, seed, **options) if window.track == track]
    return [Frames.join([window.frames[name] for window in found]) for name in ("sparse", "dense")]


def numbers(frames, rate=FPS):
    return np.rint(frames.starts * rate).astype(int).tolist()


def all_show(frames, images, rate=FPS):
    """Whether each sample is this film's frame at the sample's own time."""
    return all(map(shows, frames.images, [images[n] for n in numbers(frames, rate)]))


def blend(under, over, share):
    return np.rint(under * (1 - share) + over * share).astype(np.uint8)


def inset(under, over):
    both = under.copy()
    both[20:74, 60:156] = over[::2, ::2]
    return both


@cache
def with_short_shot(kind):
    """Frames 36 to 39, a quarter of a second, are another shot."""
    images = list(A)
    for n in range(36, 40):
        images[n] = inset(A[n], B[n]) if kind == "inset" else B[n]
    for step in range(1, 5) if kind in ("dissolve", "fade") else ():
        for n in (36 - step, 39 + step):
            images[n] = blend(B[n], A[n] if kind == "dissolve" else BLACK, step / 5)
    return written(images), images


@pytest.mark.parametrize("window_seconds", [60, 2.4])
@pytest.mark.parametrize("kind", ["cut", "dissolve", "fade", "inset"])
def test_shot_of_a_quarter_second_is_sampled(kind, window_seconds):
    data, images = with_short_shot(kind)
    for seed in SEEDS:
        sparse, dense = sampled(data, seed, window_seconds=window_seconds)
        # These frames of a transition already show the shot well.
        reach = {"dissolve": 1, "fade": 2}.get(kind, 0)
        assert set(numbers(sparse)) & set(range(36 - reach, 40 + reach))
        assert all_show(sparse, images)
        assert set(sparse.starts) <= set(dense.starts)
        assert (sparse.starts[1:] >= sparse.ends[:-1]).all()
        assert len(sparse) <= 11


def test_footage_that_only_moves_gets_no_more_samples():
    assert numbers(sampled(written(A[:66]), 0)[0]) == [0, 16, 32, 48, 64]


def test_even_sampling_gets_the_ends_of_a_file_and_no_shots():
    data, _ = with_short_shot("cut")
    for seed in SEEDS:
        sparse, _ = sampled(data, seed, every_shot=False, fast=False)
        assert sparse.starts[0] == 0
        assert sparse.starts[-1] > 4.4
        assert np.diff(sparse.starts[1:-1]) == pytest.approx(1, abs=0.2)


def test_short_shot_among_frames_that_would_be_skipped_is_sampled():
    images = [*A[:36], *B[36:44], *A[44:]]
    data = written(images, LONG_RUNS, RATE)
    (plain,) = PyAVDecoder(PyAVOptions()).decode(io.BytesIO(data), {"a": Sampling(fps=60)}, 60)
    assert not set(numbers(plain.frames["a"], RATE)) & set(range(36, 44))
    for seed in SEEDS:
        assert set(numbers(sampled(data, seed)[0], RATE)) & set(range(36, 44))


def test_single_frame_that_stays_up_briefly_is_sampled():
    data = written([*A[:21], B[0], *A[26:48]], times=[*range(22), *range(26, 48)])
    for seed in SEEDS:
        assert all(21 in numbers(frames) for frames in sampled(data, seed))


def test_strobe_makes_bounded_work_and_hides_nothing():
    noise = np.random.default_rng(0).integers(0, 256, (80, 9, 16, 3), np.uint8)
    images = list(noise.repeat(12, axis=1).repeat(12, axis=2))
    images[60:68] = B[:8]
    data = written(images, rate=RATE)
    for seed in SEEDS:
        sparse, _ = sampled(data, seed)
        assert len(sparse) <= 8 * len(images) / RATE + 2
        assert set(numbers(sparse, RATE)) & set(range(60, 68))


@pytest.mark.parametrize("every_shot", [True, False])
@pytest.mark.parametrize(
    ("flash", "frames"), [(B[0], 1), (B[0], 2), (BLACK, 1), (WHITE, 2)], ids=list("abcd")
)
def test_flashes_are_passed_over(flash, frames, every_shot):
    images = [flash if n >= 20 and n % 20 < frames else image for n, image in enumerate(A)]
    data = written(images, THREE_B, RATE)
    for seed in (0, *SEEDS[:3]):
        assert {window.track for window in windows(data, seed)} == {0}
        sparse, dense = sampled(data, seed, every_shot=every_shot)
        assert all_show(sparse, A, RATE)
        assert all_show(dense, A, RATE)
        assert np.diff(dense.starts).max() < 0.21


@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "yuv420p10le"), ("png", "rgb24")])
def test_flashes_are_seen_in_other_pixel_formats(codec, pix_fmt):
    images = [B[0] if n == 16 else image for n, image in enumerate(A[:32])]
    data = written(images, codec=codec, pix_fmt=pix_fmt)
    assert numbers(sampled(data, 0)[0]) == [0, 17]


@pytest.mark.parametrize("options", [{"bf": "0"}, EVERY_OTHER_B, THREE_B])
@pytest.mark.parametrize("first", [0, 1])
def test_video_with_black_on_every_other_frame_is_sampled(options, first):
    data = written([BLACK if n % 2 == first else image for n, image in enumerate(A)], options, RATE)
    for seed in SEEDS[:3]:
        dense = sampled(data, seed)[1]
        assert all_show(dense := dense[dense.starts > 0.4], A, RATE)
        assert len(dense) >= 16


@pytest.mark.parametrize("options", [{"bf": "0"}, EVERY_OTHER_B, THREE_B])
@pytest.mark.parametrize("films", [(A, B), (A, B, C)], ids=["two", "three"])
def test_interleaved_videos_get_a_track_each(options, films):
    data = written([films[n % len(films)][n] for n in range(80)], options | {"crf": "8"}, RATE)
    shown = []
    for track in range(len(films)):
        sparse, dense = (frames[frames.starts > 0.7] for frames in sampled(data, 1, track))
        assert len(sparse) >= 2
        assert len(dense) >= 12
        shown += [n for n, one in enumerate(films) if all_show(dense, one, RATE)]
    assert sorted(shown) == list(range(len(films)))


def test_interleaved_video_is_given_as_soon_as_it_stops():
    data = written([B[n] if n < 20 and n % 2 else A[n] for n in range(80)])
    assert [window.track for window in windows(data, 1, window_seconds=3)] == [1, 0, 0]


def test_large_photo_is_decoded_smaller_only_as_an_upload():
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(A[0]).resize((2048, 1152)).save(file, "JPEG", exif=exif)

    def image(seed, **options):
        return sampled(file.getvalue(), seed, **options)[0].images[0]

    assert np.array_equal(image(0), image(1, fast=False))
    assert not np.array_equal(image(0), image(1))
    assert shows(image(1), image(0))
    with pytest.raises(MediaError, match="pixels"):
        image(1, max_pixels=1_000_000)
