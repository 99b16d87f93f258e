"""Finding rectangles whose sides lie on seams.

A seam is the sharp, straight edge that is left where one picture is set into another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Self

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.caching import cached

_FULL = 240
_LINES = 6  # This many seams are considered in each direction.
_MIN_SIDE = 0.12  # This is a share of the frame's side.
_MIN_AREA, _MAX_AREA = 0.045, 0.92
_MIN_INSET_AREA = 0.02
_MAX_ASPECT = 3.0
_SPLIT_PENALTY = 0.7  # A rectangle that a seam divides is more likely two pictures than one.


@dataclass(frozen=True)
class Seams:
    """The strength of the edge along each line between pixels, as bytes from 0 to `_FULL`."""

    upright_edges: Array  # (W + 1, H), for the vertical lines
    level_edges: Array  # (H + 1, W), for the horizontal lines

    @classmethod
    def of(cls, image: Array) -> Self:
        planes = cv2.split(image)
        return cls(_edges([cv2.transpose(plane) for plane in planes]), _edges(planes))

    @classmethod
    def mean(cls, frames: list[Self]) -> Self:
        """Average the edges of several frames, so that only those that last stay strong."""
        return cls(_mean([f.upright_edges for f in frames]), _mean([f.level_edges for f in frames]))

    @cached
    def upright(self) -> Array:
        """Running sums, (W + 1, H + 1), from which any part of a line is scored at once.

        Entry [x, y] is the sum along the vertical line at x, from the top down to y.
        """
        return _running(self.upright_edges)

    @cached
    def level(self) -> Array:
        return _running(self.level_edges)

    def support(self, boxes: Array) -> Array:
        """Measure how much of its weakest side lies on an edge, for each of (N, 4) pixel boxes."""
        left, top, right, bottom = boxes.T
        sides = [_share(self.upright, x, top, bottom) for x in (left, right)]
        sides += [_share(self.level, y, left, right) for y in (top, bottom)]
        return np.asarray(np.min(sides, axis=0))

    def is_inset(self, boxes: Array) -> Array:
        """Say which boxes have at most one side on the frame's. Chance seldom gives three edges."""
        frame = 0, 0, len(self.upright_edges) - 1, len(self.level_edges) - 1
        return np.asarray((boxes == frame).sum(axis=1) <= 1)

    def rectangles(self, min_support: float) -> tuple[Array, Array]:
        """Return (N, 4) boxes in pixels, and a score for how well each stands out as a picture."""
        xs, ys = _lines(self.upright), _lines(self.level)
        boxes = np.array(
            [(a, c, b, d) for a, b in combinations(xs, 2) for c, d in combinations(ys, 2)]
        )
        wide, tall = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
        area = wide * tall / (xs[-1] * ys[-1])
        boxes = boxes[
            (np.minimum(wide / xs[-1], tall / ys[-1]) >= _MIN_SIDE)
            & (np.maximum(wide / tall, tall / wide) <= _MAX_ASPECT)
            & (area >= np.where(self.is_inset(boxes), _MIN_INSET_AREA, _MIN_AREA))
            & (area <= _MAX_AREA)
        ]
        left, top, right, bottom = boxes.T
        split = np.maximum(
            _strongest_inside(self.upright, xs, left, right, top, bottom),
            _strongest_inside(self.level, ys, top, bottom, left, right),
        )
        support = self.support(boxes)
        scores = support - _SPLIT_PENALTY * np.maximum(0, split - 0.3)
        # A line through an inset is more likely a part of its picture.
        kept = (support >= min_support) & ((scores >= min_support * 0.75) | self.is_inset(boxes))
        return boxes[kept], scores[kept]


def _edges(planes: Sequence[Array]) -> Array:
    """Measure the horizontal edges in any colour plane. The frame's own sides count in full."""
    height, width = planes[0].shape
    edges = np.zeros((height + 1, width), np.uint8)
    if height > 12:
        # Scaling smears a seam over two rows, so rows two apart are compared. Averaging along the
        # row first removes most of the noise.
        smooth = (cv2.blur(plane, (5, 1)) for plane in planes)
        step = reduce(np.maximum, (cv2.absdiff(plane[2:], plane[:-2]) for plane in smooth))
        beside, gain = np.maximum(step[:-6], step[6:]), _FULL / 6
        sharp = cv2.addWeighted(step[3:-3], gain, beside, -1.5 * gain, -2 * gain)
        edges[4 : height - 4] = cv2.threshold(sharp, _FULL, 0, cv2.THRESH_TRUNC)[1]
    edges[[0, -1]] = _FULL
    return edges


def _mean(edges: list[Array]) -> Array:
    return np.asarray(np.sum(edges, axis=0, dtype=np.uint16) // len(edges), np.uint8)


def _running(edges: Array) -> Array:
    sums = cv2.integral(edges)
    return np.asarray(sums[1:] - sums[:-1])


def _share(running: Array, line: Array, start: Array, end: Array) -> Array:
    return np.asarray((running[line, end] - running[line, start]) / (_FULL * (end - start)))


def _lines(running: Array) -> list[int]:
    """Choose the frame's two sides, and the lines between them that have the strongest edges."""
    span = max(1, running.shape[1] // 3)
    best = (running[:, span:] - running[:, :-span]).max(axis=1) / span
    strength = (best + running[:, -1] * 1e-3) / _FULL
    strength[[0, -1]] = 0
    lines = [0, len(running) - 1]
    while len(lines) < _LINES + 2 and strength.max() > 0.35:
        lines.append(int(strength.argmax()))
        strength[max(0, lines[-1] - 3) : lines[-1] + 4] = 0
    return sorted(lines)


def _strongest_inside(
    running: Array, lines: list[int], low: Array, high: Array, start: Array, end: Array
) -> Array:
    at = np.array(lines)[:, None]
    margin = 0.08 * (high - low)
    inside = (at > low + margin) & (at < high - margin)
    return np.asarray((_share(running, at, start, end) * inside).max(axis=0))
