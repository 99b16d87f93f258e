"""The clearest peaks of a relief, each with a hash of its surroundings.

The surroundings are measured from the peak, so neither pitch nor the place of a cut changes them.
They are blurred more the further they lie from it in time, so tempo changes them little.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Array
from vidmod_plugins.fingerprint.spectrum import FRAMES_PER_SECOND, blurred

HASH_BYTES = 63  # One more byte holds the peak's bin.
_LOWEST_BIN, _HIGHEST_BIN = 20, 170  # 130 to 2400 Hz, which most codecs and loudspeakers keep
_STEPS_PER_BIN = 255 / (_HIGHEST_BIN - _LOWEST_BIN + 1)
_LEAST_HEIGHT = 0.05
_LASTING = 0.7  # This share of what lasts is left out, or a hum would win every second.
_RIVAL_FRAMES = FRAMES_PER_SECOND  # A peak competes with those that are this near.

_TAP_SECONDS = np.array([-1.3, -0.8, -0.45, -0.2, 0, 0.2, 0.45, 0.8, 1.3])
_REACH_FRAMES, _REACH_BINS = 2 * FRAMES_PER_SECOND, 72


@dataclass(frozen=True)
class Peaks:
    """They are in order of time."""

    frames: Array
    bins: Array  # with fractions
    rates: Array  # A peak is kept if more than this many are wanted in a second.

    def __getitem__(self, chosen: Array) -> "Peaks":
        return Peaks(self.frames[chosen], self.bins[chosen], self.rates[chosen])


def peaks_of(relief: Array) -> Peaks:
    """Each is the top of a note or a vowel. Blurring in time flattens noise and gliding voices."""
    heights = blurred(relief, 2, 0.8) - _LASTING * blurred(relief, 8, 0.8)
    is_top = heights == cv2.dilate(heights, np.ones((9, 7), np.uint8))
    frames, bins = np.nonzero((is_top & (heights > _LEAST_HEIGHT))[:, _LOWEST_BIN:_HIGHEST_BIN])
    bins = bins + _LOWEST_BIN
    below, top, above = (heights[frames, bins + step] for step in (-1, 0, 1))
    fractions = 0.5 * (below - above) / (below - 2 * top + above - 1e-9)
    firsts = frames.searchsorted(frames - _RIVAL_FRAMES)
    ends = frames.searchsorted(frames + _RIVAL_FRAMES, "right")
    rivals = firsts[:, None] + np.arange((ends - firsts).max(initial=0))
    is_higher = (rivals < ends[:, None]) & (top.take(rivals, mode="clip") > top[:, None])
    rates = is_higher.sum(axis=1) * FRAMES_PER_SECOND / (2 * _RIVAL_FRAMES)
    return Peaks(frames, bins + fractions, rates)


def surroundings(relief: Array, peaks: Peaks) -> Array:
    """(N, D) float32. The relief must reach two seconds to either side of every peak."""
    padded = np.pad(relief, ((0, 0), (_REACH_BINS, _REACH_BINS + 1)))
    views = sliding_window_view(padded, (2 * _REACH_FRAMES + 1, 2 * _REACH_BINS + 2))
    whole, fractions = np.divmod(peaks.bins, 1)
    taps = _taps() @ views[peaks.frames - _REACH_FRAMES, whole.astype(int)]
    between = taps[..., :-1] + np.diff(taps) * fractions.astype(np.float32)[:, None, None]
    return np.asarray(between.reshape(len(taps), len(_TAP_SECONDS) * (2 * _REACH_BINS + 1)))


def hashed(relief: Array, peaks: Peaks) -> Array:
    """(N, 64) bytes: on which side of 504 planes the surroundings lie, and then the bin."""
    # Whole numbers add up exactly, in whichever order a machine adds them.
    patches = np.rint(64 * surroundings(relief, peaks))
    bits = np.packbits(patches @ _planes(patches.shape[1]) > 0, axis=1)
    steps = np.rint((peaks.bins - _LOWEST_BIN + 0.5) * _STEPS_PER_BIN).astype(np.uint8)
    return np.column_stack([bits, steps])


def bins_of(hashes: Array) -> Array:
    """The bin of each hash's peak, to within a third of one."""
    return np.asarray(hashes[:, HASH_BYTES] / _STEPS_PER_BIN + _LOWEST_BIN - 0.5)


@cache
def _taps() -> Array:
    """(taps, frames): the weights of the frames around a peak."""
    seconds = np.arange(-_REACH_FRAMES, _REACH_FRAMES + 1) / FRAMES_PER_SECOND
    widths = np.hypot(0.07, 0.25 * _TAP_SECONDS)[:, None]
    bells = np.exp(-0.5 * ((seconds - _TAP_SECONDS[:, None]) / widths) ** 2)
    areas = bells.sum(axis=1, keepdims=True)
    means = bells / areas
    # What all taps share is played down, since a chord alone is common to many pieces.
    return np.asarray((means - 0.85 * means.mean(axis=0)) * np.sqrt(areas), np.float32)


@cache
def _planes(width: int) -> Array:
    """Random signs. They come from a hash function, since NumPy's generators may change."""
    noise = hashlib.shake_128(b"vidmod fingerprint").digest(width * HASH_BYTES)
    bits = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(width, -1)
    return bits * np.float32(2) - 1
