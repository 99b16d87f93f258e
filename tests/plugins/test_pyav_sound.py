"""The decoder's sound: formats, channels, tracks, clocks and windows."""

import io
import tracemalloc

import numpy as np
import pytest
from av.stream import Disposition
from muxing import SAMPLINGS, Audio, Video, film, follow, mux, read
from PIL import Image
from sounds import FORMATS, RATE, SOUNDS, hear, hear_live, noise, sound_file, tune

from vidmod_core import SoundSampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.sound.decoding import SoundStreamDecoder

SONG, OTHER = tune(1, 6), tune(2, 6)
FILM = film(1, 6, (64, 36))
DECODER = PyAVDecoder(PyAVOptions())
both_ways = pytest.mark.parametrize("reader", [hear, hear_live])


def second(samples, number):
    return samples[number * RATE : (number + 1) * RATE]


def at(track, seconds, within=0.1):
    return track, pytest.approx(seconds, abs=within)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_short_file_of_any_format_gives_one_window(suffix):
    data = sound_file(suffix, SONG)
    heard = hear(data, SAMPLINGS)
    assert (heard.error, heard.find(second(SONG, 2))) == (None, at(0, 2))
    (window,) = heard.windows
    assert (window.frames, window.end_seconds) == ({}, pytest.approx(6, abs=0.15))
    assert DECODER.recognises(io.BytesIO(data), "unnamed")


@pytest.mark.parametrize("suffix", ["aac", "flac", "mka", "mp3", "ogg", "opus", "wav"])
def test_sound_comes_through_a_pipe(suffix):
    heard = hear_live(sound_file(suffix, SONG), SAMPLINGS, 2.5)
    assert (heard.error, heard.find(second(SONG, 2))) == (None, at(0, 2))
    assert [window.end_seconds for window in heard.windows[:2]] == pytest.approx([2.5, 5], abs=0.01)


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 192_000])
@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s24le", "pcm_f64le"])
def test_any_rate_and_kind_of_sample(rate, codec):
    heard = hear(mux("wav", Audio(tune(1, 3, rate=rate), codec, rate)))
    assert (heard.error, heard.find(second(SONG, 1))) == (None, (0, 1))
    ((_, samples),) = heard.tracks[0].runs()
    assert len(samples) == pytest.approx(3 * RATE, abs=2)
    assert samples.std() == pytest.approx(SONG[: 3 * RATE].std(), rel=0.1)


def test_rate_and_channels_may_change_midway():
    later = np.stack([tune(2, 3, rate=44_100)] * 2)
    heard = hear(sound_file("aac", SONG) + sound_file("aac", later, 44_100))
    assert (heard.error, len(heard.windows), len(list(heard.tracks[0].runs()))) == (None, 1, 1)
    assert (heard.find(second(SONG, 4)), heard.find(second(OTHER, 1))) == (at(0, 4), at(0, 7.1))


def test_a_rate_does_not_depend_on_the_others_or_on_the_windows():
    data, sounds = sound_file("flac", SONG), SOUNDS | {"slow": SoundSampling(rate_hz=8000)}
    (window,) = DECODER.decode(io.BytesIO(data), {}, 60, sounds=sounds)
    assert [len(samples) for _, samples in window.sounds["slow"].runs()] == [48_000]
    ((_, whole),) = window.sounds["sound"].runs()
    ((_, in_parts),) = hear(data, window_seconds=0.7).tracks[0].runs()
    assert np.array_equal(whole, in_parts)


def test_samples_that_are_no_numbers_or_huge_do_no_harm():
    wild = np.stack([SONG, SONG])
    wild[0, 1000:1004] = np.nan, np.inf, -np.inf, 3e38
    heard = hear(mux("wav", Audio(wild, "pcm_f32le")))
    assert (heard.error, heard.find(second(SONG, 1))) == (None, (0, 1))
    assert all(np.abs(piece).max() <= 1 for piece in heard.tracks[0].samples)


