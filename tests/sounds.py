"""Making music, and writing it as sound files or under pictures, so that tests need no media."""

from pathlib import Path

import numpy as np
from muxing import Audio, Video, mux

from vidmod_core.testing.music import RATE, tune

__all__ = ["RATE", "Audio", "noise", "save_sound", "save_video", "sound_file", "tune"]

FORMATS = {  # the container and the codec for each suffix
    "aac": ("adts", "aac"),
    "ac3": ("ac3", "ac3"),
    "aiff": ("aiff", "pcm_s16be"),
    "caf": ("caf", "alac"),
    "flac": ("flac", "flac"),
    "m4a": ("ipod", "aac"),
    "mka": ("matroska", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "ogg": ("ogg", "vorbis"),
    "opus": ("opus", "libopus"),
    "wav": ("wav", "pcm_s16le"),
    "wma": ("asf", "wmav2"),
}


def noise(seed, seconds, level=0.1, rate=RATE):
    samples = np.random.default_rng(seed).normal(0, level, round(seconds * rate))
    return samples.astype(np.float32)


def sound_file(suffix, samples, rate=RATE, **options):
    """The bytes of a file of this kind. `samples` are (N,), or (channels, N)."""
    format, codec = FORMATS[suffix]
    return mux(format, Audio(samples, codec, rate), **options)


def save_sound(path: Path, samples, rate=RATE):
    """The suffix of `path` chooses the format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sound_file(path.suffix[1:], samples, rate))
    return path


def save_video(path: Path, images, *sounds):
    """Images, as `clips.scene` draws them, with a track for each array of samples or `Audio`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tracks = [sound if isinstance(sound, Audio) else Audio(sound) for sound in sounds]
    mux(None, Video([np.asarray(image) for image in images]), *tracks, to=path)
    return path
