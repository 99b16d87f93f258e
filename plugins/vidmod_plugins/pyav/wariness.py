"""Telling from packets alone where skipped frames could hide a shot or a flash.

Frames are coded in runs: one that comes in order, and then the B-frames that are shown before it.
A frame that is unlike those around it takes a far larger packet than they do.
"""

from collections import deque

LONGEST_RUN_SECONDS = 0.251  # A longer run could hold a whole shot.
_USUAL_FRAME_SECONDS = 0.04  # for packets that state no time
_JUMP = 3.0  # times the usual size
_JUMP_FROM_BYTES = 300  # Smaller packets hold no new picture.
_RECENT_RUNS, _RECENT_B_FRAMES = 4, 12


class Wariness:
    """Says which runs to decode in full. That is none, until it is first asked to look closer."""

    def __init__(self) -> None:
        self._is_on = False
        self._seconds_left = 0.0
        self._runs_left = 0
        self._leading_sizes: deque[int] = deque(maxlen=_RECENT_RUNS)
        self._b_sizes: deque[int] = deque(maxlen=_RECENT_B_FRAMES)
        self.wants_all = False  # of the current run

    @property
    def is_alarmed(self) -> bool:
        """Whether all frames are wanted for longer than a run, as they are after a flash."""
        return self._seconds_left > LONGEST_RUN_SECONDS

    def look_closer(self, seconds: float) -> None:
        """Decode the next run in full, and all that comes in the next `seconds`."""
        self._is_on = True
        self.wants_all |= seconds > 0
        self._runs_left = max(self._runs_left, 1)
        self._seconds_left = max(self._seconds_left, seconds)

    def begin_run(self, seconds: float, size: int | None) -> None:
        """`size` is that of its first packet, or None for a keyframe, which is always large."""
        if size is not None and self._is_jump(size, self._leading_sizes):
            self._runs_left = 2
        is_asked = self._runs_left > 0 or self._seconds_left > 0
        self.wants_all = self._is_on and (is_asked or seconds > LONGEST_RUN_SECONDS)
        self._runs_left = max(0, self._runs_left - 1)
        self._seconds_left = max(0.0, self._seconds_left - (seconds or _USUAL_FRAME_SECONDS))

    def note_b_frame(self, size: int) -> None:
        if self._is_jump(size, self._b_sizes) and self._is_on:
            self.wants_all, self._runs_left = True, max(self._runs_left, 1)

    def _is_jump(self, size: int, recent: deque[int]) -> bool:
        usual = max(recent, default=size)
        recent.append(size)
        return size > max(_JUMP * usual, _JUMP_FROM_BYTES)
