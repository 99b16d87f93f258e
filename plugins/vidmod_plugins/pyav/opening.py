"""Opening a file so that it can make FFmpeg open nothing else, or a stream that the user named."""

from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoStream

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions

FAILURES = (av.FFmpegError, OSError)
STREAM_FORMATS = "Send MPEG-TS, Matroska, FLV or fragmented MP4."

_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg"
_ONLY_RECOGNISED = ",av1,dv,h264,hevc,ivf,m4v,mpegvideo,mxf,nut,obu,rm,swf,wtv,yuv4mpegpipe"
_LIVE_FORMATS = ",live_flv,nut,hls,aac,rtsp,rtp"
# Playlist formats and all protocols are barred. With no codec allowed while probing, no frame is
# decoded before max_pixels applies.
_SEALED = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "codec_whitelist": "none"}
# PyAV 18 fails on a tag that is not UTF-8 unless it is told otherwise. PyAV 19 has no such option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
_SHORT_PROBE = {"analyzeduration": "2000000", "fpsprobesize": "0"}
# What each scheme needs. None allows files, so a playlist on a server cannot name one here.
_PROTOCOLS = {
    "http": "http,https,tls,tcp,crypto",
    "https": "https,tls,tcp,crypto",
    "rtmp": "rtmp,tcp",
    "rtmps": "rtmps,tls,tcp",
    "rtsp": "rtsp,rtp,tcp,udp",
    "tcp": "tcp",
    "udp": "udp",
}


def is_video(file: BinaryIO, options: PyAVOptions) -> bool:
    try:
        file.seek(0)
        with _open(file, options, {"format_whitelist": _FORMATS + _ONLY_RECOGNISED}) as container:
            return any(
                not s.disposition & Disposition.attached_pic for s in container.streams.video
            )
    except FAILURES:
        file.seek(4)
        return file.read(4) == b"ftyp"  # an MP4 that has lost its index


def open_file(file: BinaryIO, options: PyAVOptions) -> InputContainer:
    try:
        file.seek(0)
        return _open(file, options, {})
    except FAILURES as error:
        raise MediaError(
            "not a readable video or picture: it is another kind of file, or cut short. "
            "Get a complete copy, or convert it to MP4."
        ) from error


def open_pipe(file: BinaryIO, options: PyAVOptions) -> InputContainer:
    try:
        return _open(file, options, _SHORT_PROBE | {"format_whitelist": _FORMATS + ",live_flv,nut"})
    except FAILURES as error:
        raise MediaError(f"not a stream that can be read as it comes. {STREAM_FORMATS}") from error


def open_url(url: str, options: PyAVOptions, idle_seconds: float) -> InputContainer:
    scheme = url.partition(":")[0]
    if scheme not in _PROTOCOLS:
        raise MediaError(f"only these kinds of URL can be watched: {', '.join(_PROTOCOLS)}.")
    settings = _SHORT_PROBE | {
        "format_whitelist": _FORMATS + _LIVE_FORMATS,
        "protocol_whitelist": _PROTOCOLS[scheme],
        "rtsp_transport": "tcp",
        "tls_verify": "1",
    }
    try:
        return _open(url, options, settings, idle_seconds)
    except FAILURES as error:  # whose own text has the URL, and so maybe a key
        raise MediaError(f"cannot be opened: {error.strerror}. Check the URL.") from None


def main_stream(container: InputContainer) -> VideoStream:
    """The stream that a player would show; never the cover art."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise MediaError("it holds no video that can be decoded. Convert it to MP4.")
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    if any(stream.disposition & Disposition.dependent for stream in streams) and (
        stream.disposition & Disposition.dependent or stream.frames <= 1
    ):
        raise MediaError("a HEIC picture in tiles cannot be read. Convert it to JPEG.")
    return stream


def _open(
    source: BinaryIO | str,
    options: PyAVOptions,
    settings: dict[str, str],
    timeout: float | None = None,
) -> InputContainer:
    return av.open(
        source,
        "r",
        container_options=_SEALED | settings,
        options={"max_pixels": str(options.max_pixels)},
        timeout=timeout,
        **_LENIENT_TAGS,
    )
