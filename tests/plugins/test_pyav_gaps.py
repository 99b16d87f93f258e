"""The gaps that an upload's sparse sampling leaves before keyframes, and what cannot hide there."""

import io
from functools import cache

import av
import numpy as np
import pytest
from muxing import Video, film, mux, shows

from vidmod_core import Frames, GuardedSampling, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder
from vidmod_plugins.pyav.playback import Playback
from vidmod_plugins.pyav.tails import Gaps
from vidmod_plugins.pyav.videos import read_video

RATE = 30
A, B = film(1, 8)[:120], film(2, 8)[:120]
SEEDS = range(1, 5)
X265 = "log-level=none:keyint=30:scenecut=0:bframes=3:pools=none:frame-threads=1"
ENCODERS = {
    "p-frames": ("libx264", {"bf": "0"}),
    "b-frames": ("libx264", {"x264-params": "bframes=3:b-adapt=0"}),
    "open groups": ("libx265", {"preset": "ultrafast", "crf": "18", "x265-params": X265}),
}
CONSTANT = {"b": "900k", "maxrate": "900k", "bufsize": "30k", "crf": "-1", "bf": "0"}


def written(images, encoder="p-frames", format="mp4", **options):
    """With a keyframe each second, and none at a cut."""
    codec, usual = ENCODERS[encoder]
    return mux(format, Video(images, codec, options={"g": "30"} | usual | options, rate=RATE))


@cache
def plain(encoder, format="mp4"):
    return written(A, encoder, format)


def replaced(numbers, inset=False, slowed=1):
    images = [A[n // slowed].copy() for n in range(len(A))]
    for n in numbers:
        if inset:
            images[n][20:74, 60:156] = B[0][::2, ::2]
        else:
            images[n] = B[n]
    return images


def decoded_numbers(data, seed):
    pictures = read_video(io.BytesIO(data), Playback(PyAVOptions()), 0, Gaps(0.7, seed))
    return [round(picture.seconds * RATE) for picture in pictures if picture.render]


def sampled(data, sampling, start_seconds=0, **options):
    decoder = PyAVDecoder(PyAVOptions(**options))
    windows = decoder.decode_from(io.BytesIO(data), {"a": sampling}, 60, start_seconds)
    frames = Frames.join([window.frames["a"] for window in windows if window.track == 0])
    return dict(zip(np.rint(frames.starts * RATE).astype(int).tolist(), frames.images, strict=True))


def sparse(data, seed, **options):
    return sampled(data, GuardedSampling(seed=seed, every_shot=True), **options)


def rewritten(data, change):
    """`change` gets a packet's number, bytes and keyframe flag, and returns the last two."""
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", "mp4") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, old in enumerate(packet for packet in source.demux() if packet.size):
            content, is_keyframe = change(number, bytes(old), old.is_keyframe)
            new = av.Packet(content)
            new.pts, new.dts, new.time_base = old.pts, old.dts, old.time_base
            new.duration, new.stream, new.is_keyframe = old.duration, stream, is_keyframe
            target.mux(new)
    return file.getvalue()


def disguised(data, size_of=lambda _: 20_000):
    """Bytes that players pass over make all keyframes one size, and all other packets another."""
    noise = np.random.default_rng(0).integers(1, 256, 60_000, np.uint8).tobytes()

    def padded(number, content, is_keyframe):
        at = 0
        while (end := at + 4 + int.from_bytes(content[at : at + 4])) < len(content):
            at = end
        size = 60_000 if is_keyframe else size_of(number)
        unit = content[at + 4 :] + noise[: size - len(content)]
        return content[:at] + len(unit).to_bytes(4) + unit, is_keyframe

    return rewritten(data, padded)


@pytest.mark.parametrize(
    ("encoder", "format"), [*((name, "mp4") for name in ENCODERS), ("b-frames", "matroska")]
)
def test_tails_are_left_out_and_samples_stay_exact(encoder, format):
    data = plain(encoder, format)
    every = sampled(data, GuardedSampling(fps=60))
    for seed in SEEDS:
        assert 12 < np.diff(decoded_numbers(data, seed)).max() <= 22
        samples = sparse(data, seed)
        # The frames on the two sides of a gap may differ enough to be sampled as shots.
        assert -1 <= len(samples) - len(sparse(data, seed, gap_seconds=0)) <= 2
        assert all(shows(image, A[n]) for n, image in samples.items())
        assert all(np.array_equal(samples[n], every[n]) for n in samples.keys() & every)
        assert samples.keys() & every


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(),
        GuardedSampling(every_shot=True),
        GuardedSampling(seed=1),
        GuardedSampling(fps=8, seed=1, every_shot=True),
    ],
    ids=["plain", "item", "even", "dense"],
)
def test_other_samplings_have_no_gaps(sampling):
    data = plain("b-frames")
    assert list(sampled(data, sampling)) == list(sampled(data, sampling, gap_seconds=0))


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize(
    "hidden",
    [range(76, 84), range(112, 120), [n for n in range(120) if n % 30 >= 12]],
    ids=["a quarter second", "at the end", "in every tail"],
)
def test_packets_show_a_shot_in_a_tail(encoder, hidden):
    data = written(replaced(hidden), encoder)
    for seed in SEEDS:
        assert sparse(data, seed).keys() & hidden


