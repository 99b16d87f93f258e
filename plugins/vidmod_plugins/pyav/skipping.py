"""Choosing, packet by packet, which frames need no decoding.

Frames that no other refers to can be left out, unless one may stay up through a pause. In H.264,
B-frames that others may refer to are a third of the remaining work. Where P-frames have a single
reference, it is mostly the last P-frame, but no header promises that. So a probe decodes a second
or so without the B-frames, and they are skipped only if that changes no other frame's brightness.
"""

from collections.abc import Iterator
from typing import Any, Literal

import av
import numpy as np
from av.video import VideoStream

from vidmod_core import Array
from vidmod_plugins.pyav.opening import FAILURES
from vidmod_plugins.pyav.wariness import Wariness

Skip = Literal["DEFAULT", "NONREF", "BIDIR"]

_PAUSE_SECONDS = 1.2  # longer than any run of B-frames at a steady rate
_MOST_SKIPPED = 20  # in a row, which is more than any run of B-frames
_RETRY_SECONDS = 60  # a file may be joined from several encoders' work
_MOST_PROBE_PACKETS = 120
_WITNESSES = 6  # moving frames that come out right although a B-frame before them was left out
_MOVING_FROM = 1.0  # grey levels


class Skipper:
    """Decodes a stream without the frames that can be left out."""

    def __init__(self, stream: VideoStream, fewest_fps: float | None) -> None:
        self.stream, self.codec = stream, stream.codec_context
        self.options = dict(self.codec.options)
        self.tick_seconds = float(stream.time_base or 1)
        self.widest_gap = 1 / fewest_fps / self.tick_seconds if fewest_fps else 0
        self.may_skip_more = bool(fewest_fps) and self.codec.name == "h264"
        self.has_begun = self.is_safe = False
        self.wariness = Wariness()
        self._run_skips: set[Skip] = set()  # what was chosen for the current run's B-frames
        self._lacks_reference = False  # whether the last run with B-frames left them all out
        self._inexact: set[int | None] = set()  # frames that are decoded only for others' sake
        self._skipped = 0  # packets since the last frame came out
        self._anchors = -np.inf, -np.inf  # the times of the last two frames that came in order
        self._probe: SkipProbe | None = None
        header = self.codec.extradata or b""
        self._probe_due = -np.inf if _has_one_reference(_first_parameter_set(header)) else np.inf

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> list[av.VideoFrame]:
        # B-frames that others refer to delay the output by two. Without them, no probe is needed.
        is_probing = self.may_skip_more and (not self.has_begun or self.codec.reorder_depth > 1)
        if is_probing and packet.is_keyframe:
            self._renew_probe(packet, seconds)
        lean = self._leanest(packet)
        is_allowed = lean != "BIDIR" or (is_probing and self.is_safe)
        self.codec.skip_frame = self._warily(packet, lean if is_allowed else "NONREF")
        frames = self.codec.decode(packet)
        self.has_begun |= bool(frames)
        self._skipped = 0 if frames or packet.is_discard else self._skipped + 1
        if is_probing and self._probe:
            outcome = self._probe.take(packet, lean, frames)
            if outcome is not None:
                self._probe, self.is_safe = None, outcome
        return [frame for frame in frames if frame.pts not in self._inexact]

    def _warily(self, packet: "av.Packet[Any]", skip: Skip) -> Skip:
        """Skip less if all frames are wanted, as far as those that they refer to were decoded."""
        if not self._is_between(packet):
            if self._run_skips:
                self._lacks_reference, self._run_skips = "BIDIR" in self._run_skips, set()
            earlier, later = self._anchors
            step = packet.duration if packet.pts is None else later - earlier
            size = None if packet.is_keyframe else packet.size
            self.wariness.begin_run(abs(step or 0) * self.tick_seconds, size)
            return "DEFAULT" if self.wariness.wants_all else skip
        self.wariness.note_b_frame(packet.size)
        if self.wariness.wants_all and "BIDIR" not in self._run_skips:
            # After B-frames were left out, a run comes out slightly wrong, and the next one right.
            if self._lacks_reference and skip == "BIDIR":
                skip = "NONREF"
                self._inexact = {*(self._inexact if self._run_skips else ()), packet.pts}
                self.wariness.look_closer(0)
            else:
                skip = "DEFAULT"
        self._run_skips.add(skip)
        return skip

    def _is_between(self, packet: "av.Packet[Any]") -> bool:
        return packet.pts is not None and self._anchors[0] < packet.pts < self._anchors[1]

    def _renew_probe(self, keyframe: "av.Packet[Any]", seconds: float) -> None:
        if not all(map(_has_one_reference, _parameter_sets(keyframe))):
            self._probe, self.is_safe, self._probe_due = None, False, np.inf
        elif seconds >= self._probe_due:
            self._probe, self.is_safe = SkipProbe(self.stream, self.options), False
            self._probe_due = seconds + _RETRY_SECONDS

    def _leanest(self, packet: "av.Packet[Any]") -> Skip:
        """The most that may be left out here without leaving a gap."""
        earlier, later = self._anchors
        is_between = self._is_between(packet)
        if packet.pts is not None and not is_between:
            self._anchors = later, packet.pts
        shown_at_most = later - earlier if is_between else packet.duration or 0
        if _PAUSE_SECONDS < shown_at_most * self.tick_seconds < np.inf:
            return "DEFAULT"
        if self._skipped >= _MOST_SKIPPED:  # A burst of photos may have one reference frame.
            return "DEFAULT"
        return "BIDIR" if is_between and later - earlier <= self.widest_gap else "NONREF"


class SkipProbe:
    """A second decoder, which leaves B-frames out and compares its frames with the first's."""

    def __init__(self, stream: VideoStream, options: dict[str, Any]) -> None:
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
        return False if self.packets >= _MOST_PROBE_PACKETS or len(self.lean) > 8 else None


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
    """Whether a picture parameter set has both ids 0, one slice group and one reference."""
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
