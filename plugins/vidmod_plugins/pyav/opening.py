"""Opening a file, a pipe or a URL in such a way that FFmpeg can open nothing else."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.streams import SOUND_FORMATS, has_video, is_bare_sound

FAILURES = (av.FFmpegError, OSError)
FILE_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg," + SOUND_FORMATS

_PROOF_PACKETS = 16
_ONLY_RECOGNISED = ",av1,dv,h264,hevc,ivf,m4v,mpegvideo,mxf,nut,obu,rm,swf,wtv,yuv4mpegpipe"
# Playlist formats and all protocols are barred. With no codec allowed while probing, no frame is
# decoded before max_pixels applies.
_SEALED = {
    "format_whitelist": FILE_FORMATS,
    "protocol_whitelist": "none",
    "codec_whitelist": "none",
}
# PyAV 18 fails on a tag that is not UTF-8 unless it is told otherwise. PyAV 19 has no such option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
# A live source gets the settings of every format that it may turn out to have.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


class OnlySoundError(MediaError):
    def __init__(self) -> None:
        super().__init__(
            "it holds only sound, and nothing here has sound to compare it with. "
            "Give a video or a picture. To check sound, first bank some."
        )


def is_playable(file: BinaryIO, options: PyAVOptions) -> bool:
    settings = {"format_whitelist": FILE_FORMATS + _ONLY_RECOGNISED}
    try:
        file.seek(0)
        with open_sealed(file, options, settings) as container:
            return has_video(container) or _has_sound(container)
    except FAILURES:
        return _starts_as_mp4(file)


def _has_sound(container: InputContainer) -> bool:
    """It uses the container up, since FFmpeg takes some files of other kinds for bare sound."""
    streams = container.streams.audio
    if not (streams and is_bare_sound(container) and streams[0].codec_context):
        return bool(streams)
    packets = list(islice(container.demux(streams[0]), _PROOF_PACKETS))
    decoded = 0
    for packet in packets:
        with suppress(*FAILURES, ValueError):
            decoded += bool(packet.decode()) or not packet.size
    return decoded > len(packets) / 2


def why_unwanted(container: InputContainer) -> MediaError:
    """The error for a container that holds no video, where one is needed."""
    with suppress(*FAILURES):
        if _has_sound(container):
            return OnlySoundError()
    if container.streams.audio:
        return _not_media()
    return MediaError("it holds no video and no sound. Check that it is the right file.")


def _not_media() -> MediaError:
    return MediaError(
        "not a readable video or picture, nor sound: it is another kind of file, or cut short. "
        "Get a complete copy, or encode it again as H.264."
    )


def open_file(
    file: BinaryIO, options: PyAVOptions, settings: Mapping[str, str] | None = None
) -> InputContainer:
    try:
        file.seek(0)
        return open_sealed(file, options, settings or {})
    except FAILURES as error:
        if _starts_as_mp4(file):
            raise MediaError(
                "damaged or cut short: it is an MP4 or MOV file whose index cannot be read. "
                "Get a complete copy."
            ) from error
        raise _not_media() from error


def open_sealed(
    source: BinaryIO | str,
    options: PyAVOptions,
    settings: Mapping[str, str],
    timeout: float | None = None,
) -> InputContainer:
    """`settings` are FFmpeg's, and may allow further formats and protocols."""
    container: InputContainer = av.open(
        source,
        "r",
        container_options=_SEALED | dict(settings),
        options={"max_pixels": str(options.max_pixels)},
        timeout=timeout,
        **_LENIENT_TAGS,
    )
    return container


def _starts_as_mp4(file: BinaryIO) -> bool:
    file.seek(4)
    return file.read(4) == b"ftyp"
