"""Made-up music, for checks and tests that need sound which is like no other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from vidmod_core.records import Array

RATE = 16_000

_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), (0, 2, 3, 5, 7, 9, 10))
_OVERTONES = 6
_BEATS_IN_A_BAR = 4
_RINGS_SECONDS = 0.08  # for which a note dies away after its time is up
_DRUM_SECONDS = 0.12


@dataclass(frozen=True)
class _Note:
    beat: float
    beats: float
    hz: float  # for a drum, the middle of its band of noise
    level: float
    timbre: Array | None  # the strength of each overtone; a drum has none
    seed: int = 0


def tune(
    seed: int,
    seconds: float,
    start: float = 0,
    *,
    rate: int = RATE,
    tempo: float = 1,
    pitch: float = 1,
) -> Array:
    """A melody over chords, a bass and drums: (N,) float32. Each seed is another piece.

    A piece never repeats itself. `start` is a moment of the piece as it is written, from which it
    is played for `seconds`, `tempo` times as fast and `pitch` times as high.
    """
    beat_seconds = np.random.default_rng([seed, 0]).uniform(0.38, 0.62)
    bar_seconds = _BEATS_IN_A_BAR * beat_seconds
    samples = np.zeros(round(seconds * rate), np.float32)
    for bar in count(max(0, int(start / bar_seconds) - 1)):
        if bar * bar_seconds >= start + seconds * tempo:
            break
        for note in _bar(seed, bar):
            played = _play(note, note.beats * beat_seconds / tempo, pitch, rate)
            first = round((bar * bar_seconds + note.beat * beat_seconds - start) / tempo * rate)
            heard = played[max(0, -first) : max(0, len(samples) - first)]
            samples[max(0, first) :][: len(heard)] += heard
    return samples


def _bar(seed: int, number: int) -> Iterator[_Note]:
    piece, bar = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2, number])
    scale, root_hz = _SCALES[piece.integers(len(_SCALES))], 196 * 2 ** piece.random()
    timbres = piece.uniform(0.2, 1, (3, _OVERTONES)) / np.arange(1, _OVERTONES + 1)
    drums_hz = piece.uniform((70, 900, 4000), (140, 2000, 6000))

    def hz(step: int) -> float:
        octave, degree = divmod(step, len(scale))
        return float(root_hz * 2 ** (octave + scale[degree] / 12))

    beat = 0.0
    while beat < _BEATS_IN_A_BAR:
        beats = min(bar.choice((0.25, 0.5, 0.5, 0.75, 1.0)), _BEATS_IN_A_BAR - beat)
        yield _Note(beat, beats, hz(int(bar.integers(2, 15))), bar.uniform(0.1, 0.18), timbres[0])
        beat += beats
    for beat in (0, 2):
        chord = int(bar.integers(-3, 4))
        yield _Note(beat, 2, hz(chord) / 2, 0.1, timbres[1])
        yield from (_Note(beat, 2, hz(chord + step), 0.05, timbres[2]) for step in (2, 4))
    for half in np.flatnonzero(bar.random(2 * _BEATS_IN_A_BAR) < 0.6):
        yield _Note(half / 2, 0, bar.choice(drums_hz), 0.08, None, int(bar.integers(1 << 30)))


def _play(note: _Note, seconds: float, pitch: float, rate: int) -> Array:
    if note.timbre is None:
        return _strike(note, pitch, rate)
    times = np.arange(round((seconds + _RINGS_SECONDS) * rate), dtype=np.float32) / rate
    overtones = note.hz * pitch * np.arange(1, _OVERTONES + 1)
    strengths = (note.level * note.timbre * (overtones < 0.45 * rate)).astype(np.float32)
    wave = strengths @ np.sin(np.outer((2 * np.pi * overtones).astype(np.float32), times))
    attack, release = times / 0.008, (seconds + _RINGS_SECONDS - times) / _RINGS_SECONDS
    return np.asarray(
        wave * np.minimum(attack, release).clip(0, 1) * np.exp(-1.5 * times / seconds)
    )


def _strike(note: _Note, pitch: float, rate: int) -> Array:
    """A drum is many partials around one frequency, so that it is the same at every rate."""
    rng = np.random.default_rng(note.seed)
    partials = (note.hz * pitch * 2 ** rng.normal(0, 0.3, 16)).astype(np.float32)
    times = np.arange(round(_DRUM_SECONDS * rate), dtype=np.float32) / rate
    wave = np.sin(np.outer(2 * np.pi * partials[partials < 0.45 * rate], times)).sum(axis=0)
    return np.asarray(note.level / 3 * wave * np.exp(-5 * times / _DRUM_SECONDS))
