"""Reading a video file or a live stream to its end, and saying if that end is not a proper one."""

from collections.abc import Iterator
from typing import BinaryIO, cast

import av

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.endings import Passage, has_more_video, stops_midway
from vidmod_plugins.pyav.limits import too_long
from vidmod_plugins.pyav.opening import open_file, open_pipe, open_url
from vidmod_plugins.pyav.reading import Reading
from vidmod_plugins.pyav.sampler import Picture


def read_video(file: BinaryIO, options: PyAVOptions, start_seconds: float) -> Iterator[Picture]:
    with open_file(file, options) as container:
        reading = Reading(container, options)
        clock_start = (container.start_time or 0) / av.time_base  # which some lengths include
        if reading.stated_seconds() - clock_start > options.max_seconds:
            raise too_long(options)
        yield from reading.pictures(start_seconds)
        reading.check_complete()
        if reading.is_broadcast and has_more_video(file, reading.last_byte):
            raise MediaError("it goes on in another video stream. Convert it to one MP4.")
        if stops_midway(file, container.format.name):
            raise MediaError("cut short: it ends in the middle of a packet. Get a complete copy.")


def read_live(
    stream: BinaryIO | str, options: PyAVOptions, idle_seconds: float
) -> Iterator[Picture]:
    pipe = None if isinstance(stream, str) else Passage(stream)
    with (
        open_url(stream, options, idle_seconds)
        if isinstance(stream, str)
        else open_pipe(cast(BinaryIO, pipe), options)
    ) as container:
        reading, name = Reading(container, options, is_live=True), container.format.name
        yield from reading.pictures()
        if pipe:
            if reading.is_broadcast and pipe.has_more_video(reading.last_byte):
                raise MediaError("it went on in another video stream, which was not checked.")
            is_proper = not pipe.stops_midway(name)
        else:  # a playlist's size says nothing of its video
            is_proper = bool(container.duration) or (name != "hls" and (container.size or 0) > 0)
        if reading.broke_off or not is_proper:
            raise MediaError(f"dropped after {reading.seconds:.1f} s, without a proper end.")
        reading.check_complete()
