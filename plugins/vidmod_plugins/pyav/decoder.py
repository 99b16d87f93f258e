"""The decoder component: picks a reader by content and cuts what it gives into windows."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import MappingProxyType
from typing import BinaryIO

from vidmod_core import GuardedSampling, MediaError, Sampling, SoundSampling, Window
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.images import is_image, read_image
from vidmod_plugins.pyav.limits import within_length
from vidmod_plugins.pyav.opening import is_playable
from vidmod_plugins.pyav.playback import Playback
from vidmod_plugins.pyav.sound.windows import block_seconds
from vidmod_plugins.pyav.tails import Gaps
from vidmod_plugins.pyav.videos import read_live, read_video
from vidmod_plugins.pyav.windows import cut_into_windows

# Formats that cannot be read are here too, so that they are reported and not skipped.
_MEDIA_SUFFIXES = (
    ".264 .265 .3g2 .3gp .apng .asf .avi .avif .avifs .bmp .dv .f4v .flv .gif .h264 .h265 "
    ".heic .heics .heif "
    ".hevc .hif .ivf .jfif .jp2 .jpeg .jpg .jxl .m2ts .m2v .m3u8 .m4v .mjpeg "
    ".mkv .mov .mp4 .mpeg .mpg .mpo .mts .mxf .ogv .png .qt .rm .rmvb .tif .tiff .ts .vob .webm "
    ".webp .wmv .y4m "
    ".aac .ac3 .aif .aifc .aiff .amr .ape .au .caf .dts .eac3 .flac .m4a .m4b .mka .mp2 .mp3 .oga "
    ".ogg .opus .tta .w64 .wav .weba .wma .wv"
)
_NO_SOUNDS: Mapping[str, SoundSampling] = MappingProxyType({})


class PyAVDecoder:
    def __init__(self, options: PyAVOptions) -> None:
        self.options = options

    def recognises(self, file: BinaryIO, name: str) -> bool:
        by_name = PurePath(name).suffix.lower() in _MEDIA_SUFFIXES.split()
        return by_name or is_image(file) or is_playable(file, self.options)

    def decode(
        self,
        file: BinaryIO,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        *,
        sounds: Mapping[str, SoundSampling] = _NO_SOUNDS,
    ) -> Iterator[Window]:
        return self.decode_from(file, samplings, window_seconds, 0.0, sounds=sounds)

    def decode_from(
        self,
        file: BinaryIO,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        start_seconds: float,
        *,
        sounds: Mapping[str, SoundSampling] = _NO_SOUNDS,
    ) -> Iterator[Window]:
        file.seek(0)
        if not file.read(1):
            raise MediaError("the file is empty. Get a complete copy.")
        playback = self._playback(samplings, sounds, window_seconds)
        if is_image(file):
            played = read_image(file, playback, start_seconds, self._side(samplings))
        else:
            played = read_video(file, playback, start_seconds, self._gaps(samplings))
        played = within_length(played, self.options)
        yield from cut_into_windows(played, samplings, sounds, window_seconds)

    def follow(
        self,
        stream: BinaryIO | str,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        idle_seconds: float,
        *,
        sounds: Mapping[str, SoundSampling] = _NO_SOUNDS,
    ) -> Iterator[Window]:
        played = read_live(stream, self._playback(samplings, sounds, window_seconds), idle_seconds)
        return cut_into_windows(played, samplings, sounds, window_seconds)

    def _playback(
        self,
        samplings: Mapping[str, Sampling],
        sounds: Mapping[str, SoundSampling],
        window_seconds: float,
    ) -> Playback:
        if not sounds:
            return Playback(self.options)
        return Playback(self.options, block_seconds(window_seconds), bool(samplings))

    def _side(self, samplings: Mapping[str, Sampling]) -> int | None:
        """How large an upload's photo need be. What is stored must come from all of its pixels."""
        is_upload = all(isinstance(s, GuardedSampling) and s.seed for s in samplings.values())
        largest = max((sampling.size for sampling in samplings.values()), default=8)
        return 2 * largest if is_upload and self.options.fast else None

    def _gaps(self, samplings: Mapping[str, Sampling]) -> Gaps | None:
        """Only the samples of an upload can do with gaps, if they are few and may be uneven."""
        seeds = [
            s.seed if isinstance(s, GuardedSampling) and s.every_shot and s.fps <= 1 else 0
            for s in samplings.values()
        ]
        seconds = self.options.gap_seconds
        return Gaps(seconds, seeds[0]) if seconds and seeds and all(seeds) else None
