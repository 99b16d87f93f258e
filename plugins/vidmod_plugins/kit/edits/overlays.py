"""Edits that draw over the picture."""

import math
import string
from collections.abc import Callable
from functools import wraps
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vidmod_plugins.kit.edits.base import Clip, Edit, Filler, any_colour, filled, size_of

Pen = ImageDraw.ImageDraw


def drawn(draw: Callable[[Pen, int, int, Random], None]) -> Edit:
    """Turn a function that draws once on a transparent layer into an edit."""

    @wraps(draw)
    def edit(clip: Clip, rng: Random, _: Filler) -> Clip:
        layer = Image.new("RGBA", size_of(clip))
        draw(ImageDraw.Draw(layer), layer.width, layer.height, rng)
        paint = np.asarray(layer.convert("RGB"))
        cover = np.asarray(layer.getchannel("A"), np.float32) / 255
        return [cv2.blendLinear(paint, frame, cover, 1 - cover) for frame in clip]

    return edit


def write(pen: Pen, x: float, y: float, size: float, rng: Random, opacity: int = 255) -> None:
    """Write a few random words, centred on a point, and perhaps outlined or boxed."""
    letters = rng.choice([string.ascii_uppercase, string.ascii_lowercase, string.ascii_letters])
    text = " ".join(
        "".join(rng.choices(letters, k=rng.randint(2, 7))) for _ in range(rng.randint(1, 4))
    )
    font = ImageFont.load_default(max(6, size))
    if rng.random() < 0.4:
        left, top, right, bottom = pen.textbbox((x, y), text, font, "mm")
        box = left - 5, top - 5, right + 5, bottom + 5
        pen.rectangle(box, (*any_colour(rng), round(opacity * rng.uniform(0.6, 1))))
    ink, outline = (*any_colour(rng), opacity), (*any_colour(rng), opacity)
    pen.text((x, y), text, ink, font, "mm", stroke_width=rng.randint(0, 2), stroke_fill=outline)


@drawn
def caption(pen: Pen, width: int, height: int, rng: Random) -> None:
    for _ in range(rng.randint(1, 4)):
        place = width * rng.uniform(0.35, 0.65), height * rng.uniform(0.05, 0.95)
        write(pen, *place, width * rng.uniform(0.04, 0.13), rng)


@drawn
def watermark(pen: Pen, width: int, height: int, rng: Random) -> None:
    """Repeat one faint mark across the picture."""
    count, opacity, words = rng.randint(2, 5), rng.randint(60, 170), rng.random()
    for row, column in np.ndindex(count + 1, count):
        place = width * (column + row % 2 / 2) / count, height * (row + 0.3) / (count + 1)
        write(pen, *place, width / count / 7, Random(words), opacity)


@drawn
def stickers(pen: Pen, width: int, height: int, rng: Random) -> None:
    """Draw stars, blobs and faces."""
    for _ in range(rng.randint(1, 4)):
        x, y = width * rng.uniform(0.1, 0.9), height * rng.uniform(0.1, 0.9)
        radius = min(width, height) * rng.uniform(0.08, 0.27)
        points, dent = rng.choice([(5, 0.45), (3, 0.6), (8, 0.7), (2, 1), (16, 1), (16, 1)])
        angles = np.arange(2 * points) * math.pi / points + rng.uniform(0, math.pi)
        reach = radius * np.tile([1, dent], points)
        outline = zip(x + reach * np.cos(angles), y + reach * np.sin(angles), strict=True)
        pen.polygon(list(outline), any_colour(rng))
        if rng.random() < 0.4:
            half = radius / 2
            pen.arc((x - half, y - half, x + half, y + half), 20, 160, "black", 3)
            for side in (-1, 1):
                pen.circle((x + side * radius / 3, y - radius / 4), radius / 8, "black")


@drawn
def banner(pen: Pen, width: int, height: int, rng: Random) -> None:
    """Draw a news ticker and a station's logo."""
    top, tall = height * rng.choice([0, rng.uniform(0.65, 0.85)]), height * rng.uniform(0.12, 0.25)
    pen.rectangle((0, top, width, top + tall), (*any_colour(rng), rng.randint(180, 255)))
    write(pen, width / 2, top + tall / 2, tall / 2, rng)
    write(pen, width * rng.choice([0.1, 0.9]), height * 0.1, height / 14, rng)


@drawn
def controls(pen: Pen, width: int, height: int, rng: Random) -> None:
    """Draw the buttons, comments and progress bar of an app whose screen was recorded."""
    side = min(width, height)
    for number in range(rng.randint(2, 5)):
        pen.circle((width * 0.92, height * (0.85 - number * 0.13)), side * 0.045, any_colour(rng))
        write(pen, width * 0.25, height * (0.88 - number * 0.07), side * 0.05, rng)
    pen.rectangle((0, height * 0.96, width * rng.random(), height * 0.975), any_colour(rng))
    pen.regular_polygon((width / 2, height / 2, side * 0.12), 3, 30, (255, 255, 255, 170))


@drawn
def stripes(pen: Pen, width: int, height: int, rng: Random) -> None:
    step, slant = rng.randint(6, 60), rng.choice([0, rng.randint(-width, width)])
    colour = (*any_colour(rng), rng.randint(70, 220))
    thickness = max(1, round(step * rng.uniform(0.05, 0.3)))
    for y in range(-abs(slant), height + abs(slant), step):
        pen.line((0, y, width, y + slant), colour, thickness)


@drawn
def confetti(pen: Pen, width: int, height: int, rng: Random) -> None:
    """Draw specks and a scribble."""
    for _ in range(rng.randint(20, 150)):
        pen.circle(
            (width * rng.random(), height * rng.random()), rng.uniform(1, 5), any_colour(rng)
        )
    path = [(width * rng.random(), height * rng.random()) for _ in range(rng.randint(2, 6))]
    pen.line(path, any_colour(rng), rng.randint(2, 8), "curve")


def blend(clip: Clip, rng: Random, filler: Filler) -> Clip:
    share, other = rng.uniform(0.15, 0.45), filled(filler(len(clip)), *size_of(clip))
    return [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b in zip(clip, other, strict=True)]


def reaction(clip: Clip, rng: Random, filler: Filler) -> Clip:
    """Cover a part of the picture with other footage."""
    width, height = size_of(clip)
    wide, tall = (max(8, round(side * rng.uniform(0.25, 0.5))) for side in (width, height))
    left, top = rng.randint(0, width - wide), rng.randint(0, height - tall)
    edited = [frame.copy() for frame in clip]
    for frame, inset in zip(edited, filled(filler(len(clip)), wide, tall), strict=True):
        frame[top : top + tall, left : left + wide] = inset
    return edited


OVERLAYS: list[Edit] = [
    *(caption, caption, stickers, stickers),
    *(watermark, banner, controls, stripes, confetti, blend, reaction),
]
