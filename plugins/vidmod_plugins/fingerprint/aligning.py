"""Finding the straight line through time, and the shift of pitch, at which two sketches agree."""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Array
from vidmod_plugins.fingerprint.seeds import MOST_RATIO, Seed
from vidmod_plugins.fingerprint.sketch import Sketch
from vidmod_plugins.fingerprint.spectrum import BINS, FRAMES_PER_SECOND

_SEED_REACH = 3 * FRAMES_PER_SECOND  # The first line reaches this far to either side of its seed.
_SPEEDS = np.geomspace(1 / MOST_RATIO, MOST_RATIO, 41, dtype=np.float32)
_SEED_LAGS = np.arange(-3, 4, dtype=np.float32)
_LAGS = 2  # Fitting moves each end of a line by up to this many frames,
_MOVES = np.linspace(-1.5, 1.5, 13, dtype=np.float32)  # in these steps.
_KEPT_SHARE = 0.28  # A stretch goes on while it agrees by this share of its mean,
_MOST_BAR = 0.25  # or by this much.
_RIVALS, _RIVAL_SHARE = 3, 0.7  # This many repeats are tried, if they fit by this share as well.

Moments = TypeVar("Moments", float, Array)


@dataclass(frozen=True)
class Line:
    """The query's frames from `first` to `end` are the item's at `offset + speed * frame`."""

    first: int
    end: int
    offset: float
    speed: float
    shift: float  # by how many bins the query is higher

    def item_at(self, frames: Moments) -> Moments:
        return self.offset + self.speed * frames


