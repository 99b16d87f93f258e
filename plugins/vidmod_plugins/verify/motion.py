"""Brightness over time on a coarse grid of the item's frame, for both sides of a match.

A store keeps only an item's changes from frame to frame, never a picture.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Frames, Inputs, Options
from vidmod_plugins.verify.geometry import Pose

GRID = 20
_QUERY_SIDE = 96
_PROBES = 4  # along each side of a cell
_ALONG = (np.arange(GRID * _PROBES) + 0.5) / (GRID * _PROBES)
_PROBE_PLACES = (  # (cells, probes, 2)
    np.stack(np.meshgrid(_ALONG, _ALONG), axis=-1)
    .reshape(GRID, _PROBES, GRID, _PROBES, 2)
    .swapaxes(1, 2)
    .reshape(GRID * GRID, -1, 2)
)
CELL_PLACES = _PROBE_PLACES.mean(axis=1)


class MotionEncoder:
    def __init__(self, options: Options) -> None:
        pass

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        cells = _shrunk(inputs[0], GRID).astype(np.int16)
        return {"changes": Embeddings.like(inputs[0], np.diff(cells, axis=0, prepend=cells[:1]))}


@dataclass(frozen=True)
class Trace:
    """The brightness of each cell over time, up to a constant."""

    seconds: Array  # (T,)
    cells: Array  # (T, GRID * GRID) float32

    @classmethod
    def of(cls, changes: Embeddings) -> Self:
        return cls(changes.starts, changes.vectors.cumsum(axis=0, dtype=np.float32))

    def at(self, seconds: Array) -> Array:
        place = np.interp(seconds, self.seconds, np.arange(len(self.seconds)))
        before = place.astype(int)
        after = np.minimum(before + 1, len(self.seconds) - 1)
        share = (place - before).astype(np.float32)[:, None]
        return np.asarray(self.cells[before] * (1 - share) + self.cells[after] * share)

    def change(self, seconds: Array, span: float) -> Array:
        """How each cell changes over `span` seconds around each of these moments."""
        return self.at(seconds + span / 2) - self.at(seconds - span / 2)


class Footage:
    """A query's grey frames, small enough to be sampled under many poses."""

    def __init__(self, frames: Frames) -> None:
        self.seconds = frames.starts
        self._pixels = np.ascontiguousarray(_shrunk(frames, _QUERY_SIDE).T)  # (pixels, T)

    def trace(self, pose: Pose, start: float, end: float) -> tuple[Trace, Array]:
        """The query as the item's grid would see it, and which cells lie inside the query."""
        first, last = np.searchsorted(self.seconds, (start, end))
        span = slice(max(0, first - 1), last + 1)
        places = pose.place(_PROBE_PLACES)
        is_seen = np.asarray((np.abs(places - 0.5) < 0.51).all(axis=(1, 2)))
        x, y = (places * _QUERY_SIDE).clip(0, _QUERY_SIDE - 1).astype(int).transpose(2, 1, 0)
        sums = self._pixels[:, span][y * _QUERY_SIDE + x].sum(axis=0, dtype=np.uint16)
        cells = sums.T.astype(np.float32, order="C") / _PROBES**2
        return Trace(self.seconds[span], 255 - cells if pose.is_negative else cells), is_seen


def _shrunk(frames: Frames, side: int) -> Array:
    """(T, side * side) uint8. Two steps, since averaging is fast only by a whole factor."""
    middle = side * -(-192 // side)
    squares = (cv2.resize(image, (middle, middle)) for image in frames.images)
    return np.array(
        [cv2.resize(s, (side, side), interpolation=cv2.INTER_AREA).ravel() for s in squares]
    )
