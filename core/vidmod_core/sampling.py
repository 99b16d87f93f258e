"""Which frames a stage is given: how many a second, how large, and none that are blank."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vidmod_core.records import Array

_GRID = 32
# This is in grey levels. A codec's noise on a blank frame stays under half of it.
_FLAT_BELOW = 0.8


class Sampling(BaseModel):
    """A stream of frames that the decoder produces."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    fps: float = Field(default=1.0, gt=0, le=60, description="Frames a second.")
    size: int = Field(
        default=448, ge=16, le=2048, description="Longest side in pixels; never enlarged."
    )
    grey: bool = Field(default=False, description="Brightness alone, which is cheaper.")

    def tick(self, seconds: float) -> int:
        """Number the sample that a moment falls in.

        Tick n is at n / fps seconds, and its sample is the first frame at or after that time.
        """
        return math.floor(seconds * self.fps + 1e-3)

    def fit(self, width: float, height: float) -> tuple[int, int]:
        """Return the width and height to which a picture of this size should be scaled."""
        scale = min(1.0, self.size / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))


def is_flat(image: Array) -> bool:
    """Say whether a picture is blank: one colour, a plain gradient, or plain bars.

    Each of these is the sum of a row profile and a column profile, so nothing is left once both are
    subtracted. The picture is first averaged over a coarse grid, so that noise is not taken for
    detail.
    """
    height, width = image.shape[:2]
    rows, columns = min(_GRID, height), min(_GRID, width)
    tall, wide = height // rows, width // columns
    bands = image[: rows * tall, : columns * wide].reshape(rows, tall, -1).sum(1, dtype=np.uint32)
    cells = bands.reshape(rows, columns, wide, -1).sum(2) / (tall * wide)
    cells -= cells.mean(axis=0, keepdims=True)
    cells -= cells.mean(axis=1, keepdims=True)
    return bool(cells.std(axis=(0, 1)).max() < _FLAT_BELOW)
