"""The frames of a piece beside those of the item that they show."""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.alignment.similarity import nearest
from vidmod_plugins.kit.caching import cached
from vidmod_plugins.secondlook.sides import Item, View
from vidmod_plugins.secondlook.timing import Piece
from vidmod_plugins.secondlook.tuning import TUNING

Evidence = dict[str, float]

_MOST_FRAMES = 40  # Of a longer piece, this many are measured.
_LATER_FRAMES = 4
_LITTLE_CHANGE = 0.3  # With less than this to go by, a share of agreement tends to 0.


class Comparison:
    def __init__(self, item: Item, views: Sequence[View], piece: Piece) -> None:
        self.item, self.views, self.piece = item, views, piece
        self.chosen = np.unique(np.linspace(0, len(views) - 1, _MOST_FRAMES).round().astype(int))
        self.frames = piece.likest_frames[self.chosen]
        self.codes, self.is_seen = self.seen(self.chosen)
        self.signs = item.signs[self.frames]
        self.counts = item.has_texture[self.frames] * self.is_seen  # (T, CELLS), 0 or 1
        self.cells = np.einsum("tcb,tcb->tc", self.codes, self.signs)  # (T, CELLS), -1 to 1
        flat = item.signs.reshape(len(item.signs), -1)
        self.likeness = flat[self.frames] @ flat.T  # (T, N): how alike the item's own frames are.

    def seen(self, places: Array) -> tuple[Array, Array]:
        """The codes of these frames of the piece, and which of their cells are seen."""
        views = [self.views[place] for place in places]
        return np.array([view.codes for view in views]), np.array([view.is_seen for view in views])

    def later(self, frames: int) -> Array:
        """For each chosen place of the piece, the one nearest to so many frames after it."""
        numbers = np.array([view.frame for view in self.views])
        return nearest(numbers, numbers[self.chosen] + frames)

    @cached
    def query_changes(self) -> Array:
        """(T, CELLS): how much the upload changes in the next half second."""
        later, _ = self.seen(self.later(_LATER_FRAMES))
        return np.asarray(np.abs(self.codes - later).sum(axis=2))


def likest_apart(likeness: Array, gaps: Array) -> Array:
    """For each row, the likest column that is well apart in time, or as far apart as there is."""
    apart = min(TUNING.apart_seconds, gaps.max(axis=1).min())
    return np.asarray(np.where(gaps >= apart, likeness, -np.inf).argmax(axis=1))


def changed_cells(flips: Array) -> float:
    """The mean number of a frame's cells in which more bits flip than noise explains."""
    return float((flips.mean(axis=2) > TUNING.changed_bits).sum(axis=1).mean())


def share(agreed: Array, possible: Array) -> Array:
    return np.asarray(agreed / (possible + _LITTLE_CHANGE))
