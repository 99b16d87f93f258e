"""Turning a stream's timestamps into seconds that start at 0 and never go back."""

import av
from av.video import VideoStream

from vidmod_plugins.pyav.streams import is_mp4

SLACK_SECONDS = 0.3  # by which a stated length may differ from the true one
_RESET_BACK_SECONDS = 1
RESET_FORWARD_SECONDS = 10


class Clock:
    """With `may_jump`, a long gap means that timestamps were reset, not that a frame stayed up."""

    def __init__(self, stream: VideoStream, *, may_jump: bool, start_seconds: float = 0) -> None:
        self.stream, self.may_jump = stream, may_jump
        self.period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        self.tick_seconds = float(stream.time_base or 0)
        self.seconds = start_seconds  # of the latest frame
        self.offset: float | None = None  # added to timestamps; None before the first frame
        self.last_packet: tuple[float, float] | None = None  # the start and end of the last shown
        self.furthest_end = 0.0  # of any packet

    def advance(self, frame: av.VideoFrame) -> float:
        return self.advance_to(None if frame.pts is None else frame.time)

    def advance_to(self, stamp: float | None, *, may_reset: bool = True) -> float:
        if self.offset is None:
            self.offset = self.seconds - (stamp or 0.0)
        elif stamp is None:
            self.seconds += self.period
        else:
            step = stamp + self.offset - self.seconds
            is_back = may_reset and step < -_RESET_BACK_SECONDS
            if is_back or (self.may_jump and step > RESET_FORWARD_SECONDS):
                self.offset += self.period - step
            self.seconds = max(self.seconds, stamp + self.offset)
        return self.seconds

    def note(self, span: tuple[float, float]) -> None:
        """Take account of a packet, whose frame may be skipped."""
        if self.last_packet is None:
            self.last_packet, self.furthest_end = span, span[1]
        self.last_packet = max(self.last_packet, span)
        self.furthest_end = max(self.furthest_end, span[1])

    def end_seconds(self) -> float:
        """When the last frame stops being shown."""
        if self.may_jump or self.last_packet is None or self.offset is None:
            return self.seconds + self.period
        # Durations are stored in decoding order, so that of a pause may sit on a later frame.
        (start, own_end), stated = self.last_packet, self._stated_end()
        likely_end = stated if stated > start else own_end
        end = likely_end if self.furthest_end > likely_end + SLACK_SECONDS else self.furthest_end
        return max(self.seconds, end + self.offset)

    def _stated_end(self) -> float:
        """Other formats state a length for the whole file at most, and count durations rightly."""
        stream = self.stream
        if not (is_mp4(stream.container) and stream.frames and stream.duration):
            return 0.0
        return ((stream.start_time or 0) + stream.duration) * self.tick_seconds
