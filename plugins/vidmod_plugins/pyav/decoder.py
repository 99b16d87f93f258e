"""The decoder component: picks a reader by content and cuts its pictures into windows."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import BinaryIO

from vidmod_core import GuardedSampling, MediaError, Sampling, Window
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.images import is_image, read_image
from vidmod_plugins.pyav.limits import within_length
from vidmod_plugins.pyav.opening import is_video
from vidmod_plugins.pyav.tails import Gaps
from vidmod_plugins.pyav.videos import read_live, read_video
from vidmod_plugins.pyav.windows import cut_into_windows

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
            pictures = read_image(file, self.options, start_seconds, self._side(samplings))
        else:
            pictures = read_video(file, self.options, start_seconds, self._gaps(samplings))
        pictures = within_length(pictures, self.options)
        yield from cut_into_windows(pictures, samplings, window_seconds)

    def follow(
        self,
        stream: BinaryIO | str,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        idle_seconds: float,
    ) -> Iterator[Window]:
        pictures = read_live(stream, self.options, idle_seconds)
        return cut_into_windows(pictures, samplings, window_seconds)

    def _side(self, samplings: Mapping[str, Sampling]) -> int | None:
        """How large an upload's photo need be. What is stored must come from all of its pixels."""
        is_upload = all(isinstance(s, GuardedSampling) and s.seed for s in samplings.values())
        largest = max((sampling.size for sampling in samplings.values()), default=0)
        return 2 * largest if is_upload and self.options.fast else None

    def _gaps(self, samplings: Mapping[str, Sampling]) -> Gaps | None:
        """Only the samples of an upload can do with gaps, if they are few and may be uneven."""
        seeds = [
            s.seed if isinstance(s, GuardedSampling) and s.every_shot and s.fps <= 1 else 0
            for s in samplings.values()
        ]
        seconds = self.options.gap_seconds
        return Gaps(seconds, seeds[0]) if seconds and seeds and all(seeds) else None
