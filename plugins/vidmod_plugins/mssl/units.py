"""Averaging frames into units."""

import numpy as np

from vidmod_core import Array, Embeddings
from vidmod_plugins.kit.stretches import slots


def by_time(rows: Embeddings, seconds: float) -> Embeddings:
    """Average the frames in each span of this length. A span without frames gives no row."""
    return _averaged(rows, slots(rows.starts, seconds))


def at_most(rows: Embeddings, count: int) -> Embeddings:
    """Average the rows down to `count`, in equal groups. No group is empty, and no row is lost."""
    return (
        rows if len(rows) <= count else _averaged(rows, np.arange(len(rows)) * count // len(rows))
    )


def _averaged(rows: Embeddings, groups: Array) -> Embeddings:
    firsts = np.unique(groups, return_index=True)[1]
    sums = np.add.reduceat(rows.vectors, firsts)
    means = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
    return Embeddings.spanning(means, rows.starts[firsts], np.maximum.reduceat(rows.ends, firsts))
