"""The PDQ hash, as ThreatExchange's pdq/README.md describes it.

Blurring, shrinking and the cosine transform are linear, so each is done with a matrix.
"""

from functools import lru_cache

import numpy as np

from vidmod_core import Array

SIDE, _KEPT = 64, 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FREQUENCIES = np.arange(1, _KEPT + 1)
_DCT = np.sqrt(2 / SIDE) * np.cos(np.pi / SIDE * np.outer(_FREQUENCIES, np.arange(SIDE) + 0.5))
_MIRRORING = (-1.0) ** _FREQUENCIES
_SIGNS = np.ones(_KEPT), _MIRRORING
_FLIPS = np.array([np.outer(down, across) for down in _SIGNS for across in _SIGNS])


def shrunk(image: Array, *, centred: bool = False) -> Array:
    """Shrink an RGB or grey picture to (64, 64) brightness values.

    Meta's blur is off centre by a pixel when its window has an even width. That hardly matters in a
    full-size frame, but it does in one that was scaled down first. The hash of such a frame is
    closer to Meta's if the blur is `centred`.
    """
    luma = image.astype(np.float32) @ _LUMA if image.ndim == 3 else image.astype(np.float32)
    down, across = (_shrinking(length, centred) for length in luma.shape)
    return np.asarray(down @ luma @ across.T)


def quality(smalls: Array) -> Array:
    """Rate the detail in each of (..., 64, 64) shrunk pictures, from 0 to 100."""
    down, across = (
        np.abs(np.trunc(np.diff(smalls, axis=axis) * 100 / 255)).sum(axis=(-2, -1))
        for axis in (-2, -1)
    )
    return np.asarray(np.minimum(100, (down + across) // 90))


def spectrum(smalls: Array) -> Array:
    """Take the (..., 16, 16) lowest frequencies of (..., 64, 64) shrunk pictures."""
    return np.asarray(_DCT @ smalls @ _DCT.T)


def orientations(spectra: Array) -> Array:
    """Give (..., 8, 16, 16) spectra: each picture in every turn and mirror, the plain one first."""
    plain = spectra[..., None, :, :]
    return np.concatenate([plain * _FLIPS, plain.swapaxes(-2, -1) * _FLIPS], axis=-3)


def packed(spectra: Array) -> Array:
    """Turn spectra into (N, 32) uint8 hashes, in the order of PDQ's hex digits: bit 255 first."""
    values = spectra.reshape(len(spectra), -1)
    medians = np.partition(values, 127, axis=1)[:, 127, None]
    return np.packbits((values > medians)[:, ::-1], axis=1)


@lru_cache(maxsize=16)
def _shrinking(length: int, centred: bool) -> Array:
    """Build the (64, length) matrix that box-blurs twice and samples the middle of each 64th."""
    places, middles = np.arange(length), (np.arange(SIDE)[:, None] + 0.5) * length / SIDE
    if centred:
        weights = (1 - np.abs(places + 0.5 - middles) / max(1, length / 128)).clip(0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
    window = -(-length // 128)
    offsets = places - places[:, None]
    box = ((offsets <= window // 2) & (offsets > window // 2 - window)).astype(np.float32)
    box /= box.sum(axis=1, keepdims=True)
    return np.asarray(box[middles[:, 0].astype(int)] @ box)
