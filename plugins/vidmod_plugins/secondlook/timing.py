"""Deciding which moment of the item each frame of a run shows.

Time runs along straight lines, with jumps between them. The Viterbi algorithm chooses the lines, so
that one cost for a jump covers cuts, loops, shuffles, frozen frames and changes of speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.alignment.similarity import nearest
from vidmod_plugins.secondlook.sides import Item, View
from vidmod_plugins.secondlook.tuning import TUNING

_SPEEDS = (
    *(1, 0, -1, -2, -0.5),
    *(0.25, 0.33, 0.4, 0.5, 0.6, 0.67, 0.75, 0.8, 0.9, 0.95),
    *(1.05, 1.1, 1.2, 1.25, 1.33, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4),
)
_STEP = 0.125  # Lines of one speed lie this many seconds apart.
_REACH_FRAMES = 2  # A change is measured from this many frames before to as many after, at least.
_PACES = np.array([-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4])  # Changes are compared at these speeds.
_LITTLE_CHANGE = 1.0  # Changes whose sizes multiply to less than this are mostly noise.
_ALIKE = 0.8  # A frame with this share of the best level may be the right one.
_WORST = 1.5  # No frame costs more, so that a stray one does not break a line.


@dataclass(frozen=True)
class Piece:
    """Frames of a run that show one unbroken stretch of the item."""

    places: Array  # (T,) indices into the run
    item_seconds: Array  # (T,) where the lines put them
    item_frames: Array  # (T,) the item's frames there
    likest_frames: Array  # (T,) of those frames and their neighbours, the most alike


def pieces(item: Item, views: Sequence[View], seconds: Array) -> list[Piece]:
    """Split a run, whose views are at these seconds, where the item's time jumps."""
    sums, counts = item.sums(views)
    levels, item_seconds = sums / counts, item.frames.starts
    if len(item_seconds) == 1:
        return _of_picture(levels[:, 0], seconds)
    since = seconds - seconds[0]
    speeds, offsets = _lines(since[-1], item_seconds)
    stride = float(np.median(np.diff(seconds))) / _STEP if len(seconds) > 1 else 1
    motions = _motions(item, views, seconds, sums, max(_REACH_FRAMES, stride) * _STEP)
    # Frames that are further apart are better witnesses than neighbours, which repeat each other.
    costs = (_misfits_by_pace(levels) - TUNING.motion_weight * motions) * max(1, stride) ** 0.5
    # The harder the edit, the more frames mislead, and so the more of them a jump needs.
    harm = max(0, TUNING.aligned_level - float(np.median(levels.max(axis=1))))
    chosen = _cheapest_lines(
        costs / (1 + TUNING.harm_doubt * harm), since, item_seconds, speeds, offsets
    )
    on_lines = offsets[chosen] + speeds[chosen] * since
    expected = offsets[chosen[:-1]] + speeds[chosen[:-1]] * since[1:]
    is_break = np.abs(on_lines[1:] - expected) > TUNING.continuing_seconds
    is_break |= np.sign(speeds[chosen[1:]]) != np.sign(speeds[chosen[:-1]])
    parts = np.split(np.arange(len(levels)), np.flatnonzero(is_break) + 1)
    return [_piece(part, on_lines[part], levels[part], item_seconds) for part in parts]


def _piece(places: Array, on_lines: Array, levels: Array, item_seconds: Array) -> Piece:
    frames, rows = nearest(item_seconds, on_lines), np.arange(len(places))
    near = (frames[:, None] + np.array([0, -1, 1])).clip(0, len(item_seconds) - 1)
    return Piece(places, on_lines, frames, near[rows, levels[rows[:, None], near].argmax(axis=1)])


def _of_picture(levels: Array, seconds: Array) -> list[Piece]:
    """A picture may be one frame of the upload, whose other frames show only the same scene."""
    rows = np.flatnonzero(levels >= TUNING.picture_level * levels.max())
    parts = np.split(rows, np.flatnonzero(np.diff(seconds[rows]) > TUNING.lost_seconds) + 1)
    return [Piece(part, *np.zeros((3, len(part)), int)) for part in parts]


