"""Reading a video file or a live stream to its end, and saying if that end is not a proper one."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import av

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.endings import fills_packets, stops_midway
from vidmod_plugins.pyav.limits import too_long
from vidmod_plugins.pyav.opening import open_file, open_pipe, open_url
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.sampler import Picture

_MOST_PADDING_BYTES = 1 << 20


def read_video(file: BinaryIO, options: PyAVOptions, start_seconds: float) -> Iterator[Picture]:
    with open_file(file, options) as container:
        reading = Reading(container, options)
        clock_start = (container.start_time or 0) / av.time_base  # which some lengths include
        if reading.stated_seconds() - clock_start > options.max_seconds:
            raise too_long(options)
        yield from reading.pictures(start_seconds)
        reading.check_complete()
        size = container.size or 0
        unread = size - reading.last_byte if reading.is_broadcast else 0
        if unread > min(_MOST_PADDING_BYTES, 4096 + size // 5):
            raise MediaError(
                "its video stops early, or goes on in another video stream. Convert it to one MP4."
            )
        if stops_midway(file, container.format.name):
            raise MediaError("cut short: it ends in the middle of a packet. Get a complete copy.")


class _Counting(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.count = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def read_live(
    stream: BinaryIO | str, options: PyAVOptions, idle_seconds: float
) -> Iterator[Picture]:
    pipe = None if isinstance(stream, str) else _Counting(stream)
    with (
        open_url(stream, options, idle_seconds)
        if isinstance(stream, str)
        else open_pipe(cast(BinaryIO, pipe), options)
    ) as container:
        reading = Reading(container, options, is_live=True)
        yield from reading.pictures()
        if pipe is None:
            is_proper = (container.size or 0) > 0 or bool(container.duration)
        else:
            is_proper = container.format.name != "mpegts" or fills_packets(pipe.count)
        if reading.broke_off or not is_proper:
            raise MediaError(f"dropped after {reading.seconds:.1f} s, without a proper end.")
        reading.check_complete()
