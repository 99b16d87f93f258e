"""The query and the item of a comparison. They cache the work that several examinations share."""

from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np

from vidmod_core import WHOLE, Array, Embeddings, Frames, Inputs, Region, Rows, Span
from vidmod_plugins.kit.alignment.keypoints import Keypoints
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.kit.alignment.similarity import SimilarityMap, nearest
from vidmod_plugins.kit.caching import cached
from vidmod_plugins.verify.motion import Footage, Trace
from vidmod_plugins.verify.timing import Comparison, Line
from vidmod_plugins.verify.tuning import SPAN, STEP


class Upload(Protocol):
    """One window of a query."""

    rows: Embeddings

    @property
    def frames(self) -> Rows:
        """Rows for the moments at which the query's brightness is known."""

    @property
    def footage(self) -> Footage: ...

    def keypoints(self, seconds: float, region: Region, pixels: int) -> Keypoints:
        """Return a region's keypoints. If they must be found first, it is scaled to `pixels`."""


class DecodedUpload:
    """A query that was just decoded, and so consists of vectors and grey frames."""

    def __init__(self, query: Inputs) -> None:
        self.rows: Embeddings = query[0]
        self.frames: Frames = query[1]
        self._keypoints: dict[tuple[int, Region, int], Keypoints] = {}

    @cached
    def footage(self) -> Footage:
        return Footage.of_frames(self.frames)

    def keypoints(self, seconds: float, region: Region, pixels: int) -> Keypoints:
        number = int(nearest(self.frames.starts, seconds))
        if (key := (number, region, pixels)) not in self._keypoints:
            self._keypoints[key] = Keypoints.find(self.frames.images[number], region, pixels)
        return self._keypoints[key]


class Stored:
    """A video as a store keeps it: vectors, keypoints and motion.

    The keypoints and the motion are accessed only when needed, because that may read the catalog.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.rows: Embeddings = inputs[0]
        self._inputs = inputs
        self._keypoints: dict[int, Keypoints] = {}

    @cached
    def points(self) -> Embeddings:
        points: Embeddings = self._inputs[1]
        return points

    @cached
    def frames(self) -> Embeddings:
        """The changes from each frame to the next."""
        changes: Embeddings = self._inputs[2]
        return changes

    @cached
    def footage(self) -> Footage:
        return Footage.of_changes(self.frames)

    def keypoints(self, seconds: float, region: Region = WHOLE, pixels: int = 0) -> Keypoints:
        if not len(self.points):
            return Keypoints.none(aspect=1)
        if (number := int(nearest(self.points.starts, seconds))) not in self._keypoints:
            self._keypoints[number] = Keypoints.unpack(self.points.vectors[number])
        return self._keypoints[number].within(region)

    def backwards(self) -> "Stored":
        """Return the video played in reverse, so that its time t becomes -t."""
        rows, points, changes = map(_backwards, (self.rows, self.points, self.frames))
        undone = replace(changes, vectors=-np.roll(changes.vectors, 1, axis=0))
        return Stored([rows, points, undone])


class Candidate:
    """A stretch of an item, paired with the upload that may copy it."""

    def __init__(self, upload: Upload, item: Stored) -> None:
        self.upload, self.item = upload, item
        self.map = SimilarityMap(upload.rows, item.rows)

    def similarity(self, query_seconds: Array, item_seconds: Array) -> Array:
        return np.asarray(self.map.cells[self._cells(query_seconds, item_seconds)])

    def best_nearby(self, query_seconds: Array, item_seconds: Array) -> Array:
        """Like `similarity`, but allow for the item's samples falling between the query's."""
        return np.asarray(self._widened[self._cells(query_seconds, item_seconds)])

    def compared(self, pose: Pose, span: Span) -> Comparison:
        footage, starts = self.upload.footage, self.upload.frames.starts
        trace, is_seen = footage.trace(pose, span[0] - 2 * SPAN, span[1] + 2 * SPAN)
        return Comparison(
            trace, self._trace, is_seen, (starts[0], starts[-1]), footage.has_pictures
        )

    def moments(self, line: Line, span: Span) -> Array:
        """List the query times in `span` that the line maps into the item, and at least one."""
        first, last = line.to_query(self.item.frames.starts[[0, -1]]).clip(*span)
        return np.arange(first, last + STEP / 2, STEP)

    @cached
    def _trace(self) -> Trace:
        return Trace.of(self.item.frames)

    @cached
    def _widened(self) -> Array:
        return cv2.dilate(self.map.cells, np.ones((1, 3), np.uint8))

    def _cells(self, query_seconds: Array, item_seconds: Array) -> tuple[Array, Array]:
        query, item = self.map.query.starts, self.map.item.starts
        return nearest(query, query_seconds), nearest(item, item_seconds)


def upload_of(query: Inputs) -> Upload:
    """Wrap a query of either form. Its second input is grey frames, or else stored keypoints."""
    return DecodedUpload(query) if isinstance(query[1], Frames) else Stored(query)


def _backwards(rows: Embeddings) -> Embeddings:
    return replace(rows, starts=-rows.starts, ends=rows.ends - 2 * rows.starts)[::-1]
