"""Further edits that hide a part of the picture."""

import string
from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import Clip, Filler, any_colour, filled, size_of

_FONTS = [cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX]


def _blank(clip: Clip) -> Array:
    return np.zeros(clip[0].shape[:2], np.uint8)


def _painted(clip: Clip, mask: Array, paint: Clip, opacity: float = 1) -> Clip:
    """The clip with `paint` showing where the mask, from 0 to 255, lets it."""
    cover = mask.astype(np.float32) * (opacity / 255)
    return [cv2.blendLinear(b, a, cover, 1 - cover) for a, b in zip(clip, paint, strict=True)]


def _one_colour(clip: Clip, rng: Random) -> Clip:
    dot = np.array([[any_colour(rng)]], np.uint8)
    return [cv2.resize(dot, size_of(clip), interpolation=cv2.INTER_NEAREST)] * len(clip)


def _anywhere(clip: Clip, rng: Random) -> tuple[int, int]:
    width, height = size_of(clip)
    return rng.randrange(width), rng.randrange(height)


def boxes(clip: Clip, rng: Random, _: Filler) -> Clip:
    width, height = size_of(clip)
    mask, count = _blank(clip), rng.randint(1, 5)
    for _box in range(count):
        wide, tall = (
            round(side * rng.uniform(0.25, 0.65) / count**0.5) for side in (width, height)
        )
        left, top = rng.randint(0, width - wide), rng.randint(0, height - tall)
        mask[top : top + tall, left : left + wide] = 255
    return _painted(clip, mask, _one_colour(clip, rng))


def presenter(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """A head and shoulders cut from other footage, as a green screen gives."""
    width, height = size_of(clip)
    mask, x = _blank(clip), rng.randrange(width)
    radius = round(min(width, height) * rng.uniform(0.12, 0.22))
    cv2.ellipse(mask, (x, height), (2 * radius, round(1.6 * radius)), 0, 0, 360, (255,), -1)
    cv2.circle(mask, (x, height - round(2.3 * radius)), radius, (255,), -1)
    return _painted(clip, mask, filled(filler(len(clip)), width, height))


def scraps(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Stickers cut from other footage."""
    mask, side = _blank(clip), min(size_of(clip))
    for _ in range(rng.randint(1, 5)):
        axes = round(side * rng.uniform(0.08, 0.3)), round(side * rng.uniform(0.08, 0.3))
        cv2.ellipse(mask, _anywhere(clip, rng), axes, rng.uniform(0, 180), 0, 360, (255,), -1)
    return _painted(clip, mask, filled(filler(len(clip)), *size_of(clip)))


def lettering(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Lines of text all over the picture, level or slanted, solid or faint."""
    width, height = size_of(clip)
    mask, font, scale = _blank(clip), rng.choice(_FONTS), width / rng.uniform(220, 650)
    thickness, gap = rng.randint(1, 2), max(4, round(scale * rng.uniform(32, 90)))
    for y in range(rng.randint(1, gap), height + gap, gap):
        text = "".join(rng.choices(string.ascii_letters + " " * 12, k=40))
        cv2.putText(mask, text, (0, y), font, scale, (255,), thickness, cv2.LINE_AA)
    degrees = rng.choice([0, rng.uniform(-45, 45)])
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    mask = cv2.warpAffine(mask, matrix, (width, height), borderMode=cv2.BORDER_WRAP)
    return _painted(clip, mask, _one_colour(clip, rng), rng.uniform(0.35, 1))


def lattice(clip: Clip, rng: Random, _: Filler) -> Clip:
    mask, step = _blank(clip), max(4, round(min(size_of(clip)) * rng.uniform(0.06, 0.35)))
    for offset in range(max(1, round(step * rng.uniform(0.04, 0.18)))):
        mask[offset::step] = mask[:, offset::step] = 255
    return _painted(clip, mask, _one_colour(clip, rng), rng.uniform(0.5, 1))


def doodle(clip: Clip, rng: Random, _: Filler) -> Clip:
    """Thick strokes and rings, as drawn with a finger."""
    mask, side = _blank(clip), min(size_of(clip))
    thickness = max(1, round(side * rng.uniform(0.015, 0.06)))
    for _stroke in range(rng.randint(1, 4)):
        cv2.line(mask, _anywhere(clip, rng), _anywhere(clip, rng), (255,), thickness)
        cv2.circle(mask, _anywhere(clip, rng), rng.randint(1, side // 3 + 1), (255,), thickness)
    return _painted(clip, mask, _one_colour(clip, rng))


def picture_frame(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """A patterned or plain frame that lies over the edges of the picture."""
    width, height = size_of(clip)
    across, down = (round(side * rng.uniform(0.03, 0.18)) for side in (width, height))
    mask = _blank(clip) + 255
    mask[down : height - down, across : width - across] = 0
    pattern = filled(filler(1), width, height) * len(clip)
    return _painted(clip, mask, rng.choice([pattern, _one_colour(clip, rng)]))


def texture(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """The fine detail of another picture pressed into this one, like paper or scratches."""
    other, gain = filled(filler(1), *size_of(clip))[0], rng.uniform(0.6, 1.6)
    detail = cv2.addWeighted(other, gain, cv2.blur(other, (9, 9)), -gain, 128)
    return [cv2.addWeighted(frame, 1, detail, 1, -128) for frame in clip]


def shaped_window(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """The picture shows only through an oval or a polygon."""
    (width, height), corners = size_of(clip), rng.choice([3, 4, 5, 6, 32, 32, 32])
    radii = np.array(rng.choice([(width, height), (min(width, height),) * 2]))
    radii = radii * rng.uniform(0.35, 0.6) * (1 + 1 / corners)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 7)
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * radii + (width / 2, height / 2)
    mask = ~_blank(clip)
    cv2.fillPoly(mask, [outline.astype(np.int32)], (0,))
    others = [cv2.resize(other, (width, height)) for other in filler(len(clip))]
    return _painted(clip, mask, rng.choice([others, _one_colour(clip, rng)]))
