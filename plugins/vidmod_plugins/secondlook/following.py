"""Following an item through the upload from an anchor, while its pose may change at any frame."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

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


def follow(
    upload: Upload, item: Item, anchor: Sighting, is_taken: Array, stride: int
) -> list[Sighting]:
    """The frames on both sides of the anchor that show the item, in order, up to taken ones.

    While all goes well it takes one frame in `stride`. It takes each where the level falls.
    """
    before, after = (list(_onward(upload, item, anchor, way * stride, is_taken)) for way in (-1, 1))
    return _steadied(upload, item, [*reversed(before), anchor, *after])


def least_level(anchor: Sighting) -> float:
    """The level from which a frame belongs to this anchor's run."""
    return max(TUNING.lowest_level, TUNING.kept_level * anchor.level)


def _onward(
    upload: Upload, item: Item, anchor: Sighting, stride: int, is_taken: Array
) -> Iterator[Sighting]:
    seconds, way = upload.frames.starts, int(np.sign(stride))
    run, moved_at, careful_until = [anchor], -np.inf, anchor.view.frame
    floor, frame = least_level(anchor), anchor.view.frame
    while True:
        last, ahead = run[-1], frame + stride
        is_open = 0 <= ahead < len(seconds) and not is_taken[range(frame, ahead + way, way)].any()
        step = stride if is_open and (frame - careful_until) * way >= 0 else way
        if not 0 <= (frame := frame + step) < len(seconds) or is_taken[frame]:
            return
        if abs(seconds[frame] - seconds[last.view.frame]) > TUNING.lost_seconds:
            return
        is_moving = abs(frame - moved_at) <= _MOVING_FRAMES
        view = upload.view(frame, _predicted(run, frame) if is_moving else last.view.pose)
        seen = _next(upload, item, last, view, is_moving)
        if step != way and seen.level < max(floor, _FALLEN * last.level):
            careful_until, frame = frame, frame - step
            continue
        if is_moving:
            seen = _on_time(upload, item, seen, view, _expected(upload, item, run, frame))
        if seen.level >= floor:
            if seen.view.pose is not last.view.pose:
                moved_at = frame
            run.append(seen)
            yield seen
        else:
            careful_until = frame + way


def _predicted(run: Sequence[Sighting], frame: int) -> Pose:
    """Carry on the pose's drift if its last two steps went the same way. A shake's do not."""
    views = [seen.view for seen in run[-3:]]
    rates = [(b.pose.matrix - a.pose.matrix) / (b.frame - a.frame) for a, b in pairwise(views)]
    if len(rates) < 2 or np.linalg.norm(rates[1] - rates[0]) >= np.linalg.norm(rates[1]):
        return views[-1].pose
    return Pose(views[-1].pose.matrix + (rates[0] + rates[1]) / 2 * (frame - views[-1].frame))


def _next(upload: Upload, item: Item, last: Sighting, view: View, is_moving: bool) -> Sighting:
    """Keep the view's pose, unless another is better. A pose that holds still needs more reason."""
    gain, apart = 0.005 if is_moving else TUNING.pose_gain, abs(view.frame - last.view.frame)
    seen = sight(item, view, item.around(last.item_frame, _NEAR_FRAMES + 2 * apart))
    if not is_moving and seen.level * (1 + gain) >= TUNING.perfect_level:
        return seen
    if seen.level < _FALLEN * last.level:
        seen = sight(item, view)
    if seen.level < _FALLEN * last.level and (
        pose := search(item, view, _beside(item, last, apart), _LEAP_CELLS)
    ):
        leapt = sight(item, upload.view(view.frame, pose), item.around(last.item_frame, 3 + apart))
        if leapt.level > seen.level * (1 + gain):
            seen = leapt
    if seen.level < TUNING.lowest_level * 0.8:
        return seen
    return settled(upload, item, [seen], steps=2, gain=gain, is_exact=False)[0]


def _beside(item: Item, last: Sighting, apart: int) -> Array:
    """A few of the item's frames, among which is one near to what a frame so far apart shows."""
    return np.unique((last.item_frame + apart * np.array([-1, 0, 1])).clip(0, len(item.frames) - 1))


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
    if abs(seen.item_frame - expected) <= 1:
        return seen
    frames = item.around(expected, 0)
    other = sight(item, seen.view, frames)
    if other.level < _FALLEN * seen.level and (pose := search(item, view, frames, _LEAP_CELLS)):
        other = sight(item, upload.view(view.frame, pose), frames)
    (other,) = settled(upload, item, [other], steps=2, gain=0.005, reach=0, is_exact=False)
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
