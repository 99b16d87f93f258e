"""Means of frames, scaled to unit length. They do not depend on where windows are cut."""

import math
from dataclasses import dataclass

import numpy as np

from vidmod_core import Array, Embeddings, Inputs, Outputs
from vidmod_plugins.kit.stretches import windows_holding
from vidmod_plugins.pooling import MeanOptions, WindowOptions


@dataclass
class _Sum:
    total: Array
    start: float
    end: float


class _Pooling:
    """Keeps a running sum for each open sliding window, so memory does not grow with its length."""

    def __init__(self, seconds: float, stride: float) -> None:
        self.seconds, self.stride = seconds, stride
        self.open: dict[int, _Sum] = {}
        self.covered = -math.inf

    def push(self, inputs: Inputs) -> Outputs:
        rows: Embeddings = inputs[0][inputs[0].is_whole]
        done = []
        for vector, start, end in zip(rows.vectors, rows.starts, rows.ends, strict=True):
            windows = windows_holding(start, self.seconds, self.stride)
            done += [self.open.pop(n) for n in sorted(self.open) if n < windows.start]
            for number in windows:
                span = self.open.setdefault(number, _Sum(np.zeros(len(vector)), start, end))
                span.total += vector
                span.end = end
        return {"vectors": self._rows(done)}

    def finish(self) -> Outputs:
        return {"vectors": self._rows([self.open.pop(number) for number in sorted(self.open)])}

    def _rows(self, spans: list[_Sum]) -> Embeddings:
        kept = []
        for span in spans:
            # The last few spans only repeat the end of a full one, so they are dropped.
            if span.end > self.covered:
                kept.append(span)
                self.covered = span.end
        if not kept:
            return Embeddings.empty()
        totals = np.array([span.total for span in kept], np.float32)
        means = totals / np.linalg.norm(totals, axis=1, keepdims=True).clip(1e-12)
        return Embeddings.spanning(means, [s.start for s in kept], [s.end for s in kept])


class Windows:
    def __init__(self, options: WindowOptions) -> None:
        self.options = options

    def begin(self) -> _Pooling:
        return _Pooling(self.options.seconds, self.options.stride_seconds)


class Mean:
    def __init__(self, options: MeanOptions) -> None:
        self.seconds = options.seconds or 1e12

    def begin(self) -> _Pooling:
        return _Pooling(self.seconds, self.seconds)
