"""Do the two sides change alike?"""

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import GRID
from vidmod_plugins.secondlook.evidence.comparison import (
    Comparison,
    Evidence,
    changed_cells,
    likest_apart,
    share,
)
from vidmod_plugins.secondlook.evidence.light import Light
from vidmod_plugins.secondlook.tuning import TUNING


def motion_evidence(both: Comparison, is_visible: Array, light: Light) -> Evidence:
    """Frames are paired by the piece's lines alone. Choosing the likest would flatter it.

    Each frame is compared with one soon after, and with the distant one where the item looks most
    alike. Another round of a repeated movement has the same swing, but not what sets a round apart.
    """
    times, frames = both.piece.item_seconds, both.piece.item_frames
    gaps = np.abs(times[both.chosen, None] - times)
    soon = np.abs(gaps - TUNING.soon_seconds).argmin(axis=1)
    apart = likest_apart(both.likeness[:, frames], gaps)
    agreed, possible, changing = _changes(both, soon, is_visible)
    far_agreed, far_possible, _ = _changes(both, apart, is_visible)
    light_motion, light_change = light.agreement(both.chosen, soon)
    return {
        "motion": float(share(agreed.sum(), possible.sum())),
        "visible_motion": _best_half(agreed + far_agreed, possible + far_possible),
        "distinctive_motion": float(share(far_agreed.sum(), far_possible.sum())),
        "changing_cells": changing,
        "light_motion": light_motion,
        "distinctive_light": light.agreement(both.chosen, apart)[0],
        "light_change": light_change,
        "query_change": _query_change(both, is_visible),
    }


def _changes(both: Comparison, others: Array, is_visible: Array) -> tuple[Array, Array, float]:
    """Compare the two sides' changes from the chosen frames to these others of the piece.

    Returns, for each cell, how far the upload's codes move as the item's bits flip, and how far
    they move either way; and the number of cells that change.
    """
    item, (codes, is_seen) = both.item, both.seen(others)
    own, other = both.piece.item_frames[both.chosen], both.piece.item_frames[others]
    counts = item.has_texture[own] * item.has_texture[other] * (both.is_seen & is_seen & is_visible)
    flips = (item.signs[own] - item.signs[other]) * (counts[..., None] / 2)
    products = (both.codes - codes) * flips
    return products.sum(axis=(0, 2)), np.abs(products).sum(axis=(0, 2)), changed_cells(flips != 0)


def _best_half(agreed: Array, possible: Array) -> float:
    """The share of agreement in the best blocks of 4 x 4 cells that hold half of the change."""
    blocks = 4, GRID // 4, 4, GRID // 4
    agreed, possible = (c.reshape(blocks).sum(axis=(1, 3)).ravel() for c in (agreed, possible))
    order = np.argsort(-share(agreed, possible))
    taken = order[: np.searchsorted(possible[order].cumsum(), possible.sum() / 2) + 1]
    return float(share(agreed[taken].sum(), possible[taken].sum()))


def _query_change(both: Comparison, is_visible: Array) -> float:
    """How much the upload moves by itself. A frozen frame of the item does not."""
    counts = both.is_seen & is_visible
    return float((both.query_changes * counts).sum() / counts.sum().clip(1))
