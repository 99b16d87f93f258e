"""Turning the reels and clips of a picture file into tracks."""

import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.reels import Clip, Frame, Reel, browser_seconds
from vidmod_plugins.pyav.sampler import Picture
from vidmod_plugins.pyav.transparency import View, flatten_image, new_views
from vidmod_plugins.pyav.videos import read_video

_SLOWER = 1.5  # an animation that browsers slow down by more than this is read at both speeds
_VIEWS_EVERY_SECONDS = 0.25  # how often, within a shot, further views are sought
_SKETCH_SIZE = 16
_CUT_FROM = 0.5  # 0 for frames that are the same, and about 1 for those that are unrelated


class Showing:
    """Gives each thing that a player could show the next free track."""

    def __init__(self, options: PyAVOptions) -> None:
        self.options = options
        self.track_count = 0
        self.first: Image.Image | None = None

    def clip(self, clip: Clip, start_seconds: float) -> Iterator[Picture]:
        base = self.track_count
        try:
            for picture in read_video(clip.file, self.options, start_seconds):
                self.track_count = max(self.track_count, base + picture.track + 1)
                yield replace(picture, track=base + picture.track)
        except MediaError as error:
            raise MediaError(f"the video inside the picture: {error}") from error

    def reel(self, reel: Reel) -> Iterator[Picture]:
        stated, in_browsers = yield from self._play(reel())
        if stated and in_browsers > _SLOWER * stated:
            yield from self._play(Frame(f.image, browser_seconds(f.seconds)) for f in reel())

    def _play(self, frames: Iterable[Frame]) -> Generator[Picture, None, tuple[float, float]]:
        """Returns how long the frames last by their own times, and how long in a browser."""
        tracks: dict[View, int] = {}
        cuts = _Cuts()
        seconds = in_browsers = 0.0
        sought_at = -math.inf
        for frame in frames:
            image = frame.image
            if not frame.seconds and self.first is not None and _is_same(image, self.first):
                continue  # a cover that only repeats the first frame
            if self.first is None:
                self.first = image
            starts_shot = bool(frame.seconds) and cuts.is_cut(image)
            views = [] if tracks else [View.ON_WHITE]
            is_due = starts_shot or seconds + frame.seconds - sought_at > _VIEWS_EVERY_SECONDS
            if image.mode == "RGBA" and is_due:
                views += new_views(np.asarray(image), [*tracks, *views])
                sought_at = seconds
            for view in views:
                tracks[view] = self.track_count
                self.track_count += 1
            for view, track in tracks.items():
                yield Picture(seconds, partial(_render, image, view), track, starts_shot)
            seconds += frame.seconds
            in_browsers += browser_seconds(frame.seconds)
        for track in tracks.values():
            yield Picture(seconds, track=track)
        return seconds, in_browsers


class _Cuts:
    """Tells when a frame is unlike the one before it, in its colours or in its alpha."""

    def __init__(self) -> None:
        self.previous: Array = np.zeros((2, _SKETCH_SIZE, _SKETCH_SIZE))

    def is_cut(self, image: Image.Image) -> bool:
        sketch = np.zeros_like(self.previous)
        planes = [image.convert("L"), *([image.getchannel("A")] if image.mode == "RGBA" else [])]
        for number, plane in enumerate(planes):
            sketch[number] = plane.resize((_SKETCH_SIZE, _SKETCH_SIZE), Image.Resampling.BOX)
        # Unrelated pictures often share bars or a horizon, which this takes away.
        sketch -= sketch.mean(axis=1, keepdims=True)
        sketch -= sketch.mean(axis=2, keepdims=True)
        previous, self.previous = self.previous, sketch
        change = ((sketch - previous) ** 2).mean(axis=(1, 2))
        detail = (sketch**2 + previous**2).mean(axis=(1, 2))
        return bool((change > _CUT_FROM * (detail + 1)).any())


def _render(image: Image.Image, view: View, sampling: Sampling) -> Array:
    flat = flatten_image(image, view) if image.mode == "RGBA" else image
    scaled = flat.resize(sampling.fit(*flat.size), Image.Resampling.BOX)
    return np.asarray(scaled.convert("L") if sampling.grey else scaled)


def _is_same(one: Image.Image, other: Image.Image) -> bool:
    return one.size == other.size and one.tobytes() == other.tobytes()
