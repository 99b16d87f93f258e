"""Comparing changes of brightness, which show movements too faint to flip a bit of a code."""

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.network import GRID
from vidmod_plugins.secondlook.evidence.comparison import Comparison

_NOISE = 0.7  # A change of fewer grey levels than this comes from rounding and compression.
_STIRRING = 0.02  # A softened change with this mean square counts as half moving.


class Light:
    """The brightness of a piece's frames and of the item's, on the item's grid."""

    def __init__(self, both: Comparison, is_visible: Array) -> None:
        views, item_light = both.views, both.item.light
        size = item_light.shape[1:]
        is_shown = is_visible & np.all([view.is_seen for view in views], axis=0)
        shown = cv2.resize(is_shown.reshape(GRID, GRID).astype(np.float32), size).ravel() > 0.9
        own = [cv2.resize(view.sketch, size, interpolation=cv2.INTER_AREA) for view in views]
        self._own, self._item = (np.reshape(s, (len(s), -1))[:, shown] for s in (own, item_light))
        self._item_frames = both.piece.item_frames

    def agreement(self, frames: Array, others: Array) -> tuple[float, float]:
        """How alike the two sides change between these frames, and how much the item does."""
        if not self._own.size:
            return 0.0, 0.0
        sides = self._own, self._item[self._item_frames]
        own, item = (_softened(side[frames] - side[others]) for side in sides)
        moves = _power(item) / (_power(item) + _STIRRING)
        cosines = (_unit(own) * _unit(item)).mean(axis=1)
        # An upload may be a negative, in which every change is turned round.
        return abs(float(cosines @ moves / (moves.sum() + 0.5))), float(moves.mean())

    def cosines(self, frames: Array, others: Array, item_others: Array) -> Array:
        """(frames, N): how like each of these changes is to that from each frame of the item."""
        if not self._own.size:
            return np.zeros((len(frames), len(self._item)))
        own = _unit(_softened(self._own[frames] - self._own[others]))
        return np.asarray(own @ _unit(_softened(self._item - self._item[item_others])).T)


def _power(changes: Array) -> Array:
    return np.asarray(np.square(changes).mean(axis=1))


def _unit(changes: Array) -> Array:
    return np.asarray(changes / np.sqrt(_power(changes) + 1e-4)[:, None])


def _softened(changes: Array) -> Array:
    """Remove any change of overall light, and damp noise and extremes."""
    local = changes - np.median(changes, axis=1, keepdims=True)
    sizes = np.abs(local)
    return np.asarray(local * sizes / ((sizes + _NOISE) * np.sqrt(sizes + 4)))
