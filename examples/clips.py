"""Drawing and saving small videos, so that the demo and the tests need no footage."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from random import Random
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

FPS = 16
SIZE = 384, 216


def scene(seed: int, seconds: float, start: float = 0) -> list[Image.Image]:
    """Shapes that wander over a painted landscape. Each seed is another place and cast."""
    rng = Random(seed)

    def colour() -> tuple[int, int, int]:
        return rng.randrange(256), rng.randrange(256), rng.randrange(256)

    coarse = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), np.uint8)
    backdrop = Image.fromarray(coarse).resize(SIZE, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(backdrop)
    for _ in range(rng.randint(15, 45)):
        x, y, reach = rng.uniform(0, SIZE[0]), rng.uniform(0, SIZE[1]), rng.uniform(10, 60)
        pen.polygon([(rng.gauss(x, reach / 2), rng.gauss(y, reach / 2)) for _ in "abc"], colour())
    cast = [(colour(), rng.randint(3, 8), rng.uniform(14, 30), rng.random()) for _ in range(5)]

    frames = []
    for number in range(round(seconds * FPS)):
        frame, now = backdrop.copy(), start + number / FPS
        for fill, corners, radius, gait in cast:
            rates = np.random.default_rng(int(gait * 1e9)).uniform(0.3, 1.6, (2, 3))
            x, y = (0.5 + 0.16 * np.sin(rates * (now + 50)).sum(axis=1)) * SIZE
            ImageDraw.Draw(frame).regular_polygon((x, y, radius), corners, now * 40, fill, "black")
        frames.append(frame)
    return frames


def disguised(frames: Iterable[Image.Image]) -> list[Image.Image]:
    """Cropped, mirrored, boxed in and captioned."""
    edited = []
    for frame in frames:
        inner = ImageOps.mirror(frame.crop((20, 10, 364, 206))).resize((300, 170))
        boxed = Image.new("RGB", SIZE, "navy")
        boxed.paste(inner, (42, 14))
        font = ImageFont.load_default(22)
        ImageDraw.Draw(boxed).text((192, 190), "you won't believe this", "yellow", font, "mm")
        edited.append(boxed)
    return edited


def save(
    path: Path, frames: list[Image.Image], fps: float = FPS, codec: str = "libx264", **options: Any
) -> Path:
    """`options` go to `av.open`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", **options) as container:
        stream = container.add_stream(codec, Fraction(fps))
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path
