"""SIFT keypoints (Lowe 2004). Their descriptors are RootSIFT, stored at two bits a number."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from vidmod_core import WHOLE, Array, Region

# A query's frame is scaled to one of these areas, since SIFT's cost grows with the area.
GLANCE_PIXELS, CLOSE_PIXELS = 16_000, 48_000
_QUERY_COUNT = 500
# These are the boundaries between the four levels of a RootSIFT number.
_STEPS = np.array([0.035, 0.08, 0.135])
_LEVELS = np.array([0.014, 0.056, 0.105, 0.175], np.float32)


@dataclass(frozen=True)
class Keypoints:
    places: Array  # (N, 2) x and y, in fractions of the frame
    looks: Array  # (N, 128) descriptors of unit length
    aspect: float  # the frame's width over its height

    @classmethod
    def find(
        cls,
        grey: Array,
        region: Region,
        pixels: int,
        count: int = _QUERY_COUNT,
    ) -> Self:
        height, width = grey.shape
        left, top, right, bottom = np.round(np.multiply(region, (width, height) * 2)).astype(int)
        part = grey[top : max(bottom, top + 1), left : max(right, left + 1)]
        scale = min(1.5, (pixels / part.size) ** 0.5)
        size = max(16, round(part.shape[1] * scale)), max(16, round(part.shape[0] * scale))
        small = cv2.resize(
            part, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        )
        points, looks = cv2.SIFT.create(contrastThreshold=0.012).detectAndCompute(small, None)
        if not points:
            return cls.none(width / height)
        within = (np.array([point.pt for point in points]) + 0.25) / size
        # Large, strong keypoints are the ones that survive blurring and shrinking.
        best = _spread_out(within, np.array([p.response * p.size**0.5 for p in points]))[:count]
        places = (within[best] * part.shape[::-1] + (left, top)) / (width, height)
        roots = np.sqrt(looks[best] / looks[best].sum(axis=1, keepdims=True).clip(1))
        return cls(places, roots, width / height)

    @classmethod
    def none(cls, aspect: float) -> Self:
        return cls(np.zeros((0, 2)), np.zeros((0, 128), np.float32), aspect)

    def within(self, region: Region) -> Self:
        if region == WHOLE:
            return self
        kept = ((self.places >= region[:2]) & (self.places <= region[2:])).all(axis=1)
        return replace(self, places=self.places[kept], looks=self.looks[kept])

    def pack(self, count: int) -> Array:
        """Pack the keypoints into a (count + 1, 18) uint16 table.

        The first line holds their number and the frame's aspect. Each further line is a keypoint.
        """
        table = np.zeros((count + 1, 18), np.uint16)
        table[0, :2] = len(self.places), np.clip(self.aspect * 1000, 1, 65_535)
        levels = np.digitize(self.looks, _STEPS).reshape(-1, 16, 8)
        table[1 : len(levels) + 1, :2] = self.places.clip(0, 1) * 1023
        table[1 : len(levels) + 1, 2:] = (levels << np.arange(0, 16, 2)).sum(axis=2)
        return table

    @classmethod
    def unpack(cls, table: Array) -> Self:
        lines = table[1 : table[0, 0] + 1]
        looks = _LEVELS[(lines[:, 2:, None] >> np.arange(0, 16, 2)) & 3].reshape(-1, 128)
        looks /= np.linalg.norm(looks, axis=1, keepdims=True)
        return cls((lines[:, :2] + 0.5) / 1023, looks, table[0, 1] / 1000)

    def seen(self, *, mirrored: bool, negative: bool) -> Array:
        """Return `looks` as they would be in a mirror or a negative. Both only reorder bins."""
        bins = self.looks.reshape(-1, 4, 4, 8)
        if mirrored:
            bins = bins[:, ::-1][..., -np.arange(8)]
        return (bins[:, ::-1, ::-1] if negative else bins).reshape(-1, 128)


def _spread_out(places: Array, strengths: Array) -> Array:
    """Order keypoints by strength, marking down those in a crowd, so that any crop keeps some."""
    order = np.argsort(-strengths)
    cells = (places[order].clip(0, 0.99) * 4).astype(int) @ (1, 4)
    ranks = np.eye(16)[cells].cumsum(axis=0)[np.arange(len(cells)), cells]
    return np.asarray(order[np.argsort(-strengths[order] / ranks**0.7)])
