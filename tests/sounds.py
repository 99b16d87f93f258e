"""Making music, writing it as sound files or under pictures, and reading it back."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from muxing import Audio, Video, mux

from vidmod_core import MediaError, Sound, SoundSampling
from vidmod_core.testing.music import RATE, tune
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder

__all__ = [
    "RATE",
    "Audio",
    "hear",
    "hear_live",
    "noise",
    "save_sound",
    "save_video",
    "sound_file",
    "tune",
]

SOUNDS = {"sound": SoundSampling()}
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


@dataclass
class Hearing:
    """What the decoder gave."""

    windows: list
    error: str | None

    @property
    def tracks(self):
        """Each sound track's rows, by its number."""
        heard = [window for window in self.windows if window.sounds]
        return {
            track: Sound.join([window.sounds["sound"] for window in heard if window.track == track])
            for track in sorted({window.track for window in heard})
        }

    def find(self, samples):
        """The track that plays these samples and the moment, or None."""
        for track, sound in self.tracks.items():
            for start, run in sound.runs():
                if (place := _place(samples, run)) is not None:
                    return track, round(start + place / RATE, 2)
        return None


def _place(samples, run):
    if len(run) < len(samples):
        return None
    spectra = np.fft.rfft(run) * np.fft.rfft(samples, len(run)).conj()
    best = np.abs(np.fft.irfft(spectra, len(run))[: len(run) - len(samples) + 1]).argmax()
    heard = run[best : best + len(samples)]
    return best if heard.any() and abs(np.corrcoef(heard, samples)[0, 1]) > 0.85 else None


def hear(data, samplings=None, window_seconds=60, **options):
    decoder = PyAVDecoder(PyAVOptions(**options))
    return _gather(decoder.decode(io.BytesIO(data), samplings or {}, window_seconds, sounds=SOUNDS))


def hear_live(source, samplings=None, window_seconds=3):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    decoder = PyAVDecoder(PyAVOptions())
    return _gather(decoder.follow(source, samplings or {}, window_seconds, 2, sounds=SOUNDS))


def _gather(windows):
    hearing = Hearing([], None)
    try:
        for window in windows:
            hearing.windows.append(window)
    except MediaError as error:
        hearing.error = str(error)
    return hearing
