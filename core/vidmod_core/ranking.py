"""Figures of a search. `right` is (queries, ranks) bool: which hits, best first, are right."""

import numpy as np

from vidmod_core.records import Array


def recall_at(right: Array, top: int) -> float:
    """R@k: the share of queries with a right hit among their first `top`."""
    return float(right[:, :top].any(axis=1).mean())


def mean_average_precision_at(right: Array, top: int) -> float:
    """mAP@k: the mean precision at the right hits among the first `top`, or 0 without any."""
    right = right[:, :top]
    precisions = right.cumsum(axis=1) / np.arange(1, right.shape[1] + 1)
    return float(((precisions * right).sum(axis=1) / right.sum(axis=1).clip(1)).mean())


def ranked(scores: Array, is_right: Array) -> Array:
    """`right`, from (queries, items) scores and truths."""
    return np.take_along_axis(is_right, np.argsort(-scores, axis=1, kind="stable"), axis=1)
