"""Turning a run into segments, each with its times, its regions and its evidence."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidmod_core import Frames, Segment
from vidmod_plugins.secondlook.aligning import Sighting
from vidmod_plugins.secondlook.evidence import measure
from vidmod_plugins.secondlook.sides import Item, Upload, View
from vidmod_plugins.secondlook.timing import Piece, pieces

_REPEAT_BELOW = 0.4  # A frame is a repeat if it changes by this share of those on both sides.
_END_FRAMES = 2  # A piece this near to an end of the item could not have gone on.


def segments_of(upload: Upload, item: Item, run: list[Sighting]) -> Iterator[Segment]:
    views, frames = _without_repeats([seen.view for seen in run], upload.frames)
    found = pieces(item, views, frames.starts)
    segments = [
        _segment(item, [views[n] for n in p.places], frames[p.places], p, upload) for p in found
    ]
    for place, segment in enumerate(segments):
        nearby = [segments[n].evidence for n in (place, *_interrupting(item, found, place))]
        motion = np.average([e["motion"] for e in nearby], weights=[e["frames"] for e in nearby])
        context = {"motion_nearby": float(motion), "pieces": len(found)}
        yield replace(segment, evidence={**segment.evidence, **context})


def _without_repeats(views: list[View], frames: Frames) -> tuple[list[View], Frames]:
    """An upload with few frames a second holds each, and it is on time only when it appears."""
    frames, codes = frames[np.array([view.frame for view in views])], [view.codes for view in views]
    changes = np.array([0, *(np.abs(one - other).sum() for one, other in pairwise(codes))])
    largest = sliding_window_view(np.pad(changes, 3), 3).max(axis=1)
    is_new = changes >= _REPEAT_BELOW * np.minimum(largest[:-4], largest[4:])
    ends = frames.ends[np.append(np.flatnonzero(is_new)[1:], len(views)) - 1]
    return [*compress(views, is_new)], replace(frames[is_new], ends=ends)


def _interrupting(item: Item, found: list[Piece], place: int) -> Iterator[int]:
    """The pieces beside one that could have gone on in the item.

    In a shuffled copy they are copies too. Beside a lucky stretch of a lookalike, they are not.
    """
    for other, frame in zip((place - 1, place + 1), found[place].item_frames[[0, -1]], strict=True):
        if 0 <= other < len(found) and _END_FRAMES <= frame < len(item.frames) - _END_FRAMES:
            yield other


def _segment(
    item: Item, views: list[View], frames: Frames, piece: Piece, upload: Upload
) -> Segment:
    start, last, end = float(frames.starts[0]), frames.starts[-1], float(frames.ends[-1])
    first_shown, last_shown = piece.item_seconds[[0, -1]]
    speed = float((last_shown - first_shown) / (last - start)) if last > start else 1.0
    item_span = np.sort([first_shown, last_shown + (end - last) * speed])
    item_start, item_end = item_span.clip(item.frames.starts[0], item.frames.ends[-1]).tolist()
    middle = views[len(views) // 2]
    query_region, item_region = middle.pose.regions()
    moves = sum(one.pose is not other.pose for one, other in pairwise(views))
    evidence = measure(item, views, piece)
    # Another round of a movement keeps its own time, and so strays from any one speed.
    strays = item.frames.starts[piece.likest_frames] - speed * frames.starts
    evidence["wobble"] = float(strays.std())
    return Segment(
        score=0,
        query_start=start,
        query_end=end,
        item_start=item_start,
        item_end=item_end,
        query_region=query_region,
        item_region=item_region,
        evidence=evidence
        | {
            "speed": speed,
            "reframed": moves / len(views),
            "frames": views[-1].frame - views[0].frame + 1,
            "bend": 0.0 if upload.bend is None else float(np.abs(upload.bend).mean()),
            "skew": middle.pose.skew(upload.aspect(middle.frame)),
        },
    )
