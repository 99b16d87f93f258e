"""A decoder, for YUV4MPEG2 in 4:2:0. It reads brightness alone."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import BinaryIO

import numpy as np
from PIL import Image

from vidmod_core import Array, Frames, MediaError, Options, Sampling, Window

_HEADER = re.compile(
    rb"YUV4MPEG2 W([1-9]\d{0,3}) H([1-9]\d{0,3}) F([1-9]\d*):([1-9]\d*) .*C420\w* "
)


class Y4m:
    def __init__(self, options: Options) -> None:
        pass

    def recognises(self, file: BinaryIO, name: str) -> bool:
        return name.lower().endswith(".y4m") or file.read(9) == b"YUV4MPEG2"

    def decode(
        self, file: BinaryIO, samplings: Mapping[str, Sampling], window_seconds: float
    ) -> Iterator[Window]:
        if not (header := _HEADER.match(file.readline(256).replace(b"\n", b" "))):
            raise MediaError("not YUV4MPEG2 in 4:2:0. Convert it with `ffmpeg -i IN OUT.y4m`.")
        width, height, frames, per = map(int, header.groups())
        period, pictures = per / frames, _pictures(file, width, height)
        numbered, is_whole = enumerate(pictures), True
        for _, run in groupby(numbered, key=lambda pair: pair[0] * period // window_seconds):
            taken: dict[str, list[tuple[Array, float, float]]] = {name: [] for name in samplings}
            for number, image in run:
                now, is_whole = number * period, image is not None
                for name, sampling in samplings.items():
                    if image and sampling.tick(now) > sampling.tick(now - period):
                        small = image.resize(sampling.fit(width, height))
                        pixels = np.asarray(small.convert("L" if sampling.grey else "RGB"))
                        taken[name].append((pixels, now, now + 1 / sampling.fps))
            yield Window({name: _frames(rows) for name, rows in taken.items()}, now + period)
        if not is_whole:
            raise MediaError("cut short: it ends in the middle of a frame. Get a complete copy.")


def _pictures(file: BinaryIO, width: int, height: int) -> Iterator[Image.Image | None]:
    """None stands for a frame that is cut short."""
    size = width * height + 2 * ((width + 1) // 2) * ((height + 1) // 2)
    while file.readline(256):
        data = file.read(size)
        yield Image.frombytes("L", (width, height), data) if len(data) == size else None


def _frames(rows: list[tuple[Array, float, float]]) -> Frames:
    return Frames.of([row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])
