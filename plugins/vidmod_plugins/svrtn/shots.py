"""Cutting a video into shots, and shots into clips."""

from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Frames, overlap
from vidmod_plugins.kit.stretches import GAP_SECONDS

_JUMP = 2.0  # A cut changes the colours by this many times the median of the changes before it.
_REMEMBERED = 5
_SAME_REGION = 0.7


def histogram(image: Array) -> Array:
    """Measure the share of the picture in each of 4 x 4 x 4 colours, for each of its quarters."""
    small = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA).astype(int) // 64
    quarters = np.add.outer(np.arange(32) // 16 * 2, np.arange(32) // 16)
    return np.bincount((small @ [16, 4, 1] + 64 * quarters).ravel(), minlength=256) / 1024


@dataclass
class Clipper:
    """Splits rows into clips at cuts.

    A cut is a change of colours that is above a floor, and well above the changes before it.
    """

    clip_seconds: float
    cut_from: float
    # The unfinished clip, as a table of rows for each moment.
    _open: list[Embeddings] = field(default_factory=list)
    _colours: Array | None = None
    _changes: deque[float] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))

    def push(self, rows: Embeddings, frames: Frames) -> list[list[Embeddings]]:
        """Take more rows, and return the clips that they complete."""
        clips, frames = [], frames[frames.is_whole]
        for start in np.unique(rows.starts):
            nearest = np.abs(frames.starts - start).argmin() if len(frames) else None
            is_cut = nearest is not None and self._is_cut(frames.images[nearest])
            if self._open and (is_cut or self._is_over(start)):
                clips += self.finish()
            self._open.append(rows[rows.starts == start])
        return clips

    def finish(self) -> list[list[Embeddings]]:
        clip, self._open = self._open, []
        return [clip] if clip else []

    def _is_over(self, start: float) -> bool:
        first, last = self._open[0], self._open[-1]
        half_step = (last.ends[0] - last.starts[0]) / 2
        is_full = start + half_step >= first.starts[0] + self.clip_seconds
        return bool(is_full or start - last.ends[0] > GAP_SECONDS)

    def _is_cut(self, image: Array) -> bool:
        before, self._colours = self._colours, histogram(image)
        if before is None:
            return False
        change = float(np.abs(self._colours - before).sum() / 2)
        usual = float(np.median(self._changes)) if self._changes else 0.0
        self._changes.append(change)
        return change > min(max(self.cut_from, _JUMP * usual), 0.8)


def tracks(clip: list[Embeddings]) -> list[Embeddings]:
    """Group a clip's rows by region: the whole frame, and each region that lasts half the clip."""
    rows = Embeddings.join(clip)
    leaders: list[int] = []
    members = []
    for row, (region, is_whole) in enumerate(zip(rows.regions, rows.is_whole, strict=True)):
        alike = (
            leader
            for leader in leaders
            if rows.is_whole[leader] == is_whole
            and overlap(rows.regions[leader], region) >= _SAME_REGION
        )
        members.append(next(alike, row))
        if members[-1] == row:
            leaders.append(row)
    found = (rows[np.array(members) == leader] for leader in leaders)
    return [track for track in found if 2 * len(track) >= len(clip)]
