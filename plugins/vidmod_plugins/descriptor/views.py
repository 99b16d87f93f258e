"""The descriptor's training set: backbone tokens of frames and of their edited versions."""

import math
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch

from vidmod_core import Array, Frames, Sampling, Workshop, is_flat
from vidmod_plugins.kit.edits import EDITS, Clip, edit_at_random
from vidmod_plugins.kit.pictures import squash

_SHOT_FRAMES = 6  # at 2 frames a second: one moment in every three seconds
_BATCH = 32


@dataclass(frozen=True)
class Moment:
    """Frames up to half a second apart, as a query's and an item's samples may be."""

    file_number: int
    images: Clip


def read_moments(workshop: Workshop, files: Sequence[Path], most: int, rng: Random) -> list[Moment]:
    files = files[:most]
    share, moments = max(8, math.ceil(most / max(1, len(files)))), []
    for number, file in enumerate(workshop.track(files, "reading", len(files))):
        images = list(workshop.read(file, Sampling(fps=2), 120).images)
        own = [Moment(number, images[n : n + 2]) for n in range(0, len(images), _SHOT_FRAMES)]
        moments += rng.sample(own, min(share, len(own)))
    return rng.sample(moments, min(most, len(moments)))


def view_tokens(
    workshop: Workshop,
    moments: Sequence[Moment],
    views: int,
    rng: Random,
    without: Collection[str],
    always: Sequence[str] = (),
) -> list[torch.Tensor]:
    """For each backbone, (moments, views, P, width) tokens, kept on disk. View 0 is unedited.

    Every other view has edits that are not in `without`, and one of `always` if any are named.
    """

    def filler(count: int) -> Clip:
        return rng.choice(moments).images[:1] * count

    def view(number: int) -> Array:
        plain = rng.choice(moments[number // views].images)
        clip = [plain]
        if number % views:
            if always:
                clip = EDITS[rng.choice(always)](clip, rng, filler)
            depth = rng.choice([1, 2, 2, 3, 3, 4]) - bool(always)
            # Which of two videos is the copy is for regions to settle, not for one vector.
            clip = edit_at_random(clip, rng, filler, depth, [*without, "inset", "tiles"])
        square = squash(clip[0], 224)
        return plain if is_flat(square) else square

    total, tables = len(moments) * views, list[Array]()
    for first in workshop.track(range(0, total, _BATCH), "editing", math.ceil(total / _BATCH)):
        images = [view(number) for number in range(first, min(first + _BATCH, total))]
        # As a slide show slow enough for any sampling to take every picture. With one size, they
        # form one stretch in which no edge lasts, so no time goes on regions.
        seconds = np.arange(len(images)) * 100.0
        inputs = workshop.inputs(Frames.of(images, seconds, seconds + 1))
        tables = tables or [_on_disk((total, *rows.vectors.shape[1:])) for rows in inputs]
        for table, rows in zip(tables, inputs, strict=True):
            whole = rows[rows.is_whole]
            table[first + np.searchsorted(seconds, whole.starts)] = whole.vectors
    return [torch.from_numpy(table).unflatten(0, (-1, views)) for table in tables]


def _on_disk(shape: tuple[int, ...]) -> Array:
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float16, "w+", shape=shape)
