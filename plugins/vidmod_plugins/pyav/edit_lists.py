"""Reading the frames that an MP4's edit list cuts out, which players that ignore the list show."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import Array
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.opening import open_file
from vidmod_plugins.pyav.pictures import Picture, incidental
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.streams import is_mp4, video_streams
from vidmod_plugins.pyav.tracks import TrackNumbers

UNEDITED = {"ignore_editlist": "1"}

_NOTICED_FROM_SECONDS = 0.25  # many ordinary files have a frame or two cut off an end


def read_cut_out(
    file: BinaryIO, edited: InputContainer, options: PyAVOptions, numbers: TrackNumbers
) -> Iterator[Picture]:
    """The cut-out frames of a stream are one track, timed as if there were no edit list."""
    if not is_mp4(edited):
        return
    shown = {
        stream.index: positions
        for stream in video_streams(edited)
        if len(positions := _shown_positions(stream)) < stream.frames
    }
    if not shown:
        return
    with open_file(file, options, UNEDITED) as container:
        streams = [s for s in video_streams(container) if s.index in shown]
        cuts = {stream.index: _Cuts(stream, shown[stream.index]) for stream in streams}
        if streams := [s for s in streams if cuts[s.index].seconds > _NOTICED_FROM_SECONDS]:
            reading = _CutOutReading(container, options, numbers, streams, cuts)
            yield from incidental(reading.pictures())
            reading.faults.check()
            reading.check_decoded()
            reading.check_undamaged()


def _shown_positions(stream: VideoStream) -> Array:
    entries = stream.index_entries
    return np.unique(np.fromiter((e.pos for e in entries if not e.is_discard), np.int64))


class _Cuts:
    """Where in the file the cut-out packets lie, and the packets that they depend on."""

    def __init__(self, unedited: VideoStream, shown_positions: Array) -> None:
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
        options: PyAVOptions,
        numbers: TrackNumbers,
        streams: list[VideoStream],
        cuts: dict[int, _Cuts],
    ) -> None:
        super().__init__(container, options, numbers, "cut out", streams)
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