def echoed(samples, seed):
    room = noise(seed, 0.3, 0.02) * np.exp(-np.arange(4800) / 1600)
    size = 2 * len(samples)
    return samples + np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(room, size))[: size // 2]


ORDINARY = {
    "the same twice": [SONG, SONG],
    "one side": [SONG, 0 * SONG],
    "panned": [SONG + 0.3 * OTHER, 0.3 * SONG + OTHER],
    "a room": [echoed(SONG, 1), echoed(SONG, 2)],
    "hiss": [SONG + noise(1, 6, 0.03), SONG + noise(2, 6, 0.03)],
    "opposite phase": [SONG, -SONG],
    "opposite phase among six": [SONG, -SONG, 0 * SONG, 0 * SONG, SONG, -SONG],
    "one of twelve": [0 * SONG] * 11 + [SONG],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_channels_that_hide_nothing_are_one_track(name):
    heard = hear(sound_file("wav", np.stack(ORDINARY[name])))
    assert (heard.error, list(heard.tracks)) == (None, [0])
    loudest = max(channel.std() for channel in ORDINARY[name])
    assert next(heard.tracks[0].runs())[1].std() > loudest / 13


HIDING = {
    "the difference": [OTHER + SONG / 5, OTHER - SONG / 5],
    "one side": [SONG / 5, 2 * OTHER],
    "the sum": [SONG / 5 + OTHER, SONG / 5 - OTHER],
    "one of six, alone": [OTHER] * 4 + [SONG / 2, OTHER],
    "one of six, under the rest": [OTHER] * 4 + [OTHER + SONG / 4, OTHER],
    "one of six, among noise": [*(noise(seed, 6, 0.2) for seed in range(5)), SONG / 4],
    "one of eight": [OTHER] * 7 + [SONG],
}


@pytest.mark.parametrize("name", HIDING)
def test_a_song_that_the_mix_would_lose_is_a_further_track(name):
    heard = hear(sound_file("flac", np.stack(HIDING[name])))
    assert (heard.error, heard.find(second(SONG, 2))) == (None, at(1, 2))
    assert [(window.track, window.is_incidental) for window in heard.windows] == [
        (0, False),
        (1, True),
    ]


def test_eight_channels_in_planes_of_their_own():
    heard = hear(sound_file("m4a", np.stack([SONG] * 3 + [0 * SONG] + [SONG] * 4)))
    assert (heard.error, heard.find(second(SONG, 2))) == (None, (0, 2))


def test_a_further_track_lasts_little_longer_than_what_it_holds():
    cover, hidden = tune(2, 40), np.concatenate([np.zeros(8 * RATE), SONG, np.zeros(26 * RATE)])
    heard = hear(sound_file("wav", np.stack([cover + hidden / 4, cover - hidden / 4])), None, 8)
    assert heard.find(second(SONG, 4)) == at(1, 12)
    assert (heard.tracks[1].starts[0], heard.tracks[1].ends[-1]) == pytest.approx((8, 24))
    assert heard.windows[-1].track == 0


@both_ways
@pytest.mark.parametrize("format", ["matroska", "mpegts"])
def test_every_sound_stream_is_a_track(reader, format):
    heard = reader(mux(format, Video(FILM), Audio(OTHER), Audio(SONG, "ac3")), SAMPLINGS)
    assert (heard.error, heard.find(second(OTHER, 1))) == (None, at(0, 1))
    assert heard.find(second(SONG, 1)) == at(1, 1)


def test_the_default_stream_is_sound_track_zero():
    data = mux("matroska", Audio(OTHER), Audio(SONG, disposition=Disposition.default))
    assert hear(data).find(second(SONG, 1)) == at(0, 1)


def test_too_many_sound_streams_are_an_error_after_the_first_32():
    heard = hear(mux("matroska", *[Audio(SONG[:4000], "flac")] * 33))
    assert "more than 32 sound tracks" in heard.error
    assert len(heard.tracks) == 32


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts", "flv"])
@pytest.mark.parametrize("samplings", [SAMPLINGS, {}], ids=["with pictures", "alone"])
def test_sound_keeps_the_clock_of_the_pictures_and_may_outlast_them(format, samplings):
    late = Video(FILM[:32], times=list(range(16, 48)))
    heard = hear(mux(format, late, Audio(SONG, start=2.5)), samplings)
    assert (heard.error, heard.find(second(SONG, 4))) == (None, at(0, 5.5, within=0.02))


@both_ways
def test_sound_before_the_first_picture_is_a_track_of_its_own(reader):
    late = Video(FILM[:32], times=list(range(48, 80)))
    heard = reader(mux("matroska", late, Audio(SONG, "flac")), SAMPLINGS)
    assert (heard.find(second(SONG, 1)), heard.find(second(SONG, 4))) == ((1, 1), (0, 1))
    assert (heard.error, heard.windows[0].medium, heard.windows[0].track) == (None, "sound", 1)


@both_ways
def test_sound_and_pictures_stay_together_where_broadcasts_were_joined(reader):
    first = mux("mpegts", Video(FILM), Audio(OTHER[: 4 * RATE]))
    heard = reader(first + mux("mpegts", Video(FILM), Audio(SONG)), SAMPLINGS)
    assert (heard.error, heard.find(second(SONG, 3))) == (None, at(0, 9))


def test_a_gap_costs_no_memory():
    data = mux("matroska", Audio(SONG, "flac", pauses={3: 40_000}))
    tracemalloc.start()
    heard = hear(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (heard.find(second(SONG, 1)), heard.find(second(SONG, 4))) == ((0, 1), (0, 40_004))
    assert peak < 10e6


def test_gaps_between_all_frames_do_not_break_a_song_up():
    pauses = {tenth / 10: 0.3 for tenth in range(60)}
    heard = hear(mux("matroska", Audio(SONG, "flac", pauses=pauses)))
    assert heard.find(second(SONG, 2))


def test_memory_is_flat():
    data = mux("wav", Audio(np.tile(SONG, 50), "pcm_s16le"))
    tracemalloc.start()
    ends = [
        window.end_seconds for window in DECODER.decode(io.BytesIO(data), {}, 10, sounds=SOUNDS)
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ends == pytest.approx(range(10, 301, 10), abs=0.01)
    assert peak < 5e6


def test_live_sound_that_stops_is_given_while_the_pictures_go_on():
    data = mux("matroska", Video(film(1, 1, (64, 36)) * 30), Audio(SONG[: 2 * RATE], "flac"))
    media = [window.medium for window in hear_live(data, SAMPLINGS).windows]
    assert media.index("sound") <= 5 < len(media) - 2


def test_what_an_edit_list_cuts_out_of_the_sound_is_an_incidental_track():
    heard = hear(mux("mp4", Audio(SONG, start=-3)))
    assert (heard.error, heard.find(second(SONG, 4))) == (None, at(0, 1))
    assert (heard.find(second(SONG, 1)), heard.windows[1].is_incidental) == (at(1, 1), True)


def test_sound_that_begins_late_in_a_broadcast_is_read():
    first = mux("mpegts", Video(FILM * 3), Audio(np.tile(OTHER, 3)))
    data = first + mux("mpegts", Video(FILM), Audio(OTHER), Audio(SONG))
    heard = hear(data, SAMPLINGS)
    assert (heard.error, heard.find(second(SONG, 2))) == (None, at(1, 20))
    assert "another sound stream had begun" in hear_live(data).error
    assert read(data).error is None


def test_without_sounds_no_sound_is_decoded(monkeypatch):
    monkeypatch.delattr(SoundStreamDecoder, "decode")
    found = read(mux("mp4", Video(FILM), Audio(SONG)))
    assert (found.error, len(found.tracks[0])) == (None, 6)


@pytest.mark.parametrize("reader", [read, follow])
@pytest.mark.parametrize("suffix", ["mp3", "mka"])
def test_a_sound_file_is_an_error_where_no_sound_is_wanted(reader, suffix):
    error = reader(sound_file(suffix, SONG)).error
    assert "holds only sound, and nothing here has sound to compare it with" in error


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts", "avi"])
def test_without_samplings_no_picture_is_decoded(format, monkeypatch):
    monkeypatch.delattr(StreamDecoder, "decode")
    data = mux(format, Video(FILM), **({"movflags": "frag_keyframe"} if format == "mp4" else {}))
    heard = hear(data, window_seconds=2)
    (window,) = heard.windows
    assert (heard.error, window.frames, window.sounds) == (None, {}, {})
    assert window.end_seconds == pytest.approx(6, abs=0.15)
    assert "cut short" in hear(data[: len(data) * 2 // 3 + 1]).error


def jpeg():
    Image.fromarray(FILM[0]).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def test_a_photo_has_one_empty_window_and_no_sound():
    heard = hear(jpeg())
    assert [(window.frames, window.sounds) for window in heard.windows] == [({}, {})]
    assert heard.error is None
    assert "damaged" in hear(jpeg()[:-100]).error


def test_cover_art_of_a_sound_file_is_an_incidental_picture():
    cover = Video(FILM[:1], "png", "rgb24", disposition=Disposition.attached_pic)
    heard = hear(mux("mp3", Audio(SONG, "libmp3lame"), cover), SAMPLINGS)
    assert [(w.medium, w.is_incidental) for w in heard.windows] == [
        ("picture", True),
        ("sound", False),
    ]
    assert (heard.error, heard.find(second(SONG, 1))) == (None, at(0, 1))


@pytest.mark.parametrize("suffix", ["aac", "flac", "mka", "mp3"])
def test_the_limit_of_length_holds_for_sound(suffix):
    assert "longer than 5 s" in hear(sound_file(suffix, SONG), max_seconds=5).error
