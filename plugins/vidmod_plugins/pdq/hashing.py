"""PDQ, as ThreatExchange's pdq/README.md gives it. Every step is linear, so each is a matrix."""

from functools import lru_cache

import numpy as np

from vidmod_core import Array

_SIDE, _KEPT = 64, 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FREQUENCIES = np.arange(1, _KEPT + 1)
_DCT = np.sqrt(2 / _SIDE) * np.cos(np.pi / _SIDE * np.outer(_FREQUENCIES, np.arange(_SIDE) + 0.5))
_MIRRORING = (-1.0) ** _FREQUENCIES


def shrunk(image: Array, *, centred: bool = False) -> Array:
    """(64, 64) luma of an RGB or grey picture.

    Meta's blur leans by a pixel when its window is even. That is nothing in a full-size frame, so
    a frame that was scaled down first is closer to Meta's if the blur is `centred`.
    """
    luma = image.astype(np.float32) @ _LUMA if image.ndim == 3 else image.astype(np.float32)
    down, across = (_shrinking(length, centred) for length in luma.shape)
    return np.asarray(down @ luma @ across.T)


def quality(small: Array) -> int:
    steps = (np.abs(np.trunc(np.diff(small, axis=axis) * 100 / 255)).sum() for axis in (0, 1))
    return min(100, int(sum(steps)) // 90)


def spectrum(small: Array) -> Array:
    return np.asarray(_DCT @ small @ _DCT.T)


def orientations(coefficients: Array) -> Array:
    """(8, 16, 16): the spectra of the picture in every turn and mirror, the plain one first."""
    signs = [np.outer(down, across) for down in (1, _MIRRORING) for across in (1, _MIRRORING)]
    return np.array([turned * sign for turned in (coefficients, coefficients.T) for sign in signs])


def packed(spectra: Array) -> Array:
    """(N, 32) uint8, in the order of the hex digits: bit 255 first."""
    values = spectra.reshape(len(spectra), -1)
    medians = np.partition(values, 127, axis=1)[:, 127, None]
    return np.packbits((values > medians)[:, ::-1], axis=1)


@lru_cache(maxsize=16)
def _shrinking(length: int, centred: bool) -> Array:
    """(64, length): two box blurs, and then a sample from the middle of each 64th."""
    places, middles = np.arange(length), (np.arange(_SIDE)[:, None] + 0.5) * length / _SIDE
    if centred:
        weights = (1 - np.abs(places + 0.5 - middles) / max(1, length / 128)).clip(0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
    window = -(-length // 128)
    offsets = places - places[:, None]
    box = ((offsets <= window // 2) & (offsets > window // 2 - window)).astype(np.float32)
    box /= box.sum(axis=1, keepdims=True)
    return np.asarray(box[middles[:, 0].astype(int)] @ box)
