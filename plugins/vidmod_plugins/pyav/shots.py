"""Telling where the shots of an animation begin, and whether they change as they go."""

import numpy as np
from PIL import Image

from vidmod_core import Array

_SKETCH_SIZE = 16
# The difference between two frames is 0 if they are the same, and about 1 if they are unrelated.
_CUT_FROM = 0.5
_DRIFT_FROM = 0.25


class Shots:
    def __init__(self) -> None:
        self.previous: Array = np.zeros((2, _SKETCH_SIZE, _SKETCH_SIZE))
        self.opening = self.previous  # the first frame of the current shot
        self.has_drifted = False  # whether any frame has been unlike the first of its shot

    def begins_with(self, image: Image.Image) -> bool:
        """Whether this frame, the next one, is unlike the last in its colours or in its alpha."""
        sketch = _sketch(image)
        is_cut = _difference(sketch, self.previous) > _CUT_FROM
        self.previous = sketch
        if is_cut:
            self.opening = sketch
        self.has_drifted |= _difference(sketch, self.opening) > _DRIFT_FROM
        return is_cut


def _sketch(image: Image.Image) -> Array:
    sketch = np.zeros((2, _SKETCH_SIZE, _SKETCH_SIZE))
    planes = [image.convert("L"), *([image.getchannel("A")] if image.mode == "RGBA" else [])]
    for number, plane in enumerate(planes):
        small = plane.resize((_SKETCH_SIZE, _SKETCH_SIZE), Image.Resampling.BOX)
        sketch[number] = np.asarray(small)
    # Unrelated pictures often share bars or a horizon, which this takes away.
    sketch -= sketch.mean(axis=1, keepdims=True)
    sketch -= sketch.mean(axis=2, keepdims=True)
    return sketch


def _difference(one: Array, other: Array) -> float:
    change = ((one - other) ** 2).mean(axis=(1, 2))
    detail = (one**2 + other**2).mean(axis=(1, 2))
    return float((change / (detail + 1)).max())
