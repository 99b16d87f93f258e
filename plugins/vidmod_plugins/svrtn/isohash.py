"""IsoHash (Kong and Li 2012): principal axes, rotated until every bit has the same variance."""

from functools import cache

import numpy as np

from vidmod_core import Array

_TOLERANCE = 0.01
_MOST_ROUNDS = 2000
_SAMPLES_PER_BIT = 4


@cache
def random_axes(dimension: int, bits: int) -> Array:
    """Make (dimension, bits) axes, as orthogonal as that shape allows and the same everywhere."""
    # Stores depend on these values, and NumPy promises the same ones only for RandomState.
    noise = np.random.RandomState(0).standard_normal(sorted((dimension, bits), reverse=True))
    axes, triangle = np.linalg.qr(noise)
    axes *= np.sign(np.diag(triangle))
    return np.asarray(axes if dimension >= bits else axes.T)


def rotation(variances: Array) -> Array:
    """Find R such that R diag(variances) R' has a constant diagonal, by lift and projection.

    `variances` must be in descending order.
    """
    level, turn = variances.mean(), random_axes(len(variances), len(variances))
    for _ in range(_MOST_ROUNDS):
        lifted = (turn * variances) @ turn.T
        if np.abs(np.diag(lifted) - level).max() <= _TOLERANCE * level:
            break
        np.fill_diagonal(lifted, level)
        turn = np.linalg.eigh(lifted)[1][:, ::-1]
    return turn


def can_fit(samples: int, bits: int) -> bool:
    return samples >= _SAMPLES_PER_BIT * bits


def hash_axes(centred: Array, bits: int) -> Array:
    """Fit (dimension, bits) axes, so that a vector's code is `centred @ axes > 0`.

    If there are too few samples to fit them, the axes are random.
    """
    count, dimension = centred.shape
    if bits > dimension or not can_fit(count, bits):
        return random_axes(dimension, bits)
    variances, axes = np.linalg.eigh(np.cov(centred.T))
    return np.asarray(axes[:, ::-1][:, :bits] @ rotation(variances[::-1][:bits]).T)
