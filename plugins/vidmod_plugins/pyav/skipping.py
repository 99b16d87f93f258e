"""Choosing, packet by packet, which frames of H.264 need no decoding.

Frames that no other refers to can always be left out. B-frames that others may refer to are a
third of the remaining work. Where P-frames have a single reference, it is mostly the last P-frame,
but no header promises that. So it is tried: a second decoder leaves the B-frames out for a second
or so, and they are skipped only if the brightness of every frame that it gives is the same.
"""

from collections.abc import Iterator
from typing import Any, Literal

import av
import numpy as np
from av.video import VideoStream

from vidmod_core import Array
from vidmod_plugins.pyav.opening import FAILURES

Skip = Literal["NONREF", "BIDIR"]

_RETRY_SECONDS = 60  # a file may be joined from several encoders' work
_MOST_TRIAL_PACKETS = 120
_WITNESSES = 6  # moving frames that come out right although a B-frame before them was left out
_MOVING_FROM = 1.0  # grey levels


class Skipper:
    def __init__(self, stream: VideoStream, fewest_fps: float, options: dict[str, str]) -> None:
        self.stream, self.options = stream, options
        self.widest_gap = 1 / fewest_fps / (stream.time_base or 1)
        self.is_safe = False
        self._anchors = -np.inf, -np.inf  # the times of the last two frames that came in order
        self._trial: SkipProbe | None = None
        header = stream.codec_context.extradata or b""
        self._trial_due = -np.inf if _has_one_reference(_first_parameter_set(header)) else np.inf
        self._lean: Skip = "NONREF"

    def before(self, packet: "av.Packet[Any]", seconds: float) -> Skip:
        if packet.is_keyframe and not all(map(_has_one_reference, _parameter_sets(packet))):
            self._trial, self.is_safe, self._trial_due = None, False, np.inf
        elif packet.is_keyframe and seconds >= self._trial_due:
            self._trial, self.is_safe = SkipProbe(self.stream, self.options), False
            self._trial_due = seconds + _RETRY_SECONDS
        earlier, later = self._anchors
        is_between = packet.pts is not None and earlier < packet.pts < later
        if packet.pts is not None and not is_between:
            self._anchors = later, packet.pts
        self._lean = "BIDIR" if is_between and later - earlier <= self.widest_gap else "NONREF"
        return self._lean if self.is_safe else "NONREF"

    def after(self, packet: "av.Packet[Any]", frames: list[av.VideoFrame]) -> None:
        if self._trial and (outcome := self._trial.take(packet, self._lean, frames)) is not None:
            self._trial, self.is_safe = None, outcome


class SkipProbe:
    def __init__(self, stream: VideoStream, options: dict[str, str]) -> None:
        self.codec: Any = av.CodecContext.create(stream.codec_context.name, "r")
        self.codec.extradata = stream.codec_context.extradata
        self.codec.thread_count, self.codec.options = 1, dict(options)
        self.full: dict[int | None, Array] = {}
        self.lean: list[av.VideoFrame] = []
        self.last: Array | None = None
        self.packets = self.witnesses = 0

    def take(
        self, packet: "av.Packet[Any]", skip: Skip, frames: list[av.VideoFrame]
    ) -> bool | None:
        """Whether skipping is safe; None while that is not known."""
        self.packets += 1
        self.full |= {frame.pts: _sample(frame) for frame in frames}
        try:
            self.codec.skip_frame = skip
            self.lean += self.codec.decode(packet)
        except FAILURES:
            return False
        while self.lean and self.lean[0].pts in self.full:
            frame = self.lean.pop(0)
            place = list(self.full).index(frame.pts)
            wanted, self.full = self.full[frame.pts], dict(list(self.full.items())[place + 1 :])
            if frame.is_corrupt or not np.array_equal(_sample(frame), wanted):
                return False
            if place and self.last is not None and self.last.shape == wanted.shape:
                self.witnesses += _has_moved(self.last, wanted)
            self.last = wanted
        if self.witnesses >= _WITNESSES:
            return True
        return False if self.packets >= _MOST_TRIAL_PACKETS or len(self.lean) > 8 else None


def _sample(frame: av.VideoFrame) -> Array:
    """The first plane, without its padding."""
    plane: Any = frame.planes[0]
    rows: Array = np.frombuffer(plane, np.uint8)[: plane.height * plane.line_size]
    return rows.reshape(plane.height, -1)[:, : plane.width]


def _has_moved(before: Array, after: Array) -> bool:
    """Whether more has changed than a fade would change."""
    old, new = (image[::4, ::4].astype(np.float32) for image in (before, after))
    rest = new - new.mean() - (old - old.mean()) * new.std() / (old.std() + 1e-3)
    return bool(rest.std() > _MOVING_FROM)


def _has_one_reference(parameters: bytes) -> bool:
    """For a picture parameter set: its two ids, slice groups and references are each the first."""
    return len(parameters) > 1 and parameters[1] & 0b11001100 == 0b11001100


def _first_parameter_set(header: bytes) -> bytes:
    """From an avcC record with one of each set and four-byte lengths, which nearly all are."""
    at = 8 + int.from_bytes(header[6:8])
    return header[at + 3 :] if header[4:6] == b"\xff\xe1" and header[at : at + 1] == b"\1" else b""


def _parameter_sets(packet: "av.Packet[Any]") -> Iterator[bytes]:
    """The picture parameter sets that a keyframe brings, as where two videos were joined."""
    if packet.has_sidedata("new_extradata"):
        yield _first_parameter_set(bytes(packet.get_sidedata("new_extradata")))
    data, at = bytes(packet), 0
    while at + 5 < len(data):
        if data[at + 4] & 31 == 8:
            yield data[at + 4 : at + 6]
        at += 4 + int.from_bytes(data[at : at + 4])
