"""Reading all that a player could show of a video file or a live source."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.edit_lists import read_cut_out
from vidmod_plugins.pyav.endings import stops_midway
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.limits import too_long
from vidmod_plugins.pyav.live import read_pipe, read_url
from vidmod_plugins.pyav.opening import FAILURES, open_file
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.streams import count_late_streams, is_broadcast, is_mp4, video_streams
from vidmod_plugins.pyav.tails import Gaps
from vidmod_plugins.pyav.tracks import TrackNumbers, has_alpha

_SEEK_FROM_SECONDS = 2
# Which frames are skipped and sampled depends on those just before, so these are read too.
_RUN_UP_SECONDS = 0.75
# FFmpeg then looks for streams up to the end of the file, and keeps none of the packets.
_FULL_PROBE = {
    "probesize": str(1 << 62),
    "analyzeduration": str(1 << 62),
    "scan_all_pmts": "1",
    "fflags": "+nobuffer",
}


def read_video(
    file: BinaryIO, options: PyAVOptions, start_seconds: float, gaps: Gaps | None = None
) -> Iterator[Picture]:
    """Raises MediaError, after all that could be read, if anything could not."""
    numbers, faults = TrackNumbers(), Faults()
    with open_file(file, options) as container:
        reading = _FileReading(container, options, numbers, start_seconds, gaps)
        clock_start = (container.start_time or 0) / av.time_base  # which some lengths include
        if reading.stated_seconds() - clock_start > options.max_seconds:
            raise too_long(options)
        yield from reading.pictures()
        with faults.deferred():
            reading.check_complete()
            _check_ending(file, container)
        yield from faults.until_fault(read_cut_out(file, container, options, numbers))
        yield from faults.until_fault(_read_late_streams(file, container, options, numbers))
    faults.check()
    numbers.check()


def read_live(
    source: BinaryIO | str, options: PyAVOptions, idle_seconds: float
) -> Iterator[Picture]:
    """As `read_video`, for a pipe or a URL. It is also an error if the source has no proper end."""
    numbers = TrackNumbers()
    if not isinstance(source, str):
        yield from read_pipe(source, options, numbers)
    elif source.startswith(("http:", "https:")):
        from vidmod_plugins.pyav.http import read_http  # whose libraries are slow to import

        yield from read_http(source, options, numbers, idle_seconds)
    else:
        yield from read_url(source, options, numbers, idle_seconds)
    numbers.check()


class _FileReading(Reading):
    """Skips to the keyframe before `start_seconds`, where that cannot change the track numbers."""

    def __init__(
        self,
        container: InputContainer,
        options: PyAVOptions,
        numbers: TrackNumbers,
        start_seconds: float,
        gaps: Gaps | None,
    ) -> None:
        super().__init__(container, options, numbers)
        self.start_seconds, self.gaps = start_seconds, gaps
        is_simple = len(self.streams) == 1 and not self.is_broadcast and not gaps
        self.will_seek = is_simple and start_seconds > _SEEK_FROM_SECONDS

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        decoder = super().make_decoder(stream, first)
        if self.gaps:
            decoder.allow(self.gaps)
        return decoder

    def take(self, packet: "av.Packet[Any]") -> Iterator[Picture]:
        pictures = super().take(packet)
        return self._seek_after_first_frame(list(pictures)) if self.will_seek else pictures

    def show(self, index: int, decoded: Decoded) -> Iterator[Picture]:
        self.will_seek = self.will_seek and not has_alpha(decoded)
        return super().show(index, decoded)

    def _seek_after_first_frame(self, pictures: list[Picture]) -> Iterator[Picture]:
        """The first frame has to be decoded, since it sets the clock."""
        if pictures and self.will_seek:
            self.will_seek = False
            (decoder,) = self.decoders.values()
            stamp = self.start_seconds - _RUN_UP_SECONDS - (decoder.clock.offset or 0)
            with suppress(*FAILURES):
                ticks = int(stamp / (decoder.clock.tick_seconds or 1))
                self.container.seek(ticks, stream=decoder.stream)
                return
        yield from pictures


def _check_ending(file: BinaryIO, container: InputContainer) -> None:
    if stops_midway(file, container.format.name):
        raise MediaError("cut short: it ends in the middle of a packet. Get a complete copy.")
    size = file.seek(0, io.SEEK_END)
    for stream in video_streams(container) if is_mp4(container) else []:
        if len(entries := stream.index_entries) and entries[-1].pos + entries[-1].size > size:
            raise MediaError("cut short: its index lists frames past its end. Get a complete copy.")


def _read_late_streams(
    file: BinaryIO, first_pass: InputContainer, options: PyAVOptions, numbers: TrackNumbers
) -> Iterator[Picture]:
    """A second pass, for video streams that begin too far into the file to be seen on opening."""
    if not (count := count_late_streams(first_pass)):
        return
    failure = MediaError(
        "it goes on in another video stream, which cannot be read. Split it into separate files."
    )
    if not is_broadcast(first_pass):
        raise failure
    known = {stream.id for stream in first_pass.streams.video}
    with open_file(file, options, _FULL_PROBE) as container:
        streams = [stream for stream in video_streams(container) if stream.id not in known]
        try:
            container.seek(0, unsupported_byte_offset=True)
        except FAILURES as error:
            raise failure from error
        reading = Reading(container, options, numbers, "late", streams)
        yield from reading.pictures()
        if len(streams) < count:
            raise failure
        reading.faults.check()
        if reading.decoders:  # a programme may be listed and never sent
            reading.check_complete()
