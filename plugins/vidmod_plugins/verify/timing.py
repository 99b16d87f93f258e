"""Lining a query up with an item in time and space, by how alike their changes are."""

from dataclasses import dataclass, replace

import numpy as np

from vidmod_core import Array, Span
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.kit.caching import cached
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.motion import CELL_PLACES, GRID, Trace
from vidmod_plugins.verify.tuning import SPAN, STEP

_SPEEDS = min(tuning.RARE_SPEEDS), max(tuning.RARE_SPEEDS)


def span_at(speed: float) -> float:
    """The item's seconds over which a change is measured. A fast copy's frames lie far apart."""
    return SPAN * max(1, speed / tuning.PLAIN_SPEED)


@dataclass(frozen=True)
class Line:
    """A mapping of time, in which item seconds = offset + speed * query seconds."""

    speed: float
    offset: float

    def to_item(self, seconds: Array | float) -> Array:
        return np.asarray(self.offset + self.speed * seconds)

    def to_query(self, seconds: Array | float) -> Array:
        return np.asarray((seconds - self.offset) / self.speed)


@dataclass(frozen=True)
class Agreement:
    """For each moment, the cosine of the two sides' changes, and how much each moves (0 to 1)."""

    cosines: Array
    query_moves: Array
    item_moves: Array

    def mean(self, moments: slice | Array = slice(None)) -> float:
        """Average over the moments at which the item moves.

        The query's own movement is not used as the weight, because an overlay may move at any time.
        """
        weights = self.item_moves[moments]
        return float(self.cosines[moments] @ weights / (weights.sum() + 1e-6))


