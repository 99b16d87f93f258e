"""Cutting a video's rows into stretches of time, however the rows were split into windows."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from vidmod_core import Array, Embeddings, Outputs

EARLY_SECONDS = 1e-3  # A frame may come this much before its tick and still count as on time.
GAP_SECONDS = 1.5  # A longer gap between rows means that blank frames were dropped there.


def slots(starts: Array, seconds: float) -> Array:
    """Number the back-to-back span of this length that each moment falls in."""
    return np.floor((starts + EARLY_SECONDS) / seconds).astype(int)


def windows_holding(start: float, seconds: float, stride: float) -> range:
    """Number the sliding windows in which a row with this start falls.

    Window k runs from k * stride up to, but not including, k * stride + seconds.
    """
    at = start + EARLY_SECONDS
    return range(max(0, math.floor((at - seconds) / stride) + 1), math.floor(at / stride) + 1)


class Stretches:
    """Collects the rows of each sliding window, as `windows_holding` numbers them.

    A window is skipped if all of its rows were already in an earlier one.
    """

    def __init__(self, seconds: float, stride: float) -> None:
        self.seconds, self.stride = seconds, stride
        self._waiting = Embeddings.empty()
        self._given_until = -math.inf

    def push(self, rows: Embeddings) -> list[Embeddings]:
        self._waiting = Embeddings.join([self._waiting, rows])
        return self._cut(self._waiting.starts.max(initial=0) + EARLY_SECONDS)

    def finish(self) -> list[Embeddings]:
        return self._cut(math.inf)

    def _cut(self, now: float) -> list[Embeddings]:
        stretches = []
        while (is_new := (at := self._waiting.starts + EARLY_SECONDS) >= self._given_until).any():
            row = is_new.argmax()
            windows = windows_holding(self._waiting.starts[row], self.seconds, self.stride)
            start = windows.start * self.stride
            # Rounding must not leave the row outside its own window, or the loop would never end.
            start, end = min(start, at[row]), max(start + self.seconds, at[row] + 1e-9)
            if end > now:
                break
            stretches.append(self._waiting[(at >= start) & (at < end)])
            self._waiting, self._given_until = self._waiting[at >= start], end
        return stretches


def joined(parts: Sequence[Outputs], names: Iterable[str]) -> Outputs:
    """Join the outputs of any number of stretches, name by name."""
    return {n: Embeddings.join([Embeddings.empty(), *(part[n] for part in parts)]) for n in names}
