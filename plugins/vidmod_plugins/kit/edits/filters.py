"""Edits that redraw the picture, as the effects of editing apps do."""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, any_colour, size_of
from vidmod_plugins.kit.edits.styles import LEVELS, coloured, grey_of, through
from vidmod_plugins.kit.edits.warps import smooth_field


def false_colour(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Tones go through curves that may rise and fall, so their order is lost."""
    knots = np.linspace(0, 1, rng.randint(3, 6))
    curves = [np.interp(LEVELS, knots, [rng.random() for _ in knots]) for _ in "rgb"]
    if rng.random() < 0.4:
        fold = np.abs(LEVELS - rng.uniform(0.3, 0.7))
        curves = [1 - fold / fold.max()] * 3
    return through([coloured(grey_of(f)) for f in clip] if rng.random() < 0.5 else clip, curves)


def outlines(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Bright or dark lines along the edges, over what is left of the picture."""
    side, gain, left = rng.choice([1, 3, 5]), rng.uniform(0.4, 1.5), rng.choice([0, 0.3, 0.7])
    is_dark, edited = rng.random() < 0.4, []
    for frame in clip:
        soft = cv2.GaussianBlur(frame, (side, side), 0)
        slopes = (cv2.Sobel(soft, cv2.CV_16S, *along) for along in [(1, 0), (0, 1)])
        across, down = (cv2.convertScaleAbs(slope, alpha=gain) for slope in slopes)
        lines = cv2.add(across, down)
        if is_dark:
            edited.append(cv2.addWeighted(frame, left, lines, -1, 255 * (1 - left)))
        else:
            edited.append(cv2.addWeighted(frame, left, lines, 1, 0))
    return edited


def relief(clip: Clip, rng: Random, _: Filler) -> Clip:
    """The picture as if it were embossed, and lit from one side."""
    kernel, (x, y) = np.zeros((3, 3), np.float32), rng.choice([(0, 0), (0, 1), (1, 0), (0, 2)])
    gain, left = rng.uniform(1, 3), rng.choice([0, 0.3, 0.6])
    kernel[y, x], kernel[2 - y, 2 - x], kernel[1, 1] = gain, -gain, left
    return [cv2.filter2D(frame, -1, kernel, delta=128 * (1 - left)) for frame in clip]


def glow(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Bright parts spill over, and burn out what is near them."""
    side, gain = max(3, round(min(size_of(clip)) * rng.uniform(0.04, 0.2))), rng.uniform(0.6, 1.5)
    halos = (cv2.convertScaleAbs(cv2.blur(frame, (side, side)), alpha=gain) for frame in clip)
    return [_screened(frame, halo) for frame, halo in zip(clip, halos, strict=True)]


def dither(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Tones become dots, hatching or grain, as in print."""
    width, height = size_of(clip)
    y, x = np.indices((height, width), np.float32) * rng.uniform(1, 2.5)
    angle = rng.uniform(0, math.pi)
    along, across = (np.sin(x * math.cos(a) + y * math.sin(a)) for a in (angle, angle + 1.57))
    grain = np.random.default_rng(rng.getrandbits(32)).uniform(-1, 1, along.shape)
    limits = 128 + 120 * rng.choice([(along + across) / 2, along, grain])
    inks = np.array([(0, 0, 0), rng.choice([(255, 255, 255), any_colour(rng)])], np.uint8)
    return [inks[(grey_of(frame) > limits).view(np.uint8)] for frame in clip]


def partly_blurred(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Some of the picture is out of focus, or in coarse blocks."""
    size = width, height = size_of(clip)
    share = (smooth_field(width, height, rng.randint(2, 4), rng) * 3 + 0.3).clip(0, 1)
    block, how = rng.uniform(3, 12), rng.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC])
    small = max(1, round(width / block)), max(1, round(height / block))
    shrunk = (cv2.resize(frame, small, interpolation=cv2.INTER_AREA) for frame in clip)
    return [
        cv2.blendLinear(cv2.resize(coarse, size, interpolation=how), frame, share, 1 - share)
        for frame, coarse in zip(clip, shrunk, strict=True)
    ]


def double_vision(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A fainter twin of the picture, moved or enlarged."""
    size = width, height = size_of(clip)
    centre = rng.uniform(0, width), rng.uniform(0, height)
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-5, 5), rng.uniform(1.03, 1.3))
    share = rng.uniform(0.25, 0.5)
    twins = (cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REFLECT) for frame in clip)
    return [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b in zip(clip, twins, strict=True)]


def layered(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Other footage in one of an editor's blend modes, or where the picture is bright or dark."""
    level, side = rng.uniform(150, 220), rng.choice([0, 255])

    def keyed(own: Array, other: Array) -> Array:
        return np.where((grey_of(own) ^ side)[..., None] > level, other, own)

    def shaded(own: Array, other: Array) -> Array:
        return ~_screened(~own, ~other // 2)

    modes: list[Callable[[Array, Array], Array]] = [
        _screened,
        shaded,
        keyed,
        np.maximum,
        np.minimum,
    ]
    mode = rng.choice(modes)
    others = (cv2.resize(other, size_of(clip)) for other in filler(len(clip)))
    return [mode(own, other) for own, other in zip(clip, others, strict=True)]


def _screened(frame: Array, light: Array) -> Array:
    return ~np.asarray(cv2.multiply(~frame, ~light, scale=1 / 255), np.uint8)
