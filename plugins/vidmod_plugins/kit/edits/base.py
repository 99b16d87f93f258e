"""What all edits share."""

from collections.abc import Callable
from random import Random

import cv2

from vidmod_core import Array

Clip = list[Array]
"""RGB frames of one size. A still image is a clip of one frame."""

Filler = Callable[[int], Clip]
"""A function that gives the requested number of frames of unrelated footage."""

Edit = Callable[[Clip, Random, Filler], Clip]
"""An edit picks its random settings once, and applies them to every frame of the clip."""

CANVASES = [(448, 252), (448, 252), (252, 448), (360, 360)]
"""Sizes for a made-up frame. Landscape is drawn twice as often as the others."""


def size_of(clip: Clip) -> tuple[int, int]:
    return clip[0].shape[1], clip[0].shape[0]


def resized(clip: Clip, width: float, height: float) -> Clip:
    size = max(8, round(width)), max(8, round(height))
    method = cv2.INTER_AREA if size[0] < size_of(clip)[0] else cv2.INTER_LINEAR
    return [cv2.resize(frame, size, interpolation=method) for frame in clip]


def filled(clip: Clip, width: int, height: int) -> Clip:
    """Crop the middle of the picture, and scale it to fill this size."""
    full_width, full_height = size_of(clip)
    scale = min(full_width / width, full_height / height)
    wide, tall = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (full_width - wide) // 2, (full_height - tall) // 2
    return resized([frame[top : top + tall, left : left + wide] for frame in clip], width, height)


def pasted(clip: Clip, canvas: Clip, across: float, down: float) -> Clip:
    """Put `clip` on `canvas`, from 0 at the left or top to 1 at the right or bottom."""
    (wide, tall), (width, height) = size_of(clip), size_of(canvas)
    left, top = round((width - wide) * across), round((height - tall) * down)
    edited = [frame.copy() for frame in canvas]
    for frame, inset in zip(edited, clip, strict=True):
        frame[top : top + tall, left : left + wide] = inset
    return edited


def any_colour(rng: Random) -> tuple[int, int, int]:
    vivid = rng.randrange(256), rng.randrange(256), rng.randrange(256)
    return rng.choice([(0, 0, 0), (255, 255, 255), vivid, vivid])
