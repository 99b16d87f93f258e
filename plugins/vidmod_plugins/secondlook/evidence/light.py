"""Comparing changes of brightness, which show movements too faint to flip a bit of a code."""

from collections.abc import Sequence

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import GRID
from vidmod_plugins.secondlook.sides import View

_NOISE = 0.7  # A change of fewer grey levels than this comes from rounding and compression.
_STIRRING = 0.02  # A softened change with this mean square counts as half moving.


class Light:
    """The brightness of a piece's frames and of the item's that they show, on the item's grid."""

    def __init__(self, views: Sequence[View], item_light: Array, is_visible: Array) -> None:
        """item_light: (T, side, side), apart from a constant for each place."""
        size = item_light.shape[1:]
        is_shown = is_visible & np.all([view.is_seen for view in views], axis=0)
        shown = cv2.resize(is_shown.reshape(GRID, GRID).astype(np.float32), size).ravel() > 0.9
        own = [cv2.resize(view.sketch, size, interpolation=cv2.INTER_AREA) for view in views]
        self._sides = [np.reshape(side, (len(views), -1))[:, shown] for side in (own, item_light)]

    def agreement(self, frames: Array, others: Array) -> tuple[float, float]:
        """How alike the two sides change between these frames, and how much the item does."""
        if not self._sides[0].size:
            return 0.0, 0.0
        own, item = (_softened(side[frames] - side[others]) for side in self._sides)
        own_squares, item_squares = (np.square(side).mean(axis=1) for side in (own, item))
        cosines = (own * item).mean(axis=1) / np.sqrt((own_squares + 1e-4) * (item_squares + 1e-4))
        moves = item_squares / (item_squares + _STIRRING)
        # An upload may be a negative, in which every change is turned round.
        return abs(float(cosines @ moves / (moves.sum() + 0.5))), float(moves.mean())


def _softened(changes: Array) -> Array:
    """Remove any change of overall light, and damp noise and extremes."""
    local = changes - np.median(changes, axis=1, keepdims=True)
    sizes = np.abs(local)
    return np.asarray(local * sizes / ((sizes + _NOISE) * np.sqrt(sizes + 4)))