@dataclass(frozen=True)
class Comparison:
    """A query that is sampled under one pose, paired with an item."""

    query: Trace
    item: Trace
    is_seen: Array  # (cells,) bool, true for the item's cells that lie inside the query
    limits: Span  # No change is measured beyond these seconds of the query.
    has_pictures: bool  # Whether the query's brightness itself is known, and not only its changes.

    def changes(self, line: Line, seconds: Array) -> tuple[Array, Array]:
        """Return the query's and the item's changes, (T, cells), at these query times."""
        reach = span_at(line.speed) / line.speed / 2
        before, after = ((seconds + shift).clip(*self.limits) for shift in (-reach, reach))
        return (
            self.query.at(after) - self.query.at(before),
            self.item.at(line.to_item(after)) - self.item.at(line.to_item(before)),
        )

    @cached
    def _contrast(self) -> Array:
        """The direction in which the seen cells change when the picture's contrast does."""
        picture = self.query.cells.mean(axis=0)[self.is_seen]
        picture -= picture.mean()
        return np.asarray(picture / (np.linalg.norm(picture) + 1e-6))

    def softened(self, changes: Array) -> Array:
        """Keep the seen cells, remove changes of light and contrast, and damp noise and peaks."""
        local = changes.compress(self.is_seen, axis=1)
        if self.has_pictures:
            local -= (local @ self._contrast)[:, None] * self._contrast
        sample = np.sort(local[:, ::3], axis=1)
        local -= sample[:, sample.shape[1] // 2, None]  # This subtracts the median.
        sizes = np.abs(local)
        local *= sizes
        local /= (sizes + tuning.NOISE_LEVELS) * np.sqrt(sizes + tuning.LARGE_LEVELS)
        return local

    def directions(self, changes: Array) -> tuple[Array, Array]:
        """Return the softened changes as rows of unit length, and how much each row moves."""
        rows = self.softened(changes)
        squares = np.einsum("tc,tc->t", rows, rows)
        rows *= (squares[:, None] + 1e-3) ** -0.5
        return rows, squares / (squares + tuning.STIRRING * rows.shape[1])

    def agreement(self, query: Array, item: Array) -> Agreement:
        (query, query_moves), (item, item_moves) = map(self.directions, (query, item))
        return Agreement((query * item).sum(axis=1), query_moves, item_moves)

    def polished(self, line: Line, seconds: Array) -> Line:
        """Look for a nearby line that fits better than the listed speeds and whole steps allow."""
        seconds = seconds[:: 1 + len(seconds) // 96]
        middle, reach = seconds.mean(), max(1.0, np.ptp(seconds) / 2)

        def fit(tried: Line) -> float:
            agreement = self.agreement(*self.changes(tried, seconds))
            return float(agreement.cosines.clip(0) ** 2 @ agreement.item_moves)

        best = fit(line)
        for shift in (tuning.POLISH_SHARE * reach + STEP, STEP, STEP / 2):
            for at_middle, at_ends in ((0, shift), (0, -shift), (shift / 2, 0), (-shift / 2, 0)):
                speed = float(np.clip(line.speed + at_ends / reach, *_SPEEDS))
                tried = Line(speed, float(line.to_item(middle) + at_middle - speed * middle))
                if (score := fit(tried)) > best * tuning.POLISH_FACTOR + tuning.POLISH_GAIN:
                    line, best = tried, score
        return line

    def nudged(self, pose: Pose, line: Line, seconds: Array) -> Pose:
        """Take one Gauss-Newton step towards the pose under which the changes match."""
        query, item = self.changes(line, seconds[:: 1 + len(seconds) // 48])
        agreement = self.agreement(query, item)
        weights = (agreement.cosines.clip(0) * agreement.item_moves)[:, None] * self.is_seen
        query, item = (
            c / (c[:, self.is_seen].std(axis=1, keepdims=True) + 1) for c in (query, item)
        )
        columns = np.concatenate([_warp_basis((query + item) / 2), query[..., None]], axis=-1)
        design = (columns * weights[..., None]).reshape(-1, 9)
        normal = design.T @ design
        ridge = np.eye(9) * (1e-4 * np.trace(normal[:8, :8]) / 8 + 1e-6)
        step = np.linalg.solve(normal + ridge, design.T @ ((item - query) * weights).ravel())
        step = step[:8].clip(-tuning.LARGEST_NUDGE, tuning.LARGEST_NUDGE)
        update = np.eye(3) + np.append(step, 0).reshape(3, 3)
        centring = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        return replace(pose, matrix=pose.matrix @ np.linalg.inv(centring) @ update @ centring)

    def distinctive(self, seconds: Array, item_seconds: Array, speed: float) -> tuple[Array, Array]:
        """Measure the change from each moment to the distant one where the item looks most alike.

        Another round of a repeated movement has the same swing, but it lacks the details that set
        one round apart.
        """
        seconds, item_seconds = (s[:: 1 + len(s) // 128] for s in (seconds, item_seconds))
        query, item = self.query.at(seconds), self.item.at(item_seconds)
        seen = item[:, self.is_seen].astype(np.float64)
        # These are squared distances, apart from a constant in each row.
        distances = (seen**2).sum(axis=1) - 2 * seen @ seen.T
        apart = min(tuning.APART_SECONDS / speed, np.ptp(seconds) / 2)
        likest = np.where(np.abs(seconds[:, None] - seconds) < apart, np.inf, distances).argmin(
            axis=1
        )
        return query - query[likest], item - item[likest]

    def steadied(self, line: Line, seconds: Array) -> tuple[Array, Array]:
        """Like `changes`, but without what a moving camera explains.

        A shaking hand adds such motion to a copy, and two pans share it without being copies.
        """
        basis = _warp_basis(self.query.at(seconds))[..., :6] * self.is_seen[:, None]
        normal = basis.swapaxes(1, 2) @ basis + np.eye(6, dtype=np.float32)
        both = np.stack(self.changes(line, seconds), axis=-1)
        both -= basis @ np.linalg.solve(normal, basis.swapaxes(1, 2) @ both)
        return both[..., 0], both[..., 1]


def _warp_basis(cells: Array) -> Array:
    """Compute how the cells change with each entry of a centred homography, as (T, cells, 8)."""
    down, across = (
        slope.reshape(len(cells), -1) * GRID
        for slope in np.gradient(cells.reshape(-1, GRID, GRID), axis=(1, 2))
    )
    x, y = (CELL_PLACES - 0.5).astype(np.float32)
    outward = across * x + down * y
    terms = [across * x, across * y, across, down * x, down * y, down, -outward * x, -outward * y]
    return np.stack(terms, axis=-1)
