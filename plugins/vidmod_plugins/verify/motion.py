"""Brightness over time on a coarse grid of the item's frame, for both sides of a match.

A store keeps only an item's changes from frame to frame, and never a picture.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Array, Embeddings, Frames, Inputs, Options
from vidmod_plugins.kit.alignment.poses import Pose

GRID = 20
_QUERY_SIDE = 96
_PROBES = 4  # A cell is sampled at this many points along each side.
_ALONG = (np.arange(GRID * _PROBES) + 0.5) / (GRID * _PROBES)
_PROBE_PLACES = (  # (2, probes, cells)
    np.reshape(np.meshgrid(_ALONG, _ALONG), (2, GRID, _PROBES, GRID, _PROBES))
    .transpose(0, 2, 4, 1, 3)
    .reshape(2, -1, GRID * GRID)
)
CELL_PLACES = _PROBE_PLACES.mean(axis=1)


class MotionEncoder:
    """Gives each frame's change from the one before, and zeros for a video's first frame.

    Its component declares `looks_back`, so a window's first frame also has a frame before it.
    """

    def __init__(self, options: Options) -> None:
        pass

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        cells = _shrunk(inputs[0], GRID).astype(np.int16)
        return {"changes": Embeddings.like(inputs[0], np.diff(cells, axis=0, prepend=cells[:1]))}


@dataclass(frozen=True)
class Trace:
    """The brightness of each cell over time, apart from an unknown constant for each cell."""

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
        cells: Array = self.cells.take(after, axis=0)
        cells -= (earlier := self.cells.take(before, axis=0))
        cells *= share
        cells += earlier
        return cells

    def change(self, seconds: Array, span: float) -> Array:
        """Measure how each cell changes over `span` seconds around each of these moments."""
        return self.at(seconds + span / 2) - self.at(seconds - span / 2)


class Footage:
    """A query's brightness over time, kept small enough to be sampled under many poses."""

    def __init__(self, seconds: Array, pixels: Array) -> None:
        # Sampling repeats the frames of a video that has few of them. The repeats are dropped, so
        # that its motion is interpolated between real frames.
        kept = [0]
        for number in range(1, len(seconds)):
            is_new = cv2.norm(pixels[number], pixels[number - 1], cv2.NORM_INF) > 2
            if is_new or seconds[number] - seconds[kept[-1]] > 1.1:
                kept.append(number)
        self.seconds = seconds[kept]
        self._pixels = cv2.transpose(pixels[kept].astype(np.int16))  # (pixels, T)

    @classmethod
    def of_frames(cls, frames: Frames) -> Self:
        return cls(frames.starts, _shrunk(frames, _QUERY_SIDE))

    @classmethod
    def of_changes(cls, changes: Embeddings) -> Self:
        """Rebuild footage from stored changes.

        A store does not keep the brightness itself, so each place is measured from its own mean.
        """
        cells = Trace.of(changes).cells
        grids = (cells - cells.mean(axis=0)).reshape(-1, GRID, GRID)
        size = _QUERY_SIDE, _QUERY_SIDE
        pixels = [cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC).ravel() for grid in grids]
        return cls(changes.starts, np.rint(pixels).astype(np.int16))

    def is_held(self, start: float, end: float) -> bool:
        """Say whether this stretch is a frozen frame or a slide show."""
        seconds, pixels = self._sparse(start, end)
        if len(seconds) < 2:
            return False
        jumps = np.abs(np.diff(pixels, axis=0)).mean(axis=1)
        # A codec goes on sharpening a held picture, so slight changes do not count as new ones.
        is_new = jumps > 0.15 * jumps.max()
        is_stepped = is_new.sum() >= 2 and jumps[is_new].sum() > 0.9 * jumps.sum()
        steps = np.diff(seconds[1:][is_new] if is_stepped else seconds)
        return bool(np.quantile(steps, 0.25) > 0.6)

    def shots(self, start: float, end: float) -> list[tuple[float, float]]:
        """Split a stretch where a loop starts again or, if it is no loop, at sudden jumps."""
        seconds, pixels = self._sparse(start, end)
        if len(seconds) < 3:
            return []
        distances = np.array([np.abs(pixels - row).mean(axis=1) for row in pixels])
        jumps = distances.diagonal(1) / np.sqrt(np.diff(seconds) * 8)
        usual = np.median(sliding_window_view(np.pad(jumps, 3, "reflect"), 7), axis=1)
        is_seam = jumps > 1.6 * usual + 0.3
        if period := _period(seconds, distances):
            # Averaged over all rounds, the restart stands out even if it is slight in each.
            phases = np.arange(0, period, 1 / 32)[:, None]
            crosses = np.diff((seconds - phases) // period) > 0
            is_seam = crosses[(crosses @ jumps / crosses.sum(axis=1).clip(1)).argmax()]
        parts = np.split(seconds, np.flatnonzero(is_seam) + 1)
        return [(part[0], part[-1]) for part in parts] if len(parts) > 1 else []

    def _sparse(self, start: float, end: float) -> tuple[Array, Array]:
        """Return the times of a stretch's frames, and (T, N) pixels scattered over them."""
        inside = (self.seconds >= start) & (self.seconds <= end)
        return self.seconds[inside], self._pixels[::23, inside].T.astype(np.float32, order="C")

    def trace(self, pose: Pose, start: float, end: float) -> tuple[Trace, Array]:
        """Sample the query on the item's grid, and say which cells lie inside the query."""
        first, last = np.searchsorted(self.seconds, (start, end))
        span = slice(max(0, first - 1), last + 1)
        places = pose.place(_PROBE_PLACES.reshape(2, -1)).reshape(_PROBE_PLACES.shape)
        is_seen = np.asarray((np.abs(places - 0.5) < 0.51).all(axis=(0, 1)))
        x, y = (places * _QUERY_SIDE).clip(0, _QUERY_SIDE - 1).astype(int)
        sums = self._pixels[:, span][y * _QUERY_SIDE + x].sum(axis=0, dtype=np.int16)
        cells = sums.T.astype(np.float32, order="C") / _PROBES**2
        return Trace(self.seconds[span], 255 - cells if pose.is_negative else cells), is_seen


def _shrunk(frames: Frames, side: int) -> Array:
    """Shrink frames to (T, side * side) uint8.

    This takes two steps, because OpenCV averages quickly only when it shrinks by a whole factor.
    """
    middle = side * -(-192 // side)
    squares = (cv2.resize(image, (middle, middle)) for image in frames.images)
    return np.array(
        [cv2.resize(s, (side, side), interpolation=cv2.INTER_AREA).ravel() for s in squares]
    )


def _period(seconds: Array, distances: Array) -> float | None:
    """Find the time after which the frames repeat, if they do."""
    lags = seconds - seconds[:, None]
    later = np.where(lags > 0.6, distances, np.inf)[: len(seconds) // 2]
    rows = np.arange(len(later))
    # Later rounds repeat a frame too, so take the first repeat that is about as close as any.
    first = (later <= 1.5 * later.min(axis=1, keepdims=True) + 0.1).argmax(axis=1)
    period = float(np.median(lags[rows, first]))
    is_exact = np.median(later[rows, first]) < 0.7 * np.median(distances.diagonal(1))
    return period if is_exact and period > 0.6 else None
