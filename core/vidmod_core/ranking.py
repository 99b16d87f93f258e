"""Measures of how well a search ranks its hits.

`right` is a (queries, ranks) bool array that says which of each query's hits, best first, are
correct.
"""

import numpy as np

from vidmod_core.records import Array


def recall_at(right: Array, top: int) -> float:
    """Return R@k, the share of queries that have a correct hit among their first `top`."""
    return float(right[:, :top].any(axis=1).mean())


def mean_average_precision_at(right: Array, top: int) -> float:
    """Return mAP@k, the mean over queries of the average precision in their first `top` hits.

    A query that has no correct hit among those counts as 0.
    """
    right = right[:, :top]
    precisions = right.cumsum(axis=1) / np.arange(1, right.shape[1] + 1)
    return float(((precisions * right).sum(axis=1) / right.sum(axis=1).clip(1)).mean())


def ranked(scores: Array, is_right: Array) -> Array:
    """Build `right` from (queries, items) scores and from which of those pairs are correct."""
    return np.take_along_axis(is_right, np.argsort(-scores, axis=1, kind="stable"), axis=1)
