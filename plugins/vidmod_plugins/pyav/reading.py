"""One pass through a container that decodes all its streams, and notes what is wrong."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import av
from av.audio import AudioStream
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav.clock import SLACK_SECONDS, Clock
from vidmod_plugins.pyav.covers import attached_covers, read_cover
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.demuxing import Demuxing
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.opening import why_unwanted
from vidmod_plugins.pyav.pictures import MOST_TRACKS, Picture, incidental, too_many_tracks
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.sound.heads import Head
from vidmod_plugins.pyav.sound.reading import SoundReading, no_sound
from vidmod_plugins.pyav.streams import (
    has_video,
    is_bare_sound,
    is_cover,
    sound_streams,
    stated_crops,
    stated_seconds,
    video_streams,
)
from vidmod_plugins.pyav.timeline import Timeline
from vidmod_plugins.pyav.tracks import MAIN, StreamTracks


class Reading(Demuxing):
    """Reads the given `streams`, or else all that are wanted and the cover art.

    `part` tells this pass's tracks from those of other passes over the same source.
    """

    start_seconds = 0.0  # of its clocks

    def __init__(
        self,
        container: InputContainer,
        playback: Playback,
        part: Hashable = MAIN,
        streams: Iterable[VideoStream] | None = None,
        sounds: Sequence[AudioStream] = (),
        holes: HoleFinder | None = None,
    ) -> None:
        self.has_video = has_video(container)
        if not (self.has_video or (playback.hears and container.streams.audio)):
            raise why_unwanted(container)
        self.playback, self.options = playback, playback.options
        self.reads_covers = streams is None and playback.shows_pictures
        if streams is None:
            streams = video_streams(container) if playback.shows_pictures else []
            sounds = sound_streams(container) if playback.hears else []
        self.streams = {stream.index: stream for stream in streams}
        crops = stated_crops(container)
        self.tracks = {
            index: StreamTracks(playback.numbers, (part, rank), crops)
            for rank, index in enumerate(self.streams)
        }
        self.unread_covers = {s.index for s in container.streams.video if is_cover(s)}
        self.decoders: dict[int, StreamDecoder] = {}  # of the streams that have had a packet
        main = video_streams(container)[0] if self.has_video and playback.hears else None
        super().__init__(container, holes, filter(None, [*self.streams.values(), *sounds, main]))
        self.timed_index = None if main is None else main.index
        self.timeline = self.make_timeline(main)
        self.sound = SoundReading(sounds, playback, part, self.timeline)
        self.faults = Faults()

    @property
    def may_jump(self) -> bool:
        """Whether a long gap means that timestamps were reset, and not that a frame stayed up."""
        return self.is_broadcast

    def play(self) -> Iterator[Played]:
        """Afterwards, `check_complete` says whether this was all."""
        stop = Faults()
        yield from stop.until_fault(self._play_packets())
        yield from self.sound.finish()
        stop.check()

    def _play_packets(self) -> Iterator[Played]:
        for data in attached_covers(self.container) if self.reads_covers else []:
            yield from self._cover(data)
        for packet in self.packets():
            index = packet.stream_index
            if index in self.sound.streams:
                yield from self.sound.take(packet)
            elif self.reads_covers and index in self.unread_covers:
                self.unread_covers.remove(index)
                yield from self._cover(bytes(packet))
            else:
                if index == self.timed_index:
                    yield from self.keep_time(packet)
                yield from self.take(packet)
        for decoder in self.decoders.values():
            yield from self.finish(decoder)
        if self.timeline.clock and self.has_video and not self.playback.shows_pictures:
            yield Picture(self.timeline.clock.end_seconds())

    def keep_time(self, packet: "av.Packet[Any]") -> Iterable[Played]:
        self.timeline.note(packet, self.span_of(packet))
        return ()

    def _cover(self, data: bytes) -> Iterator[Picture]:
        cover = read_cover(data, self.options, self.playback.numbers)
        return self.faults.until_fault(incidental(cover))

    def take(self, packet: "av.Packet[Any]") -> Iterator[Picture]:
        if decoder := self.decoders.get(packet.stream_index) or self._start(packet):
            if span := self.span_of(packet):
                decoder.clock.note(span)
            for decoded in decoder.decode(packet):
                yield from self.show(packet.stream_index, decoded)

    def show(self, index: int, decoded: Decoded) -> Iterator[Picture]:
        pictures = self.tracks[index].show(decoded)
        return pictures if self.has_video else incidental(pictures)  # as a podcast's chapters are

    def finish(self, decoder: StreamDecoder) -> Iterator[Picture]:
        for decoded in decoder.finish():
            yield from self.show(decoder.stream.index, decoded)
        tracks = self.tracks[decoder.stream.index]
        yield from tracks.end(decoder.clock.end_seconds(), follows_gap=decoder.follows_gap)

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        # A recording of a broadcast usually starts between two keyframes.
        starts_midway = self.is_broadcast and not first.is_keyframe
        clock = self.make_clock(stream)
        return StreamDecoder(stream, self.options, clock, starts_midway=starts_midway)

    def make_clock(self, stream: VideoStream) -> Clock:
        return Clock(stream, may_jump=self.may_jump, start_seconds=self.start_seconds)

    def make_timeline(self, main: VideoStream | None) -> Timeline:
        clock = None if main is None else self.make_clock(main)
        return Timeline(clock, self.start_seconds, may_jump=self.may_jump)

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
        if not (self.streams or self.sound.streams):
            self.faults.check()
        return None

    def check_complete(self, head: Head | None = None) -> None:
        """Raise MediaError if anything that a player could show or play was not read."""
        self.faults.check()
        self.check_decoded()
        self.check_length(head)
        self.check_undamaged()

    def check_decoded(self) -> None:
        failed = [index for index, decoder in self.decoders.items() if not decoder.has_begun]
        if len(failed) == len(self.decoders) and self.streams:
            raise self.undecodable("the video")
        if failed:
            raise self.undecodable(f"its video stream {failed[0]}")
        if not (self.decoders or self.sound.total_seconds):
            self.sound.check()
            if not self.has_video:
                raise no_sound("it")
            if not self.timeline.has_begun:
                raise self.undecodable("the video")

    def undecodable(self, what: str) -> MediaError:
        return MediaError(
            f"no frame could be decoded: {what} is damaged, encrypted, or larger than "
            f"{self.options.max_pixels:,} pixels. Get a complete copy."
        )

    def check_length(self, head: Head | None = None) -> None:
        """With the `head` of an MP3 or WAV file, the length that it states is checked too."""
        clocks = [decoder.clock for decoder in self.decoders.values()]
        clocks += [self.timeline.clock] if self.timeline.clock and self.has_video else []
        # Any stream counts towards the stated length, since sound may outlast the picture.
        reached = self.reached_seconds
        if reached is None or is_bare_sound(self.container):
            reached = max([self.sound.total_seconds, *(clock.seconds for clock in clocks)])
        period = min((clock.period for clock in clocks), default=SLACK_SECONDS)
        if (stated := stated_seconds(self.container, head)) - reached > SLACK_SECONDS + period:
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
        self.sound.check()
        self.check_no_hole()
