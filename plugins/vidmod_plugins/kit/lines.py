"""What the readers of pictures share: a text with its place in a frame, and rows made of those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vidmod_core import WHOLE, Array, Detections, Frames, Region

# A row about the whole frame would be taken for a spoken word, so a region stays this far inside.
_MARGIN = 1e-4


class Line(NamedTuple):
    text: str
    region: Region
    score: float = 1.0


def region_around(corners: Array, image: Array) -> Region:
    """The upright rectangle around these points, which are (N, 2) pixels, x before y."""
    shares = np.clip(corners / image.shape[1::-1], WHOLE.left, WHOLE.right - _MARGIN)
    return Region(*shares.min(axis=0).tolist(), *shares.max(axis=0).tolist())


def detections_of(frames: Frames, lines: Sequence[Sequence[Line]]) -> Detections:
    """A row for each line of each frame, with that frame's seconds."""
    every = [line for own in lines for line in own]
    frames = frames[np.repeat(np.arange(len(frames)), [len(own) for own in lines])]
    # A frame may itself be a part of the picture.
    origins = np.tile(frames.regions[:, :2], 2)
    sizes = np.tile(frames.regions[:, 2:], 2) - origins
    regions = origins + sizes * np.reshape([line.region for line in every], (-1, 4))
    texts, scores = [line.text for line in every], [line.score for line in every]
    return Detections.of(texts, frames.starts, frames.ends, scores, regions)
