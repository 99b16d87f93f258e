"""Edits that set the picture inside another."""

from random import Random

import cv2
import numpy as np

from vidmod_plugins.kit.edits.base import (
    CANVASES,
    Clip,
    Edit,
    Filler,
    any_colour,
    filled,
    pasted,
    resized,
    size_of,
)
from vidmod_plugins.kit.edits.overlays import caption


def _placed(clip: Clip, canvas: Clip, share: float, across: float, down: float) -> Clip:
    """Put `clip` on `canvas`, at `share` of the largest size that would fit."""
    (width, height), (room_across, room_down) = size_of(clip), size_of(canvas)
    scale = share * min(room_across / width, room_down / height)
    return pasted(resized(clip, width * scale, height * scale), canvas, across, down)


def _plain(width: float, height: float, rng: Random) -> Clip:
    return [np.full((round(height), round(width), 3), any_colour(rng), np.uint8)]


def border(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = (side * rng.choice([1, rng.uniform(1.05, 1.6)]) for side in size_of(clip))
    return _placed(clip, _plain(width, height, rng) * len(clip), rng.uniform(0.7, 1), 0.5, 0.5)


def page(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Put text around the picture, as a meme or a post does."""
    width, height = size_of(clip)
    sheet = caption(_plain(width, height * rng.uniform(1.2, 1.8), rng), rng, filler)
    return _placed(clip, sheet * len(clip), rng.uniform(0.75, 1), 0.5, rng.random())


def backdrop(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Put the picture over a blurred enlargement of itself."""
    width, height = rng.choice(CANVASES)
    soft = [cv2.GaussianBlur(f, (0, 0), 2) for f in filled(clip, width // 8, height // 8)]
    return _placed(clip, resized(soft, width, height), rng.choice([1, 1, 0.8]), 0.5, 0.5)


def inset(clip: Clip, rng: Random, filler: Filler) -> Clip:
    canvas = filled(filler(len(clip)), *rng.choice(CANVASES))
    return _placed(clip, canvas, rng.uniform(0.4, 0.85), rng.random(), rng.random())


def tiles(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Make the picture one part of a split screen or a grid."""
    columns, rows = rng.choice([(2, 1), (1, 2), (2, 1), (1, 2), (2, 2), (2, 2), (3, 1), (1, 3)])
    width, height = size_of(clip)
    scale = min(1, 448 / max(width * columns, height * rows))
    cells = [resized(clip, width * scale, height * scale)]
    cells += [filled(filler(len(clip)), *size_of(cells[0])) for _ in range(columns * rows - 1)]
    rng.shuffle(cells)
    return [
        np.vstack([np.hstack(pictures[row::rows]) for row in range(rows)])
        for pictures in zip(*cells, strict=True)
    ]


LAYOUTS: list[Edit] = [border, page, backdrop, inset, tiles]
