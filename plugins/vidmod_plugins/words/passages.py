"""Putting rows together as a person would read them: lines into blocks, and words into speech."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from vidmod_core import Array, Detections, Region, Sighting
from vidmod_plugins.words.patterns import MOST_CHARACTERS
from vidmod_plugins.words.searching import Hit

_PAUSE_SECONDS = 3.0  # A longer silence ends a phrase.
_CARRIED_CHARACTERS = 3 * MOST_CHARACTERS  # A spoken number is longer than its digits.
# How far apart the lines of a block, and the words of a line, may be, in heights of a line.
_LINES_APART, _WORDS_APART = 1.0, 1.5
_QUOTED_CHARACTERS, _QUOTED_BEFORE = 200, 40
_GUESS_WEIGHT = 0.9


class Passage:
    """Rows in the order in which they are read. The first `known` were searched before."""

    def __init__(self, rows: Detections, known: int = 0) -> None:
        self.rows, self.known = rows, known
        texts = [unicodedata.normalize("NFC", text) for text in rows.texts]
        self.text = " ".join(texts)
        self._offsets = [0, *accumulate(len(text) + 1 for text in texts)]

    def sightings(self, hits: list[Hit]) -> Iterator[Sighting]:
        for hit in hits:
            first, last = (bisect_right(self._offsets, at) - 1 for at in (hit.first, hit.last))
            if last < self.known:
                continue
            rows = self.rows[first : last + 1]
            start, end = self._offsets[first], self._offsets[last + 1] - 1
            if end - start > _QUOTED_CHARACTERS:
                start = max(start, hit.first - _QUOTED_BEFORE)
            corners = *rows.regions[:, :2].min(axis=0), *rows.regions[:, 2:].max(axis=0)
            yield Sighting(
                score=float(rows.scores.mean()) * (_GUESS_WEIGHT if hit.is_guess else 1.0),
                start=float(rows.starts.min()),
                end=float(rows.ends.max()),
                region=Region(*map(float, corners)),
                text=self.text[start : min(end, start + _QUOTED_CHARACTERS)],
            )


class Passages:
    """Cuts the rows of one track into passages.

    A row with a region is a line in a frame. One without is a word that follows the one before.
    """

    def __init__(self) -> None:
        self._carried = Detections.of([], [], [])  # the last words of the windows before

    def of(self, rows: Detections) -> Iterator[Passage]:
        lines, words = rows[~rows.is_whole], rows[rows.is_whole]
        for frame in _split(lines, np.diff(lines.starts) > 0):
            for block in _blocks(frame.regions):
                yield Passage(frame[block])
        if len(words):
            known, words = len(self._carried), Detections.join([self._carried, words])
            for phrase in _split(words, words.starts[1:] - words.ends[:-1] > _PAUSE_SECONDS):
                yield Passage(phrase, known)
                known = max(0, known - len(phrase))
            from_end = np.cumsum([len(text) + 1 for text in words.texts[::-1]])[::-1]
            self._carried = words[from_end <= _CARRIED_CHARACTERS]


def _split(rows: Detections, is_cut: Array) -> list[Detections]:
    parts = np.split(np.arange(len(rows)), 1 + np.flatnonzero(is_cut))
    return [rows[part] for part in parts if len(part)]


def _blocks(boxes: Array) -> Iterator[Array]:
    """Yield the numbers of the boxes of each group of neighbours, in the order of reading."""
    left, top, right, bottom = boxes.T
    is_free = np.ones(len(boxes), bool)
    while is_free.any():
        block = [int(is_free.argmax())]
        is_free[block] = False
        for one in block:  # The block grows as it is read.
            across = np.maximum(left - right[one], left[one] - right)
            down = np.maximum(top - bottom[one], top[one] - bottom)
            height = np.minimum(bottom - top, bottom[one] - top[one])
            is_near = is_free & (across <= _WORDS_APART * height) & (down <= _LINES_APART * height)
            is_free &= ~is_near
            block += np.flatnonzero(is_near).tolist()
        yield _in_reading_order(boxes, block)


def _in_reading_order(boxes: Array, block: list[int]) -> Array:
    lines: list[list[int]] = []
    for one in sorted(block, key=lambda number: boxes[number, 1] + boxes[number, 3]):
        if lines and _is_beside(boxes[one], boxes[lines[-1][-1]]):
            lines[-1].append(one)
        else:
            lines.append([one])
    return np.array([one for line in lines for one in sorted(line, key=lambda n: boxes[n, 0])])


def _is_beside(one: Array, other: Array) -> bool:
    """The boxes of two tilted lines overlap in height too, but they also do in width."""
    shared = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
    smaller = np.minimum(one[2:] - one[:2], other[2:] - other[:2])
    return bool(shared[0] < smaller[0] / 2 and shared[1] > smaller[1] / 3)