@pytest.mark.parametrize("encoder", ENCODERS)
def test_decoy_on_every_keyframe_hides_nothing(encoder):
    data = written(replaced(range(0, 120, 30)), encoder)
    for seed in SEEDS:
        assert len({n // 30 for n in sparse(data, seed) if n % 30}) >= 3


def test_constant_rate_is_decoded_whole():
    data = written(A, **CONSTANT, **{"x264-params": "nal-hrd=vbr:filler=1"})
    assert decoded_numbers(data, 1) == list(range(120))


@pytest.mark.parametrize("encoder", ["p-frames", "b-frames"])
@pytest.mark.parametrize("inset", [False, True])
@pytest.mark.parametrize(("first", "length"), [(68, 120), (69, 120), (69, 91)])
def test_picture_that_outlasts_a_gap_is_sampled_whatever_the_packets(encoder, inset, first, length):
    shown = range(first, first + 22)
    data = disguised(written(replaced(shown, inset)[:length], encoder))
    for seed in SEEDS:
        assert np.diff(decoded_numbers(data, seed)).max() > 12
        assert sparse(data, seed).keys() & shown


def test_shot_that_ends_on_a_keyframe_has_a_sample_that_the_dense_sampling_has_too():
    data = written(replaced(range(69, 91), slowed=30))
    for seed in SEEDS:
        dense = sampled(data, GuardedSampling(fps=8, seed=seed, every_shot=True))
        assert sparse(data, seed).keys() & dense & set(range(69, 91))


def test_tail_is_decoded_for_some_seeds_whatever_the_packets():
    data = disguised(plain("p-frames"))
    assert 0 < sum(80 in decoded_numbers(data, seed) for seed in range(1, 41)) < 10


@pytest.mark.parametrize("has_cuts", [False, True])
def test_large_packet_at_one_place_is_a_habit_only_if_it_held_no_cut(has_cuts):
    images = replaced([n for n in range(120) if n % 30 >= 20 and has_cuts], inset=True, slowed=4)
    data = disguised(written(images), lambda n: 40_000 if n % 30 == 20 else 20_000)
    spikes = [n for n in decoded_numbers(data, 1) if n % 30 == 20]
    assert spikes == ([20, 50, 80, 110] if has_cuts else [20])


def test_false_keyframe_flags_end_no_group():
    data = rewritten(written(A, g="250"), lambda n, content, _: (content, n % 30 == 0))
    assert set(range(98)) <= set(decoded_numbers(data, 1))


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"\x7f" + old[1:], lambda old: old[:20] + b"\xff" * (len(old) - 20)],
    ids=["length", "filled"],
)
def test_damage_in_a_tail_is_an_error(damage):
    data = written(A, crf="8")
    assert 80 not in decoded_numbers(data, 1)
    data = rewritten(data, lambda n, old, is_key: (damage(old) if n == 80 else old, is_key))
    with pytest.raises(MediaError, match="damaged"):
        sparse(data, 1)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_dense_frames_from_a_later_start_are_those_of_the_whole(encoder):
    data = written(A + B + A, encoder)
    for seed in SEEDS[:2]:
        sampling = GuardedSampling(fps=8, grey=True, seed=seed, every_shot=True)
        whole = sampled(data, sampling)
        for first in (90, 121, 200, 270):
            late = sampled(data, sampling, first / RATE)
            wanted = [n for n in whole if n >= first]
            assert min(late) >= first - 60
            assert [n for n in late if n >= first] == wanted
            assert all(np.array_equal(late[n], whole[n]) for n in wanted)
