"""Getting a few seconds of pictures and sound out of a file, through the isolated decoder."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image

from vidmod._support.deadline import check_deadline
from vidmod.pipeline.stages import Pipeline
from vidmod.storage.thumbnails import Thumbnails
from vidmod_core import Array, GuardedSampling, MediaError, Sampling, Sound, SoundSampling, Window

RATE_HZ = 32_000
_MOST_FPS, _MOST_FRAMES = 20, 160
_VIDEO_SIZE, _PHOTO_SIZE = 640, 1440
_WINDOW_SECONDS = 1.0
_NAME = "preview"


@dataclass(frozen=True)
class Stretch:
    """The seconds that are wanted, and the tracks to take them from."""

    start: float
    seconds: float
    track: int = 0
    sound_track: int | None = None  # None leaves the sound out.

    @property
    def end(self) -> float:
        return self.start + self.seconds

    @property
    def fps(self) -> int:
        """A long stretch has fewer frames a second, so that it costs no more than a short one."""
        return max(1, min(_MOST_FPS, math.floor(_MOST_FRAMES / self.seconds)))


@dataclass
class Reach:
    """What reading one medium of a file has shown of it."""

    tracks: set[int] = field(default_factory=set)
    end_seconds: float = 0.0  # how much of the wanted track was read
    goes_on: bool = False  # the wanted track lasts beyond the stretch
    damage: str | None = None  # why the reading stopped early


@dataclass
class Footage:
    """What a file holds of a stretch. Either medium may be missing."""

    stretch: Stretch
    frames: list[tuple[float, VideoFrame]] = field(default_factory=list)  # all of one size
    samples: Array | None = None  # for the whole stretch, with silence where there is no sound
    pictures: Reach = field(default_factory=Reach)
    sound: Reach = field(default_factory=Reach)
    _reformatter: VideoReformatter = field(default_factory=VideoReformatter)

    def add_picture(self, seconds: float, image: Array) -> None:
        """Of the pictures before the stretch, only the last is kept, since it may stay up."""
        if seconds <= self.stretch.start:
            self.frames.clear()
        if seconds > self.stretch.end or len(self.frames) > 2 * _MOST_FRAMES:
            return
        # Later pictures are stretched to the first one's shape, so that regions stay in place.
        height, width = (max(2, side - side % 2) for side in image.shape[:2])
        if self.frames:
            height, width = self.frames[0][1].height, self.frames[0][1].width
        frame = VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
        frame = self._reformatter.reformat(
            frame, width, height, "yuv420p", dst_colorspace=Colorspace.ITU709
        )
        self.frames.append((seconds, frame))

    def add_sound(self, sound: Sound) -> None:
        if len(heard := sound.between(self.stretch.start, self.stretch.end)):
            if self.samples is None:
                self.samples = np.zeros(round(self.stretch.seconds * RATE_HZ), np.float32)
            heard.lay_into(self.samples, self.stretch.start)


def from_file(pipeline: Pipeline, file: BinaryIO, stretch: Stretch) -> Footage:
    """Whatever can be read of the stretch. Raises MediaError if that is nothing.

    Pictures and sound are read apart, since the decoder seeks only when it is asked for no sound.
    """
    footage = _pictures(pipeline, file, stretch, _VIDEO_SIZE)
    if len(footage.frames) == 1 and not footage.pictures.end_seconds:
        footage = _pictures(pipeline, file, stretch, _PHOTO_SIZE)
    has_pictures = bool(footage.pictures.tracks)
    sound_track = stretch.sound_track if has_pictures else stretch.sound_track or 0
    if sound_track is not None and pipeline.plan.decoder.component.reads_sound:
        sounds = {_NAME: SoundSampling(rate_hz=RATE_HZ)}
        for window in _read(pipeline, file, {}, sounds, stretch, sound_track, footage.sound):
            footage.add_sound(window.sounds[_NAME])
    if footage.sound.tracks and not has_pictures:
        footage.pictures.damage = None  # The decoder has only said that this is a sound file.
    if not footage.frames and footage.samples is None:
        damage = footage.pictures.damage or footage.sound.damage
        raise MediaError(damage or "it has no picture and no sound there.")
    return footage


def from_thumbnails(thumbnails: Thumbnails, key: int, stretch: Stretch) -> Footage:
    """The store's own small pictures of an item. There are no frames if it keeps none there."""
    footage, seconds = Footage(stretch), range(int(stretch.start), math.ceil(stretch.end) + 1)
    nearest = (thumbnails.nearest(key, stretch.track, second) for second in seconds)
    for picture in dict.fromkeys(picture for picture in nearest if picture):
        with Image.open(io.BytesIO(picture.jpeg), formats=["JPEG"]) as image:
            footage.add_picture(picture.seconds, np.asarray(image.convert("RGB")))
    return footage


def _pictures(pipeline: Pipeline, file: BinaryIO, stretch: Stretch, size: int) -> Footage:
    # The sampling is guarded, so that it has the tracks that a check has, and shows no flash.
    footage, samplings = Footage(stretch), {_NAME: GuardedSampling(fps=stretch.fps, size=size)}
    for window in _read(pipeline, file, samplings, {}, stretch, stretch.track, footage.pictures):
        frames = window.frames[_NAME]
        first = max(0, int(np.searchsorted(frames.starts, stretch.start, "right")) - 1)
        for seconds, image in zip(frames.starts[first:], frames.images[first:], strict=True):
            footage.add_picture(float(seconds), image)
    return footage


def _read(
    pipeline: Pipeline,
    file: BinaryIO,
    samplings: Mapping[str, Sampling],
    sounds: Mapping[str, SoundSampling],
    stretch: Stretch,
    track: int,
    reach: Reach,
) -> Iterator[Window]:
    """One track's windows, to the end of the stretch. What else is learnt goes to `reach`."""
    medium = "sound" if sounds else "picture"
    # Sound has the windows of a check, so that it has the same tracks too.
    length = pipeline.plan.deployment.window_seconds if sounds else _WINDOW_SECONDS
    windows = pipeline.decoder.decode(
        file, samplings, length, stretch.start, reads_ahead=False, sounds=sounds
    )
    try:
        with closing(windows):
            for window in (window for window in windows if window.medium == medium):
                reach.tracks.add(window.track)
                if window.track == track:
                    reach.end_seconds = window.end_seconds
                    yield window
                    if window.end_seconds > stretch.end:
                        reach.goes_on = True
                        return
                check_deadline()
    except MediaError as error:
        reach.damage = str(error)
