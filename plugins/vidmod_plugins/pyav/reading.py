"""Decoding one video stream on one clock, and noticing when it is damaged or falls short."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.limits import too_fast, too_large
from vidmod_plugins.pyav.opening import FAILURES, STREAM_FORMATS, main_stream
from vidmod_plugins.pyav.sampler import Picture
from vidmod_plugins.pyav.scaler import Scaler
from vidmod_plugins.pyav.skipping import Skipper

_BROADCAST = ("mpegts", "mpeg")  # no stated length, and timestamps that restart where files join
_SKIP_FROM_FPS = 15  # slower videos would be left with gaps
_SLACK_SECONDS = 0.3
_SEEK_FROM_SECONDS = 10
_MOST_UNSHOWN_SECONDS = 60
_AVI_UNKNOWN = 2**30  # the frame count of a file that was written as a stream
_MOST_BARREN_PACKETS = 40  # skipped and delayed frames account for fewer


class Reading:
    def __init__(
        self, container: InputContainer, options: PyAVOptions, *, is_live: bool = False
    ) -> None:
        self.container, self.options, self.is_live = container, options, is_live
        self.stream = stream = main_stream(container)
        self.is_broadcast = container.format.name in _BROADCAST
        # In these two, a long gap is a picture that stays up. In others, the clock was reset.
        keeps_time = container.format.name.startswith(("matroska", "mov"))
        self.may_jump = self.is_broadcast or (is_live and not keeps_time)
        self.period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        self.broke_off = False
        self.bad_packets = self.gaps = 0
        self.burst = 0.0, 0  # a second of the video, and how many packets have come since it began
        self.barren_packets = 0  # since the last frame came out
        self.last_byte = 0  # where in the file this stream's last packet starts
        self.unshown: Counter[int] = Counter()  # other streams' milliseconds since that packet
        self.reached: dict[int, float] = {}  # how far each stream's packets go, on its own clock
        self.offset: float | None = None  # from the stream's clock to seconds from the start
        self.seconds = 0.0

        codec = stream.codec_context
        if codec.width * codec.height > options.max_pixels:
            raise too_large(options)
        self.skipper: Skipper | None = None
        codec.thread_count = 1
        codec.options = {"max_pixels": str(options.max_pixels)}
        if options.fast:
            codec.options |= {"skip_loop_filter": "all"}
            if self.period <= 1 / _SKIP_FROM_FPS:
                codec.skip_frame = "NONREF"
                if options.fewest_fps and codec.name == "h264" and not self.may_jump:
                    self.skipper = Skipper(stream, options.fewest_fps, dict(codec.options))

    def pictures(self, start_seconds: float = 0) -> Iterator[Picture]:
        scaler = Scaler(self.stream)
        if start_seconds > _SEEK_FROM_SECONDS and not self.is_broadcast:
            self.seek(start_seconds)
        for frame in self.frames():
            yield Picture(self.clock(frame.time), partial(scaler.render, frame))
        if self.offset is None and self.is_live:
            raise MediaError(f"no frame could be decoded as it came. {STREAM_FORMATS}")
        if self.offset is None:
            raise MediaError(
                "no frame could be decoded: the video is damaged, or larger than "
                f"{self.options.max_pixels:,} pixels. Get a complete copy."
            )
        end = self.reached.get(self.stream.index, 0.0) + self.offset
        yield Picture(self.seconds + self.period if self.may_jump else max(self.seconds, end))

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
                    self.last_byte = max(self.last_byte, packet.pos or 0)
                    self.unshown.clear()
                    if not packet.is_discard:
                        self.check_rate()
                    yield from self.decode(packet)
                elif self.is_live and self.offset is not None:
                    self.check_still_shown(packet)
        except IndexError:  # PyAV's, for a stream that began after the others
            self.bad_packets += not self.is_live
        except FAILURES:
            self.broke_off = True
            self.bad_packets += 1
        yield from self.decode(None)

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        codec = self.stream.codec_context
        # Such B-frames delay the output by two, and a stream without them needs no trial.
        skipper = self.skipper if self.offset is None or codec.reorder_depth > 1 else None
        try:
            if skipper and packet:
                codec.skip_frame = skipper.before(packet, self.seconds)
            frames = codec.decode(packet)
            if skipper and packet:
                skipper.after(packet, frames)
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
            # FFmpeg passes over a segment of a playlist that it cannot fetch.
            self.gaps += self.container.format.name == "hls" and step > 1 + 2 * self.period
            if step < -1 or (self.may_jump and step > 10):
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

    def check_still_shown(self, packet: "av.Packet[Any]") -> None:
        if packet.stream.type == "audio" and packet.duration and packet.time_base:
            self.unshown[packet.stream_index] += round(1000 * packet.duration * packet.time_base)
        if self.unshown[packet.stream_index] > 1000 * _MOST_UNSHOWN_SECONDS:
            raise MediaError(
                f"dropped: its picture stopped at {self.seconds:.1f} s, and sound went on."
            )

    def stated_seconds(self) -> float:
        if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
            return self.stream.frames % _AVI_UNKNOWN * float(self.stream.time_base or 0)
        return 0.0 if self.is_broadcast else (self.container.duration or 0) / av.time_base

    def check_complete(self) -> None:
        # Any stream counts towards the stated length, since sound may outlast the picture.
        reached, stated = max(self.reached.values(), default=self.seconds), self.stated_seconds()
        if self.gaps:
            raise MediaError(f"{self.gaps} of its stretches never came, and could not be checked.")
        if self.container.format.name == "hls":  # whose first segment may be the missing one
            reached = self.seconds + 1
        if stated - reached > _SLACK_SECONDS + self.period:
            raise MediaError(
                f"cut short: it ends at {reached:.1f} s of {stated:.1f} s. Get a complete copy."
            )
        if self.bad_packets:
            raise MediaError(
                f"damaged or cut short: {self.bad_packets} of its packets could not be read. "
                "Get a complete copy."
            )
