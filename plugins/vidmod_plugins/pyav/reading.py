"""Decoding one video stream on one clock, and noticing when it is damaged or falls short."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.limits import too_fast, too_large
from vidmod_plugins.pyav.opening import FAILURES, main_stream
from vidmod_plugins.pyav.sampler import Picture
from vidmod_plugins.pyav.scaler import Scaler

_BROADCAST = ("mpegts", "mpeg")  # no stated length, and timestamps that restart where files join
_SKIP_FROM_FPS = 15  # slower videos would be left with gaps
_SLACK_SECONDS = 0.3
_SEEK_FROM_SECONDS = 10
_AVI_UNKNOWN = 2**30  # the frame count of a file that was written as a stream
_MOST_BARREN_PACKETS = 40  # skipped and delayed frames account for fewer


class Reading:
    def __init__(
        self, container: InputContainer, options: PyAVOptions, *, is_live: bool = False
    ) -> None:
        self.container, self.options, self.is_live = container, options, is_live
        self.stream = stream = main_stream(container)
        self.is_broadcast = container.format.name in _BROADCAST
        self.period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        self.broke_off = False
        self.bad_packets = 0
        self.burst = 0.0, 0  # a second of the video, and how many packets have come since it began
        self.barren_packets = 0  # since the last frame came out
        self.last_byte = 0  # how far into the file this stream's packets go
        self.reached: dict[int, float] = {}  # how far each stream's packets go, on its own clock
        self.offset: float | None = None  # from the stream's clock to seconds from the start
        self.seconds = 0.0

        codec = stream.codec_context
        if codec.width * codec.height > options.max_pixels:
            raise too_large(options)
        codec.thread_count = 1
        codec.options = {"max_pixels": str(options.max_pixels)}
        if options.fast:
            codec.options |= {"skip_loop_filter": "all"}
            if self.period <= 1 / _SKIP_FROM_FPS:
                codec.skip_frame = "NONREF"

    def pictures(self, start_seconds: float = 0) -> Iterator[Picture]:
        scaler = Scaler(self.stream)
        if start_seconds > _SEEK_FROM_SECONDS and not self.is_broadcast:
            self.seek(start_seconds)
        for frame in self.frames():
            yield Picture(self.clock(frame.time), partial(scaler.render, frame))
        if self.offset is None:
            raise MediaError(
                "no frame could be decoded: the video is damaged, or larger than "
                f"{self.options.max_pixels:,} pixels. Get a complete copy."
            )
        end = self.reached.get(self.stream.index, 0.0) + self.offset
        may_jump = self.is_broadcast or self.is_live
        yield Picture(self.seconds + self.period if may_jump else max(self.seconds, end))

    def seek(self, seconds: float) -> None:
        """To the keyframe before. The first frame is decoded too, since it sets the clock."""
        for frame in self.frames():
            self.clock(frame.time)
            with suppress(*FAILURES):
                stamp = (seconds - (self.offset or 0)) / (self.stream.time_base or 1)
                self.container.seek(int(stamp), stream=self.stream)
            return

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame that decodes: one bad packet does not end the reading."""
        try:
            for packet in self.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base and not packet.is_discard:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    index = packet.stream_index
                    self.reached[index] = max(end, self.reached.get(index, end))
                # Joining two broadcast files marks a packet corrupt, though nothing is lost.
                self.bad_packets += packet.is_corrupt and not self.is_broadcast
                if packet.size and packet.stream_index == self.stream.index:
                    self.last_byte = max(self.last_byte, (packet.pos or 0) + packet.size)
                    if not packet.is_discard:
                        self.check_rate()
                    yield from self.decode(packet)
        except (*FAILURES, IndexError):
            self.broke_off = True
            self.bad_packets += 1
        yield from self.decode(None)

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
        except FAILURES:
            # A stream that is joined between two keyframes starts with packets of no use.
            self.bad_packets += not (self.is_live and self.offset is None)
            return []
        is_cut_out = packet is not None and packet.is_discard  # by an edit list
        is_barren = not (frames or is_cut_out or self.offset is None)
        self.barren_packets = self.barren_packets + 1 if is_barren else 0
        self.bad_packets += self.barren_packets > _MOST_BARREN_PACKETS
        for frame in frames:
            # A decoder hides what it could not read behind pixels of other frames.
            self.bad_packets += frame.is_corrupt and not (self.is_live and self.seconds < 1)
            frame.time_base = self.stream.time_base
        return frames

    def clock(self, stamp: float | None) -> float:
        """Seconds from the first frame, never going backwards."""
        if self.offset is None:
            self.offset = -(stamp or 0.0)
        elif stamp is None:
            self.seconds += self.period
        else:
            step = stamp + self.offset - self.seconds
            if step < -1 or ((self.is_broadcast or self.is_live) and step > 10):
                self.offset += self.period - step
            self.seconds = max(self.seconds, stamp + self.offset)
        return self.seconds

    def check_rate(self) -> None:
        """By counting, since a header's rate may be a mere clock, or a lie."""
        since, count = self.burst
        is_new = self.seconds - since >= 1 or self.offset is None
        self.burst = (self.seconds, 0) if is_new else (since, count + 1)
        if count > 1.02 * self.options.max_fps + _MOST_BARREN_PACKETS:
            raise too_fast(self.options)

    def stated_seconds(self) -> float:
        if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
            return self.stream.frames % _AVI_UNKNOWN * float(self.stream.time_base or 0)
        return 0.0 if self.is_broadcast else (self.container.duration or 0) / av.time_base

    def check_complete(self) -> None:
        # Any stream counts towards the stated length, since sound may outlast the picture.
        reached, stated = max(self.reached.values(), default=self.seconds), self.stated_seconds()
        if stated - reached > _SLACK_SECONDS + self.period:
            raise MediaError(
                f"cut short: it ends at {reached:.1f} s of {stated:.1f} s. Get a complete copy."
            )
        if self.bad_packets:
            raise MediaError(
                f"damaged or cut short: {self.bad_packets} of its packets could not be read. "
                "Get a complete copy."
            )
