"""IsoHash (Kong and Li 2012): principal axes, rotated until every bit has the same variance."""

from functools import cache

import numpy as np

from vidmod_core import Array

_TOLERANCE = 0.01
_MOST_ROUNDS = 2000
_SAMPLES_PER_BIT = 4


@cache
def random_axes(dimension: int, bits: int) -> Array:
    """(dimension, bits), as orthogonal as the shape allows, and the same on every machine."""
    # Stores depend on these values, and only the legacy generator's stream is frozen.
    noise = np.random.RandomState(0).standard_normal(sorted((dimension, bits), reverse=True))
    axes, triangle = np.linalg.qr(noise)
    axes *= np.sign(np.diag(triangle))
    return np.asarray(axes if dimension >= bits else axes.T)


def rotation(variances: Array) -> Array:
    """Lift and projection: R such that R diag(variances) R' has a level diagonal.

    `variances` descend.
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
    """(dimension, bits): a vector's code is `centred @ axes > 0`. Random, given too few samples."""
    count, dimension = centred.shape
    if bits > dimension or not can_fit(count, bits):
        return random_axes(dimension, bits)
    variances, axes = np.linalg.eigh(np.cov(centred.T))
    return np.asarray(axes[:, ::-1][:, :bits] @ rotation(variances[::-1][:bits]).T)
