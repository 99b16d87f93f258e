"""Cutting a track's sound into chunks that overlap, so that no word is lost or heard twice."""

import math
import re

import numpy as np

from vidmod_core import DeploymentError, Detections, Inputs, Outputs, Sound
from vidmod_plugins.whisper import WhisperOptions
from vidmod_plugins.whisper.hearings import silent_samples, words_in
from vidmod_plugins.whisper.network import CHUNK_SECONDS, RATE_HZ
from vidmod_plugins.whisper.transcriber import Transcriber
from vidmod_plugins.whisper.words import Word

_LEAD_SECONDS = 2.0  # A chunk begins with this much that was heard before, as its context.
_UNSETTLED_SECONDS = 1.0  # A word so near the end of a chunk may be cut, and is left to the next.
_SAME_WORD_SECONDS = 0.5
_REHEARD_SECONDS = 3.0  # The start of a sentence may have given no word, if a chunk cut it short.
# A chunk costs as much when it is short. So only a live source, whose windows are short, is heard
# before a chunk is full.
_SHORT_WINDOW_SECONDS, _LIVE_WAIT_SECONDS = 15.0, 5.0


class WhisperAggregator:
    def __init__(self, options: WhisperOptions) -> None:
        self._transcriber = Transcriber(options)

    def begin(self) -> "_Aggregation":
        return _Aggregation(self._transcriber)


class _Aggregation:
    def __init__(self, transcriber: Transcriber) -> None:
        self._transcriber = transcriber
        self._samples, self._start = np.zeros(0, np.float32), 0.0
        self._settled = -math.inf  # The words up to this moment have been given.
        self._last = Word("", 0.0, -math.inf, 0.0)  # the latest of those
        self._heard = 0.0  # where the latest chunk ended
        self._short_windows = 0  # in a row

    @property
    def _end(self) -> float:
        return self._start + len(self._samples) / RATE_HZ

    def push(self, inputs: Inputs) -> Outputs:
        sound: Sound = inputs[0]
        if sound.rate_hz != RATE_HZ:
            raise DeploymentError(f"whisper needs rate_hz = {RATE_HZ}, not {sound.rate_hz}.")
        words = []
        for start, samples in sound.runs():
            if start - self._end >= CHUNK_SECONDS or not len(self._samples):
                words += self._hear_the_rest()
                self._start = start
            gap = np.zeros(max(0, round((start - self._end) * RATE_HZ)), np.float32)
            self._samples = np.concatenate([self._samples, gap, np.nan_to_num(samples)])
            while self._skip_silence() >= CHUNK_SECONDS:
                words += self._hear(is_last=False)
        is_short = sound.ends[-1] - sound.starts[0] < _SHORT_WINDOW_SECONDS
        self._short_windows = self._short_windows + 1 if is_short else 0
        waited = self._end - max(self._heard, self._start)
        if self._short_windows > 1 and waited >= _LIVE_WAIT_SECONDS:
            words += self._hear(is_last=False)
        return _rows(words)

    def finish(self) -> Outputs:
        return _rows(self._hear_the_rest())

    def _hear_the_rest(self) -> list[Word]:
        return self._hear(is_last=True) if self._skip_silence() else []

    def _skip_silence(self) -> float:
        """Return the seconds that are left."""
        self._drop(silent_samples(self._samples))
        return len(self._samples) / RATE_HZ

    def _hear(self, *, is_last: bool) -> list[Word]:
        """Return the settled words of the next chunk, and move past them."""
        chunk, start, words = self._samples[: CHUNK_SECONDS * RATE_HZ], self._start, []
        self._heard = start + len(chunk) / RATE_HZ
        heard = [word.moved(start) for word in words_in(chunk, self._transcriber.words)]
        for word in self._unsettled(heard):
            if is_last or word.end <= self._heard - _UNSETTLED_SECONDS:
                self._last = word._replace(start=max(word.start, self._last.start))
                words.append(self._last._replace(end=max(word.end, self._last.start)))
        self._settled = max(self._last.end, self._heard - _REHEARD_SECONDS)
        done = len(chunk) if is_last else round((self._settled - _LEAD_SECONDS - start) * RATE_HZ)
        self._drop(max(0, done))
        return words

    def _unsettled(self, words: list[Word]) -> list[Word]:
        """Two chunks time a word a little differently, so the last one given is looked for."""
        apart = {
            place: abs(word.end - self._last.end)
            for place, word in enumerate(words)
            if _bare(word.text) == _bare(self._last.text)
        }
        if apart and min(apart.values()) <= _SAME_WORD_SECONDS:
            return words[1 + min(apart, key=apart.__getitem__) :]
        return [word for word in words if word.end > self._settled + _SAME_WORD_SECONDS / 4]

    def _drop(self, samples: int) -> None:
        self._samples, self._start = self._samples[samples:], self._start + samples / RATE_HZ


def _bare(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _rows(words: list[Word]) -> Outputs:
    texts, starts, ends, chances = zip(*words, strict=True) if words else ((), (), (), ())
    return {"texts": Detections.of(texts, starts, ends, chances)}
