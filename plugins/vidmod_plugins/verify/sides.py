"""The two sides of a comparison, with the work that several examinations can share."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from vidmod_core import Array, Embeddings, Frames, Inputs, Region
from vidmod_plugins.kit.similarity import SimilarityMap
from vidmod_plugins.verify.geometry import Pose
from vidmod_plugins.verify.keypoints import Keypoints
from vidmod_plugins.verify.motion import Footage, Trace
from vidmod_plugins.verify.timing import SPAN, STEP, Comparison, Line, Span


class Upload:
    """One window of a query."""

    def __init__(self, query: Inputs) -> None:
        self.rows: Embeddings = query[0]
        self.frames: Frames = query[1]
        self._keypoints: dict[tuple[int, Region], Keypoints] = {}

    @cached_property
    def footage(self) -> Footage:
        return Footage(self.frames)

    def keypoints(self, seconds: float, region: Region) -> Keypoints:
        number = int(nearest(self.frames.starts, seconds))
        if (number, region) not in self._keypoints:
            self._keypoints[number, region] = Keypoints.find(self.frames.images[number], region)
        return self._keypoints[number, region]


class Candidate:
    """A stretch of an item, beside an upload."""

    def __init__(self, upload: Upload, item: Inputs) -> None:
        self.upload = upload
        self.map = SimilarityMap(upload.rows, item[0])
        self.points: Embeddings = item[1]
        self.changes: Embeddings = item[2]

    def backwards(self) -> "Candidate":
        """With the item played in reverse, so that its time t becomes -t."""
        rows, points, changes = map(_backwards, (self.map.item.rows, self.points, self.changes))
        undone = replace(changes, vectors=-np.roll(changes.vectors, 1, axis=0))
        return Candidate(self.upload, [rows, points, undone])

    def keypoints(self, seconds: float) -> Keypoints:
        return Keypoints.unpack(self.points.vectors[nearest(self.points.starts, seconds)])

    def similarity(self, query_seconds: Array, item_seconds: Array) -> Array:
        return np.asarray(self.map.cells[self._cells(query_seconds, item_seconds)])

    def best_nearby(self, query_seconds: Array, item_seconds: Array) -> Array:
        """`similarity`, allowing for the item's samples falling between the query's."""
        return np.asarray(self._widened[self._cells(query_seconds, item_seconds)])

    def compared(self, pose: Pose, span: Span) -> Comparison:
        trace, is_seen = self.upload.footage.trace(pose, span[0] - SPAN, span[1] + SPAN)
        return Comparison(trace, self._trace, is_seen)

    def moments(self, line: Line, span: Span) -> Array:
        """The query's moments in `span` at which the line lies inside the item; at least one."""
        first, last = line.to_query(self.changes.starts[[0, -1]]).clip(*span)
        return np.arange(first, last + STEP / 2, STEP)

    @cached_property
    def _trace(self) -> Trace:
        return Trace.of(self.changes)

    @cached_property
    def _widened(self) -> Array:
        return np.asarray(maximum_filter(self.map.cells, (1, 3)))

    def _cells(self, query_seconds: Array, item_seconds: Array) -> tuple[Array, Array]:
        query, item = self.map.query.starts, self.map.item.starts
        return nearest(query, query_seconds), nearest(item, item_seconds)


def nearest(moments: Array, seconds: Array | float) -> Array:
    """Which of the ascending `moments` is nearest."""
    return np.asarray(np.searchsorted((moments[1:] + moments[:-1]) / 2, seconds))


def _backwards(rows: Embeddings) -> Embeddings:
    return replace(rows, starts=-rows.starts, ends=rows.ends - 2 * rows.starts)[::-1]
