"""Telling the sounds that belong to nobody: silence, tones, beeps and bare noise."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Array
from vidmod_plugins.fingerprint.spectrum import BINS, SILENCE, SPECTRA_PER_SECOND, blurred

REACH_SECONDS = 2  # A second is judged together with this many on either side.
_STEPS_PER_SECOND = 4
_LEAST_LUMPINESS = 0.075  # Generated noise has about 0.04, and recordings 0.1 or more.
_LEAST_VARIETY = 0.03  # Beeps have under 0.02, and recordings 0.1 or more.
_LEAST_ACCOMPANIMENT = 0.3  # A sweep or a siren has none, and recordings nearly 1.
_FAINT = 1e-4  # Power that is this share of the loudest may be what a codec made of that.
_TONE_BINS = 18  # how far a tone may glide in one step


def are_plain(spectra: Array) -> Array:
    """For each second of these power spectra, except for REACH_SECONDS at either end."""
    steps = spectra.reshape(-1, SPECTRA_PER_SECOND // _STEPS_PER_SECOND, BINS).mean(axis=1)
    return np.asarray(
        (_lumpiness(steps) < _LEAST_LUMPINESS)
        | (_variety(steps) < _LEAST_VARIETY)
        | (_accompaniment(steps) < _LEAST_ACCOMPANIMENT)
    )


def _lumpiness(steps: Array) -> Array:
    """How far the mean spectrum is from a smooth curve. Generated noise has no resonances."""
    levels = blurred(np.log(_around(steps).mean(axis=-1) + SILENCE), 0, 2)
    return np.asarray(np.median(np.abs(levels - levels @ _curves()), axis=1))


def _variety(steps: Array) -> Array:
    """The share of the peaks that two patterns leave unexplained, however they take turns."""
    floor = _FAINT * steps.max(axis=1, keepdims=True) + SILENCE
    peaks = np.maximum(0, np.log((steps + floor) / (blurred(steps, 0, 5) + floor)))
    near = np.ascontiguousarray(_around(peaks))
    shares = np.linalg.eigvalsh(near.transpose(0, 2, 1) @ near)
    return np.asarray(shares[:, :-2].sum(axis=1) / (shares.sum(axis=1) + 1e-3))


def _accompaniment(steps: Array) -> Array:
    """The share of the sounding steps that have more than a single tone, which may glide."""
    is_apart = np.abs(np.arange(BINS) - steps.argmax(axis=1)[:, None]) > _TONE_BINS
    totals = steps.sum(axis=1)
    is_sounding = totals > BINS * SILENCE
    has_more = is_sounding & ((steps * is_apart).sum(axis=1) > _FAINT * totals)
    return np.asarray(_around(has_more).sum(axis=1) / (_around(is_sounding).sum(axis=1) + 1))


def _around(steps: Array) -> Array:
    """For each second that is judged, the steps that it is judged by, along a new last axis."""
    count = (2 * REACH_SECONDS + 1) * _STEPS_PER_SECOND
    return sliding_window_view(steps, count, axis=0)[::_STEPS_PER_SECOND]


@cache
def _curves() -> Array:
    """The projection of a spectrum onto the polynomials of the sixth degree."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, BINS), 7))[0]
    return np.asarray(basis @ basis.T)
