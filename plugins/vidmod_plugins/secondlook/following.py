"""Following an item through the upload from an anchor, while its pose may change at any frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.kit.alignment.similarity import nearest
from vidmod_plugins.secondlook.aligning import Sighting, search, settled, sight
from vidmod_plugins.secondlook.sides import Item, Upload, View
from vidmod_plugins.secondlook.tuning import TUNING

_NEAR_FRAMES = 6  # At four times the speed, the item advances by four frames.
_LEAP_CELLS = 4  # A pose is looked for this far from the last one.
_FALLEN = 0.8  # At this share of the last level, the item or its pose may have jumped.
_MOVING_FRAMES = 6  # A pose that has moved is followed closely for this many frames.
_RECENT_FRAMES = 24  # The item's time is predicted from this many.
_TRIED_FRAMES = 6


def follow(upload: Upload, item: Item, anchor: Sighting, is_taken: Array) -> list[Sighting]:
    """The frames on both sides of the anchor that show the item, in order, up to taken ones."""
    before, after = (list(_onward(upload, item, anchor, way, is_taken)) for way in (-1, 1))
    return _steadied(upload, item, [*reversed(before), anchor, *after])


def _onward(
    upload: Upload, item: Item, anchor: Sighting, way: int, is_taken: Array
) -> Iterator[Sighting]:
    seconds, run, moved_at = upload.frames.starts, [anchor], -np.inf
    floor = max(TUNING.lowest_level, TUNING.kept_level * anchor.level)
    for frame in range(anchor.view.frame + way, len(seconds) if way > 0 else -1, way):
        last = run[-1]
        if is_taken[frame] or abs(seconds[frame] - seconds[last.view.frame]) > TUNING.lost_seconds:
            return
        view = upload.view(frame, last.view.pose)
        is_moving = abs(frame - moved_at) <= _MOVING_FRAMES
        seen = _next(upload, item, last, view, 0.005 if is_moving else TUNING.pose_gain)
        if is_moving:
            seen = _on_time(upload, item, seen, view, _expected(upload, item, run, frame))
        if seen.level >= floor:
            if seen.view is not view:
                moved_at = frame
            run.append(seen)
            yield seen


def _next(upload: Upload, item: Item, last: Sighting, view: View, gain: float) -> Sighting:
    """Keep the view's pose, unless another is better by the share `gain`."""
    seen = sight(item, view, item.around(last.item_frame, _NEAR_FRAMES))
    if seen.level < _FALLEN * last.level:
        seen = sight(item, view)
    if seen.level < _FALLEN * last.level and (
        pose := search(item, view, item.around(last.item_frame, 2), _LEAP_CELLS)
    ):
        leapt = sight(item, upload.view(view.frame, pose), item.around(last.item_frame, 4))
        if leapt.level > seen.level * (1 + gain):
            seen = leapt
    if seen.level < TUNING.lowest_level * 0.8:
        return seen
    return settled(upload, item, [seen], steps=2, gain=gain)[0]


def _expected(upload: Upload, item: Item, run: Sequence[Sighting], frame: int) -> int:
    """The item's frame that the recent ones lead to, at a speed that leans towards 1."""
    recent = run[-_RECENT_FRAMES:]
    seconds = upload.frames.starts[[seen.view.frame for seen in recent]]
    leads = item.frames.starts[[seen.item_frame for seen in recent]] - seconds
    apart, now = seconds - seconds.mean(), upload.frames.starts[frame]
    lead = np.median(leads) + (now - seconds.mean()) * (apart @ leads) / (apart @ apart + 4)
    return int(nearest(item.frames.starts, now + lead))


def _on_time(upload: Upload, item: Item, seen: Sighting, view: View, expected: int) -> Sighting:
    """Try the expected frame too. If the item pans, a moving pose can pass for another moment."""
    if seen.item_frame == expected:
        return seen
    frames = item.around(expected, 0)
    other = sight(item, seen.view, frames)
    if other.level < _FALLEN * seen.level and (pose := search(item, view, frames, _LEAP_CELLS)):
        other = sight(item, upload.view(view.frame, pose), frames)
    (other,) = settled(upload, item, [other], steps=2, gain=0.005, reach=0)
    return other if other.level >= 0.99 * seen.level else seen


def _steadied(upload: Upload, item: Item, run: list[Sighting]) -> list[Sighting]:
    """Give the run one pose if that does about as well.

    A pose that is free to move also follows the subject, which blurs the evidence of its motion.
    """
    if all(seen.view.pose is run[0].view.pose for seen in run):
        return run
    pose = Pose(np.median([seen.view.pose.matrix for seen in run], axis=0))
    some = run[:: 1 + len(run) // _TRIED_FRAMES]
    held = settled(upload, item, [sight(item, upload.view(s.view.frame, pose)) for s in some], 2, 0)
    if sum(seen.level for seen in held) < TUNING.steady_level * sum(seen.level for seen in some):
        return run
    views = (upload.view(seen.view.frame, held[0].view.pose) for seen in run)
    nearby = (item.around(seen.item_frame, _NEAR_FRAMES) for seen in run)
    return [sight(item, view, frames) for view, frames in zip(views, nearby, strict=True)]
