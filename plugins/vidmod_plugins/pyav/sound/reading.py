"""The sound of one pass through a container, on the clock of its pictures."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import av
from av.audio import AudioStream

from vidmod_core import MediaError
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.playback import Playback
from vidmod_plugins.pyav.sound.blocks import GAP_FROM_SECONDS, Blocks
from vidmod_plugins.pyav.sound.decoding import SoundStreamDecoder
from vidmod_plugins.pyav.sound.records import Block, Heard
from vidmod_plugins.pyav.sound.tracks import (
    MOST_SOUND_STREAMS,
    SoundTracks,
    too_many_sound_streams,
)
from vidmod_plugins.pyav.streams import is_bare_sound, spatial_sound_streams
from vidmod_plugins.pyav.timeline import Timeline

# Sound waits for the first picture, which sets the clock. After this much it gets its own.
_MOST_HELD_PACKETS, _MOST_HELD_BYTES = 8000, 1 << 25
_STOPPED_AFTER_SECONDS = 10


class SoundReading:
    """`part` tells this pass's tracks from those of other passes over the same source."""

    def __init__(
        self,
        streams: Sequence[AudioStream],
        playback: Playback,
        part: Hashable,
        timeline: Timeline,
        *,
        is_incidental: bool = False,
    ) -> None:
        self.streams = {stream.index: stream for stream in streams}
        self._playback, self._timeline, self._is_incidental = playback, timeline, is_incidental
        self._keys = {index: (part, rank) for rank, index in enumerate(self.streams)}
        for key in self._keys.values():
            playback.sound_numbers.number(key)
        self._started: dict[int, _Stream] = {}  # the streams that have had a packet
        self._held: list[av.Packet[Any]] = []
        self._held_bytes = 0
        self._faults = Faults()
        self._undecodable: dict[int, Any] = {}  # the container of each such stream

    @property
    def end_seconds(self) -> float:
        ends = (stream.blocks.end_seconds for stream in self._started.values())
        return max(ends, default=self._timeline.start_seconds)

    @property
    def total_seconds(self) -> float:
        """Of the longest stream, without its gaps."""
        return max((stream.blocks.total_seconds for stream in self._started.values()), default=0)

    def take(self, packet: "av.Packet[Any]") -> Iterator[Heard]:
        if self._timeline.is_awaited:
            self._held.append(packet)
            self._held_bytes += packet.size
            if len(self._held) > _MOST_HELD_PACKETS or self._held_bytes > _MOST_HELD_BYTES:
                self._timeline.is_awaited = False
            return
        if self._held:
            yield from self._release()
        yield from self._decode(packet)

    def keep_up(self, seconds: float) -> Iterator[Heard]:
        """Give what is held of sound that has stopped, while live pictures have gone on."""
        if not self._timeline.is_awaited:
            yield from self._release()
        for stream in self._started.values():
            if seconds > stream.blocks.end_seconds + _STOPPED_AFTER_SECONDS:
                yield from stream.tracks.hear(stream.blocks.flush())
                yield from stream.tracks.silent_until(seconds - _STOPPED_AFTER_SECONDS)

    def finish(self) -> Iterator[Heard]:
        yield from self._release()
        for stream in self._started.values():
            with self._faults.deferred():
                yield from stream.tracks.hear(stream.place(stream.decoder.drain()))
            yield from stream.tracks.hear(stream.blocks.flush())

    def check(self) -> None:
        """Raise MediaError if any sound could not be read."""
        self._faults.check()
        unread = set(self._undecodable)
        if unread and self.total_seconds and not self._playback.options.refuses_spatial_sound:
            unread -= spatial_sound_streams(self._undecodable[min(unread)])
        if unread:
            raise MediaError(
                f"its sound stream {min(unread)} is in a codec that cannot be decoded. "
                "Encode it again as AAC."
            )
        for index, stream in self._started.items():
            if stream.decoder.is_unreadable:
                raise no_sound(f"its sound stream {index}")
            if count := stream.decoder.bad_packets:
                raise MediaError(
                    f"its sound is damaged or cut short: {count} of its packets could not be read. "
                    "Get a complete copy."
                )

    def _release(self) -> Iterator[Heard]:
        held, self._held = self._held, []
        for packet in held:
            yield from self._decode(packet)

    def _decode(self, packet: "av.Packet[Any]") -> Iterator[Heard]:
        if stream := self._started.get(packet.stream_index) or self._start(packet.stream_index):
            try:
                blocks = stream.place(stream.decoder.decode(packet))
            except MediaError as error:
                self._faults.add(error)
            else:
                yield from stream.tracks.hear(blocks) if blocks else ()

    def _start(self, index: int) -> "_Stream | None":
        """A stream that cannot be decoded is a fault, but the others are still read."""
        if (stream := self.streams.get(index)) is None:
            return None
        if stream.codec_context is None:
            self._undecodable[index] = stream.container
        elif len(self._started) == MOST_SOUND_STREAMS:
            self._faults.add(too_many_sound_streams())
        else:
            numbers, key = self._playback.sound_numbers, self._keys[index]
            tracks = SoundTracks(numbers, key, is_incidental=self._is_incidental)
            blocks = Blocks(self._playback.block_seconds)
            self._started[index] = _Stream(stream, self._timeline, blocks, tracks)
            return self._started[index]
        del self.streams[index]
        return None


def no_sound(what: str) -> MediaError:
    return MediaError(
        f"no sound could be decoded: {what} is empty, damaged or encrypted. Get a complete copy."
    )


class _Stream:
    def __init__(
        self, stream: AudioStream, timeline: Timeline, blocks: Blocks, tracks: SoundTracks
    ) -> None:
        self.decoder, self.blocks, self.tracks = SoundStreamDecoder(stream), blocks, tracks
        self._timeline, self._tick_seconds = timeline, float(stream.time_base or 0)
        self._is_stamped = not is_bare_sound(stream.container)  # or FFmpeg makes its times up
        self._has_begun = False
        self._own_offset: float | None = None  # if it does not keep the pictures' clock

    def place(self, frames: list[av.AudioFrame]) -> list[Block]:
        """The blocks that these frames complete."""
        made = []
        for frame in frames:
            is_stamped = self._is_stamped and frame.pts is not None
            stamp = (frame.pts or 0) * self._tick_seconds if is_stamped else None
            if not self._has_begun:
                self._begin(stamp)
            elif stamp is not None:
                made += self._follow(stamp)
            made += self.blocks.add(frame)
        return made

    def _begin(self, stamp: float | None) -> None:
        self._has_begun = True
        if (seconds := self._timeline.first_sound_at(stamp)) is None:
            seconds = self._timeline.start_seconds
            self._own_offset = seconds - (stamp or 0)
        self.blocks.begin_at(seconds)

    def _follow(self, stamp: float) -> list[Block]:
        own, reached = self._own_offset, self.blocks.end_seconds
        seconds = stamp + (self._timeline.offset if own is None else own)
        if seconds - reached > GAP_FROM_SECONDS and self._timeline.is_gap(reached, seconds):
            return self.blocks.skip_to(seconds)
        return []
