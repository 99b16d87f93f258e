"""Edits that move pixels."""

from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Edit, Filler, any_colour, filled, resized, size_of


def crop(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    wide, tall = (round(side * rng.uniform(0.5, 0.95)) for side in (width, height))
    left, top = rng.randint(0, width - wide), rng.randint(0, height - tall)
    return [frame[top : top + tall, left : left + wide] for frame in clip]


def reframe(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Crop a landscape picture to portrait or square, or a portrait one to landscape or square."""
    width, height = size_of(clip)
    side, shape = min(width, height), rng.uniform(0.56, 1)
    wide, tall = (side * shape, side) if width > height else (side, side * shape)
    return filled(clip, round(wide), round(tall))


def mirror(clip: Clip, rng: Random, _: Filler) -> Clip:
    axis = rng.choices([1, 0], [6, 1])[0]
    return [cv2.flip(frame, axis) for frame in clip]


def turn(clip: Clip, rng: Random, _: Filler) -> Clip:
    quarters = rng.choice([1, 1, 2, 3, 3])
    return [np.ascontiguousarray(np.rot90(frame, quarters)) for frame in clip]


def tilt(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    degrees = rng.choice([-1, 1]) * rng.triangular(2, 40, 8)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, rng.uniform(0.8, 1.35))
    matrix[0, 1] += rng.choice([0, 0, rng.uniform(-0.2, 0.2)])
    colour = any_colour(rng)
    return [cv2.warpAffine(frame, matrix, (width, height), borderValue=colour) for frame in clip]


def stretch(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    factor = rng.uniform(0.55, 0.85)
    return resized(clip, *rng.choice([(width * factor, height), (width, height * factor)]))


def drift(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Zoom slowly, perhaps with the shake of a hand."""
    width, height = size_of(clip)
    centre = width * rng.uniform(0.3, 0.7), height * rng.uniform(0.3, 0.7)
    zooms = np.linspace(rng.uniform(1.05, 1.4), rng.uniform(1.05, 1.4), len(clip))
    shake = rng.choice([0, rng.uniform(0.002, 0.015)]) * width
    edited = []
    for number, (frame, zoom) in enumerate(zip(clip, zooms, strict=True)):
        matrix: Array = cv2.getRotationMatrix2D(centre, 0, zoom)
        matrix[:, 2] += shake * np.sin([number * 0.7, number * 0.45 + 1])
        edited.append(cv2.warpAffine(frame, matrix, (width, height)))
    return edited


def lens(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    bend = 1 + rng.uniform(-0.15, 0.25) * (x * x + y * y)
    across = ((x * bend + 1) * width / 2).astype(np.float32)
    down = ((y * bend + 1) * height / 2).astype(np.float32)
    return [cv2.remap(frame, across, down, cv2.INTER_LINEAR) for frame in clip]


def filmed_screen(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Show the clip on a screen filmed at an angle, in the dark or a room, with blur and moire."""
    size = width, height = size_of(clip)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    inward = np.array([[rng.uniform(0.02, 0.24) for _ in "xy"] for _ in corners], np.float32)
    screen = (np.abs(corners - inward) * size).astype(np.float32)
    matrix = cv2.getPerspectiveTransform((corners * size).astype(np.float32), screen)
    room: Array = cv2.convertScaleAbs(filled(filler(1), *size)[0], alpha=rng.choice([0, 0.2, 0.8]))
    cv2.polylines(room, [screen.astype(np.int32)], True, (20, 20, 20), rng.randint(4, 24))
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    moire = rng.uniform(0, 12) * np.sin(x * rng.uniform(0, 1) + y * rng.uniform(0.2, 1.5))
    glare = (12 + moire + rng.uniform(0, 40) * x / width).astype(np.uint8)
    light, focus = cv2.merge([glare] * 3), rng.uniform(0.5, 1.4)
    curve = (255 * np.linspace(0, 1, 256) ** rng.uniform(0.6, 1.4)).astype(np.uint8)
    edited = []
    for frame in clip:
        lit, canvas = cv2.add(cv2.LUT(frame, curve), light), room.copy()
        cv2.warpPerspective(lit, matrix, size, canvas, borderMode=cv2.BORDER_TRANSPARENT)
        edited.append(cv2.GaussianBlur(canvas, (0, 0), focus))
    return edited


FRAMING: list[Edit] = [crop, crop, crop, reframe, reframe, stretch, drift]
ORIENTATION: list[Edit] = [
    mirror,
    mirror,
    turn,
    turn,
    tilt,
    tilt,
    filmed_screen,
    filmed_screen,
    lens,
]
