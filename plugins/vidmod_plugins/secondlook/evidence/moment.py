"""Does each frame show what sets the item's apart from its others? A still can show this too."""

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import BITS
from vidmod_plugins.secondlook.evidence.comparison import (
    Comparison,
    Evidence,
    changed_cells,
    likest_apart,
    share,
)
from vidmod_plugins.secondlook.tuning import TUNING


def moment_evidence(both: Comparison, is_visible: Array) -> Evidence:
    """The upload's frame may fall between two of the item's, so only bits that both have count."""
    item, seconds, counts = both.item, both.item.frames.starts, both.counts * is_visible
    shared = (both.signs + _other_neighbours(both)) * (counts[..., None] / 2)
    products = both.codes * shared
    agreed, possible = products.sum(axis=2), np.abs(products).sum(axis=2)
    overall = float(agreed.sum() / (possible.sum() + 1e-3))

    def agreement(weights: Array) -> float:
        return float(((weights * agreed).sum() + overall) / ((weights * possible).sum() + 1))

    others = likest_apart(both.likeness, np.abs(seconds[both.frames, None] - seconds))
    differs = shared * item.signs[others] < -0.5
    telling = products * differs * (differs.mean(axis=2, keepdims=True) > TUNING.changed_bits / 2)
    unusual = _unusual_bits(both) / TUNING.changed_bits
    is_subject = (unusual > 0.5) * counts
    changes = both.query_changes
    return {
        # Whether it sides with this frame or with the item's likest other, where the two differ.
        "moment": float(share(telling.sum(), np.abs(telling).sum())),
        "telling_cells": changed_cells(differs),
        # The subject is whatever differs from what the shot mostly shows in that place.
        "subject": agreement(is_subject * unusual**2),
        "background": agreement(counts - is_subject),
        # In a frozen frame, whatever still changes does not care where the subject is.
        "subject_change": _weighted(changes, is_subject) - _weighted(changes, counts - is_subject),
        "subject_cells": float(is_subject.sum(axis=1).mean()),
        "item_change": float(((shared == 0).mean(axis=2) * counts).sum() / counts.sum().clip(1)),
    }


def _weighted(values: Array, weights: Array) -> float:
    return float((values * weights).sum() / (weights.sum() + len(values)))


def _other_neighbours(both: Comparison) -> Array:
    """The signs of the item's frame before or after each, whichever the upload is more like."""
    signs = both.item.signs
    before, after = (signs[(both.frames + way).clip(0, len(signs) - 1)] for way in (-1, 1))
    is_after = np.einsum("tcb,tcb->t", both.codes, after - before) > 0
    return np.asarray(np.where(is_after[:, None, None], after, before))


def _unusual_bits(both: Comparison) -> Array:
    """(T, CELLS): the share of a cell's bits that differ from those of the shot's other frames."""
    in_shot = both.likeness >= TUNING.same_shot * both.likeness.max(axis=1, keepdims=True)
    weights = (in_shot / in_shot.sum(axis=1, keepdims=True)).astype(np.float32)
    usual = np.tensordot(weights, both.item.signs, 1)
    return np.asarray((1 - np.einsum("tcb,tcb->tc", both.signs, usual) / BITS) / 2)
