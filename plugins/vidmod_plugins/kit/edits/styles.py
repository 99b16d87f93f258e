"""Further edits that restyle the picture or wear it down."""

from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, resized, size_of
from vidmod_plugins.kit.edits.warps import smooth_field

LEVELS = np.linspace(0, 1, 256)


def grey_of(frame: Array) -> Array:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def coloured(grey: Array) -> Array:
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def through(clip: Clip, curves: list[Array]) -> Clip:
    """The clip after one curve, from 0 to 1, for each of red, green and blue."""
    table = (np.stack(curves, axis=1).clip(0, 1) * 255).astype(np.uint8)[None]
    return [cv2.LUT(frame, table) for frame in clip]


def grade(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A colour filter: each channel gets a rising curve of its own."""
    knots = np.linspace(0, 1, 5)
    heights = [np.sort(knots + [rng.uniform(-0.22, 0.22) for _ in knots]) for _ in "rgb"]
    return through(clip, [np.interp(LEVELS, knots, own) for own in heights])


def duotone(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Shadows in one colour and highlights in another."""
    curves = [np.linspace(rng.uniform(0, 0.4), rng.uniform(0.5, 1), 256) for _ in "rgb"]
    return through([coloured(grey_of(frame)) for frame in clip], curves)


def swap_channels(clip: Clip, rng: Random, _: Filler) -> Clip:
    matrix = np.eye(3)[rng.sample(range(3), 3)]
    return [cv2.transform(frame, matrix) for frame in clip]


def fade(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Well on the way to black or to white, or burnt out."""
    gain = rng.choice([rng.uniform(0.25, 0.6), rng.uniform(0.25, 0.6), rng.uniform(1.4, 2.2)])
    lift = rng.choice([0, max(0, 1 - gain)])
    return through(clip, [LEVELS * gain + lift] * 3)


def local_contrast(clip: Clip, rng: Random, _: Filler) -> Clip:
    """The look that apps call HDR."""
    equaliser = cv2.createCLAHE(rng.uniform(2, 8), (4, 4))
    return [cv2.merge([equaliser.apply(plane) for plane in cv2.split(frame)]) for frame in clip]


def shadows(clip: Clip, rng: Random, _: Filler) -> Clip:
    field = smooth_field(*size_of(clip), rng.randint(2, 5), rng)
    light = coloured(cv2.convertScaleAbs(field, alpha=rng.uniform(40, 90), beta=128))
    return [cv2.multiply(frame, light, scale=1 / 128) for frame in clip]


def photocopy(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Almost nothing but black and white."""
    middle, steepness = float(np.mean(cv2.mean(clip[0])[:3])) / 255, rng.uniform(3, 12)
    curve = (LEVELS - middle) * steepness + 0.5
    return through([coloured(grey_of(frame)) for frame in clip], [curve] * 3)


def pencil(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Dark strokes on white paper."""
    sigma = min(size_of(clip)) * rng.uniform(0.015, 0.04)
    greys = [cv2.add(grey_of(frame), np.array([8.0])) for frame in clip]
    strokes = [cv2.divide(g, cv2.GaussianBlur(g, (0, 0), sigma), scale=255) for g in greys]
    return through([coloured(stroke) for stroke in strokes], [LEVELS**2] * 3)


def paint(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Dabs of flat colour."""
    side, operation = rng.randint(3, 5), rng.choice([cv2.MORPH_OPEN, cv2.MORPH_CLOSE])
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return [cv2.morphologyEx(cv2.medianBlur(frame, 3), operation, brush) for frame in clip]


def random_filter(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A random mix of neighbouring pixels and of colours, which stands in for unknown looks."""
    kernel = np.array([rng.gauss(0, 0.6) for _ in range(9)], np.float32).reshape(3, 3)
    kernel -= kernel.mean()
    kernel[1, 1] += rng.uniform(0.4, 1)
    colours = np.eye(3) + np.array([[rng.gauss(0, 0.3) for _ in "rgb"] for _ in "rgb"])
    lift = rng.uniform(0, 60)
    return [cv2.transform(cv2.filter2D(frame, -1, kernel, delta=lift), colours) for frame in clip]


def fringe(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Red and blue shifted apart."""
    reach = max(1, size_of(clip)[0] // 50)
    shift = rng.randint(-reach, reach) // 2, rng.randint(1, reach)
    edited = [frame.copy() for frame in clip]
    for frame in edited:
        frame[..., 0] = np.roll(frame[..., 0], shift, (0, 1))
        frame[..., 2] = np.roll(frame[..., 2], np.negative(shift), (0, 1))
    return edited


def scan_lines(clip: Clip, rng: Random, _: Filler) -> Clip:
    step, light = rng.randint(2, 5), rng.uniform(0.3, 0.8)
    edited = [frame.copy() for frame in clip]
    for frame in edited:
        frame[::step] = cv2.convertScaleAbs(frame[::step], alpha=light)
    return edited


def smear(clip: Clip, rng: Random, _: Filler) -> Clip:
    """The blur of a camera that moves in a straight line."""
    side = rng.choice([5, 7, 9])
    kernel, start = np.zeros((side, side), np.float32), rng.randrange(side)
    cv2.line(kernel, (0, start), (side - 1, side - 1 - start), (1,))
    kernel = rng.choice([kernel, kernel.T]) / kernel.sum()
    return [cv2.filter2D(frame, -1, kernel) for frame in clip]


def shrink(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    scale = min(1, rng.uniform(48, 120) / max(width, height))
    return resized(clip, width * scale, height * scale)


def dust(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Single pixels of black and white."""
    width, height = size_of(clip)
    generator = np.random.default_rng(rng.getrandbits(32))
    count = round(width * height * rng.uniform(0.01, 0.08))
    edited = [frame.copy() for frame in clip]
    for frame in edited:
        places = generator.integers(height, size=count), generator.integers(width, size=count)
        frame[places] = 255 * generator.integers(2, size=(count, 1))
    return edited
