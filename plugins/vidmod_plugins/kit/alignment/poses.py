"""Finding where the item's frame lies within the query's frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from vidmod_core import WHOLE, Array, Region
from vidmod_plugins.kit.alignment.keypoints import Keypoints

_RATIO = 0.92  # In Lowe's test, the nearest keypoint must beat the next one by this ratio.
_TOLERANCE = 0.017  # This is a share of the item's frame.
_FEWEST_PAIRS = 5
_HOMOGRAPHY_FROM = 20  # With fewer inliers than this, only an affine map is reliable.
_SPREAD_GRID = 10

_GRID = np.reshape(np.meshgrid(*[np.linspace(0, 1, 65)] * 2), (2, -1))
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])
_TURN = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Pose:
    # (3, 3). It maps the item's frame to the query's, both measured in fractions of a side.
    matrix: Array
    is_negative: bool = False

    def place(self, points: Array) -> Array:
        """Map (2, N) x and y coordinates from the item's frame to the query's."""
        mapped = self.matrix[:, :2] @ points + self.matrix[:, 2:]
        return np.asarray(mapped[:2] / np.maximum(mapped[2], 1e-6))

    def shows(self, points: Array) -> Array:
        """Say which of (2, N) places of the item's frame lie inside the query's."""
        return np.asarray((np.abs(self.place(points) - 0.5) < 0.5).all(axis=0))

    @property
    def is_square(self) -> bool:
        """Whether the item's sides run along the query's, as after any crop, mirror or inset."""
        return not self.matrix[2, :2].any() and np.count_nonzero(self.matrix[:2, :2]) == 2

    def squared(self) -> "Pose":
        """The square pose that is nearest, and that keeps the centre of what is shown."""
        region = self.regions()[1]
        centre = np.array([[region.left + region.right], [region.top + region.bottom]]) / 2
        slopes = (self.place(centre + np.eye(2) / 4) - self.place(centre - np.eye(2) / 4)) * 2
        is_turned = abs(slopes[0, 1] * slopes[1, 0]) > abs(slopes[0, 0] * slopes[1, 1])
        slopes *= 1 - np.eye(2) if is_turned else np.eye(2)
        return Pose(np.block([[slopes, self.place(centre) - slopes @ centre], [0, 0, 1]]))

    def skew(self, aspect: float) -> float:
        """The mean cosine of the item's corners, in a query of this width over height."""
        corners = self.place(np.array([[0, 1, 1, 0], [0, 0, 1, 1]])) * [[aspect], [1]]
        sides = np.roll(corners, 1, axis=1) - corners
        sides /= np.linalg.norm(sides, axis=0)
        return float(np.abs((sides * np.roll(sides, 1, axis=1)).sum(axis=0)).mean())

    def regions(self) -> tuple[Region, Region]:
        """Return the box around what the two frames share, in the query and in the item."""
        placed = self.place(_GRID)
        shared = (np.abs(placed - 0.5) <= 0.515).all(axis=0)
        if not shared.any():
            return WHOLE, WHOLE
        sides = (side.compress(shared, axis=1) for side in (placed.clip(0, 1), _GRID))
        query, item = (Region(*s.min(axis=1).tolist(), *s.max(axis=1).tolist()) for s in sides)
        return query, item


@dataclass(frozen=True)
class Registration:
    pose: Pose
    # The number of grid cells that hold an inlier. Cells are counted because a shared logo gives
    # many inliers, but all in a few cells.
    spread: int


def register(frames: Sequence[tuple[Keypoints, Keypoints]]) -> Registration | None:
    """Find the pose that most keypoints agree on, over pairs of query and item frames."""
    ways = [(mirrored, negative) for negative in (False, True) for mirrored in (False, True)]
    paired = {way: np.concatenate([_pairs(*pair, *way) for pair in frames]) for way in ways}
    likely = sorted(ways, key=lambda way: -len(paired[way]))[:2]
    found = [fit for way in likely if (fit := _fit(paired[way], *way))]
    return max(found, key=lambda fit: fit.spread, default=None)


def plain_poses(query: Region, item: Region, aspects: tuple[float, float]) -> Iterator[Pose]:
    """Guess poses without keypoints, by laying one region on the other in each orientation."""
    query_shape, item_shape = _shape(query, aspects[0]), _shape(item, aspects[1])
    for orientation, shape in (
        (np.eye(3), item_shape),
        (_MIRROR, item_shape),
        (_TURN, 1 / item_shape),
        (_TURN @ _TURN @ _TURN, 1 / item_shape),
    ):
        turned = orientation @ np.linalg.inv(_onto(item))
        if 0.85 < shape / query_shape < 1 / 0.85 or shape == item_shape:
            yield Pose(_onto(query) @ turned)
        # The item may have been cropped to fill a frame of another shape.
        if not 0.93 < shape / query_shape < 1 / 0.93:
            wide, tall = max(1, shape / query_shape) / 2, max(1, query_shape / shape) / 2
            filling = _onto(Region(0.5 - wide, 0.5 - tall, 0.5 + wide, 0.5 + tall))
            yield Pose(_onto(query) @ filling @ turned)


