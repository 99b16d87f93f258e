"""Rectangles given as (left, top, right, bottom), in a picture or in a similarity map."""

from collections.abc import Sequence

from vidmod_core import Array

Box = Sequence[float] | Array


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    wide = min(one[2], other[2]) - max(one[0], other[0])
    tall = min(one[3], other[3]) - max(one[1], other[1])
    if wide <= 0 or tall <= 0:
        return 0.0
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return float(wide * tall / (areas - wide * tall))
