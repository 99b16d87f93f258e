"""Mixing a stream's channels down to one, and to further ones where that would lose something."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise

import numpy as np

from vidmod_core import Array
from vidmod_plugins.pyav.sound.peaks import Spectra
from vidmod_plugins.pyav.sound.records import Block

MOST_FURTHER_MIXES = 7
_HOLD_SECONDS = 8.0  # for which a further mix goes on after it last held something new
# The power of the channels' sum, over the sum of their powers. It is 1 if they are unrelated.
_CANCELS_BELOW, _RECOVERS_FROM = 0.25, 1.0
# These are correlations with the main mix.
_SAME_FROM, _BURIED_BELOW = 0.9, 0.45
# The share of its peaks that the main mix must lack. Ordinary stereo music stays under both.
_NEW_IN_A_MIX, _NEW_IN_A_BURIED_CHANNEL = 0.62, 0.25
_FAINTEST = 1e-4  # the power of a mix that can be heard, over that of the loudest channel
_SILENT = 1e-9
_ALL_PAIRS_UP_TO = 8  # channels


@dataclass
class _Further:
    choice: int  # its row of `_choices`
    until_seconds: float


class Mixer:
    """The main mix is the mean of the channels, with some inverted where they would cancel.

    A further mix is one channel, the difference of two, or the plain mean. Each keeps a place,
    numbered from 1, for as long as it holds something that the main mix lacks.
    """

    def __init__(self) -> None:
        self._main = np.ones(0, np.float32)
        self._further: dict[int, _Further] = {}

    def mix(self, block: Block) -> dict[int, Array]:
        """The samples of each mix, by its place. The main mix has place 0."""
        channels = block.channels
        if len(channels) != len(self._main):
            self._main, self._further = _choices(len(channels))[0], {}
        if len(channels) == 1:
            return {0: channels[0]}
        products = _mean_products(channels)
        self._main = self._main_mix(products)
        self._choose_further(block, _promising(self._main, products))
        choices = _choices(len(channels))
        further = {place: choices[one.choice] for place, one in self._further.items()}
        return {place: mix @ channels for place, mix in ({0: self._main} | further).items()}

    def _main_mix(self, products: Array) -> Array:
        plain, is_inverted = _choices(len(products))[0], self._main.min() < 0
        if products.sum() >= (_RECOVERS_FROM if is_inverted else _CANCELS_BELOW) * products.trace():
            return np.asarray(plain)
        signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1).astype(np.float32)
        return np.asarray(plain * signs * signs[0])

    def _choose_further(self, block: Block, promising: dict[int, float]) -> None:
        spectra, choices = Spectra(block), _choices(len(block.channels))

        def news(row: int, taken: list[Array]) -> int:
            return spectra.count_lacking(choices[row], taken, promising[row])

        until = block.end_seconds + _HOLD_SECONDS
        for place, one in list(self._further.items()):
            if one.choice in promising and news(one.choice, [self._main]):
                one.until_seconds = until
            elif one.until_seconds <= block.seconds:
                del self._further[place]
        rows = list(promising)
        while rows and len(self._further) < MOST_FURTHER_MIXES:
            taken = [self._main, *(choices[one.choice] for one in self._further.values())]
            counts = {row: count for row in rows if (count := news(row, taken))}
            if rows := sorted(counts, key=counts.__getitem__):
                place = min(set(range(1, MOST_FURTHER_MIXES + 1)) - self._further.keys())
                self._further[place] = _Further(rows.pop(), until)


@cache
def _choices(count: int) -> Array:
    """(K, C) weights: the mean, then each channel, then differences of two."""
    alone = np.eye(count, dtype=np.float32)
    pairs = combinations(alone, 2) if count <= _ALL_PAIRS_UP_TO else pairwise(alone)
    return np.array([alone.mean(axis=0), *alone, *((one - other) / 2 for one, other in pairs)])


def _mean_products(channels: Array) -> Array:
    """(C, C), without any constant offset, which cannot be heard."""
    count = channels.shape[1]
    means = channels @ np.full(count, 1 / count, np.float32)
    sums = np.array([channels @ channel for channel in channels])
    return np.asarray(sums / count - np.outer(means, means))


def _promising(main: Array, products: Array) -> dict[int, float]:
    """The choices that are loud enough, and unlike enough the main mix, to be looked into.

    Each comes with the share of its peaks that must be new.
    """
    choices = _choices(len(main))
    powers, shared = ((choices @ products) * choices).sum(axis=1), choices @ products @ main
    alike = np.abs(shared) / np.sqrt((powers * (main @ products @ main)).clip(_SILENT**2))
    is_audible = powers > max(_FAINTEST * products.max(), _SILENT)
    is_buried = (np.count_nonzero(choices, axis=1) == 1) & (alike < _BURIED_BELOW)
    return {
        int(row): _NEW_IN_A_BURIED_CHANNEL if is_buried[row] else _NEW_IN_A_MIX
        for row in np.flatnonzero(is_audible & (alike < _SAME_FROM))
    }
