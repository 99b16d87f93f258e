"""Reading a live source as it comes: a pipe, or a URL whose protocol FFmpeg speaks."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.clock import Clock
from vidmod_plugins.pyav.decoding import StreamDecoder
from vidmod_plugins.pyav.edit_lists import UNEDITED
from vidmod_plugins.pyav.endings import Passage
from vidmod_plugins.pyav.opening import FAILURES, FILE_FORMATS, open_sealed
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.streams import count_late_streams
from vidmod_plugins.pyav.tracks import MAIN, TrackNumbers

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


def read_pipe(file: BinaryIO, options: PyAVOptions, numbers: TrackNumbers) -> Iterator[Picture]:
    passage = Passage(file)
    with open_live(cast(BinaryIO, passage), options) as container:
        reading = LiveReading(container, options, numbers)
        yield from reading.pictures()
        reading.check_end(is_proper=not passage.stops_midway(container.format.name))


def read_url(
    url: str, options: PyAVOptions, numbers: TrackNumbers, idle_seconds: float
) -> Iterator[Picture]:
    with _open_url(url, options, idle_seconds) as container:
        reading = LiveReading(container, options, numbers)
        yield from reading.pictures()
        # These protocols end in the same way whether the sender finished or failed.
        reading.check_end(is_proper=bool(reading.stated_seconds()))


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
        options: PyAVOptions,
        numbers: TrackNumbers,
        part: Hashable = MAIN,
        start_seconds: float = 0,
    ) -> None:
        super().__init__(container, options, numbers, part)
        self.start_seconds = start_seconds
        self.unshown: Counter[int] = Counter()  # each stream's ms of sound since the last picture

    @property
    def seconds(self) -> float:
        return max((d.clock.seconds for d in self.decoders.values()), default=self.start_seconds)

    def make_decoder(self, stream: VideoStream, first: "av.Packet[Any]") -> StreamDecoder:
        # In these two formats a long gap is a frame that stays up. In others, the sender restarted.
        keeps_time = self.container.format.name.startswith(("matroska", "mov"))
        clock = Clock(stream, may_jump=not keeps_time, start_seconds=self.start_seconds)
        return StreamDecoder(stream, self.options, clock, starts_midway=True)

    def packets(self) -> Iterator["av.Packet[Any]"]:
        for number, packet in enumerate(super().packets(), 1):
            if packet.stream_index in self.streams:
                self.unshown.clear()
            elif packet.stream.type == "audio":
                self._check_still_shown(packet)
            if number % _PACKETS_BETWEEN_LOOKS == 0:
                self._check_no_late_stream()
            yield packet

    def undecodable(self, what: str) -> MediaError:
        return MediaError(f"no frame of {what} could be decoded as it came. {_FORMATS_ADVICE}")

    def check_end(self, *, is_proper: bool, has_length: bool = True) -> None:
        """As `check_complete`. Without `has_length`, a length that it states is not trusted."""
        self._check_no_late_stream()
        self.faults.check()
        self.check_decoded()
        if self.broke_off or not is_proper:
            raise MediaError(f"dropped after {self.seconds:.1f} s, without a proper end.")
        if has_length:
            self.check_length()
        self.check_undamaged()

    def _check_still_shown(self, sound: "av.Packet[Any]") -> None:
        start, end = self.span_of(sound) or (0, 0)
        self.unshown[sound.stream_index] += round(1000 * (end - start))
        if self.unshown[sound.stream_index] > 1000 * _MOST_UNSHOWN_SECONDS:
            raise MediaError(
                f"dropped: its picture stopped at {self.seconds:.1f} s, and sound went on."
            )

    def _check_no_late_stream(self) -> None:
        """This ends the reading, since it could otherwise stay blind to that stream for hours."""
        if count_late_streams(self.container):
            raise MediaError(
                f"another video stream had begun by {self.seconds:.1f} s, and was not checked. "
                "Watch it again to read all of its streams."
            )
