"""Damaged sound is an error after what could be read, and the quirks of real files are not."""

import io

import numpy as np
import pytest
from muxing import SAMPLINGS, Audio, Video, film, mux, read
from sounds import FORMATS, RATE, hear, hear_live, noise, sound_file, tune

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder

SONG = tune(1, 8)
START, END = SONG[RATE : 2 * RATE], SONG[6 * RATE : 7 * RATE]
FILM = film(1, 8, (64, 36))
JUNK = np.random.default_rng(0).bytes(30_000)
READ_IN_PART = [suffix for suffix in FORMATS if suffix not in ("m4a", "caf")]  # with the index last


@pytest.mark.parametrize("suffix", READ_IN_PART)
def test_a_file_that_is_cut_short(suffix):
    data = sound_file(suffix, SONG)
    heard = hear(data[: len(data) * 3 // 5 + 7])
    assert "cut short" in heard.error
    assert heard.find(START)


@pytest.mark.parametrize("suffix", ["mp3", "wav", "flac", "mka"])
def test_a_pipe_that_is_cut_short(suffix):
    data = sound_file(suffix, SONG)
    heard = hear_live(data[: len(data) * 3 // 5 + 7])
    assert heard.error
    assert heard.find(START)


@pytest.mark.parametrize(
    "suffix", [suffix for suffix in FORMATS if suffix not in ("wav", "aiff", "wma")]
)
def test_a_file_with_a_stretch_of_other_bytes(suffix):
    data = sound_file(suffix, SONG)
    first, count = len(data) // 2, len(data) // 10
    heard = hear(data[:first] + (JUNK * 2)[:count] + data[first + count :])
    assert heard.error
    assert heard.find(START)


def test_damaged_sound_under_whole_pictures_is_an_error_only_if_sound_is_wanted():
    data = mux("mp4", Video(FILM), Audio(SONG, "flac"))
    middle = data.index(b"\xff\xf8", len(data) // 2) + 20
    data = data[:middle] + JUNK[:100] + data[middle + 100 :]
    heard = hear(data, SAMPLINGS)
    assert "its sound is damaged" in heard.error
    assert heard.find(END)
    assert len(heard.windows[0].frames["frames"]) == 8
    assert read(data).error is None


def test_a_codec_that_cannot_be_decoded():
    data = mux("matroska", Audio(SONG, "flac"), Audio(SONG, "ac3")).replace(b"A_AC3", b"A_XYZ")
    heard = hear(data)
    assert "sound stream 1 is in a codec that cannot be decoded" in heard.error
    assert heard.find(START)
    only = mux("matroska", Video(FILM), Audio(SONG, "ac3")).replace(b"A_AC3", b"A_XYZ")
    assert "cannot be decoded" in hear(only).error


def test_an_iphones_spatial_track_is_passed_over_beside_one_that_was_read():
    def with_apac(*tracks):
        return mux("mov", Video(FILM), *tracks, Audio(SONG, "alac")).replace(b"alac", b"apac")

    data = with_apac(Audio(SONG, "aac"))
    assert (hear(data).error, bool(hear(data).find(START))) == (None, True)
    assert "cannot be decoded" in hear(data, refuses_spatial_sound=True).error
    assert "cannot be decoded" in hear(with_apac()).error


def test_a_stream_that_gives_no_sound():
    data = mux("matroska", Video(FILM), Audio(SONG, "ac3")).replace(b"A_AC3", b"A_DTS")
    assert "no sound could be decoded" in hear(data, SAMPLINGS).error
    assert "no sound could be decoded" in hear(sound_file("wav", SONG)[:78]).error


def id3(content):
    frame = b"PRIV" + len(content).to_bytes(4) + bytes(2) + content
    return b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame


def ape(content):
    item = len(content).to_bytes(4, "little") + b"\2\0\0\0Cover\0" + content
    facts = b"".join(number.to_bytes(4, "little") for number in (2000, len(item) + 32, 1))
    ends = (b"APETAGEX" + facts + flags + bytes(8) for flags in (b"\0\0\0\xa0", b"\0\0\0\x80"))
    return item.join(ends)


def bare_mp3(samples=SONG):
    return sound_file("mp3", samples, write_xing="0", id3v2_version="0")


def wav_stating(size):
    head, _, rest = sound_file("wav", SONG).partition(b"data")
    return (
        b"RIFF"
        + size.to_bytes(4, "little")
        + head[8:]
        + b"data"
        + size.to_bytes(4, "little")
        + rest[4:]
    )


def variable_mp3():
    """It starts at its lowest bit rate, so that FFmpeg guesses many times its length."""
    samples = np.concatenate([np.zeros(3 * RATE), SONG + noise(1, 8, 0.005)])
    audio = Audio(samples, "libmp3lame", options={"flags": "+qscale", "global_quality": "0"})
    return mux("mp3", audio, write_xing="0")


OLD_TAG = b"TAG" + b"A title".ljust(125, b"\0")
QUIRKS = {
    "MP3 with tags at both ends": lambda: id3(JUNK) + sound_file("mp3", SONG) + OLD_TAG,
    "MP3 with a picture at its end": lambda: bare_mp3() + ape(JUNK) + OLD_TAG,
    "MP3 with padding": lambda: id3(b"a") + bytes(700) + bare_mp3() + bytes(3000),
    "MP3 files joined": lambda: (id3(JUNK) + sound_file("mp3", SONG) + OLD_TAG) * 2,
    "MP3 of variable rate with no header": variable_mp3,
    "MP3 from within a frame to within another": lambda: bare_mp3()[333:-77],
    "AAC from within a frame": lambda: sound_file("aac", SONG)[333:],
    "AAC with tags": lambda: id3(JUNK) + sound_file("aac", SONG) + OLD_TAG,
    "AC-3 from within a frame": lambda: sound_file("ac3", SONG)[333:],
    "FLAC with tags": lambda: id3(JUNK) + sound_file("flac", SONG) + OLD_TAG,
    "WAV that states no length": lambda: wav_stating(0),
    "WAV that states the largest length": lambda: wav_stating(2**32 - 1),
    "WAV that states 2 GB": lambda: wav_stating(0x7FFFF000),
    "Ogg files joined": lambda: sound_file("opus", SONG) + sound_file("opus", tune(2, 2)),
    "a radio broadcast, joined late": lambda: mux("mpegts", Audio(SONG, "mp2"))[188 * 9 : -188],
    "television, joined late": lambda: mux("mpegts", Video(FILM), Audio(SONG))[188 * 31 :],
}


@pytest.mark.parametrize("reader", [hear, hear_live])
@pytest.mark.parametrize("name", QUIRKS)
def test_ordinary_files_are_no_errors(reader, name):
    heard = reader(QUIRKS[name](), SAMPLINGS)
    assert heard.error is None
    assert heard.find(END)


def test_a_file_that_only_looks_like_sound_is_not_listed():
    decoder = PyAVDecoder(PyAVOptions())
    for data in (JUNK, id3(b"a") + JUNK, b"Some notes.\n" * 500):
        assert not decoder.recognises(io.BytesIO(data), "notes")
        assert "not a readable video or picture" in read(data).error
        assert hear(data).error
