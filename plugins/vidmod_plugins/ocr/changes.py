"""Telling where a frame may show new text, and whether a line that was read is still there."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from vidmod_core import Array

Area = tuple[slice, slice]
"""Rows and columns of a frame."""

# These two are in grey levels. A codec's noise on a still picture stays below both.
_EDGE_FROM, _CHANGE_FROM = 32, 24
_CELL = 8
_FEWEST_IN_CELL = 4  # pixels of new edges
_MARGIN_CELLS = 3
_CHANGED_SHARE = 0.08  # of a line's strokes, within the width of half a letter
_SQUARE = np.ones((3, 3), np.uint8)


def edges_of(image: Array) -> Array:
    """(H, W) bool: where the brightness steps as sharply as at a letter's stroke."""
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _SQUARE) >= _EDGE_FROM)


def differences(one: Array, other: Array) -> Array:
    return np.asarray(cv2.absdiff(one, other) >= _CHANGE_FROM)


def area_around(corners: Array) -> Area:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return slice(max(0, int(top)), int(bottom) + 1), slice(max(0, int(left)), int(right) + 1)


def bands_of(marked: Array) -> list[Area]:
    """Rectangles, one below the other, that hold all but stray marks with a margin."""
    below, right = (-side % _CELL for side in marked.shape)
    padded = cv2.copyMakeBorder(marked.view(np.uint8), 0, below, 0, right, cv2.BORDER_CONSTANT)
    counts = np.diff(np.diff(cv2.integral(padded)[::_CELL, ::_CELL], axis=0), axis=1)
    reach = np.ones((2 * _MARGIN_CELLS + 1,) * 2, np.uint8)
    cells = cv2.dilate((counts >= _FEWEST_IN_CELL).view(np.uint8), reach)
    bands = []
    for top, bottom in np.flatnonzero(np.diff(cells.any(axis=1), prepend=0, append=0)).reshape(
        -1, 2
    ):
        columns = np.flatnonzero(cells[top:bottom].any(axis=0)) * _CELL
        bands.append((slice(top * _CELL, bottom * _CELL), slice(columns[0], columns[-1] + _CELL)))
    return bands


@dataclass(frozen=True)
class Strokes:
    """How a line looked when it was read."""

    area: Area
    pixels: Array
    mask: Array  # which pixels belong to the line, rather than to what moves behind it

    @classmethod
    def of(cls, image: Array, edges: Array, corners: Array) -> Self:
        rows, columns = area = area_around(corners)
        outline = np.round(corners - (columns.start, rows.start)).astype(np.int32)
        inside = cv2.fillConvexPoly(np.zeros_like(image[area]), outline, 1)
        return cls(area, image[area].copy(), edges[area] & (inside > 0))

    def are_in(self, image: Array) -> bool:
        """One letter that changes is enough to say no."""
        along = int(self.mask.shape[0] > self.mask.shape[1])
        changed = differences(image[self.area], self.pixels) & self.mask
        counts, totals = changed.sum(axis=along), self.mask.sum(axis=along)
        window = np.ones(max(1, min(self.mask.shape) // 4))
        most = np.convolve(counts, window).max()
        return bool(most <= _CHANGED_SHARE * np.convolve(totals, window).max())

    def kept_in(self, image: Array) -> Self | None:
        """Only the pixels that a later frame of the same line shares, unless those are few."""
        mask = self.mask & ~differences(image[self.area], self.pixels)
        is_fixed = mask.sum() > self.mask.sum() / 2
        return type(self)(self.area, image[self.area].copy(), mask) if is_fixed else None
