"""From tokens to words, each with its seconds, and without those that were made up."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from vidmod_core import Array
from vidmod_plugins.whisper.network import STEP_SECONDS

_SMOOTHING = np.hanning(11)
# Attention peaks within a token, so a word begins a little earlier and ends a little later.
_BEFORE_SECONDS, _AFTER_SECONDS = 0.1, 0.2
_ENDS_UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff]$")

_REMARK = re.compile(r"[(\[（【][^)\]）】]{0,40}(?:[)\]）】]|$)|\*\w[^*]{0,40}\*")  # noqa: RUF001
_SPOKEN = re.compile(r"[\w\ufffd]")  # A token may hold only a part of a character.
_PAUSE_SECONDS = 1.0  # between two utterances
_LONE_WORD_FROM = 0.6  # the chance that a word needs if it has no others beside it
_MOST_WORDS_A_SECOND = 10  # Words that were made up tend to be crammed into one moment.


class Token(NamedTuple):
    number: int
    chance: float
    attention: Array  # (steps of the sound,)


class Word(NamedTuple):
    text: str
    start: float
    end: float
    chance: float

    def moved(self, seconds: float) -> "Word":
        return self._replace(start=self.start + seconds, end=self.end + seconds)


def words_of(tokens: Sequence[Token], tokenizer: Tokenizer) -> list[Word]:
    if not tokens:
        return []
    seconds = STEP_SECONDS * _peaks(np.stack([token.attention for token in tokens]))
    length = STEP_SECONDS * (len(tokens[0].attention) - 1)
    numbers, words = [token.number for token in tokens], []
    for text, own in _grouped(numbers, tokenizer):
        # Punctuation is not spoken, and its attention lies on the next sentence.
        said = [n for n in own if _SPOKEN.search(tokenizer.decode([numbers[n]]))] or [own[0]]
        start, end = seconds[said[0]] - _BEFORE_SECONDS, seconds[said[-1]] + _AFTER_SECONDS
        chance = mean_chance([tokens[n] for n in said])
        words.append(Word(text, max(0.0, float(start)), min(length, float(end)), chance))
    return words


def mean_chance(tokens: Sequence[Token]) -> float:
    """The geometric mean."""
    return float(np.exp(np.mean([np.log(token.chance) for token in tokens])))


def believable(words: Sequence[Word], least_chance: float) -> list[Word]:
    """Leave out remarks such as "(dramatic music)", and utterances of which the model is unsure.

    A rare word has a low chance even when it is heard well, so a word that is kept gets the mean
    of its own chance and that of its utterance.
    """
    lines = "\n".join(word.text for word in words)
    text = _REMARK.sub(lambda remark: "\n" * remark[0].count("\n"), lines)
    spoken = [w for w, left in zip(words, text.split("\n"), strict=False) if _SPOKEN.search(left)]
    kept = []
    for own in utterances(spoken):
        mean = float(np.mean([word.chance for word in own]))
        is_crammed = len(own) - 1 > _MOST_WORDS_A_SECOND * (own[-1].start - own[0].start) + 1
        needed = max(least_chance, _LONE_WORD_FROM) if len(own) == 1 else least_chance
        if mean >= needed and not is_crammed:
            kept += [word._replace(chance=(word.chance + mean) / 2) for word in own]
    return kept


def utterances(words: Sequence[Word]) -> list[list[Word]]:
    """The runs of words between pauses."""
    runs: list[list[Word]] = []
    for word in words:
        if not runs or word.start - runs[-1][-1].end > _PAUSE_SECONDS:
            runs.append([])
        runs[-1].append(word)
    return runs


def _grouped(numbers: list[int], tokenizer: Tokenizer) -> Iterator[tuple[str, range]]:
    """A word ends before a space. In a script that has none, it ends with any whole character."""
    first = 0
    for end in range(1, len(numbers) + 1):
        text, following = (
            tokenizer.decode(n) for n in (numbers[first:end], numbers[end : end + 1])
        )
        if end == len(numbers) or following.startswith(" ") or _ENDS_UNSPACED.search(text):
            if text.strip():
                yield " ".join(text.split()), range(first, end)
            first = end


def _peaks(attention: Array) -> Array:
    """For each token a step of the sound, in order, so that their attention is greatest in sum.

    Unlike time warping, this gives a pause to neither of the words around it.
    """
    half, steps = len(_SMOOTHING) // 2, attention.shape[1]
    totals = np.stack([np.convolve(row, _SMOOTHING)[half : half + steps] for row in attention])
    for token in range(1, len(totals)):
        totals[token] += np.maximum.accumulate(totals[token - 1])
    peaks = [steps - 1]
    for row in totals[::-1]:
        peaks.append(int(row[: peaks[-1] + 1].argmax()))
    return np.array(peaks[:0:-1])
