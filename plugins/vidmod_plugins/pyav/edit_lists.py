"""Reading what an MP4's edit list cuts out, which players that ignore the list show and play."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from av.audio import AudioStream
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import Array
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.opening import FAILURES, open_file
from vidmod_plugins.pyav.pictures import Picture, incidental
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.sound.reading import SoundReading, no_sound
from vidmod_plugins.pyav.streams import is_mp4, sound_streams, video_streams
from vidmod_plugins.pyav.timeline import Timeline

UNEDITED = {"ignore_editlist": "1"}

_NOTICED_FROM_SECONDS = 0.25  # many ordinary files have a frame or two cut off an end
_UNNOTICED_SOUND_PACKETS, _NOTICED_SOUND_SECONDS = 8, 1.0


def read_cut_out(file: BinaryIO, edited: InputContainer, playback: Playback) -> Iterator[Played]:
    """What is cut out of a stream is one track, timed as if there were no edit list."""
    if is_mp4(edited) and playback.shows_pictures:
        yield from _read_pictures(file, edited, playback)
    if is_mp4(edited) and playback.hears:
        yield from _read_sound(file, edited, playback)


def _read_pictures(file: BinaryIO, edited: InputContainer, playback: Playback) -> Iterator[Played]:
    if not (shown := _shown_positions(video_streams(edited), 0)):
        return
    with open_file(file, playback.options, UNEDITED) as container:
        streams = [s for s in video_streams(container) if s.index in shown]
        cuts = {stream.index: _Cuts(stream, shown[stream.index]) for stream in streams}
        if streams := [s for s in streams if cuts[s.index].seconds > _NOTICED_FROM_SECONDS]:
            reading = _CutOutReading(container, playback, streams, cuts)
            yield from incidental(reading.play())
            reading.faults.check()
            reading.check_decoded()
            reading.check_undamaged()


def _read_sound(file: BinaryIO, edited: InputContainer, playback: Playback) -> Iterator[Played]:
    if not (played := _shown_positions(edited.streams.audio, _UNNOTICED_SOUND_PACKETS)):
        return
    with open_file(file, playback.options, UNEDITED) as container:
        streams = [s for s in sound_streams(container) if s.index in played]
        cuts = {stream.index: _Cuts(stream, played[stream.index]) for stream in streams}
        if not (streams := [s for s in streams if cuts[s.index].seconds > _NOTICED_SOUND_SECONDS]):
            return
        timeline = Timeline(None, may_jump=False)
        sound = SoundReading(streams, playback, "cut out", timeline, is_incidental=True)
        faults = Faults()
        try:
            for packet in container.demux(streams):
                if packet.pos in cuts[packet.stream_index].positions:
                    yield from sound.take(packet)
        except FAILURES:
            faults.add(no_sound("what its edit list cuts out"))
        yield from sound.finish()
        faults.check()
        sound.check()


def _shown_positions(streams: Iterable[VideoStream | AudioStream], spare: int) -> dict[int, Array]:
    """Where in the file the shown packets lie, of the streams that hide more than `spare`."""
    shown = {}
    for stream in streams:
        entries = (entry.pos for entry in stream.index_entries if not entry.is_discard)
        if len(positions := np.unique(np.fromiter(entries, np.int64))) + spare < stream.frames:
            shown[stream.index] = positions
    return shown


class _Cuts:
    """Where in the file the cut-out packets lie, and the packets that they depend on."""

    def __init__(self, unedited: VideoStream | AudioStream, shown_positions: Array) -> None:
        entries = ((e.pos, e.timestamp, e.is_keyframe) for e in unedited.index_entries)
        positions, stamps, is_keyframe = np.fromiter(entries, np.dtype((np.int64, 3))).T
        is_cut = ~np.isin(positions, shown_positions)
        # A frame may refer to the group of pictures before its own.
        groups = np.cumsum(is_keyframe)
        is_needed = np.isin(groups, [groups[is_cut], groups[is_cut] - 1])
        durations = np.diff(stamps, append=stamps[:1] + (unedited.duration or 0)).clip(0)
        self.seconds = durations[is_cut].sum() * float(unedited.time_base or 0)
        self.positions = set(positions[is_cut].tolist())
        self.needed_positions = set(positions[is_needed].tolist())
        self.stamps: set[int | None] = set()  # of the cut-out packets that have been read
        self.is_decoding = False


class _CutOutReading(Reading):
    def __init__(
        self,
        container: InputContainer,
        playback: Playback,
        streams: list[VideoStream],
        cuts: dict[int, _Cuts],
    ) -> None:
        super().__init__(container, playback, "cut out", streams)
        self.cuts = cuts

    def packets(self) -> Iterator["av.Packet[Any]"]:
        for packet in super().packets():
            if packet.stream_index in self.streams:
                yield packet
            if not any(cuts.needed_positions or cuts.is_decoding for cuts in self._read_cuts()):
                return

    def _read_cuts(self) -> Iterator[_Cuts]:
        return (self.cuts[index] for index in self.streams)

    def take(self, packet: "av.Packet[Any]") -> Iterator[Picture]:
        cuts = self.cuts[packet.stream_index]
        was_decoding, cuts.is_decoding = cuts.is_decoding, packet.pos in cuts.needed_positions
        cuts.needed_positions.discard(packet.pos)
        if packet.pos in cuts.positions:
            cuts.stamps.add(packet.pts)
        if cuts.is_decoding:
            yield from super().take(packet)
        elif was_decoding:
            yield from self.finish(self.decoders[packet.stream_index])

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        decoder = super().make_decoder(stream, first)
        start = (stream.start_time or 0) * decoder.clock.tick_seconds
        decoder.clock.seconds = max(0.0, (self.span_of(first) or (0, 0))[0] - start)
        return decoder

    def show(self, index: int, decoded: Decoded) -> Iterator[Picture]:
        if decoded.frame.pts in self.cuts[index].stamps:
            return super().show(index, decoded)
        return self.tracks[index].end(decoded.seconds)
