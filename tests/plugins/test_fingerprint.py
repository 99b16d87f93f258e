"""Copies of sound are found and placed through edits, and nothing else is."""

from functools import cache

import numpy as np
import pytest
from sounds import noise, tune

from vidmod_core import DeploymentError, Embeddings, Sound
from vidmod_plugins.fingerprint import FingerprintMatcherOptions, FingerprintOptions
from vidmod_plugins.fingerprint.aggregator import Fingerprint
from vidmod_plugins.fingerprint.matcher import FingerprintMatcher

RATE = 8000
TIME = np.arange(12 * RATE) / RATE


@cache
def music(seed, seconds, start=0, **changes):
    return tune(seed, seconds, start, rate=RATE, **changes)


def described(*windows):
    """The rows for windows that are each a Sound, or samples from the start."""
    running = Fingerprint(FingerprintOptions()).begin()
    sounds = (one if isinstance(one, Sound) else Sound.of(one, RATE) for one in windows)
    parts = [*(running.push([sound]) for sound in sounds), running.finish()]
    return {name: Embeddings.join([part[name] for part in parts]) for name in parts[0]}


def segments(query, item, **options):
    ours, theirs = described(query), described(item)
    if not (len(ours["probes"]) and len(theirs["landmarks"])):
        return []
    inputs = [ours["probes"], ours["sketch"]], [[theirs["landmarks"], theirs["sketch"]]]
    return FingerprintMatcher(FingerprintMatcherOptions(**options)).match(*inputs)[0]


def copies(query, item):
    found = (segment for segment in segments(query, item) if segment.score >= 0.5)
    return sorted(found, key=lambda segment: segment.query_start)


def spans(segment):
    return *segment.query_span, *segment.item_span


def amid_others(*parts):
    """Each part follows three seconds of another piece."""
    return np.concatenate([*(x for part in parts for x in (music(8, 3), part)), music(9, 3)])


def beneath(samples, cover, decibels):
    return samples + cover[: len(samples)] * (10 ** (decibels / 20) * samples.std() / cover.std())


def voice():
    """Syllables of a buzz whose pitch wanders, with pauses."""
    rng = np.random.default_rng(0)
    hz, loudness = (np.interp(TIME, np.arange(72) / 6, rng.uniform(*r, 72)) for r in VOICE_RANGES)
    phase = 2 * np.pi * hz.cumsum() / RATE
    return sum(np.sin(n * phase) / n for n in range(1, 16)) * loudness.clip(0)


VOICE_RANGES = (110, 220), (-0.6, 1)


def in_a_room(samples):
    echoes = noise(1, 1.5, rate=RATE) * np.exp(-4.6 * TIME[: round(1.5 * RATE)])
    echoes[0] = np.linalg.norm(echoes)
    size = 2 * len(samples)
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(echoes, size))[: len(samples)]


@pytest.mark.parametrize(
    ("tempo", "pitch"), [(1, 1), (0.7, 1), (1.4, 1), (1, 0.7), (1, 1.4), (0.7, 0.7), (1.4, 0.8)]
)
def test_a_copy_is_placed_with_its_tempo_and_pitch(tempo, pitch):
    [copy] = copies(amid_others(music(1, 8, 10, tempo=tempo, pitch=pitch)), music(1, 30))
    assert spans(copy) == pytest.approx((3, 11, 10, 10 + 8 * tempo), abs=1.1)
    assert copy.item_at(7) == pytest.approx(10 + 4 * tempo, abs=0.05)
    assert copy.speed == copy.evidence["tempo"] == pytest.approx(tempo, rel=0.01)
    assert copy.evidence["pitch"] == pytest.approx(pitch, rel=0.01)


@pytest.mark.parametrize(
    "edit",
    [
        lambda samples: beneath(samples, noise(1, 12, rate=RATE), 0),
        lambda samples: beneath(samples, voice(), 12),
        in_a_room,
        lambda samples: np.diff(samples, 2),
        lambda samples: np.clip(20 * samples, -1, 1),
        lambda samples: samples / 300,
    ],
    ids=["noise", "voice", "room", "treble", "clipped", "quiet"],
)
def test_a_copy_is_heard_through(edit):
    [copy] = copies(edit(music(1, 10, 10)), music(1, 30))
    assert spans(copy) == pytest.approx((0, 10, 10, 20), abs=1.5)
    assert copy.item_at(5) == pytest.approx(15, abs=0.1)


