"""Leaving out the frames that no other frame refers to."""

from typing import Any

import av
import numpy as np
from av.video import VideoStream

from vidmod_plugins.pyav.wariness import Wariness

_PAUSE_SECONDS = 1.2  # longer than any run of B-frames at a steady rate
_MOST_SKIPPED = 20  # in a row, which is more than any run of B-frames


class Skipper:
    """Decodes a stream without those frames, unless one may stay up or may hide something."""

    def __init__(self, stream: VideoStream) -> None:
        self.codec = stream.codec_context
        self.tick_seconds = float(stream.time_base or 1)
        self.wariness = Wariness()
        self._skipped = 0  # packets since the last frame came out
        self._anchors = -np.inf, -np.inf  # the times of the last two frames that came in order

    def decode(self, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        is_pause = _PAUSE_SECONDS < self._note(packet) < np.inf
        # A burst of photos may have only one reference frame.
        is_wanted = is_pause or self.wariness.wants_all or self._skipped >= _MOST_SKIPPED
        self.codec.skip_frame = "DEFAULT" if is_wanted else "NONREF"
        frames = self.codec.decode(packet)
        self._skipped = 0 if frames or packet.is_discard else self._skipped + 1
        return frames

    def _note(self, packet: "av.Packet[Any]") -> float:
        """Tell the wariness of a packet, and return the most seconds for which it is shown."""
        (earlier, later), stamp = self._anchors, packet.pts
        if stamp is not None and earlier < stamp < later:
            self.wariness.note_b_frame(packet.size)
            return (later - earlier) * self.tick_seconds
        duration = (packet.duration or 0) * self.tick_seconds
        step = duration if stamp is None else (stamp - later) * self.tick_seconds
        self.wariness.begin_run(abs(step), None if packet.is_keyframe else packet.size)
        if stamp is not None:
            self._anchors = later, stamp
        return duration
