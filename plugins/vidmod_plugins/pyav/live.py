"""Reading a live source as it comes: a pipe, or a URL whose protocol FFmpeg speaks."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.edit_lists import UNEDITED
from vidmod_plugins.pyav.endings import Passage
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.opening import FAILURES, FILE_FORMATS, open_sealed
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.sound.heads import Head
from vidmod_plugins.pyav.streams import count_late_streams, stated_seconds
from vidmod_plugins.pyav.timeline import Timeline
from vidmod_plugins.pyav.tracks import MAIN

_FORMATS_ADVICE = "Send MPEG-TS, Matroska, FLV or fragmented MP4."
_MOST_UNSHOWN_SECONDS = 60
_PACKETS_BETWEEN_LOOKS = 200  # for streams that began late
# Probing is short, so that checking starts soon. There is no second pass in which to read what an
# edit list cuts out, so the list is ignored.
_SETTINGS = UNEDITED | {
    "analyzeduration": "2000000",
    "fpsprobesize": "0",
    "format_whitelist": FILE_FORMATS + ",live_flv,nut",
}
# The protocols that each scheme needs. None of them can open a file.
_PROTOCOLS = {
    "rtmp": "rtmp,tcp",
    "rtmps": "rtmps,tls,tcp",
    "rtsp": "rtsp,rtp,tcp,udp",
    "tcp": "tcp",
    "udp": "udp",
}


def read_pipe(file: BinaryIO, playback: Playback) -> Iterator[Played]:
    passage = Passage(file)
    holes = HoleFinder(cast(BinaryIO, passage))
    with open_live(holes.file, playback.options) as container:
        reading = LiveReading(container, playback, holes)
        yield from reading.play()
        is_proper = not passage.stops_midway(container.format.name)
        reading.check_end(is_proper=is_proper, head=passage.head)


def read_url(url: str, playback: Playback, idle_seconds: float) -> Iterator[Played]:
    with _open_url(url, playback.options, idle_seconds) as container:
        reading = LiveReading(container, playback)
        yield from reading.play()
        # These protocols end in the same way whether the sender finished or failed.
        reading.check_end(is_proper=bool(stated_seconds(container)))


def open_live(file: BinaryIO, options: PyAVOptions) -> InputContainer:
    try:
        return open_sealed(file, options, _SETTINGS)
    except FAILURES as error:
        raise MediaError(f"not a video that can be read as it comes. {_FORMATS_ADVICE}") from error


def _open_url(url: str, options: PyAVOptions, idle_seconds: float) -> InputContainer:
    scheme = url.partition(":")[0]
    if scheme not in _PROTOCOLS:
        schemes = ", ".join(["http", "https", *_PROTOCOLS])
        raise MediaError(f"only these kinds of URL can be watched: {schemes}.")
    settings = _SETTINGS | {
        "format_whitelist": _SETTINGS["format_whitelist"] + ",rtsp,rtp",
        "protocol_whitelist": _PROTOCOLS[scheme],
        "rtsp_transport": "tcp",
    }
    advice = "Check the URL."
    with ExitStack() as stack:
        if scheme == "rtmps":
            from vidmod_plugins.pyav.certificates import certificate_file  # ssl is slow to import

            settings |= {"tls_verify": "1", "ca_file": stack.enter_context(certificate_file())}
            advice = "Check the URL, and that the server's certificate is trusted."
        try:
            return open_sealed(url, options, settings, idle_seconds)
        except FAILURES as error:  # its own text holds the URL, which may hold a key
            is_timeout = isinstance(error, av.error.ExitError)
            cause = f"nothing came for {idle_seconds:g} s" if is_timeout else error.strerror
            raise MediaError(f"cannot be opened: {cause}. {advice}") from None


class LiveReading(Reading):
    """A reading that may start between keyframes, and whose clocks start at `start_seconds`."""

    def __init__(
        self,
        container: InputContainer,
        playback: Playback,
        holes: HoleFinder | None = None,
        part: Hashable = MAIN,
        start_seconds: float = 0,
    ) -> None:
        self.part, self.start_seconds = part, start_seconds
        super().__init__(container, playback, part, holes=holes)
        self.unshown: Counter[int] = Counter()  # each stream's ms of sound since the last picture

    @property
    def seconds(self) -> float:
        if not self.has_video:
            return self.sound.end_seconds
        by_packets = self.timeline.clock.seconds if self.timeline.clock else self.start_seconds
        return max((d.clock.seconds for d in self.decoders.values()), default=by_packets)

    @property
    def may_jump(self) -> bool:
        # In these two formats a long gap is a frame that stays up. In others, the sender restarted.
        return not self.container.format.name.startswith(("matroska", "mov"))

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        return StreamDecoder(stream, self.options, self.make_clock(stream), starts_midway=True)

    def make_timeline(self, main: VideoStream | None) -> Timeline:
        """The sound of a playlist may come apart from its pictures, with the same timestamps."""
        if main is None and not self.start_seconds and (clock := self.playback.main_clock):
            return Timeline.beside(clock)
        timeline = super().make_timeline(main)
        if self.part == MAIN:
            self.playback.main_clock = timeline.clock
        return timeline

    def keep_time(self, packet: "av.Packet[Any]") -> Iterator[Played]:
        yield from super().keep_time(packet)
        yield from self.sound.keep_up(self.seconds)
        if not self.playback.shows_pictures:  # Empty windows tell that the source is alive.
            yield Picture(self.seconds, _render_nothing)

    def packets(self) -> Iterator["av.Packet[Any]"]:
        for number, packet in enumerate(super().packets(), 1):
            if (kind := packet.stream.type) == "video":
                self.unshown.clear()
            elif kind == "audio" and self.has_video:
                self._check_still_shown(packet)
            if number % _PACKETS_BETWEEN_LOOKS == 0:
                self._check_no_late_stream()
            yield packet

    def undecodable(self, what: str) -> MediaError:
        return MediaError(f"no frame of {what} could be decoded as it came. {_FORMATS_ADVICE}")

    def check_end(
        self, *, is_proper: bool, has_length: bool = True, head: Head | None = None
    ) -> None:
        """As `check_complete`. Without `has_length`, a length that it states is not trusted."""
        self._check_no_late_stream()
        self.faults.check()
        self.check_decoded()
        if self.broke_off or not is_proper:
            raise MediaError(f"dropped after {self.seconds:.1f} s, without a proper end.")
        if has_length:
            self.check_length(head)
        self.check_undamaged()

    def _check_still_shown(self, sound: "av.Packet[Any]") -> None:
        start, end = self.span_of(sound) or (0, 0)
        self.unshown[sound.stream_index] += round(1000 * (end - start))
        if self.unshown[sound.stream_index] > 1000 * _MOST_UNSHOWN_SECONDS:
            raise MediaError(
                f"dropped: its picture stopped at {self.seconds:.1f} s, and sound went on."
            )

    def _check_no_late_stream(self) -> None:
        """This ends the reading, since it could otherwise miss that stream for hours."""
        is_video = count_late_streams(self.container, "Video")
        if is_video or (self.playback.hears and count_late_streams(self.container, "Audio")):
            raise MediaError(
                f"another {'video' if is_video else 'sound'} stream had begun by "
                f"{self.seconds:.1f} s, and was not checked. "
                "Watch it again to read all of its streams."
            )


def _render_nothing(sampling: Sampling) -> Array:
    raise AssertionError(f"no picture was decoded for {sampling}")
