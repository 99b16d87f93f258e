"""Speech becomes words at their seconds, wherever windows end, and nothing else does."""

import re

import numpy as np
import pytest
from sounds import noise, tune
from speech import RATE, speak, spoken_over

from vidmod_core import DeploymentError, Detections, ModelError, Sound
from vidmod_plugins.whisper import WhisperOptions
from vidmod_plugins.whisper.aggregator import WhisperAggregator
from vidmod_plugins.whisper.hearings import words_in
from vidmod_plugins.whisper.transcriber import Transcriber
from vidmod_plugins.whisper.words import Word, believable

TINY = "openai/whisper-tiny"
OFFER, WEATHER = "you can get free coins today", "the weather was very cold in the morning"


@pytest.fixture(scope="module")
def listener():
    return WhisperAggregator(WhisperOptions(model=TINY))


def pushed(listener, sound, window=48):
    """What each window gives, and then what the end does."""
    running = listener.begin()
    made = [running.push([sound[at : at + window]]) for at in range(0, len(sound), window)]
    return [part["texts"] for part in [*made, running.finish()]]


def said(rows):
    assert rows.fault() is None
    return re.sub(r"[^\w ]", "", " ".join(rows.texts).lower())


def test_words_are_placed_and_heard_once_across_chunks_and_windows(listener):
    mix = spoken_over(0.03 * tune(1, 52), {3: WEATHER, 29: OFFER, 47: WEATHER})
    rows = Detections.join(pushed(listener, Sound.of(mix, RATE, 3600)))
    assert said(rows) == f"{WEATHER} {OFFER} {WEATHER}"
    assert rows.starts[[0, 8, 14]] == pytest.approx([3603, 3629, 3647], abs=0.5)
    assert rows.ends[13] == pytest.approx(3629 + len(speak(OFFER)) / RATE, abs=0.5)
    assert rows.scores.min() >= 0.5


def test_a_live_source_gives_its_words_within_seconds(listener):
    mix = spoken_over(noise(1, 15, 0.003), {1: WEATHER, 5: OFFER})
    parts = pushed(listener, Sound.of(mix, RATE), window=3)
    assert said(parts[1]).startswith(WEATHER)
    assert said(Detections.join(parts[:4])) == said(Detections.join(parts)) == f"{WEATHER} {OFFER}"


def test_silence_and_gaps_cost_nothing_and_keep_the_clock(listener, monkeypatch):
    lengths, words = [], Transcriber.words
    monkeypatch.setattr(Transcriber, "words", lambda s, x: lengths.append(len(x)) or words(s, x))
    late = spoken_over(np.zeros(200 * RATE), {130: OFFER}) / 20
    sound = Sound.join([Sound.of(np.zeros(RATE), RATE), Sound.of(late, RATE, 500)])
    rows = Detections.join(pushed(listener, sound))
    assert said(rows) == OFFER
    assert rows.starts[0] == pytest.approx(630, abs=0.5)
    assert len(lengths) == 1


@pytest.mark.parametrize("samples", [tune(2, 12), noise(1, 8), noise(1, 0.01)])
def test_music_and_noise_give_no_words(listener, samples):
    assert said(Detections.join(pushed(listener, Sound.of(samples, RATE)))) == ""


def test_a_sentence_that_was_passed_over_is_heard_once_the_others_are_silenced():
    def hear(samples):
        """It hears only the loudest run of seconds, a word in each."""
        levels = samples[: len(samples) // RATE * RATE].reshape(-1, RATE).max(axis=1)
        loudest = np.flatnonzero(levels == levels.max())
        return [Word(f"{levels.max():.1f}", second, second + 1, 1) for second in loudest]

    levels = np.repeat([0.5] * 3 + [0.9] * 3 + [0.1] * 2 + [0.3], RATE)
    words = words_in(levels * np.resize([1, -1], len(levels)), hear)
    assert [(w.text, w.start) for w in words] == [("0.5" if n < 3 else "0.9", n) for n in range(6)]


def test_remarks_and_unsure_or_crammed_utterances_are_left_out():
    def utterance(text, at, chance, step=0.3):
        words = enumerate(text.split())
        return [Word(word, at + n * step, at + n * step + 0.3, chance) for n, word in words]

    words = [
        *utterance("(dramatic music) ♪ free coins ♪", 0, 0.9),
        *utterance("thanks for watching", 10, 0.2),
        *utterance("all in one moment", 20, 0.9, step=0),
    ]
    assert [word.text for word in believable(words, 0.35)] == ["free", "coins"]


def test_a_wrong_language_or_rate_is_refused(listener):
    with pytest.raises(ModelError, match='no language "english"'):
        WhisperAggregator(WhisperOptions(model=TINY, language="english"))
    with pytest.raises(DeploymentError, match="needs rate_hz = 16000, not 8000"):
        listener.begin().push([Sound.of(noise(1, 1), 8000)])
