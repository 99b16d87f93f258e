"""Which frames a stage is given: how often, how large, and only those that show something."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vidmod_core.records import Array

_GRID = 32
_FLAT_BELOW = 0.8  # grey levels; encoder noise on a blank frame stays under half of this


class Sampling(BaseModel):
    """A stream of frames that the decoder produces."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    fps: float = Field(default=1.0, gt=0, le=60, description="Frames a second.")
    size: int = Field(
        default=448, ge=16, le=2048, description="Longest side in pixels; never enlarged."
    )
    grey: bool = Field(default=False, description="Brightness alone, which is cheaper.")

    def tick(self, seconds: float) -> int:
        """Which sample a moment falls in. A sample is the first frame at or after its tick."""
        return math.floor(seconds * self.fps + 1e-3)

    def fit(self, width: float, height: float) -> tuple[int, int]:
        """The width and height at which to give a picture of this shape."""
        scale = min(1.0, self.size / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))


def is_flat(image: Array) -> bool:
    """Whether a picture is blank: one colour, a plain gradient, or plain bars.

    All of these are a row profile plus a column profile, so nothing is left once both are
    subtracted. Averaging over a coarse grid first keeps noise from passing for detail.
    """
    height, width = image.shape[:2]
    rows, columns = min(_GRID, height), min(_GRID, width)
    tall, wide = height // rows, width // columns
    bands = image[: rows * tall, : columns * wide].reshape(rows, tall, -1).sum(1, dtype=np.uint32)
    cells = bands.reshape(rows, columns, wide, -1).sum(2) / (tall * wide)
    cells -= cells.mean(axis=0, keepdims=True)
    cells -= cells.mean(axis=1, keepdims=True)
    return bool(cells.std(axis=(0, 1)).max() < _FLAT_BELOW)
