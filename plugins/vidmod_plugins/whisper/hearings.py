"""Hearing a chunk again where it gave no words.

Whisper may stop early, or pass over a sentence that is quieter than the others. It mostly hears
such a sentence once the others are silenced.
"""

from collections.abc import Callable

import numpy as np

from vidmod_core import Array, spans
from vidmod_plugins.whisper.network import RATE_HZ
from vidmod_plugins.whisper.words import Word, utterances

_SILENT_BELOW = 1e-3  # of full scale, which is -60 dB
_LEVEL_SAMPLES = RATE_HZ // 10
_LEAD_LEVELS = 2  # Speech may begin softly.
_MOST_HEARINGS = 3
_SHORTEST_GAP_SECONDS = 2.5
_FEWEST_WORDS = 3  # in a row, at a later hearing. Where sound is cut, Whisper makes up one or two.


def words_in(chunk: Array, hear: Callable[[Array], list[Word]]) -> list[Word]:
    """The words that `hear` finds in up to three tries, in order."""
    words: list[Word] = []
    left = chunk
    for _ in range(_MOST_HEARINGS):
        first = silent_samples(left)
        new = hear(left[first:]) if first < len(left) else []
        new = [word.moved(first / RATE_HZ) for word in new]
        if words:
            audible = [word for word in new if _part(left, word.start, word.end).any()]
            new = [word for run in utterances(audible) if len(run) >= _FEWEST_WORDS for word in run]
        if not new:
            break
        words += new
        left = _gaps_only(chunk, words)
    return sorted(words, key=lambda word: word.start)


def silent_samples(samples: Array) -> int:
    """How many can be left out at the start. That is all of them if they are all silent."""
    loud = np.flatnonzero(_are_loud(samples))
    return max(0, int(loud[0]) - _LEAD_LEVELS) * _LEVEL_SAMPLES if len(loud) else len(samples)


def _gaps_only(chunk: Array, words: list[Word]) -> Array:
    left = np.zeros_like(chunk)
    for gap in spans.without((0, len(chunk) / RATE_HZ), [(w.start, w.end) for w in words]):
        if _are_loud(_part(chunk, *gap)).sum() * _LEVEL_SAMPLES >= _SHORTEST_GAP_SECONDS * RATE_HZ:
            _part(left, *gap)[:] = _part(chunk, *gap)
    return left


def _part(samples: Array, start_seconds: float, end_seconds: float) -> Array:
    return samples[round(start_seconds * RATE_HZ) : round(end_seconds * RATE_HZ)]


def _are_loud(samples: Array) -> Array:
    """For each tenth of a second, whether it is not silent."""
    padded = np.pad(samples, (0, -len(samples) % _LEVEL_SAMPLES))
    return np.asarray(padded.reshape(-1, _LEVEL_SAMPLES).std(axis=1) >= _SILENT_BELOW)