def test_a_stored_item_may_be_the_one_under_a_voice():
    song, video = music(1, 30), beneath(music(1, 10, 10), voice(), 12)
    assert not copies(song, video)
    assert max(segment.score for segment in segments(song, video, either_way=True)) >= 0.5


def test_three_seconds_are_enough_but_one_is_not():
    assert copies(music(1, 3, 10), music(1, 30))
    assert not copies(music(1, 1, 10), music(1, 30))


def test_several_copies_are_placed_late_in_a_long_item():
    query = amid_others(music(1, 5, 20), music(1, 5, 2, tempo=1.2))
    first, second = copies(query, Sound.of(music(1, 30), RATE, 7200))
    assert spans(first) == pytest.approx((3, 8, 7220, 7225), abs=0.4)
    assert spans(second) == pytest.approx((11, 16, 7202, 7208), abs=0.4)


@pytest.mark.parametrize("start", [0, 9, 18])
def test_a_chorus_is_placed_where_its_verse_goes_on(start):
    song = np.concatenate([x for verse in (2, 3, 4) for x in (music(1, 6), music(verse, 3))])
    [copy] = copies(song[start * RATE : (start + 8) * RATE], song)
    assert spans(copy) == pytest.approx((0, 8, start, start + 8), abs=0.4)


def test_other_pieces_get_low_scores():
    scores = [s.score for seed in range(2, 10) for s in segments(music(seed, 10), music(1, 30))]
    assert 0 < max(scores) < 0.4


def test_other_bars_of_the_same_piece_are_no_copy():
    assert not copies(music(1, 30, 32), music(1, 30))


@pytest.mark.parametrize(
    "samples",
    [
        0 * TIME,
        np.sin(2 * np.pi * 440 * TIME),
        np.sin(2 * np.pi * 880 * TIME) * (TIME % 0.7 < 0.2),
        np.sign(np.sin(2 * np.pi * 500 * TIME + 0.1)) * (TIME % 0.5 < 0.3),
        np.sin(2 * np.pi * 500 * np.exp(TIME / 5)),
        noise(1, 12, rate=RATE),
        noise(1, 12, rate=RATE).cumsum() / 100,
    ],
    ids=["silence", "tone", "beeps", "buzzer", "sweep", "white noise", "brown noise"],
)
def test_a_plain_sound_does_not_match_even_itself(samples):
    assert not copies(samples, samples)


def test_a_shared_tone_after_other_music_is_no_copy():
    tone = 0.2 * np.sin(2 * np.pi * 1000 * TIME) * (TIME % 1 < 0.5)
    assert not copies(np.concatenate([music(2, 5), tone]), np.concatenate([music(1, 5), tone]))


@pytest.mark.parametrize("gap", [0.5, 100])
def test_gaps_keep_the_clock(gap):
    rows = described(music(1, 5), Sound.of(music(2, 8), RATE, 5 + gap))
    assert len(rows["sketch"]) <= 14
    query = described(music(2, 8))
    inputs = [query["probes"], query["sketch"]], [[rows["landmarks"], rows["sketch"]]]
    copy = max(
        FingerprintMatcher(FingerprintMatcherOptions()).match(*inputs)[0], key=lambda s: s.score
    )
    assert spans(copy) == pytest.approx((0, 8, 5 + gap, 13 + gap), abs=0.3)


def test_rows_are_exactly_the_same_in_short_windows():
    sound = Sound.of(music(1, 30), RATE, 0.37)
    whole, cut = described(sound), described(*(sound[n : n + 1] for n in range(len(sound))))
    for name, rows in whole.items():
        assert np.array_equal(rows.starts, cut[name].starts)
        assert np.array_equal(rows.vectors, cut[name].vectors)


def test_a_few_wild_samples_hide_nothing():
    samples = music(1, 10, 10).copy()
    samples[[100, 30_000, 60_000]] = np.nan, np.inf, 1e30
    assert copies(samples, music(1, 30))


def test_the_rate_is_any_multiple_of_8000():
    assert copies(Sound.of(tune(1, 5, 10, rate=24_000), 24_000), music(1, 30))
    with pytest.raises(DeploymentError, match="a multiple of 8000 as rate_hz, not 44100"):
        described(Sound.of(noise(1, 1), 44_100))