def laid_on(
    query: Region,
    item: Region,
    aspects: tuple[float, float],
    turns: int = 0,
    mirrored: bool = False,
    zoom: float = 1,
) -> list[Pose]:
    """Guess poses by laying the item's region, turned by quarters and enlarged, on the query's.

    If their shapes differ, the item may have been cropped to fill, squeezed, or fitted inside.
    """
    query_shape, item_shape = _shape(query, aspects[0]), _shape(item, aspects[1])
    ratio = (1 / item_shape if turns % 2 else item_shape) / query_shape
    sizes = [(max(1, ratio), max(1, 1 / ratio))]
    if not 0.8 < ratio < 1.25 and not turns:
        sizes += [(1, 1), (min(1, ratio), min(1, 1 / ratio))]
    turned = np.linalg.matrix_power(_TURN, turns) @ (_MIRROR if mirrored else np.eye(3))
    halves = np.multiply(sizes, zoom / 2)
    boxes = (Region(0.5 - wide, 0.5 - tall, 0.5 + wide, 0.5 + tall) for wide, tall in halves)
    return [Pose(_onto(query) @ _onto(box) @ turned @ np.linalg.inv(_onto(item))) for box in boxes]


def cropped_poses(query: Region, item: Region) -> Iterator[Pose]:
    """Guess further poses, in which the query shows only a part of the item."""
    for side, left, top in product((0.6, 0.8), (0.15, 0.5, 0.85), (0.15, 0.5, 0.85)):
        x, y = left * (1 - side), top * (1 - side)
        part = _onto(item) @ _onto(Region(x, y, x + side, y + side))
        yield Pose(_onto(query) @ np.linalg.inv(part))


def _shape(box: Region, aspect: float) -> float:
    """A region's width over its height, given the frame's."""
    return aspect * (box.right - box.left) / (box.bottom - box.top)


def _onto(box: Region) -> Array:
    return np.array(
        [[box.right - box.left, 0, box.left], [0, box.bottom - box.top, box.top], [0, 0, 1]]
    )


def _pairs(query: Keypoints, item: Keypoints, mirrored: bool, negative: bool) -> Array:
    """Pair up keypoints that look alike. Each of the (N, 4) rows is a query and an item place."""
    if len(query.places) < 2 or not len(item.places):
        return np.zeros((0, 4))
    cosines = item.seen(mirrored=mirrored, negative=negative) @ query.looks.T
    rows, nearest = np.arange(len(cosines)), cosines.argmax(axis=1)
    best = cosines[rows, nearest]
    is_mutual = best >= cosines.max(axis=0)[nearest]
    cosines[rows, nearest] = -1
    kept = is_mutual & (1 - best < _RATIO**2 * (1 - cosines.max(axis=1)))
    return np.hstack([query.places[nearest[kept]], item.places[kept]])


def _fit(pairs: Array, mirrored: bool, negative: bool) -> Registration | None:
    if len(pairs) < _FEWEST_PAIRS:
        return None
    query, item = (np.ascontiguousarray(side, np.float32) for side in (pairs[:, :2], pairs[:, 2:]))
    affine, mask = cv2.estimateAffine2D(query, item, None, cv2.RANSAC, _TOLERANCE, 1000)
    if affine is None or mask.sum() < _FEWEST_PAIRS:
        return None
    stretches = np.linalg.svd(affine[:, :2], compute_uv=False)
    is_plausible = 0.15 < stretches[1] <= stretches[0] < 10 and stretches[0] < 7 * stretches[1]
    if not is_plausible or (np.linalg.det(affine[:, :2]) < 0) != mirrored:
        return None
    matrix = np.vstack([affine, [0, 0, 1]])
    if mask.sum() >= _HOMOGRAPHY_FROM:
        homography, wider = cv2.findHomography(query, item, cv2.RANSAC, _TOLERANCE, maxIters=400)
        if homography is not None and wider.sum() > 1.1 * mask.sum():
            matrix, mask = homography, wider
    cells = np.unique((item[mask.ravel() > 0] * _SPREAD_GRID).astype(int), axis=0)
    inverse = np.linalg.pinv(matrix)
    depth = inverse[2] @ (0.5, 0.5, 1)
    return Registration(Pose(inverse / (depth or 1), negative), len(cells))
