"""Learning where an encoder habitually writes a large packet that holds no cut.

Some raise the quality of one frame in every group of pictures, at the same place each time.
"""

from collections import deque
from typing import NamedTuple

import av

from vidmod_plugins.pyav.sketches import Sketch
from vidmod_plugins.pyav.wariness import LONGEST_RUN_SECONDS

_REMEMBERED = 3
_MOST_FRAMES = 8  # Frames that are kept take memory.
_LARGER_FROM = 1.15  # times the size of the packet that was seen to be harmless
_CHANGE_FROM = 0.3  # in any part of the frame


class Spike(NamedTuple):
    """A packet that is much larger than usual."""

    place: int  # how many packets it comes after its keyframe
    picture_bytes: int


class Habits:
    def __init__(self) -> None:
        self._harmless: deque[Spike] = deque(maxlen=_REMEMBERED)
        self._suspect: tuple[int | None, Spike] | None = None  # with its timestamp
        self._frames: deque[av.VideoFrame] = deque(maxlen=_MOST_FRAMES)

    def explain(self, spike: Spike) -> bool:
        return any(
            spike.place == known.place and spike.picture_bytes < _LARGER_FROM * known.picture_bytes
            for known in self._harmless
        )

    def suspect(self, spike: Spike, stamp: int | None) -> None:
        """This packet is about to be decoded."""
        self._suspect = stamp, spike

    def see(self, frame: av.VideoFrame) -> None:
        """Take each decoded frame in its turn. A suspect is harmless if it changed little."""
        if frame.pts is None:
            return
        while self._frames and frame.time - self._frames[0].time > LONGEST_RUN_SECONDS:
            self._frames.popleft()
        if self._frames and self._suspect and frame.pts == self._suspect[0]:
            before, after = Sketch.of_frame(self._frames[0]), Sketch.of_frame(frame)
            if before and after and after.part_differences(before).max() < _CHANGE_FROM:
                self._harmless.append(self._suspect[1])
        self._frames.append(frame)
