"""Passing over flashes: a frame or two, unlike the shot that they interrupt."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.sketches import Sketch

_ODD_FROM = 0.2  # A frame that differs this much from the one before may be a flash.
_RESUMES_BELOW = 0.4  # It is one if the frames around it differ by under this share of that.
_LONGEST_SECONDS = 0.14  # two frames at 15 a second
# Frames may have been skipped, so a flash is also measured between the frames around it.
_WIDEST_GAP_SECONDS = 0.251
_MOST_FRAMES = 16  # Waiting frames take memory.

# Flashes that keep coming may be the frames of a second video.
_RECURRING_WITHIN_SECONDS = 0.51
_RECURRING_FROM = 3


class Sorted(NamedTuple):
    picture: Picture
    is_flash: bool = False


class FlashFilter:
    """Sorts the pictures of one track. It keeps their order, and holds back only odd ones."""

    def __init__(self) -> None:
        self._last: tuple[float, Sketch] | None = None  # the newest frame that belongs to a shot
        self._waiting: list[tuple[Picture, Sketch]] = []
        self._has_just_flashed = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether the newest frame is unlike the shot before it."""
        return bool(self._waiting)

    def take(self, picture: Picture) -> Iterator[Sorted]:
        if picture.follows_gap:  # Frames on either side of it cannot be compared.
            self._has_just_flashed = False
            yield from self.finish()
        if picture.sketch is None:
            yield from self.finish()
            yield Sorted(picture)
        else:
            self._waiting.append((picture, picture.sketch))
            yield from self._sort(is_last=False)

    def finish(self) -> Iterator[Sorted]:
        yield from self._sort(is_last=True)
        self._last = None

    def _sort(self, *, is_last: bool) -> Iterator[Sorted]:
        while self._waiting:
            if (count := self._flash_frames()) is None:
                if not is_last:
                    return
                # No frame will tell, so what has been flashing is taken to go on.
                count = len(self._waiting) if self._has_just_flashed else 0
            self._has_just_flashed = count > 0
            for _ in range(count):
                yield Sorted(self._waiting.pop(0)[0], is_flash=True)
            if self._waiting:
                picture, sketch = self._waiting.pop(0)
                self._last = picture.seconds, sketch
                yield Sorted(picture)

    def _flash_frames(self) -> int | None:
        """How many of the first waiting frames are a flash. None if later frames must tell."""
        # Between blank frames it is the picture that counts, however briefly it is shown.
        if self._last is None or self._last[1].is_blank:
            return 0
        (since, before), (first, sketch) = self._last, self._waiting[0]
        if (oddness := before.difference(sketch)) < _ODD_FROM:
            return 0
        for count, (picture, after) in enumerate(self._waiting[1:], 1):
            is_long = picture.seconds - first.seconds > _LONGEST_SECONDS or count > _MOST_FRAMES
            if is_long or picture.seconds - since > _WIDEST_GAP_SECONDS:
                return 0
            change = before.difference(after)
            if change < _RESUMES_BELOW * min(oddness, after.difference(sketch)):
                return count
            oddness, sketch = min(oddness, change), after
        return None


class Recurrence:
    """Tells whether a track's flashes come often enough to be a video of their own."""

    def __init__(self) -> None:
        self.last_seconds = -math.inf
        self._count = 0

    @property
    def is_video(self) -> bool:
        return self._count >= _RECURRING_FROM

    def note_flash(self, seconds: float) -> None:
        self.last_seconds, self._count = seconds, self._count + 1

    def has_ended(self, seconds: float) -> bool:
        """Whether such a video has stopped by now. It says so once."""
        if seconds - self.last_seconds <= _RECURRING_WITHIN_SECONDS:
            return False
        was_video, self._count = self.is_video, 0
        return was_video
