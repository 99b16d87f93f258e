"""Tiny grey versions of frames, which are cheap enough to make and compare for every frame."""

from functools import cache, cached_property, lru_cache
from itertools import product
from typing import Any

import av
import numpy as np

from vidmod_core import Array

SIDE = 24
_POINTS = 3  # A cell is the mean of this many pixels along each side.
_BLANK_BELOW = 0.6  # a variance, in squared grey levels
# This variance is added to a part's own, so that noise in a plain part does not count as a change.
_PLAIN_VARIANCE = 60.0

_HALVES = [(x, y, SIDE // 2) for x, y in product(range(0, SIDE // 2 + 1, SIDE // 4), repeat=2)]
_THIRDS = [(x, y, SIDE // 3) for x, y in product(range(0, SIDE * 2 // 3 + 1, SIDE // 6), repeat=2)]


def _averaging(left: int, top: int, side: int) -> Array:
    weights = np.zeros((SIDE, SIDE), np.float32)
    weights[top : top + side, left : left + side] = 1 / side**2
    return weights.ravel()


_PARTS = np.array([_averaging(*part) for part in _HALVES + _THIRDS])
_CENTRING = np.eye(SIDE, dtype=np.float32) - 1 / SIDE  # It takes the mean from each row or column.
_EVEN_WEIGHTS = np.full(_POINTS**2, 1 / _POINTS**2, np.float32)


class Sketch:
    """The difference of two is 0 if they are the same, and about 1 if they are unrelated."""

    def __init__(self, cells: Array) -> None:
        """`cells` is (SIDE, SIDE) float32, in grey levels."""
        self.cells = cells.ravel()
        # Unrelated pictures often share bars or a horizon, which this takes away.
        self.detail = _CENTRING.dot(cells).dot(_CENTRING).ravel()
        self.variance = float(self.detail.dot(self.detail)) / SIDE**2

    @classmethod
    def of_grey(cls, image: Array) -> "Sketch":
        height, width = image.shape
        return cls(_cells(image.ravel(), width, height, width))

    @classmethod
    def of_frame(cls, frame: av.VideoFrame) -> "Sketch | None":
        """Read the brightness straight from a frame. None if it has no plane of its own there."""
        if not (bits := _brightness_bits(frame.format.name)):
            return None
        plane: Any = frame.planes[0]
        levels = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)
        if (stride := plane.line_size // levels.itemsize) < plane.width:
            return None
        return cls(_cells(levels, plane.width, plane.height, stride) / (1 << bits - 8))

    @property
    def is_blank(self) -> bool:
        return self.variance < _BLANK_BELOW

    def difference(self, other: "Sketch") -> float:
        change = self.detail - other.detail
        return float(change.dot(change)) / SIDE**2 / (self.variance + other.variance + 1)

    def part_differences(self, other: "Sketch") -> Array:
        """The difference in each of 34 overlapping parts, a half or a third of the width."""
        both = self._part_variances + other._part_variances + _PLAIN_VARIANCE
        return np.asarray(_variances(self.cells - other.cells) / both)

    @cached_property
    def _part_variances(self) -> Array:
        return _variances(self.cells)


def _variances(cells: Array) -> Array:
    return np.asarray(_PARTS @ cells**2 - (_PARTS @ cells) ** 2)


def _cells(levels: Array, width: int, height: int, stride: int) -> Array:
    points = levels.take(_places(width, height, stride))
    return np.asarray(_EVEN_WEIGHTS.dot(points)).reshape(SIDE, SIDE)


@lru_cache(16)
def _places(width: int, height: int, stride: int) -> Array:
    """(_POINTS ** 2, SIDE ** 2): where each cell's pixels lie in a plane."""
    along = (np.arange(SIDE * _POINTS) + 0.5) / (SIDE * _POINTS)
    places = (along * height).astype(int)[:, None] * stride + (along * width).astype(int)
    by_cell = places.reshape(SIDE, _POINTS, SIDE, _POINTS).transpose(1, 3, 0, 2)
    return np.asarray(by_cell.reshape(-1, SIDE**2))


@cache
def _brightness_bits(name: str) -> int | None:
    format = av.VideoFormat(name)
    is_plain = name.startswith("yuv") and format.is_planar and not format.is_big_endian
    return format.components[0].bits if is_plain else None
