"""Edits that change with time. Their rates suit clips of about 8 frames a second."""

from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, filled, pasted, resized, size_of


def _wave(clip: Clip, rng: Random, fastest: float) -> Array:
    """A number from -1 to 1 for each frame. It turns by up to `fastest` radians a frame."""
    return np.sin(np.arange(len(clip)) * fastest * rng.uniform(0.3, 1) + rng.uniform(0, 7))


def wander(clip: Clip, rng: Random, _: Filler) -> Clip:
    """A frame that pans, zooms and turns, either slowly and far or quickly and a little."""
    size = width, height = size_of(clip)
    fastest, reach = rng.choice([(0.12, 2), (0.4, 1.3), (1.2, 0.8)])
    across, down, zoom, turn = (_wave(clip, rng, fastest) * reach * rng.random() for _ in range(4))
    edited = []
    for n, frame in enumerate(clip):
        centre = width / 2, height / 2
        matrix: Array = cv2.getRotationMatrix2D(centre, 5 * turn[n], 1.25 + 0.1 * zoom[n])
        matrix[:, 2] += 0.1 * width * across[n], 0.1 * height * down[n]
        edited.append(cv2.warpAffine(frame, matrix, size))
    return edited


def roaming_inset(clip: Clip, rng: Random, filler: Filler) -> Clip:
    (width, height), share = size_of(clip), rng.uniform(0.5, 0.8)
    insets = resized(clip, width * share, height * share)
    canvases = filled(filler(len(clip)), width, height)
    across, down = ((_wave(clip, rng, 0.1) + 1) / 2 for _ in "xy")
    places = zip(insets, canvases, across, down, strict=True)
    return [pasted([inset], [canvas], x, y)[0] for inset, canvas, x, y in places]


def changing_light(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Each colour gets brighter and darker at its own pace."""
    fastest, depth = rng.choice([0.2, 1.5]), rng.uniform(0.2, 0.7)
    gains = 1 + depth * np.column_stack([_wave(clip, rng, fastest) for _ in "rgb"])
    return [cv2.transform(frame, np.diag(gain)) for frame, gain in zip(clip, gains, strict=True)]


def interruptions(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Some frames are replaced by unrelated ones."""
    share, others = rng.uniform(0.05, 0.4), filled(filler(len(clip)), *size_of(clip))
    pairs = list(zip(clip, others, strict=True))
    return [clip[0], *(other if rng.random() < share else own for own, other in pairs[1:])]


def few_frames(clip: Clip, rng: Random, _: Filler) -> Clip:
    held = rng.randint(2, 4)
    return [clip[number - number % held] for number in range(len(clip))]
