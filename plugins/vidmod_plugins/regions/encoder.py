"""Choosing each frame's regions.

The paper decides on one layout for a whole video, from its variance over time and its steady edges.
But the layout can change within an upload. So here every short stretch proposes rectangles, and
each frame keeps those that its own edges confirm. Variance is not used, because it misreads footage
from a fixed camera, and a still image has none.
"""

from collections.abc import Collection, Iterator
from itertools import groupby

import cv2
import numpy as np

from vidmod_core import WHOLE, Array, Frames, Inputs, Region, overlap
from vidmod_plugins.regions import RegionOptions
from vidmod_plugins.regions.seams import Seams

_DOUBTFUL_BELOW = 0.55
_SURE_INSET = 0.7  # This is the share of its weakest side that lies on an edge.
_FLEETING_SHARE = 0.8  # An edge that only one frame shows counts for this much.
_TEXTURE_FROM = 1.5  # This is in grey levels.

Box = list[int]  # left, top, right and bottom, in pixels


class RegionSplitter:
    def __init__(self, options: RegionOptions) -> None:
        self.options = options

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Frames]:
        frames: Frames = inputs[0]
        layouts = [
            layout
            for _, alike in groupby(frames.images, key=lambda image: image.shape)
            for layout in self._layouts(list(alike))
        ]
        rows, images, regions = [], [], []
        for row, (image, boxes) in enumerate(zip(frames.images, layouts, strict=True)):
            height, width = image.shape[:2]
            rows += [row] * (1 + len(boxes))
            images += [image, *(_cut(image, box) for box in boxes)]
            regions += [WHOLE, *(Region(*np.divide(box, (width, height) * 2)) for box in boxes)]
        return {"frames": Frames.of(images, frames.starts[rows], frames.ends[rows], regions)}

    def _layouts(self, images: list[Array]) -> Iterator[list[Box]]:
        """Yield the boxes of each image, in pixels."""
        length, floor = self.options.stretch_frames, self.options.min_support
        seams = [Seams.of(image) for image in images]
        last = max(0, len(images) - length)
        proposals = {
            first: Seams.mean(seams[first : first + length]).rectangles(floor)
            for first in {*range(0, last, max(1, length // 2)), last}
        }
        for number, (image, own) in enumerate(zip(images, seams, strict=True)):
            near = [found for first, found in proposals.items() if 0 <= number - first < length]
            if len(images) > 1:
                near.append(_moving_insets(own, floor))
            boxes, scores = map(np.concatenate, zip(*near, strict=True))
            order = np.argsort(-scores, kind="stable")
            kept: list[Box] = []
            support = own.support(boxes)
            is_sure = (scores > _DOUBTFUL_BELOW) | (own.is_inset(boxes) & (support > _SURE_INSET))
            for place in order[support[order] >= floor * 0.6]:
                # A doubtful box that overlaps a better one is usually the same picture with a bar
                # beside it.
                box, limit = boxes[place].tolist(), 0.7 if is_sure[place] else 0.2
                is_new = all(overlap(box, other) < limit for other in kept)
                if len(kept) < self.options.most and is_new and _has_texture(_cut(image, box)):
                    kept.append(box)
            yield kept


def _moving_insets(seams: Seams, floor: float) -> tuple[Array, Array]:
    """The insets of a single frame. The edges of one that moves do not last, so it needs these."""
    boxes, scores = seams.rectangles(floor, only_insets=True)
    return boxes, scores * _FLEETING_SHARE


def _cut(image: Array, box: Box) -> Array:
    """Cut out the inside of a box, without the seam itself."""
    left, top, right, bottom = box
    return image[top + 2 : bottom - 1, left + 2 : right - 1]


def _has_texture(image: Array) -> bool:
    """Say whether a picture has corners.

    Bars, sky and blurred backdrops have almost none, and as regions they would match one another.
    """
    height, width = image.shape[:2]
    if min(height, width) < 4:
        return False
    middle = image[height // 12 : height - height // 12, width // 12 : width - width // 12]
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY).astype(np.float32)
    cells = cv2.resize(grey, (40, 40), interpolation=cv2.INTER_AREA)
    corners = np.sort(np.abs(np.diff(np.diff(cells, axis=0), axis=1)), axis=None)
    rank, share = divmod(0.92 * (len(corners) - 1), 1)  # `np.quantile` is several times slower.
    below, above = corners[int(rank) : int(rank) + 2].tolist()
    return bool(below + share * (above - below) >= _TEXTURE_FROM)
