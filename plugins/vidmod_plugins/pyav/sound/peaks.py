"""Telling whether one mix of a block's channels holds notes or speech that other mixes lack.

Ordinary stereo has the same notes in the difference of its channels as in their sum, and noise has
none that last. So what counts is the lasting peaks of a mix's spectrum that the others do not show.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidmod_core import Array
from vidmod_plugins.pyav.sound.records import Block

_RATE_HZ = 8000  # roughly, since whole numbers of samples are added up
_FRAME = 512
_BINS = slice(8, 200)  # from about 125 to 3100 Hz
_BAND = 16  # bins, whose mean level a peak must stand above
_TAPER = np.hanning(_FRAME).astype(np.float32)
_PEAK_DB, _SHOWN_DB = 9.0, 5.0
_RANGE_DB = 60.0  # below a spectrum's loudest bin, from where all is flat
_FEWEST_PITCHES = 10  # A hum has fewer.


class Spectra:
    """Of the mixes of one block. A mix is a weight for each channel."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._heights: dict[bytes, Array] = {}

    def count_lacking(self, mix: Array, others: Sequence[Array], least_share: float) -> int:
        """How many of its peaks the others lack, or 0 if that is less than this share of them."""
        heights = self._heights_of(mix)
        inner = heights[:, 1:-1]
        is_peak = (inner > _PEAK_DB) & (inner >= heights[:, :-2]) & (inner >= heights[:, 2:])
        frames, bins = np.divmod(np.flatnonzero(is_peak), inner.shape[1])
        if len(np.unique(bins // 2)) < _FEWEST_PITCHES:
            return 0
        is_lacking = np.ones(len(bins), bool)
        for other in others:
            is_lacking &= self._heights_of(other)[frames, bins + 1] < _SHOWN_DB
        return int(is_lacking.sum()) if is_lacking.mean() >= least_share else 0

    @cached_property
    def _of_channels(self) -> Array:
        """(C, frames, bins) complex."""
        channels, step = self._block.channels, max(1, round(self._block.rate_hz / _RATE_HZ))
        count = channels.shape[1] // (step * _FRAME) * step * _FRAME
        slow = channels[:, :count].reshape(len(channels), -1, step) @ np.ones(step, np.float32)
        frames = slow.reshape(len(channels), -1, _FRAME) * _TAPER
        return np.ascontiguousarray(np.fft.rfft(frames)[..., _BINS], np.complex64)

    def _heights_of(self, mix: Array) -> Array:
        """(frames, bins): the decibels by which a bin stands above its band for two frames."""
        if (key := mix.tobytes()) not in self._heights:
            _, frames, bins = self._of_channels.shape
            spectrum = np.tensordot(mix, self._of_channels.view(np.float32), 1).view(np.complex64)
            sizes = np.abs(spectrum)
            floor = max(sizes.max(initial=0) * 10 ** (-_RANGE_DB / 20), 1e-9)
            levels = 20 * np.log10(sizes + floor).reshape(frames, bins // _BAND, _BAND)
            means = levels @ np.full((_BAND, 1), 1 / _BAND, np.float32)
            heights = (levels - means).reshape(frames, bins)
            self._heights[key] = np.minimum(heights[1:], heights[:-1])
        return self._heights[key]
