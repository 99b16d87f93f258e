"""Following a framing that moves, such as a shake, a slow zoom or a drifting inset.

Keypoints say where the item lies about once a second, and optical flow carries that from frame to
frame. The flow also holds the item's own camera movement, so each source is tried alone as well.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from vidmod_core import Array, Frames
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.motion import MovingPose

# A pose is handled as the places of these four points of the item, which can be interpolated.
_MARKS = np.array([[0.25, 0.25], [0.75, 0.25], [0.75, 0.75], [0.25, 0.75]], np.float32)
_FLOW_CORNERS, _FLOW_PIXELS = 100, 40_000


def moving_poses(frames: Frames, anchors: Mapping[float, Pose]) -> list[Pose]:
    """Guess how the item moves through these frames, given its pose at some of their moments."""
    times = sorted(anchors)
    marks = np.array([anchors[seconds].place(_MARKS.T).T for seconds in times])
    if len(times) < 2 or len(frames) < 2:
        return []
    strays = np.linalg.norm(marks - np.median(marks, axis=0), axis=2).mean(axis=1)
    if strays.mean() < tuning.MOVED_SHARE:
        return []
    central, keyed = int(strays.argmin()), _interpolated(frames.starts, times, marks)
    flow = _flow(frames, keyed)
    origin = np.abs(frames.starts - times[central]).argmin()
    carried = (flow @ np.linalg.inv(flow[origin]))[:, :2] @ np.vstack([marks[central].T, [1] * 4])
    carried = carried.swapaxes(1, 2)
    errors = marks - _interpolated(times, frames.starts, carried)
    pose = anchors[times[central]]
    return [
        MovingPose(pose.matrix, pose.is_negative, frames.starts, _shifts(marks[central], path))
        for path in (carried, keyed, carried + _interpolated(frames.starts, times, errors))
    ]


def _flow(frames: Frames, marks: Array) -> Array:
    """Track the item's part of the picture, as (T, 3, 3) maps from the first frame to each."""
    scale = min(1, (_FLOW_PIXELS / frames.images[0].size) ** 0.5)
    size = np.multiply(frames.images[0].shape[::-1], scale).astype(int).clip(16)
    images = [cv2.resize(i, size.tolist(), interpolation=cv2.INTER_AREA) for i in frames.images]
    to_pixels, maps = np.diag([*size, 1.0]), [np.eye(3)]
    for before, after, places in zip(images, images[1:], marks, strict=False):
        outline = (2 * places - places.mean(axis=0)).clip(-1, 2) * size
        mask = cv2.fillConvexPoly(np.zeros_like(before), outline.astype(np.int32), (1,))
        points, step = cv2.goodFeaturesToTrack(before, _FLOW_CORNERS, 0.01, 6, mask=mask), None
        if points is not None and len(points) >= len(_MARKS):
            moved, _, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy())
            step, _ = cv2.estimateAffinePartial2D(points, moved, None, cv2.RANSAC, 0.5)
        if step is None or not 0.5 < np.linalg.det(step[:, :2]) < 2:  # The track is lost.
            step = np.eye(2, 3)
        maps.append(np.vstack([step, [0, 0, 1]]) @ maps[-1])
    return np.asarray(np.linalg.inv(to_pixels) @ np.array(maps) @ to_pixels)


def _interpolated(seconds: Array | list[float], known: Array | list[float], marks: Array) -> Array:
    columns = [np.interp(seconds, known, column) for column in marks.reshape(len(marks), -1).T]
    return np.transpose(columns).reshape(-1, *_MARKS.shape)


def _shifts(marks: Array, path: Array) -> Array:
    """Fit the (T, 3, 3) affine maps that take the marks to their places at each moment."""
    maps = (np.linalg.pinv(np.column_stack([marks, [1] * 4])) @ path).swapaxes(1, 2)
    return np.concatenate([maps, np.tile([0, 0, 1], (len(maps), 1, 1))], axis=1)
