"""Decoding the packets of one video stream, and counting those that are damaged."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import av
from av.video import VideoStream
from av.video.reformatter import ColorRange

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.clock import Clock
from vidmod_plugins.pyav.limits import too_fast, too_large
from vidmod_plugins.pyav.opening import FAILURES
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.skipping import Skipper
from vidmod_plugins.pyav.tails import Gaps, Tails
from vidmod_plugins.pyav.units import Syntax

_SKIP_FROM_FPS = 15  # slower videos would be left with gaps
_MOST_BARREN_PACKETS = 40  # skipped and delayed frames account for fewer
_MOST_LEAD_IN_SECONDS = 30  # before the first keyframe of a stream that was joined midway
_ALPHA_ID = (1).to_bytes(8)  # of the Matroska BlockAdditional in which WebM keeps alpha


class StreamDecoder:
    """With `starts_midway`, packets that need frames from before the start are not damage."""

    def __init__(
        self, stream: VideoStream, options: PyAVOptions, clock: Clock, *, starts_midway: bool
    ) -> None:
        self.stream, self.options, self.clock = stream, options, clock
        self.codec = codec = stream.codec_context
        self.time_base, self.stated_aspect = stream.time_base, stream.sample_aspect_ratio
        self.bad_packets = 0
        self.lead_in_packets = _MOST_LEAD_IN_SECONDS / clock.period if starts_midway else 0
        self.settled_at = clock.seconds + starts_midway  # when frames must be free of errors
        self.barren_packets = 0  # since the last frame came out
        self.burst = clock.seconds, 0  # when a second began, and how many packets have come since
        self.alpha_codec: Any = None
        self.skipper: Skipper | None = None
        self.tails: Tails | None = None
        self.follows_gap = False  # whether a tail was left out since the last frame

        if codec.width * codec.height > options.max_pixels:
            raise too_large(options)
        self._restrict(codec)
        if options.fast:
            codec.options |= {"skip_loop_filter": "all"}
            if clock.period <= 1 / _SKIP_FROM_FPS:
                self.skipper = Skipper(stream)

    @property
    def has_begun(self) -> bool:
        return self.clock.offset is not None

    def allow(self, gaps: Gaps) -> None:
        """Leave tails out, if this stream is one whose packets can be understood."""
        if self.skipper and not self.clock.may_jump and (syntax := Syntax.of(self.stream)):
            self.tails = Tails(syntax, gaps, self.clock, self.skipper.wariness)

    def decode(self, packet: "av.Packet[Any]") -> Iterator[Decoded]:
        return self._decode_each(self.tails.take(packet) if self.tails else [packet])

    def finish(self) -> Iterator[Decoded]:
        """The frames that are still held back. Decoding can then go on from any keyframe."""
        if self.tails:
            offset = self.clock.offset
            end = math.inf if offset is None else self.clock.end_seconds() - offset
            yield from self._decode_each(self.tails.finish(end))
        yield from self._drain()

    def _decode_each(self, packets: Iterable["av.Packet[Any] | None"]) -> Iterator[Decoded]:
        for packet in packets:
            if packet is None:
                yield from self._drain()
                self.follows_gap = True
            else:
                yield from self._decode(packet)

    def _decode(self, packet: "av.Packet[Any]") -> list[Decoded]:
        """One bad packet does not end the decoding."""
        if not packet.is_discard:
            self._check_rate()
        try:
            frames = (self.skipper or self.codec).decode(packet)
            alpha = self._decode_alpha(packet)
        except FAILURES:
            self.lead_in_packets -= 1
            self.bad_packets += self.has_begun or self.lead_in_packets < 0
            return []
        # An edit list marks the packets that it cuts out, which are decoded but give no frame.
        is_barren = self.has_begun and not frames and not packet.is_discard
        self.barren_packets = self.barren_packets + 1 if is_barren else 0
        self.bad_packets += self.barren_packets > _MOST_BARREN_PACKETS
        return [self._complete(frame, alpha) for frame in frames]

    def _drain(self) -> list[Decoded]:
        try:
            frames = self.codec.decode(None)
        except FAILURES:
            self.bad_packets += 1
            return []
        self.codec.flush_buffers()
        return [self._complete(frame, None) for frame in frames]

    def _complete(self, frame: av.VideoFrame, alpha: av.VideoFrame | None) -> Decoded:
        # A decoder hides what it could not read behind the pixels of other frames.
        self.bad_packets += frame.is_corrupt and self.clock.seconds >= self.settled_at
        frame.time_base = self.time_base
        if self.tails:
            self.tails.habits.see(frame)
        aspect = self.stated_aspect or self.codec.sample_aspect_ratio
        look_closer = self.skipper.wariness.look_closer if self.skipper else None
        follows_gap, self.follows_gap = self.follows_gap, False
        seconds = self.clock.advance(frame)
        return Decoded(frame, seconds, float(aspect or 1), alpha, look_closer, follows_gap)

    def _decode_alpha(self, packet: "av.Packet[Any]") -> av.VideoFrame | None:
        """WebM's alpha is a second VP8 or VP9 video, which FFmpeg's own decoders pass over."""
        if not packet.has_sidedata("matroska_block_additional"):
            return None
        data = bytes(packet.get_sidedata("matroska_block_additional"))
        if self.codec.name not in ("vp8", "vp9") or data[:8] != _ALPHA_ID or len(data) == 8:
            return None
        if self.alpha_codec is None:
            self.alpha_codec = av.CodecContext.create(self.codec.name, "r")
            self._restrict(self.alpha_codec)
        alpha: av.VideoFrame | None = None
        for alpha in self.alpha_codec.decode(av.Packet(data[8:])):
            alpha.color_range = ColorRange.JPEG  # it spans 0 to 255, whatever its header says
        return alpha

    def _restrict(self, codec: av.CodecContext) -> None:
        codec.thread_count = 1
        codec.options = {"max_pixels": str(self.options.max_pixels)}

    def _check_rate(self) -> None:
        """Packets are counted, since the rate in a header may be wrong."""
        since, count = self.burst
        is_new = self.clock.seconds - since >= 1 or not self.has_begun
        self.burst = (self.clock.seconds, 0) if is_new else (since, count + 1)
        if count > 1.02 * self.options.max_fps + _MOST_BARREN_PACKETS:
            raise too_fast(self.options)
