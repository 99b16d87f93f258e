"""Edits that move the parts of a picture against each other. In a clip, most change with time."""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, size_of

_Places = Callable[[Array, Array, int], tuple[Array, Array]]
"""From the x and y of each pixel, from 0 to 1, and a frame's number: where it is taken from."""


def _moved(clip: Clip, rng: Random, places: _Places) -> Clip:
    width, height = size_of(clip)
    y, x = np.indices((height, width), np.float32) + 0.5
    x, y = x / width, y / height
    is_turned, edited = rng.random() < 0.5, []
    for number, frame in enumerate(clip):
        across, down = places(y, x, number)[::-1] if is_turned else places(x, y, number)
        maps = (across * width - 0.5).astype(np.float32), (down * height - 0.5).astype(np.float32)
        edited.append(cv2.remap(frame, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
    return edited


def waves(clip: Clip, rng: Random, _: Filler) -> Clip:
    count, pace, phase = rng.uniform(5, 30), rng.uniform(0, 0.8), rng.uniform(0, 7)
    reach, other_way = rng.uniform(0.15, 0.5) / count, rng.choice([0, 1])

    def places(x: Array, y: Array, number: int) -> tuple[Array, Array]:
        across, down = (reach * np.sin(z * count + phase + number * pace) for z in (y, x))
        return x + across, y + other_way * down

    return _moved(clip, rng, places)


def whirl(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A round part of the picture is twisted, swollen or pinched."""
    centre, radius = complex(rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)), rng.uniform(0.3, 0.7)
    change = complex(rng.uniform(-0.7, 0.5), rng.choice([0, rng.uniform(-1.5, 1.5)]))

    def places(x: Array, y: Array, _: int) -> tuple[Array, Array]:
        offsets = x + 1j * y - centre
        taken = centre + offsets * np.exp(change * (1 - np.abs(offsets) / radius).clip(0))
        return taken.real, taken.imag

    return _moved(clip, rng, places)


def bands(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Strips of the picture slide or jump along themselves."""
    count, reach = rng.choice([2, 3, 4, 6, 10, 16]), rng.uniform(0.03, 0.15)
    phases = np.array([rng.uniform(0, 2 * math.pi) for _ in range(count)])
    pace = rng.choice([0, 0.2, 2])

    def places(x: Array, y: Array, number: int) -> tuple[Array, Array]:
        shifts = reach * np.sin(phases + number * pace * np.cos(phases))
        return (x + shifts[(y * count).astype(int)]) % 1, y

    return _moved(clip, rng, places)


def reflection(clip: Clip, rng: Random, _: Filler) -> Clip:
    """One side of the picture is replaced by a mirror image of the other."""
    line, side = rng.uniform(0, 0.2), rng.choice([-1, 1])
    mirror = 0.5 + side * line
    return _moved(clip, rng, lambda x, y, _: (mirror - side * np.abs(x - mirror), y))


def scatter(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Each pixel is taken from a random place nearby."""
    reach, generator = rng.uniform(0.005, 0.02), np.random.default_rng(rng.getrandbits(32))

    def places(x: Array, y: Array, _: int) -> tuple[Array, Array]:
        across, down = generator.uniform(-reach, reach, (2, *x.shape))
        return x + across, y + down

    return _moved(clip, rng, places)
