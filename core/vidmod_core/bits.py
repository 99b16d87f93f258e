"""Arithmetic on binary rows, whose bits are packed eight to a byte."""

import numpy as np

from vidmod_core.records import Array


def signs(bits: Array) -> Array:
    """Unpack (N, D / 8) uint8 into (N, D) float32, with +1 for a set bit and -1 for a clear one.

    The inner product of two such rows is D minus twice their Hamming distance.
    """
    return np.asarray(np.unpackbits(bits, axis=1) * np.float32(2) - 1)
