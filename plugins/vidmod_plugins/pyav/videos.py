"""Reading untrusted videos with PyAV, and noticing when one is damaged or cut short."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.endings import stops_midway
from vidmod_plugins.pyav.sampler import Picture
from vidmod_plugins.pyav.scaler import Scaler

# Playlist formats and all protocols are barred, so a file can make FFmpeg open nothing else.
# With no codec allowed while probing, no frame is decoded before max_pixels applies.
_SEALED = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg",
    "protocol_whitelist": "none",
    "codec_whitelist": "none",
}
_ONLY_RECOGNISED = ",av1,dv,h264,hevc,ivf,m4v,mpegvideo,mxf,nut,obu,rm,swf,wtv,yuv4mpegpipe"
_FAILURES = (av.FFmpegError, OSError)
_BROADCAST = ("mpegts", "mpeg")  # no stated length, and timestamps that restart where files join
_SKIP_FROM_FPS = 15  # slower videos would be left with gaps
_SLACK_SECONDS = 0.3
_MOST_PADDING_BYTES = 1 << 20
_AVI_UNKNOWN = 2**30  # the frame count of a file that was written as a stream
_MOST_BARREN_PACKETS = 40  # skipped and delayed frames account for fewer


def is_video(file: BinaryIO, options: PyAVOptions) -> bool:
    try:
        with _open(file, options, _ONLY_RECOGNISED) as container:
            return any(
                not s.disposition & Disposition.attached_pic for s in container.streams.video
            )
    except _FAILURES:
        file.seek(4)
        return file.read(4) == b"ftyp"  # an MP4 that has lost its index


def read_video(file: BinaryIO, options: PyAVOptions) -> Iterator[Picture]:
    try:
        container = _open(file, options)
    except _FAILURES as error:
        raise MediaError(
            "not a readable video or picture: it is another kind of file, or cut short. "
            "Get a complete copy, or convert it to MP4."
        ) from error
    with container:
        stream = _main_stream(container)
        if stream is None:
            raise MediaError("the file holds no video that can be decoded. Convert it to MP4.")
        yield from _Reading(container, stream, options).pictures()
        if stops_midway(file, container.format.name):
            raise MediaError("cut short: it ends in the middle of a packet. Get a complete copy.")


def _open(file: BinaryIO, options: PyAVOptions, more_formats: str = "") -> InputContainer:
    file.seek(0)
    limit = {"max_pixels": str(options.max_pixels)}
    sealed = _SEALED | {"format_whitelist": _SEALED["format_whitelist"] + more_formats}
    return av.open(file, "r", container_options=sealed, options=limit, metadata_errors="replace")


def _main_stream(container: InputContainer) -> VideoStream | None:
    """The stream that a player would show; never the cover art."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context and not stream.disposition & Disposition.attached_pic
    ]
    return max(streams, key=lambda s: bool(s.disposition & Disposition.default), default=None)


class _Reading:
    def __init__(
        self, container: InputContainer, stream: VideoStream, options: PyAVOptions
    ) -> None:
        self.container, self.stream, self.options = container, stream, options
        self.is_broadcast = container.format.name in _BROADCAST
        self.period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        self.bad_packets = 0
        self.barren_packets = 0  # since the last frame came out
        self.last_byte = 0  # how far into the file this stream's packets go
        self.reached: dict[int, float] = {}  # how far each stream's packets go, on its own clock
        self.offset: float | None = None  # from the stream's clock to seconds from the start
        self.seconds = 0.0

        codec = stream.codec_context
        if codec.width * codec.height > options.max_pixels:
            raise self.too_large()
        codec.thread_count = 1
        codec.options = {"max_pixels": str(options.max_pixels)}
        if options.fast:
            codec.options |= {"skip_loop_filter": "all"}
            if self.period <= 1 / _SKIP_FROM_FPS:
                codec.skip_frame = "NONREF"

    def pictures(self) -> Iterator[Picture]:
        scaler = Scaler(self.stream)
        for frame in self.frames():
            yield Picture(self.clock(frame.time), partial(scaler.render, frame))
        if self.offset is None:
            raise MediaError(
                "no frame could be decoded: the video is damaged, or larger than "
                f"{self.options.max_pixels:,} pixels. Get a complete copy."
            )
        end = self.reached.get(self.stream.index, 0.0) + self.offset
        yield Picture(self.seconds + self.period if self.is_broadcast else max(self.seconds, end))
        self.check_complete()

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
                    yield from self.decode(packet)
        except (*_FAILURES, IndexError):
            self.bad_packets += 1
        yield from self.decode(None)

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
        except _FAILURES:
            self.bad_packets += 1
            return []
        is_cut_out = packet is not None and packet.is_discard  # by an edit list
        is_barren = not (frames or is_cut_out or self.offset is None)
        self.barren_packets = self.barren_packets + 1 if is_barren else 0
        self.bad_packets += self.barren_packets > _MOST_BARREN_PACKETS
        for frame in frames:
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
            if step < -1 or (self.is_broadcast and step > 10):
                self.offset += self.period - step
            self.seconds = max(self.seconds, stamp + self.offset)
        return self.seconds

    def check_complete(self) -> None:
        # Any stream counts towards the stated length, since sound may outlast the picture.
        reached = max(self.reached.values(), default=self.seconds)
        stated = 0.0 if self.is_broadcast else (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
            stated = self.stream.frames % _AVI_UNKNOWN * float(self.stream.time_base or 0)
        if stated - reached > _SLACK_SECONDS + self.period:
            raise MediaError(
                f"cut short: it ends at {reached:.1f} s of {stated:.1f} s. Get a complete copy."
            )
        size = self.container.size or 0
        unread = size - self.last_byte if self.is_broadcast else 0
        padding = min(_MOST_PADDING_BYTES, 4096 + size // 5)
        if unread > padding:
            raise MediaError(
                "its video stops early, or goes on in another video stream. Convert it to one MP4."
            )
        if self.bad_packets:
            raise MediaError(
                f"damaged or cut short: {self.bad_packets} of its packets could not be read. "
                "Get a complete copy."
            )

    def too_large(self) -> MediaError:
        return MediaError(
            f"frames are larger than {self.options.max_pixels:,} pixels. "
            "Scale it down, or raise the decoder's max_pixels."
        )
