"""Similarity maps with their targets, and the batches that the networks learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from scipy import ndimage

from vidmod_core import Array
from vidmod_plugins.hrnet.matcher import as_input
from vidmod_plugins.kit.alignment.similarity import SimilarityMap
from vidmod_plugins.kit.training.synthetic_uploads import Piece

_SIDE = 32  # The networks are convolutional, so they can later read larger tiles too.


@dataclass(frozen=True)
class Lesson:
    cells: Array
    target: Array


def line_target(query_seconds: Array, item_seconds: Array, copy: Piece, period: float) -> Array:
    """Draw a copy's target heat map.

    A cell inside the copy's box, at a distance e < 1 from its line, gets sqrt(1 - e). All other
    cells get 0.
    """
    rows, columns = query_seconds[:, None], item_seconds[None]
    off_line = np.abs(copy.start + (rows - copy.at) * copy.speed - columns)
    distance = off_line / np.hypot(1, copy.speed) / period
    is_inside = (rows >= copy.at) & (rows < copy.until)
    is_inside = (
        is_inside & (columns >= copy.start - period / 2) & (columns <= copy.end + period / 2)
    )
    return np.asarray(np.sqrt((1 - distance).clip(0)) * is_inside, np.float32)


def lesson(similarity: SimilarityMap, copies: Sequence[Piece]) -> Lesson:
    query, item = similarity.query.starts, similarity.item.starts
    period = float(np.median(np.diff(item))) if len(item) > 1 else 1.0
    targets = [line_target(query, item, copy, period) for copy in copies]
    return Lesson(similarity.cells, np.max([np.zeros_like(similarity.cells), *targets], axis=0))


def batch(lessons: Sequence[Sequence[Lesson]], rng: Random) -> tuple[torch.Tensor, torch.Tensor]:
    """Make (B, 2, S, S) inputs and (B, S, S) targets. Each entry chains its lessons in time."""
    inputs, targets = [], []
    for parts in lessons:
        cells, target = _varied(_chained(parts, rng), rng)
        place = [rng.randint(0, _SIDE - side) for side in cells.shape]
        inputs.append(as_input(cells, _SIDE, _SIDE, *place))
        targets.append(as_input(target, _SIDE, _SIDE, *place)[0])
    return torch.stack(inputs), torch.stack(targets)


def _chained(parts: Sequence[Lesson], rng: Random) -> Array:
    """Lay the maps and their targets along a diagonal, among unrelated cells, as (2, H, W)."""
    height, width = np.sum([part.cells.shape for part in parts], axis=0)
    both = np.zeros((2, height, width), np.float32)
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 0.12, (height, width))
    both[0] = ndimage.uniform_filter(noise, 3) - 0.08
    top, left, is_reordered = 0, 0, rng.random() < 0.5
    for part in parts:
        tall, wide = part.cells.shape
        column = width - left - wide if is_reordered else left
        both[:, top : top + tall, column : column + wide] = part.cells, part.target
        top, left = top + tall, left + wide
    return both


def _varied(both: Array, rng: Random) -> Array:
    """Crop a map and its target, and perhaps transpose, reverse, dim or add noise to them."""
    for axis in (1, 2):
        first = rng.randint(0, max(0, both.shape[axis] - _SIDE))
        both = both.take(range(first, min(both.shape[axis], first + _SIDE)), axis)
    if rng.random() < 0.5:
        both = both.swapaxes(1, 2)
    if rng.random() < 0.5:
        both = both[:, ::-1, ::-1]
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 1, both.shape[1:])
    both[0] = both[0] * rng.uniform(0.85, 1.15) + noise * rng.choice([0, 0.01, 0.02])
    return both
