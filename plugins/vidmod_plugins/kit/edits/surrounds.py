"""Further edits that put something around the picture, which still fills much of the frame."""

from random import Random

import cv2
import numpy as np

from vidmod_plugins.kit.edits.base import Clip, Filler, any_colour, filled, pasted, size_of
from vidmod_plugins.kit.edits.covers import lettering


def _canvas_size(clip: Clip, across: float, down: float) -> tuple[int, int]:
    """The size of a frame of which the picture fills these shares."""
    width, height = size_of(clip)
    return max(8, round(width / across)), max(8, round(height / down))


def large_inset(clip: Clip, rng: Random, filler: Filler) -> Clip:
    size = _canvas_size(clip, rng.uniform(0.55, 0.92), rng.uniform(0.6, 0.92))
    return pasted(clip, filled(filler(len(clip)), *size), rng.random(), rng.random())


def neighbour(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Other footage along one side, as in a duet or a region that was cut too wide."""
    share, place = rng.uniform(0.5, 0.9), rng.choice([0, 1, rng.random()])
    size = _canvas_size(clip, *rng.choice([(share, 1), (1, share)]))
    return pasted(clip, filled(filler(len(clip)), *size), place, place)


def bars(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Wide bars on two sides, as when a video is fitted to a screen of the other shape."""
    share = rng.uniform(0.35, 0.85)
    width, height = _canvas_size(clip, *rng.choice([(share, 1), (1, share)]))
    colour = rng.choice([(0, 0, 0), any_colour(rng)])
    return pasted(clip, [np.full((height, width, 3), colour, np.uint8)] * len(clip), 0.5, 0.5)


def feed(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """A screenshot of an app, with text above and below the picture."""
    width, height = _canvas_size(clip, rng.uniform(0.8, 1), rng.uniform(0.35, 0.7))
    paper = np.full((height, width, 3), rng.choice([250, 250, 20]), np.uint8)
    return pasted(clip, lettering([paper], rng, filler) * len(clip), 0.5, rng.uniform(0.1, 0.7))


def card(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """A tilted print that lies on other footage."""
    size = width, height = size_of(clip)
    centre = width * rng.uniform(0.3, 0.7), height * rng.uniform(0.3, 0.7)
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-20, 20), rng.uniform(0.65, 0.9))
    edited = filled(filler(len(clip)), width, height)
    return [
        cv2.warpAffine(frame, matrix, size, under.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        for frame, under in zip(clip, edited, strict=True)
    ]


def repeat(clip: Clip, rng: Random, _: Filler) -> Clip:
    """The same picture in every cell of a grid."""
    rows, columns = rng.choice([(1, 2), (2, 1), (2, 2), (3, 1), (1, 3)])
    return [np.tile(frame, (rows, columns, 1)) for frame in clip]
