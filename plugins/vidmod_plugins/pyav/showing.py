"""Turning the reels and clips of a picture file into tracks."""

import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.reels import Clip, Frame, Reel, browser_seconds
from vidmod_plugins.pyav.shots import Shots
from vidmod_plugins.pyav.sound.tracks import SoundNumbers
from vidmod_plugins.pyav.tracks import TrackNumbers
from vidmod_plugins.pyav.transparency import View, flatten_image, new_views
from vidmod_plugins.pyav.videos import read_video

# An animation that browsers slow down this much is read at their speed too, unless it is then
# still so brief and so steady that one sample of each shot has shown all of it.
_SLOWER = 1.5
_BRIEF_SECONDS = 3.0
_VIEWS_EVERY_SECONDS = 0.25  # how often, within a shot, further views are sought


class Showing:
    """Gives each thing that a player could show the next free track."""

    def __init__(self, playback: Playback) -> None:
        self.playback = playback
        self.track_count = self.sound_track_count = 0
        self.first: Image.Image | None = None

    def clip(self, clip: Clip, start_seconds: float) -> Iterator[Played]:
        base, sound_base = self.track_count, self.sound_track_count
        playback = replace(self.playback, numbers=TrackNumbers(), sound_numbers=SoundNumbers())
        try:
            for one in read_video(clip.file, playback, start_seconds):
                if isinstance(one, Picture):
                    self.track_count = max(self.track_count, base + one.track + 1)
                    yield replace(one, track=base + one.track)
                else:
                    self.sound_track_count = max(self.sound_track_count, sound_base + one.track + 1)
                    yield replace(one, track=sound_base + one.track)
        except MediaError as error:
            raise MediaError(f"the video inside the picture: {error}") from error

    def reel(self, reel: Reel) -> Iterator[Picture]:
        shows_more_when_slowed = yield from self._play(reel())
        if shows_more_when_slowed:
            yield from self._play(Frame(f.image, browser_seconds(f.seconds)) for f in reel())

    def _play(self, frames: Iterable[Frame]) -> Generator[Picture, None, bool]:
        """Returns whether the frames would show more at a browser's speed."""
        tracks: dict[View, int] = {}
        shots = Shots()
        seconds = in_browsers = 0.0
        sought_at = -math.inf
        for frame in frames:
            image = frame.image
            if not frame.seconds and self.first is not None and _is_same(image, self.first):
                continue  # a cover that only repeats the first frame
            if self.first is None:
                self.first = image
            starts_shot = bool(frame.seconds) and shots.begins_with(image)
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
        is_slowed = 0 < _SLOWER * seconds < in_browsers
        return is_slowed and (shots.has_drifted or in_browsers > _BRIEF_SECONDS)


def _render(image: Image.Image, view: View, sampling: Sampling) -> Array:
    flat = flatten_image(image, view) if image.mode == "RGBA" else image
    scaled = flat.resize(sampling.fit(*flat.size), Image.Resampling.BOX)
    return np.asarray(scaled.convert("L") if sampling.grey else scaled)


def _is_same(one: Image.Image, other: Image.Image) -> bool:
    return one.size == other.size and one.tobytes() == other.tobytes()
