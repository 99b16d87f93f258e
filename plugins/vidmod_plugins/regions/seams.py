"""Finding rectangles whose sides lie on seams.

A seam is the sharp, straight edge that is left where one picture is set into another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations
from typing import NamedTuple, Self

import cv2
import numpy as np

from vidmod_core import Array

_FULL = 240
_LINES = 6  # This many seams are considered in each direction.
_LINE_FROM = 0.35
_MIN_SIDE = 0.09  # This is a share of the frame's side.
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

    def support(self, boxes: Array) -> Array:
        """Measure how much of its weakest side lies on an edge, for each of (N, 4) pixel boxes."""
        left, top, right, bottom = boxes.T
        upright = _shares(self.upright_edges[[left, right], :], top, bottom)
        level = _shares(self.level_edges[[top, bottom], :], left, right)
        return np.asarray(np.minimum(upright, level).min(axis=0))

    def is_inset(self, boxes: Array) -> Array:
        """Say which boxes have at most one side on the frame's. Chance seldom gives three edges."""
        frame = 0, 0, len(self.upright_edges) - 1, len(self.level_edges) - 1
        return np.asarray((boxes == frame).sum(axis=1) <= 1)

    def rectangles(self, min_support: float, *, only_insets: bool = False) -> tuple[Array, Array]:
        """Return (N, 4) boxes in pixels, and a score for how well each stands out as a picture."""
        xs, ys = _lines(self.upright_edges), _lines(self.level_edges)
        upright = _Spans.of(self.upright_edges, xs, ys)
        level = _Spans.of(self.level_edges, ys, xs)
        supports = np.minimum(upright.support, level.support.T)
        across, down = np.nonzero(supports >= min_support)
        boxes = np.stack([upright.ends[across], level.ends[down]], axis=2).reshape(-1, 4)
        split = np.maximum(upright.split[across, down], level.split[down, across])
        scores = supports[across, down] - _SPLIT_PENALTY * np.maximum(0, split - 0.3)
        wide, tall = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
        area, is_inset = wide * tall / (xs[-1] * ys[-1]), self.is_inset(boxes)
        kept = (
            (np.minimum(wide / xs[-1], tall / ys[-1]) >= _MIN_SIDE)
            & (np.maximum(wide / tall, tall / wide) <= _MAX_ASPECT)
            & (area >= np.where(is_inset, _MIN_INSET_AREA, _MIN_AREA))
            & (area <= _MAX_AREA)
            # A line through an inset is more likely a part of its picture.
            & (is_inset if only_insets else is_inset | (scores >= min_support * 0.75))
        )
        return boxes[kept], scores[kept]


class _Spans(NamedTuple):
    """Each pair of the lines in one direction, between each pair of those that cross them."""

    ends: Array  # (P, 2), where the two lines of each pair lie
    support: Array  # (P, Q), the share of the weaker of the two that lies on an edge
    split: Array  # (P, Q), that of the strongest line between them

    @classmethod
    def of(cls, edges: Array, lines: Array, crossing: Array) -> Self:
        pairs, (start, end) = _pairs(len(lines)), crossing[_pairs(len(crossing))].T
        running = _running(edges[lines])
        shares = (running[:, end] - running[:, start]) / (_FULL * (end - start))
        low, high = lines[pairs[:, :1]], lines[pairs[:, 1:]]
        margin = 0.08 * (high - low)
        is_inside = (lines > low + margin) & (lines < high - margin)
        split = (shares * is_inside[:, :, None]).max(axis=1)
        return cls(lines[pairs], shares[pairs].min(axis=1), split)


@cache
def _pairs(count: int) -> Array:
    return np.array(list(combinations(range(count), 2)))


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


def _running(lines: Array) -> Array:
    """Running sums along each line, from 0, by which any part of it is scored at once."""
    sums = cv2.integral(lines)
    return np.asarray(sums[1:] - sums[:-1])


def _shares(lines: Array, start: Array, end: Array) -> Array:
    """How much of each of (2, N, length) lines lies on an edge, between its own two ends."""
    along = np.arange(lines.shape[-1])
    is_inside = (along >= start[:, None]) & (along < end[:, None])
    return np.asarray((lines * is_inside).sum(axis=2, dtype=np.int32) / (_FULL * (end - start)))


def _lines(edges: Array) -> Array:
    """Choose the frame's two sides, and the lines between them that have the strongest edges."""
    span = max(1, (edges.shape[1] + 1) // 6)  # A small inset's side is about this long.
    totals = cv2.reduce(edges, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
    # Most lines would be too weak even if all of their edge lay in one span.
    (hopeful,) = np.nonzero(totals / span + totals * 1e-3 > _LINE_FROM * _FULL)
    running = _running(edges[hopeful])
    best = (running[:, span:] - running[:, :-span]).max(axis=1) / span
    strength = np.zeros(len(edges))
    strength[hopeful] = (best + totals[hopeful] * 1e-3) / _FULL
    strength[0] = strength[-1] = 0
    lines = [0, len(edges) - 1]
    while len(lines) < _LINES + 2 and strength[line := int(strength.argmax())] > _LINE_FROM:
        lines.append(line)
        strength[max(0, line - 3) : line + 4] = 0
    return np.array(sorted(lines))
