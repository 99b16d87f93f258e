"""Reading all that a player could show or play of a file or a live source."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.edit_lists import read_cut_out
from vidmod_plugins.pyav.endings import stops_midway
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.limits import too_long
from vidmod_plugins.pyav.live import read_pipe, read_url
from vidmod_plugins.pyav.opening import FAILURES, open_file
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.sound.heads import Head
from vidmod_plugins.pyav.streams import (
    count_late_streams,
    is_bare_sound,
    is_broadcast,
    is_mp4,
    sound_streams,
    stated_seconds,
    video_streams,
)
from vidmod_plugins.pyav.tails import Gaps
from vidmod_plugins.pyav.tracks import has_alpha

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
    file: BinaryIO, playback: Playback, start_seconds: float, gaps: Gaps | None = None
) -> Iterator[Played]:
    """Raises MediaError, after all that could be read, if anything could not."""
    options, faults, holes = playback.options, Faults(), HoleFinder(file)
    with open_file(holes.file, options) as container:
        reading = _FileReading(container, playback, holes, start_seconds, gaps)
        clock_start = (container.start_time or 0) / av.time_base  # which some lengths include
        if stated_seconds(container) - clock_start > options.max_seconds:
            raise too_long(options)
        yield from reading.play()
        with faults.deferred():
            reading.check_complete(Head.of(file) if is_bare_sound(container) else None)
            _check_ending(file, container, playback)
        yield from faults.until_fault(read_cut_out(file, container, playback))
        yield from faults.until_fault(_read_late_streams(file, container, playback))
    faults.check()
    playback.numbers.check()


def read_live(source: BinaryIO | str, playback: Playback, idle_seconds: float) -> Iterator[Played]:
    """As `read_video`, for a pipe or a URL. It is also an error if the source has no proper end."""
    if not isinstance(source, str):
        yield from read_pipe(source, playback)
    elif source.startswith(("http:", "https:")):
        from vidmod_plugins.pyav.http import read_http  # whose libraries are slow to import

        yield from read_http(source, playback, idle_seconds)
    else:
        yield from read_url(source, playback, idle_seconds)
    playback.numbers.check()


class _FileReading(Reading):
    """Skips to the keyframe before `wanted_from`, where that cannot change the track numbers.

    Which mixes of sound are tracks depends on all that came before, so sound is never skipped.
    """

    def __init__(
        self,
        container: InputContainer,
        playback: Playback,
        holes: HoleFinder,
        wanted_from: float,
        gaps: Gaps | None,
    ) -> None:
        super().__init__(container, playback, holes=holes)
        self.wanted_from, self.gaps = wanted_from, gaps
        is_simple = len(self.streams) == 1 and not (self.is_broadcast or gaps or self.sound.streams)
        self.will_seek = is_simple and wanted_from > _SEEK_FROM_SECONDS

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
            stamp = self.wanted_from - _RUN_UP_SECONDS - (decoder.clock.offset or 0)
            with suppress(*FAILURES):
                ticks = int(stamp / (decoder.clock.tick_seconds or 1))
                self.container.seek(ticks, stream=decoder.stream)
                return
        yield from pictures


def _check_ending(file: BinaryIO, container: InputContainer, playback: Playback) -> None:
    if stops_midway(file, container.format.name):
        raise MediaError("cut short: it ends in the middle of a packet. Get a complete copy.")
    size = file.seek(0, io.SEEK_END)
    streams = [*video_streams(container), *(container.streams.audio if playback.hears else [])]
    for stream in streams if is_mp4(container) else []:
        if len(entries := stream.index_entries) and entries[-1].pos + entries[-1].size > size:
            raise MediaError("cut short: its index lists frames past its end. Get a complete copy.")


def _read_late_streams(
    file: BinaryIO, first_pass: InputContainer, playback: Playback
) -> Iterator[Played]:
    """A second pass, for streams that begin too far into the file to be seen on opening."""
    video_count = count_late_streams(first_pass, "Video")
    sound_count = count_late_streams(first_pass, "Audio") if playback.hears else 0
    if not (video_count or sound_count):
        return
    failure = MediaError(
        f"it goes on in another {'video' if video_count else 'sound'} stream, which cannot be "
        "read. Split it into separate files."
    )
    if not is_broadcast(first_pass):
        raise failure
    known = {stream.id for stream in first_pass.streams if stream.type in ("video", "audio")}
    with open_file(file, playback.options, _FULL_PROBE) as container:
        videos = [stream for stream in video_streams(container) if stream.id not in known]
        sounds = [s for s in sound_streams(container) if s.id not in known and playback.hears]
        try:
            container.seek(0, unsupported_byte_offset=True)
        except FAILURES as error:
            raise failure from error
        shown = videos if playback.shows_pictures else []
        reading = Reading(container, playback, "late", shown, sounds)
        yield from reading.play()
        if len(videos) < video_count or len(sounds) < sound_count:
            raise failure
        reading.faults.check()
        if reading.decoders:  # a programme may be listed and never sent
            reading.check_complete()
        reading.sound.check()
