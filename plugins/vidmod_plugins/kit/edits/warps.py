"""Further edits that move pixels. Their sizes are shares of the picture's, so any size suits."""

from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, any_colour, size_of


def close_up(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A zoom that keeps the picture's shape."""
    share = rng.uniform(0.45, 0.85)
    return cut(clip, share, share, rng)


def strip(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A narrow part of the longer side, as when a landscape video is cut for a phone."""
    width, height = size_of(clip)
    share = rng.uniform(0.3, 0.6)
    return cut(clip, share, 1, rng) if width >= height else cut(clip, 1, share, rng)


def cut(clip: Clip, across: float, down: float, rng: Random) -> Clip:
    """These shares of the width and the height, more often from near the middle."""
    width, height = size_of(clip)
    wide, tall = max(1, round(width * across)), max(1, round(height * down))
    left, top = (round(room * rng.triangular()) for room in (width - wide, height - tall))
    return [frame[top : top + tall, left : left + wide] for frame in clip]


def slide(clip: Clip, rng: Random, _: Filler) -> Clip:
    """The picture pushed partly out of the frame."""
    size = size_of(clip)
    across, down = (side * rng.uniform(-0.25, 0.25) for side in size)
    matrix, colour = np.array([[1, 0, across], [0, 1, down]]), any_colour(rng)
    return [cv2.warpAffine(frame, matrix, size, borderValue=colour) for frame in clip]


def spin(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A turn by any angle."""
    size = width, height = size_of(clip)
    centre, colour = (width / 2, height / 2), any_colour(rng)
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), rng.uniform(0.8, 1.3))
    return [cv2.warpAffine(frame, matrix, size, borderValue=colour) for frame in clip]


def keystone(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Each corner pulled its own way."""
    size, colour = size_of(clip), any_colour(rng)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    pulled = corners + np.array([[rng.uniform(-0.18, 0.18) for _ in "xy"] for _ in corners])
    before, after = ((points * size).astype(np.float32) for points in (corners, pulled))
    matrix = cv2.getPerspectiveTransform(before, after)
    return [cv2.warpPerspective(frame, matrix, size, borderValue=colour) for frame in clip]


def liquify(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A smooth, uneven bend, as reshaping and stabilising filters leave."""
    width, height = size_of(clip)
    knots = rng.randint(3, 6)
    reach = rng.uniform(0.05, 0.2) / knots
    across = smooth_field(width, height, knots, rng) * (reach * width)
    down = smooth_field(width, height, knots, rng) * (reach * height)
    across += np.arange(width, dtype=np.float32)
    down += np.arange(height, dtype=np.float32)[:, None]
    return [
        cv2.remap(frame, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for frame in clip
    ]


def smooth_field(width: int, height: int, knots: int, rng: Random) -> Array:
    """(height, width) float32 that wanders between about -1 and 1."""
    coarse = np.array([rng.uniform(-1, 1) for _ in range(knots * knots)], np.float32)
    return cv2.resize(coarse.reshape(knots, knots), (width, height), interpolation=cv2.INTER_CUBIC)