class Aligner:
    def __init__(self, query: Sketch, item: Sketch) -> None:
        self.query, self.item = query, item

    def sides(self, line: Line) -> tuple[Array, Array]:
        """The frames of the query, and those of the item that the line pairs with them."""
        return self.query.frames(line.first, line.end), self._warped(line)

    def through(self, seed: Seed) -> Line:
        """The best of all tempos for the seconds around a seed."""
        middle, reach = round(seed.query_frame), math.ceil(_SEED_REACH * MOST_RATIO) + 4
        first, end = middle - _SEED_REACH, middle + _SEED_REACH + 1
        around = Line(-reach, reach + 1, seed.item_frame, 1, seed.shift)
        products = self.query.frames(first, end) @ self._warped(around).T
        steps = np.arange(-_SEED_REACH, _SEED_REACH + 1, dtype=np.float32)
        paths = reach + _SEED_LAGS[:, None, None] + _SPEEDS[:, None] * steps
        lag, speed = _best_path(products, paths)
        offset = seed.item_frame + _SEED_LAGS[lag] - float(_SPEEDS[speed]) * middle
        return Line(first, end, float(offset), float(_SPEEDS[speed]), seed.shift)

    def fitted(self, line: Line) -> Line:
        """The line with its ends and its pitch moved a little, to where the sides agree best."""
        count, ours = line.end - line.first, self.query.frames(line.first, line.end)
        theirs = self._warped(replace(line, first=line.first - _LAGS, end=line.end + _LAGS))
        lagged = [theirs[lag : lag + count] for lag in range(2 * _LAGS + 1)]
        products = np.column_stack([np.vecdot(ours, one) for one in lagged])
        along = np.linspace(0, 1, count, dtype=np.float32)
        paths = _LAGS + _MOVES[:, None, None] * (1 - along) + _MOVES[:, None] * along
        early, late = (float(_MOVES[move]) for move in _best_path(products, paths))
        # A few frames fit any tempo, so it is kept within the range that is searched.
        speed = line.speed * (1 + (late - early) / max(1, count - 1))
        slope = min(max(speed, 1 / MOST_RATIO), MOST_RATIO) / line.speed - 1
        offset = line.offset + line.speed * (early - slope * line.first)
        flat, other = ours.ravel(), lagged[_LAGS + round((early + late) / 2)].ravel()
        # A step along the flattened frames is a step of one bin.
        shift = _summit(*map(float, (flat[:-1] @ other[1:], flat @ other, flat[1:] @ other[:-1])))
        return Line(line.first, line.end, offset, line.speed * (1 + slope), line.shift + shift)

    def spread(self, line: Line, reach: int) -> Line:
        """The line with the stretch that agrees best, up to `reach` frames beyond its own."""
        wide = self._within_both(replace(line, first=line.first - reach, end=line.end + reach))
        if wide.end <= wide.first:
            return line
        ours, theirs = self.sides(wide)
        products = np.vecdot(ours, theirs)
        sizes = np.sqrt(np.vecdot(ours, ours) * np.vecdot(theirs, theirs))
        run = slice(max(0, line.first - wide.first), max(1, line.end - wide.first))
        for _ in range(2):
            mean = products[run].sum() / (sizes[run].sum() + 1e-6)
            run = _best_run(products - min(_KEPT_SHARE * mean, _MOST_BAR) * sizes)
        return replace(line, first=wide.first + run.start, end=wide.first + run.stop)

    def grown(self, line: Line) -> Line:
        """Fit and spread in turn, since each longer stretch gives a more exact tempo."""
        for _ in range(8):
            length = line.end - line.first
            line = self.spread(self.fitted(line), max(length, 2 * _SEED_REACH))
            if line.end - line.first < 1.1 * length:
                break
        return line

    def repeats(self, line: Line) -> list[Line]:
        """The other places in the item that fit nearly as well, such as other bars of a loop."""
        count = line.end - line.first
        first = math.floor((self.item.first - line.offset) / line.speed) - (count + 1) // 2
        end = math.ceil((self.item.end - line.offset) / line.speed) + count // 2 + 1
        ours, theirs = self.query.frames(line.first, line.end), replace(line, first=first, end=end)
        products = ours @ self._warped(theirs).T
        diagonals = sliding_window_view(products, count, axis=1).diagonal(axis1=0, axis2=2)
        fits = diagonals.sum(axis=1, keepdims=True)
        own = int(np.clip(line.first - first, 0, len(fits) - 1))
        is_top = (fits == cv2.dilate(fits, np.ones((5, 1), np.uint8))).ravel()
        is_top[max(0, own - 2) : own + 3] = False
        tops = np.flatnonzero(is_top & (fits.ravel() > _RIVAL_SHARE * fits[own]))
        best = tops[np.argsort(-fits.ravel()[tops])[:_RIVALS]].tolist()
        return [replace(line, offset=line.offset + line.speed * (top - own)) for top in best]

    def _within_both(self, line: Line) -> Line:
        first = math.ceil((self.item.first - line.offset) / line.speed - 0.5)
        end = math.floor((self.item.end - line.offset) / line.speed + 0.5)
        first, end = max(line.first, first, self.query.first), min(line.end, end, self.query.end)
        return replace(line, first=first, end=end)

    def _warped(self, line: Line) -> Array:
        """The item at the query's tempo and pitch, for the line's frames."""
        first, fraction = divmod(line.item_at(line.first), 1)
        frames = self.item.frames(int(first), math.ceil(line.item_at(line.end)) + 1)
        matrix = np.array([[1, 0, -line.shift], [0, line.speed, fraction]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(frames, matrix, (BINS, line.end - line.first), flags=flags)


def _best_path(products: Array, paths: Array) -> tuple[int, int]:
    """Which of (A, B, rows) paths, each a column for every row, gathers the most."""
    columns = paths.reshape(-1, len(products))
    rows = np.tile(np.arange(len(products), dtype=np.float32), (len(columns), 1))
    sums = cv2.remap(products, columns, rows, cv2.INTER_LINEAR).sum(axis=1)
    return divmod(int(sums.argmax()), int(paths.shape[1]))


def _best_run(gains: Array) -> slice:
    """The stretch with the highest sum. It is never empty."""
    totals = np.concatenate([[0], gains.cumsum()])
    end = 1 + int(np.argmax(totals[1:] - np.minimum.accumulate(totals[:-1])))
    return slice(end - 1 - int(np.argmin(totals[:end][::-1])), end)


def _summit(before: float, here: float, after: float) -> float:
    """Where a parabola through three evenly spaced values is highest, up to half a step away."""
    bend = before - 2 * here + after
    return float(np.clip(0.5 * (before - after) / bend, -0.5, 0.5)) if bend < 0 else 0.0
