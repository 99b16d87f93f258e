"""Writing videos of unusual kinds, and reading their tracks back, for the decoder's tests."""

import io
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np
from clips import FPS, scene

from vidmod_core import Frames, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder

SAMPLINGS = {"frames": Sampling()}


def film(seed, seconds=3, size=(192, 108)):
    return [np.asarray(image.resize(size)) for image in scene(seed, seconds)]


@dataclass
class Video:
    """A stream to write. Its images are RGB or RGBA arrays, or frames."""

    images: list
    codec: str = "libx264"
    pix_fmt: str = "yuv420p"
    times: list | None = None  # in frames at the usual rate
    disposition: int = 0
    options: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)  # attributes of the codec
    rate: int = FPS


def mux(format, *videos, sound=None, to=None, prepare=None, **options):
    """The bytes of a container, unless it is written `to` a path or a URL."""
    file = io.BytesIO()
    with av.open(str(to) if to else file, "w", format=format, options=options) as container:
        streams = [_add_stream(container, video) for video in videos]
        audio = container.add_stream(sound, 48000, layout="mono") if sound else None
        if prepare:
            prepare(container)
        packets = [p for pair in zip(streams, videos, strict=True) for p in _encode_pictures(*pair)]
        if audio:
            silence = np.zeros((1, 48000 * len(videos[0].images) // FPS), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            packets += audio.encode(frame) + audio.encode()
        container.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return file.getvalue()


def _add_stream(container, video):
    options = {"g": str(FPS), "threads": "1"} | video.options
    if video.codec == "mpeg2video":
        options["qmax"] = "3"
    if video.codec == "libx264":
        options = {"preset": "veryfast", "crf": "16", "sc_threshold": "0"} | options
    stream = container.add_stream(video.codec, video.rate, options)
    first, codec = _frame(video.images[0]), stream.codec_context
    codec.width, codec.height, codec.pix_fmt = first.width, first.height, video.pix_fmt
    for name, value in video.tags.items():
        setattr(codec, name, value)
    stream.disposition = int(video.disposition)
    return stream


def _frame(image):
    if isinstance(image, av.VideoFrame):
        return image
    return av.VideoFrame.from_ndarray(image, "rgba" if image.shape[2] == 4 else "rgb24")


def _encode_pictures(stream, video):
    for number, image in zip(video.times or range(len(video.images)), video.images, strict=True):
        frame = _frame(image)
        frame.pts, frame.time_base = number, Fraction(1, video.rate)
        yield from stream.encode(frame)
    yield from stream.encode()


@dataclass
class Read:
    tracks: dict  # each track's Frames, by its number
    ends: dict
    error: str | None

    def track_of(self, image):
        """The first track that shows this image, or None."""
        showing = (n for n, frames in self.tracks.items() for i in frames.images if shows(i, image))
        return next(showing, None)


def shows(image, expected):
    return image.shape == expected.shape and np.abs(image.astype(int) - expected).mean() < 8


def read(data, start_seconds=0, **options):
    decoder = PyAVDecoder(PyAVOptions(**options))
    return _gather(decoder.decode_from(io.BytesIO(data), SAMPLINGS, 60, start_seconds))


def follow(source, idle_seconds=5):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    return _gather(PyAVDecoder(PyAVOptions()).follow(source, SAMPLINGS, 3, idle_seconds))


def _gather(windows):
    parts, ends, error = {}, {}, None
    try:
        for window in windows:
            parts.setdefault(window.track, []).append(window.frames["frames"])
            ends[window.track] = window.end_seconds
    except MediaError as failure:
        error = str(failure)
    return Read({track: Frames.join(parts[track]) for track in sorted(parts)}, ends, error)