def _misfits_by_pace(levels: Array) -> Array:
    """(_PACES, T, N). An edit may favour some of the item's frames throughout a run.

    So a line that moves may also be judged by how much better its frames fit than they usually do.
    """
    plain, usual = _misfits(levels), levels.mean(axis=0)
    is_alike = levels > _ALIKE * levels.max(axis=1, keepdims=True)
    relative = _misfits(np.where(is_alike, levels - usual + usual.max(), levels))
    moving = np.minimum(plain, relative + TUNING.relative_cost)
    return np.where(_PACES[:, None, None] == 0, plain, moving)


def _misfits(levels: Array) -> Array:
    """How much worse each of the item's frames fits than the best, where 1 is a typical one."""
    shortfalls = levels.max(axis=1, keepdims=True) - levels
    alike = np.where(levels > levels.max(axis=1, keepdims=True) / 2, shortfalls, np.nan)
    usual = max(TUNING.least_contrast, float(np.nanmean(alike)))
    return np.asarray(np.minimum(shortfalls / usual, _WORST), np.float32)


def _motions(item: Item, views: Sequence[View], seconds: Array, sums: Array, reach: float) -> Array:
    """(_PACES, T, N): the cosine of the two sides' changes around each pair of frames.

    An edit can favour one frame of a quiet item throughout, but that cancels in a change.
    """
    before, after = (nearest(seconds, seconds + way * reach) for way in (-1, 1))
    codes = np.array([view.codes for view in views])
    moves = np.sqrt(np.square(codes[after] - codes[before]).sum(axis=(1, 2)))
    changes, moments = sums[after] - sums[before], item.frames.starts
    seen = np.mean([view.is_seen for view in views], axis=0) > 0.5
    bits = item.frames.vectors[:, :-1][:, seen].reshape(len(moments), -1)
    tables = []
    for pace in _PACES:
        first, last = (nearest(moments, moments + way * reach * pace) for way in (-1, 1))
        flips = np.bitwise_count(bits[first] ^ bits[last]).sum(axis=1)
        sizes = np.outer(moves, 2 * np.sqrt(flips, dtype=np.float32))
        tables.append((changes[:, last] - changes[:, first]) / (sizes + _LITTLE_CHANGE))
    return np.array(tables)


def _lines(length: float, item_seconds: Array) -> tuple[Array, Array]:
    """The speed and the offset of every line that crosses the item within a run of this length."""
    first, last = item_seconds[[0, -1]]
    offsets = [
        first
        + _STEP
        * np.arange(
            -round(max(0, speed) * length / _STEP),
            round((last - first - min(0, speed) * length) / _STEP) + 1,
        )
        for speed in _SPEEDS
    ]
    return np.repeat(_SPEEDS, [*map(len, offsets)]), np.concatenate(offsets)


def _cheapest_lines(
    costs: Array, since: Array, item_seconds: Array, speeds: Array, offsets: Array
) -> Array:
    """Return the number of a line for each frame."""
    ticks = np.arange(item_seconds[0] - _STEP, item_seconds[-1] + 1.5 * _STEP, _STEP / 2)
    # The first and the last column are for times outside the item.
    costs = costs[..., nearest(item_seconds, ticks)]
    costs[..., [0, -1]] = _WORST
    costs = costs.swapaxes(0, 1).reshape(len(since), -1)
    paces = np.abs(speeds[:, None] * 1.01 - _PACES).argmin(axis=1)
    starts, rates = (offsets - ticks[0]) * 2 / _STEP + 0.5, speeds * 2 / _STEP
    extra = TUNING.speed_cost * (speeds != 1) + TUNING.backwards_cost * (speeds < 0)
    totals, began = np.zeros(len(speeds), np.float32), np.zeros(len(speeds), np.int32)
    bests = []  # For each frame: the best line so far, and the frame at which it was taken up.
    for frame, elapsed in enumerate(since):
        jumped = totals.min() + TUNING.jump_cost
        began[totals > jumped] = frame
        np.minimum(totals, jumped, out=totals)
        columns = (starts + rates * elapsed).astype(np.int32).clip(0, len(ticks) - 1)
        totals += costs[frame].take(columns + paces * len(ticks)) + extra
        bests.append((line := int(totals.argmin()), int(began[line])))
    chosen, end = np.empty(len(since), int), len(since)
    while end:
        line, start = bests[end - 1]
        chosen[start:end], end = line, start
    return chosen
