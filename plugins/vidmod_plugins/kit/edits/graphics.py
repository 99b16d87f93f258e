"""Made-up title cards, codes and diagrams, which may look alike and still not be copies."""

import string
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vidmod_core import Array
from vidmod_plugins.kit.edits.base import CANVASES, any_colour

_FEWEST_GREY_LEVELS = 70  # between the ink and the ground


def graphic(design: int, wording: int) -> Array:
    """An RGB title card or QR code. Those with the same `design` differ only in what they say."""
    style = Random(design)
    return (_code if style.random() < 0.3 else _title_card)(style, Random(wording))


def diagram(rng: Random) -> Array:
    """Boxes, bars and rings, as in an app or a drawing. Parts of any two line up by chance."""
    size = rng.choice(CANVASES)
    picture = Image.new("RGB", size, any_colour(rng))
    pen = ImageDraw.Draw(picture)
    for _ in range(rng.randint(2, 9)):
        xs, ys = (sorted(side * rng.uniform(-0.1, 1.1) for _ in "ab") for side in size)
        shape = rng.choice([pen.rectangle, pen.rectangle, pen.rectangle, pen.ellipse])
        fill = rng.choice([None, any_colour(rng)])
        shape((xs[0], ys[0], xs[1], ys[1]), fill, any_colour(rng), rng.randint(1, 6))
    return np.array(picture)


def _word(rng: Random, longest: int = 8) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, longest)))


def _title_card(style: Random, wording: Random) -> Array:
    width, height = style.choice(CANVASES)
    ground = ink = any_colour(style)
    while abs(np.dot(np.subtract(ink, ground), (0.3, 0.6, 0.1))) < _FEWEST_GREY_LEVELS:
        ink = any_colour(style)
    card = Image.new("RGB", (width, height), ground)
    pen, size = ImageDraw.Draw(card), width * style.uniform(0.035, 0.09)
    if style.random() < 0.3:
        pen.rectangle((width * 0.05, height * 0.08, width * 0.95, height * 0.92), None, ink, 3)
    count = style.choice([1, 1, 2, 3, 4])
    lines = [[_word(style) for _ in range(style.randint(1, 3))] for _ in range(count)]
    words = [(line, place) for line in lines for place in range(len(line))]
    for line, place in style.sample(words, max(1, round(len(words) * style.uniform(0.25, 1)))):
        line[place] = _word(wording)
    case, is_centred = style.choice([str.upper, str.title, str.lower]), style.random() < 0.6
    text = case("\n".join(map(" ".join, lines)))
    x, anchor, align = (width / 2, "mm", "center") if is_centred else (width * 0.08, "lm", "left")
    font = ImageFont.load_default(size)
    pen.multiline_text((x, height / 2), text, ink, font, anchor, size / 3, align)
    return np.array(card)


def _code(style: Random, wording: Random) -> Array:
    address = f"https://{_word(style)}.example/{_word(style, 30)}/{_word(wording, 4)}"
    modules = cv2.QRCodeEncoder.create().encode(address)
    side = style.randint(240, 440)
    picture = cv2.resize(modules, (side, side), interpolation=cv2.INTER_NEAREST)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
