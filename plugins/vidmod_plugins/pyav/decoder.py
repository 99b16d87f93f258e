"""The decoder component: picks a reader by content and cuts its pictures into windows."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import BinaryIO

from vidmod_core import MediaError, Sampling, Window
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.images import is_image, read_image
from vidmod_plugins.pyav.limits import within_length
from vidmod_plugins.pyav.opening import is_video
from vidmod_plugins.pyav.sampler import MOST_TRACKS, Picture, Sampler, too_many_tracks
from vidmod_plugins.pyav.videos import read_live, read_video

# Formats that cannot be read are here too, so that they are reported and not skipped.
_MEDIA_SUFFIXES = (
    ".264 .265 .3g2 .3gp .apng .asf .avi .avif .avifs .bmp .dv .f4v .flv .gif .h264 .h265 "
    ".heic .heics .heif "
    ".hevc .hif .ivf .jfif .jp2 .jpeg .jpg .jxl .m2ts .m2v .m3u8 .m4v .mjpeg "
    ".mkv .mov .mp4 .mpeg .mpg .mpo .mts .mxf .ogv .png .qt .rm .rmvb .tif .tiff .ts .vob .webm "
    ".webp .wmv .y4m"
)


class PyAVDecoder:
    def __init__(self, options: PyAVOptions) -> None:
        self.options = options

    def recognises(self, file: BinaryIO, name: str) -> bool:
        by_name = PurePath(name).suffix.lower() in _MEDIA_SUFFIXES.split()
        return by_name or is_image(file) or is_video(file, self.options)

    def decode(
        self, file: BinaryIO, samplings: Mapping[str, Sampling], window_seconds: float
    ) -> Iterator[Window]:
        return self.decode_from(file, samplings, window_seconds, 0.0)

    def decode_from(
        self,
        file: BinaryIO,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        start_seconds: float,
    ) -> Iterator[Window]:
        file.seek(0)
        if not file.read(1):
            raise MediaError("the file is empty. Get a complete copy.")
        if is_image(file):
            pictures = read_image(file, self.options, start_seconds)
        else:
            pictures = read_video(file, self.options, start_seconds)
        yield from _windows(within_length(pictures, self.options), samplings, window_seconds)

    def follow(
        self,
        stream: BinaryIO | str,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        idle_seconds: float,
    ) -> Iterator[Window]:
        return _windows(read_live(stream, self.options, idle_seconds), samplings, window_seconds)


def _windows(
    pictures: Iterable[Picture], samplings: Mapping[str, Sampling], window_seconds: float
) -> Iterator[Window]:
    samplers: dict[int, Sampler] = {}
    failure = None
    try:
        for picture in pictures:
            if picture.track not in samplers:
                if len(samplers) == MOST_TRACKS:
                    raise too_many_tracks()
                samplers[picture.track] = Sampler(samplings, window_seconds, picture.track)
            yield from samplers[picture.track].take(picture)
    except MediaError as error:  # what was read before it still counts
        failure = error
    for track in sorted(samplers):
        yield from samplers[track].finish()
    if failure:
        raise failure
