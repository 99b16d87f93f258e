"""Spectra on a scale of octaves, where a change of pitch is a shift along the bins."""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Array, DeploymentError

SPECTRA_PER_SECOND = 32
FRAMES_PER_SECOND = 16  # of the relief
BINS, BINS_PER_OCTAVE, LOWEST_HZ = 192, 36, 90.0

_WINDOW_SECONDS = 0.128
_PARTS = 1024  # Fourier parts, which reach up to 4 kHz
_SURROUNDING_BINS = 5.0
_VALLEY = 0.3  # Noise fills the valleys first, so they are cut off at this share of the mean.
_RANGE = 1e-5  # A bin with less than this share of the spectrum's mean power counts as empty,
SILENCE = 1e-11  # and so does one below this, which is the rounding noise of 16-bit samples.
_LEAST_CONTRAST = 0.2  # Flat parts of a spectrum are not amplified beyond this.


def window_of(rate_hz: int) -> int:
    """The samples in one spectrum."""
    if rate_hz % 8000:
        raise DeploymentError(f"the fingerprint needs a multiple of 8000 as rate_hz, not {rate_hz}")
    return round(_WINDOW_SECONDS * rate_hz)


def power(samples: Array, rate_hz: int) -> Array:
    """(T, BINS) for whole seconds of samples, with half a window more on either side."""
    taper, hop = _taper(window_of(rate_hz)), rate_hz // SPECTRA_PER_SECOND
    pieces = sliding_window_view(samples[:-1], len(taper))[::hop] * taper
    parts = cv2.dft(pieces, flags=cv2.DFT_ROWS)[:, :_PARTS]
    parts *= parts
    # Each second gets its own product, so that rounding does not depend on how many came at once.
    return np.asarray(parts.reshape(-1, SPECTRA_PER_SECOND, _PARTS) @ _bank()).reshape(-1, BINS)


def relief(spectra: Array) -> Array:
    """How far each bin stands out from those around it, in units of the contrast nearby.

    This leaves out loudness and tone colour, so a pause in a loud voice counts as much as a word.
    """
    floor = _RANGE * spectra.mean(axis=1, keepdims=True) + SILENCE
    levels = np.log(spectra + _VALLEY * blurred(spectra, 0, _SURROUNDING_BINS) + floor)
    heights = levels - blurred(levels, 0, _SURROUNDING_BINS)
    heights /= np.sqrt(blurred(heights * heights, 2, 12) + _LEAST_CONTRAST**2)
    return np.ascontiguousarray(blurred(heights, 0.7, 0)[::2])


def blurred(table: Array, rows: float, bins: float) -> Array:
    """A Gaussian blur with these standard deviations, which reaches 2.5 times as far."""
    return cv2.sepFilter2D(table, -1, _bell(bins), _bell(rows))


@cache
def _bell(deviation: float) -> Array:
    return cv2.getGaussianKernel(2 * round(2.5 * deviation) + 1, deviation, cv2.CV_32F)


@cache
def _taper(window: int) -> Array:
    return np.asarray(np.hanning(window) * 4 / window, np.float32)


@cache
def _bank() -> Array:
    """The triangles that gather squared parts into bins. OpenCV gives two for each frequency."""
    step_hz = 1 / _WINDOW_SECONDS
    part_hz = (np.arange(_PARTS) + 1) // 2 * step_hz
    centres = LOWEST_HZ * 2 ** (np.arange(BINS) / BINS_PER_OCTAVE)
    widths = np.maximum(centres * (2 ** (1 / BINS_PER_OCTAVE) - 1), step_hz)
    bank = np.maximum(0, 1 - np.abs(part_hz[:, None] - centres) / widths)
    return np.asarray(2 * bank / bank.sum(axis=0), np.float32)
