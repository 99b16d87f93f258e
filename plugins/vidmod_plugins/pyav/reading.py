"""One pass through a container that decodes all its video streams, and notes what is wrong."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import av
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.clock import SLACK_SECONDS, Clock
from vidmod_plugins.pyav.covers import attached_covers, read_cover
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.opening import FAILURES
from vidmod_plugins.pyav.pictures import MOST_TRACKS, Picture, incidental, too_many_tracks
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.streams import (
    has_video,
    is_broadcast,
    is_cover,
    stated_crops,
    video_streams,
)
from vidmod_plugins.pyav.tracks import MAIN, StreamTracks, TrackNumbers

_AVI_UNKNOWN = 2**30  # the frame count of a file that was written to a pipe


class Reading:
    """Reads the given `streams`, or else all video streams and the cover art.

    `part` tells this pass's tracks from those of other passes over the same source.
    """

    def __init__(
        self,
        container: InputContainer,
        options: PyAVOptions,
        numbers: TrackNumbers,
        part: Hashable = MAIN,
        streams: Iterable[VideoStream] | None = None,
    ) -> None:
        if not has_video(container):
            raise MediaError("it holds no video. Check that it is the right file.")
        self.container, self.options, self.numbers = container, options, numbers
        self.is_broadcast = is_broadcast(container)
        self.streams = {
            s.index: s for s in (video_streams(container) if streams is None else streams)
        }
        crops = stated_crops(container)
        self.tracks = {
            index: StreamTracks(numbers, (part, rank), crops)
            for rank, index in enumerate(self.streams)
        }
        self.reads_covers = streams is None
        self.unread_covers = {s.index for s in container.streams.video if is_cover(s)}
        self.decoders: dict[int, StreamDecoder] = {}  # of the streams that have had a packet
        self.time_bases = {
            s.index: (base.numerator, base.denominator)
            for s in container.streams
            if (base := s.time_base)
        }
        self.faults = Faults()
        self.broke_off = False
        self.corrupt_packets = 0
        self.reached_seconds: float | None = None  # by the timestamps of any stream

    def pictures(self) -> Iterator[Picture]:
        """Afterwards, `check_complete` says whether these were all."""
        for data in attached_covers(self.container) if self.reads_covers else []:
            yield from self._cover(data)
        for packet in self.packets():
            if self.reads_covers and packet.stream_index in self.unread_covers:
                self.unread_covers.remove(packet.stream_index)
                yield from self._cover(bytes(packet))
            else:
                yield from self.take(packet)
        for decoder in self.decoders.values():
            yield from self.finish(decoder)

    def _cover(self, data: bytes) -> Iterator[Picture]:
        return self.faults.until_fault(incidental(read_cover(data, self.options, self.numbers)))

    def packets(self) -> Iterator["av.Packet[Any]"]:
        try:
            for packet in self.container.demux():
                if span := self.span_of(packet):
                    self.reached_seconds = max(span[1], self.reached_seconds or span[1])
                # Joining two broadcast files marks a packet corrupt, though nothing is lost.
                self.corrupt_packets += packet.is_corrupt and not self.is_broadcast
                if packet.size:
                    yield packet
        except IndexError:
            pass  # PyAV 18 may end so after a stream began late, which callers look for anyway.
        except FAILURES:
            self.broke_off = True
            self.corrupt_packets += 1

    def span_of(self, packet: "av.Packet[Any]") -> tuple[float, float] | None:
        """When a packet starts and ends by its timestamps, if it is shown and has any."""
        stamp = packet.dts if packet.pts is None else packet.pts
        base = self.time_bases.get(packet.stream_index)
        if stamp is None or base is None or packet.is_discard:
            return None
        return stamp * base[0] / base[1], (stamp + (packet.duration or 0)) * base[0] / base[1]

    def take(self, packet: "av.Packet[Any]") -> Iterator[Picture]:
        if decoder := self.decoders.get(packet.stream_index) or self._start(packet):
            if span := self.span_of(packet):
                decoder.clock.note(span)
            for decoded in decoder.decode(packet):
                yield from self.show(packet.stream_index, decoded)

    def show(self, index: int, decoded: Decoded) -> Iterator[Picture]:
        return self.tracks[index].show(decoded)

    def finish(self, decoder: StreamDecoder) -> Iterator[Picture]:
        for decoded in decoder.finish():
            yield from self.show(decoder.stream.index, decoded)
        tracks = self.tracks[decoder.stream.index]
        yield from tracks.end(decoder.clock.end_seconds(), follows_gap=decoder.follows_gap)

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        # A recording of a broadcast usually starts between two keyframes.
        starts_midway = self.is_broadcast and not first.is_keyframe
        clock = Clock(stream, may_jump=self.is_broadcast)
        return StreamDecoder(stream, self.options, clock, starts_midway=starts_midway)

    def _start(self, first: "av.Packet[Any]") -> StreamDecoder | None:
        """A stream that cannot be decoded is a fault, but the others are still read."""
        if (stream := self.streams.get(first.stream_index)) is None:
            return None
        with self.faults.deferred():
            if stream.codec_context is None:
                raise MediaError(
                    f"its video stream {stream.index} is in a codec that cannot be decoded. "
                    "Encode it again as H.264."
                )
            if len(self.decoders) == MOST_TRACKS:
                raise too_many_tracks()
            self.decoders[stream.index] = self.make_decoder(stream, first)
            return self.decoders[stream.index]
        del self.streams[stream.index]
        if not self.streams:
            self.faults.check()
        return None

    def stated_seconds(self) -> float:
        if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
            streams = self.container.streams.video
            return max(s.frames % _AVI_UNKNOWN * float(s.time_base or 0) for s in streams)
        return 0.0 if self.is_broadcast else (self.container.duration or 0) / av.time_base

    def check_complete(self) -> None:
        """Raise MediaError if anything that a player could show was not read."""
        self.faults.check()
        self.check_decoded()
        self.check_length()
        self.check_undamaged()

    def check_decoded(self) -> None:
        failed = [index for index, decoder in self.decoders.items() if not decoder.has_begun]
        if len(failed) == len(self.decoders):
            raise self.undecodable("the video")
        if failed:
            raise self.undecodable(f"its video stream {failed[0]}")

    def undecodable(self, what: str) -> MediaError:
        return MediaError(
            f"no frame could be decoded: {what} is damaged, encrypted, or larger than "
            f"{self.options.max_pixels:,} pixels. Get a complete copy."
        )

    def check_length(self) -> None:
        # Any stream counts towards the stated length, since sound may outlast the picture.
        clocks = [decoder.clock for decoder in self.decoders.values()]
        reached, stated = self.reached_seconds, self.stated_seconds()
        if reached is None:
            reached = max(clock.seconds for clock in clocks)
        if stated - reached > SLACK_SECONDS + min(clock.period for clock in clocks):
            raise MediaError(
                f"cut short: it ends at {reached:.1f} s of {stated:.1f} s. Get a complete copy."
            )

    def check_undamaged(self) -> None:
        count = self.corrupt_packets + sum(d.bad_packets for d in self.decoders.values())
        if count:
            raise MediaError(
                f"damaged or cut short: {count} of its packets could not be read. "
                "Get a complete copy."
            )
