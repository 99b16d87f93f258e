"""Edits that change colours or lose quality."""

from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Edit, Filler, resized, size_of

_LEVELS = np.linspace(0, 1, 256)
_LUMA = np.tile([0.299, 0.587, 0.114], (3, 1))


def _curved(clip: Clip, curve: Array) -> Clip:
    table = (curve.clip(0, 1) * 255).astype(np.uint8)
    return [cv2.LUT(frame, table) for frame in clip]


def exposure(clip: Clip, rng: Random, _: Filler) -> Clip:
    curve = (_LEVELS ** rng.uniform(0.5, 1.8) - 0.5) * rng.uniform(0.5, 1.6)
    return _curved(clip, curve + rng.uniform(0.3, 0.7))


def hue(clip: Clip, rng: Random, filler: Filler) -> Clip:
    rotation = cv2.Rodrigues(np.full(3, rng.uniform(-2, 2) / np.sqrt(3)))[0]
    matrix = _LUMA + rng.uniform(0.4, 2.2) * (rotation - _LUMA)
    shifted = [cv2.transform(frame, matrix) for frame in clip]
    return exposure(shifted, rng, filler) if rng.random() < 0.5 else shifted


def grey(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Remove the colour, and perhaps add a tint."""
    tint = rng.choice([[1.0] * 3, [rng.uniform(0.6, 1.3) for _ in "rgb"]])
    return [cv2.transform(frame, _LUMA * np.array(tint)[:, None]) for frame in clip]


def invert(clip: Clip, rng: Random, _: Filler) -> Clip:
    return _curved(clip, 1 - _LEVELS)


def posterise(clip: Clip, rng: Random, _: Filler) -> Clip:
    steps = rng.randint(3, 7)
    return _curved(clip, np.round(_LEVELS * steps) / steps)


def vignette(clip: Clip, rng: Random, _: Filler) -> Clip:
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in size_of(clip)))
    light = (255 * (1 - rng.uniform(0.3, 0.8) * (x * x + y * y)).clip(0, 1)).astype(np.uint8)
    mask = cv2.merge([light] * 3)
    return [cv2.multiply(frame, mask, scale=1 / 255) for frame in clip]


def cartoon(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Smooth the picture and draw its outlines."""
    floor = rng.uniform(60, 150)
    edited = [cv2.medianBlur(frame, 5) for frame in clip]
    for frame in edited:
        frame[cv2.Canny(frame, floor, 2 * floor) > 0] = 0
    return edited


def blur(clip: Clip, rng: Random, _: Filler) -> Clip:
    sigma = min(size_of(clip)) * rng.uniform(0.004, 0.018)
    across, down = rng.choice([(sigma, sigma), (sigma, sigma), (2 * sigma, 0.3)])
    return [cv2.GaussianBlur(frame, (0, 0), across, sigmaY=down) for frame in clip]


def sharpen(clip: Clip, rng: Random, _: Filler) -> Clip:
    gain = rng.uniform(1, 3)
    return [cv2.addWeighted(f, 1 + gain, cv2.blur(f, (5, 5)), -gain, 0) for f in clip]


def noise(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    shape = height + 32, width + 32, rng.choice([1, 3])
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(6, 30), shape)
    field = np.broadcast_to(grain, (*shape[:2], 3)).astype(np.int16)
    shifts = [(rng.randrange(32), rng.randrange(32)) for _ in clip]
    return [
        cv2.add(frame, field[y : y + height, x : x + width], dtype=cv2.CV_8U)
        for frame, (x, y) in zip(clip, shifts, strict=True)
    ]


def compress(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    scale = min(1, rng.uniform(80, 240) / min(width, height))
    return jpeg(resized(clip, width * scale, height * scale), rng.randint(10, 45))


def jpeg(clip: Clip, quality: int) -> Clip:
    files = [cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for frame in clip]
    return [np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR)) for file in files]


def pixelate(clip: Clip, rng: Random, _: Filler) -> Clip:
    size = width, height = size_of(clip)
    block = rng.uniform(2.5, 7)
    small = resized(clip, width / block, height / block)
    return [cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST) for frame in small]


COLOUR: list[Edit] = [exposure, hue, hue, hue, grey, grey, invert, posterise, vignette, cartoon]
QUALITY: list[Edit] = [blur, blur, sharpen, noise, noise, compress, compress, pixelate]
