"""Brightness over time on a coarse grid of the item's frame, for both sides of a match.

A store keeps only an item's changes from frame to frame, and never a picture.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Frames, Inputs, Options
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.kit.alignment.similarity import nearest
from vidmod_plugins.verify import tuning

GRID = 20
_QUERY_SIDE = 96
_SPARSE = 23  # One pixel in this many is enough to tell how much two frames differ.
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


@dataclass(frozen=True)
class MovingPose(Pose):
    """A pose that changes with time. A shift is an affine map of the query, applied after it."""

    seconds: Array = field(default_factory=lambda: np.zeros(1))  # (T,)
    shifts: Array = field(default_factory=lambda: np.eye(3)[None])  # (T, 3, 3)


class Footage:
    """A query's brightness over time, kept small enough to be sampled under many poses."""

    def __init__(self, seconds: Array, pixels: Array, *, has_pictures: bool) -> None:
        self.has_pictures, is_stray = has_pictures, _strays(pixels)
        seconds, pixels = seconds[~is_stray], pixels[~is_stray]
        # Sampling repeats the frames of a video that has few of them. The repeats are dropped, so
        # that its motion is interpolated between real frames.
        kept = [0]
        for number in range(1, len(seconds)):
            is_new = (
                cv2.norm(pixels[number], pixels[number - 1], cv2.NORM_INF) > tuning.REPEAT_LEVELS
            )
            if is_new or seconds[number] - seconds[kept[-1]] > tuning.REPEAT_SECONDS:
                kept.append(number)
        self.seconds = seconds[kept]
        self._pixels = cv2.transpose(pixels[kept].astype(np.int16))  # (pixels, T)

    @classmethod
    def of_frames(cls, frames: Frames) -> Self:
        return cls(frames.starts, _shrunk(frames, _QUERY_SIDE), has_pictures=True)

    @classmethod
    def of_changes(cls, changes: Embeddings) -> Self:
        """Rebuild footage from stored changes.

        A store does not keep the brightness itself, so each place is measured from its own mean.
        """
        cells = Trace.of(changes).cells
        grids = (cells - cells.mean(axis=0)).reshape(-1, GRID, GRID)
        size = _QUERY_SIDE, _QUERY_SIDE
        pixels = [cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC).ravel() for grid in grids]
        return cls(changes.starts, np.rint(pixels).astype(np.int16), has_pictures=False)

    def is_held(self, start: float, end: float) -> bool:
        """Say whether this stretch is a frozen frame or a slide show."""
        inside = (self.seconds >= start) & (self.seconds <= end)
        seconds, pixels = self.seconds[inside], self._pixels[::_SPARSE, inside].T
        if len(seconds) < 2:
            return False
        jumps = np.abs(np.diff(pixels, axis=0)).mean(axis=1)
        # A codec goes on sharpening a held picture, so slight changes do not count as new ones.
        is_new = jumps > tuning.NEW_PICTURE_SHARE * jumps.max()
        is_stepped = is_new.sum() >= 2 and jumps[is_new].sum() > tuning.STEPPED_SHARE * jumps.sum()
        steps = np.diff(seconds[1:][is_new] if is_stepped else seconds)
        return bool(np.quantile(steps, tuning.HELD_QUANTILE) > tuning.HELD_SECONDS)

    def trace(self, pose: Pose, start: float, end: float) -> tuple[Trace, Array]:
        """Sample the query on the item's grid, and say which cells lie inside the query."""
        first, last = np.searchsorted(self.seconds, (start, end))
        span = slice(max(0, first - 1), last + 1)
        seconds, pixels = self.seconds[span], self._pixels[:, span]
        places = pose.place(_PROBE_PLACES.reshape(2, -1)).reshape(_PROBE_PLACES.shape)
        if isinstance(pose, MovingPose):
            shifts = pose.shifts[nearest(pose.seconds, seconds)]
            pixels = _shifted(pixels, shifts)
            middles = shifts[:, :2, :2] @ places.mean(axis=1) + shifts[:, :2, 2:]
            stays = (np.abs(middles - 0.5) < 0.5).all(axis=(0, 1))
        else:
            stays = np.True_
        is_seen = np.asarray(stays & (np.abs(places - 0.5) < 0.51).all(axis=(0, 1)))
        x, y = (places * _QUERY_SIDE).clip(0, _QUERY_SIDE - 1).astype(int)
        sums = pixels[y * _QUERY_SIDE + x].sum(axis=0, dtype=np.int16)
        cells = sums.T.astype(np.float32, order="C") / _PROBES**2
        return Trace(seconds, 255 - cells if pose.is_negative else cells), is_seen


def _strays(pixels: Array) -> Array:
    """Say which of these (T, N) frames are unrelated to the two around them, as a flash is."""
    sparse, is_stray = pixels[:, ::_SPARSE].astype(np.float32), np.zeros(len(pixels), bool)
    steps, across = (np.abs(sparse[n:] - sparse[:-n]).mean(axis=1) for n in (1, 2))
    needed = np.maximum(tuning.STRAY_RATIO * across, tuning.STRAY_LEVELS)
    is_stray[1:-1] = np.minimum(steps[:-1], steps[1:]) > needed
    # Where two pictures alternate, neither is the stray one.
    return is_stray & ~np.roll(is_stray, 1) & ~np.roll(is_stray, -1)


def _shifted(pixels: Array, shifts: Array) -> Array:
    """Resample (pixels, T) frames, so that what each shift has moved comes back to its place."""
    size, flags = (_QUERY_SIDE, _QUERY_SIDE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    to_pixels = np.array([[_QUERY_SIDE, 0, -0.5], [0, _QUERY_SIDE, -0.5], [0, 0, 1]])
    maps = (to_pixels @ shifts @ np.linalg.inv(to_pixels))[:, :2]
    frames = [
        cv2.warpAffine(frame.reshape(size), one, size, None, flags, cv2.BORDER_REPLICATE).ravel()
        for frame, one in zip(cv2.transpose(pixels), maps, strict=True)
    ]
    return cv2.transpose(np.array(frames))


def _shrunk(frames: Frames, side: int) -> Array:
    """Shrink frames to (T, side * side) uint8.

    This takes two steps, because OpenCV averages quickly only when it shrinks by a whole factor.
    """
    middle = side * -(-192 // side)
    squares = (cv2.resize(image, (middle, middle)) for image in frames.images)
    return np.array(
        [cv2.resize(s, (side, side), interpolation=cv2.INTER_AREA).ravel() for s in squares]
    )
