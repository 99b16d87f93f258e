"""Hours of sound that is a copy of nothing: made-up pieces, and remixes of a few recordings.

The pieces are meant to be mistaken for one another. All are played on the same eight instruments
and three drum kits, sample for sample, in common keys, chord sequences and beats.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import av
import numpy as np

RATE = 8000
SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
SEQUENCES = [(0, 4, 5, 3), (0, 5, 3, 4), (5, 3, 0, 4), (0, 3, 4, 4), (1, 4, 0, 0), (5, 4, 3, 4)]
BEATS = [  # the eighths of a bar on which the bass drum, the snare and the cymbal fall
    ((0, 4), (2, 6), range(8)),
    ((0, 2, 4, 6), (2, 6), (1, 3, 5, 7)),
    ((0, 3, 5), (2, 6), (0, 2, 4, 6)),
    ((0,), (4,), range(8)),
]


def read(path: Path) -> np.ndarray:
    with av.open(str(path)) as file:
        resampler = av.AudioResampler("flt", "mono", RATE)
        parts = (
            part for frame in [*file.decode(audio=0), None] for part in resampler.resample(frame)
        )
        return np.concatenate([part.to_ndarray()[0] for part in parts])


def distractors(recordings: Path, count: int, seconds: float) -> Iterator[np.ndarray]:
    """Made-up pieces, and remixes of the files in a folder, in turn."""
    sources = [levelled(read(path)) for path in sorted(recordings.iterdir())]
    return (remix(n, seconds, sources) if n % 2 else piece(n, seconds) for n in range(count))


def piece(seed: int, seconds: float) -> np.ndarray:
    """A melody over chords, with bass and drums in most pieces. It changes every eight bars."""
    rng = np.random.default_rng(seed)
    eighth, key = 30 * RATE / rng.integers(70, 150), int(rng.integers(48, 60))
    lead, backing, bass = rng.integers(8, size=3).tolist()
    kit, beat, has = int(rng.integers(3)), BEATS[rng.integers(4)], rng.random(3) < (0.8, 0.7, 0.6)
    out, step = np.zeros(round((seconds + 8) * RATE), np.float32), 9

    def play(at: float, sample: np.ndarray, gain: float) -> None:
        out[round(at * eighth) :][: len(sample)] += np.float32(gain * rng.uniform(0.7, 1)) * sample

    def pitch(degree: int) -> int:
        return int(key + 12 * (degree // 7) + SCALE[degree % 7])

    for bar in range(int(seconds * RATE / eighth / 8) + 1):
        if bar % 8 == 0:
            chords = SEQUENCES[rng.integers(6)] if rng.random() < 0.5 else rng.integers(6, size=4)
            strums, plucks = (np.flatnonzero(rng.random(8) < p).tolist() for p in (0.3, 0.4))
        root, start = int(chords[bar % 4]), 8 * bar
        for at in np.flatnonzero(rng.random(8) < 0.6).tolist():
            step = int(np.clip(step + rng.integers(-3, 4), 5, 18))
            play(start + at, _note(lead, pitch(step)), 1)
        for at in {0, *strums} if has[0] else ():
            for degree in (root, root + 2, root + 4):
                play(start + at, _note(backing, pitch(degree)), 0.4)
        for at in {0, *plucks} if has[1] else ():
            play(start + at, _note(bass, pitch(root) - 12), 0.8)
        for drum, eighths in enumerate(beat if has[2] else ()):
            for at in eighths:
                play(start + at, _drum(kit, drum), 1)
    return levelled(out[: round(seconds * RATE)])


def remix(seed: int, seconds: float, recordings: list[np.ndarray]) -> np.ndarray:
    """Scraps of 0.4 to 2 seconds, each at its own speed and half of them backwards."""
    rng = np.random.default_rng(seed)
    out, at = np.zeros(round((seconds + 2) * RATE), np.float32), 0
    while at < seconds * RATE:
        if at == 0 or rng.random() < 0.05:
            source = recordings[rng.integers(len(recordings))]
        count, speed = int(rng.uniform(0.4, 2) * RATE), 2 ** rng.uniform(-0.6, 0.6)
        scrap = source[rng.integers(max(1, len(source) - 4 * RATE)) :][: round(count * speed)]
        scrap = np.interp(np.arange(count) * speed, np.arange(len(scrap)), scrap)
        fade = np.minimum(1, np.minimum(np.arange(count), np.arange(count)[::-1]) / 400)
        out[at : at + count] += fade * scrap[:: rng.choice([-1, 1])]
        at += count - 400
    return levelled(out[: round(seconds * RATE)])


def levelled(samples: np.ndarray) -> np.ndarray:
    return np.asarray(samples * (0.05 / (samples.std() + 1e-9)), np.float32)


@cache
def _note(instrument: int, pitch: int) -> np.ndarray:
    rng, hz = np.random.default_rng(instrument), 440 * 2 ** ((pitch - 69) / 12)
    lasts, attack = rng.uniform(0.4, 1.4), rng.choice([0.003, 0.01, 0.08])
    t, partials = np.arange(round(lasts * RATE)) / RATE, np.arange(1, 25)[:, None]
    gains = rng.uniform(0.2, 1, (24, 1)) * partials ** -rng.uniform(0.7, 1.8)
    gains *= partials * hz < RATE / 2
    waves = gains * np.sin(2 * np.pi * hz * partials * t) * np.exp(-t * partials**0.5 / lasts)
    breath = 0.03 * np.random.default_rng([instrument, pitch]).normal(size=len(t)) * np.exp(-6 * t)
    shape = np.minimum(1, np.minimum(t / attack, (lasts - t) / 0.1))
    return np.asarray((waves.sum(axis=0) + breath) * shape, np.float32)


@cache
def _drum(kit: int, drum: int) -> np.ndarray:
    rng, t = np.random.default_rng([9, kit, drum]), np.arange(RATE // 3) / RATE
    hiss, hz = rng.normal(size=len(t)), rng.uniform(0.8, 1.2) * (60, 190, 0)[drum]
    skin = np.sin(2 * np.pi * hz * (t + 0.02 * (1 - np.exp(-40 * t))))
    sound = (2 * skin + 0.05 * hiss, skin + 0.7 * hiss, 0.2 * np.diff(hiss, prepend=0))[drum]
    return (sound * np.exp(-t * (14, 20, 35)[drum])).astype(np.float32)
