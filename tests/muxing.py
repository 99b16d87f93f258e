"""Writing videos of unusual kinds, and reading their tracks back, for the decoder's tests."""

import io
import math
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


@dataclass
class Audio:
    """A sound track to write. It is resampled if its codec does not take this rate."""

    samples: np.ndarray  # (N,), or (channels, N)
    codec: str = "aac"
    rate: int = 16_000
    start: float = 0
    pauses: dict = field(default_factory=dict)  # how long the timestamps jump, at which second
    disposition: int = 0
    options: dict = field(default_factory=dict)


def mux(format, *tracks, sound=None, to=None, prepare=None, **options):
    """The bytes of a container, unless it is written `to` a path or a URL.

    Each track is a Video or an Audio. `sound` names the codec of a further track of silence.
    """
    if sound:
        tracks += (Audio(np.zeros(48000 * len(tracks[0].images) // FPS), sound, 48000),)
    file = io.BytesIO()
    with av.open(str(to) if to else file, "w", format=format, options=options) as container:
        streams = [
            (_add_sound if isinstance(track, Audio) else _add_stream)(container, track)
            for track in tracks
        ]
        if prepare:
            prepare(container)
        packets = [
            packet
            for stream, track in zip(streams, tracks, strict=True)
            for packet in (_encode_sound if isinstance(track, Audio) else _encode_pictures)(
                stream, track
            )
        ]
        container.mux(sorted(packets, key=_order))
    return file.getvalue()


def _order(packet):
    return math.inf if packet.dts is None else float(packet.dts * packet.time_base)


def _add_sound(container, audio):
    rates = av.Codec(audio.codec, "w").audio_rates
    rate = audio.rate if not rates or audio.rate in rates else 48000
    channels = max(len(np.atleast_2d(audio.samples)), 2 * (audio.codec == "vorbis"))  # its least
    options = {"strict": "experimental", "aac_coder": "fast"} | audio.options
    stream = container.add_stream(audio.codec, rate, options, layout=_layout(channels))
    stream.codec_context.bit_rate = min(48_000 * channels, 3 * rate * channels)
    stream.disposition = int(audio.disposition)
    return stream


def _layout(channels):
    return {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}.get(channels, f"{channels}c")


def _encode_sound(stream, audio):
    samples = np.atleast_2d(audio.samples).astype(np.float32)
    packets = []
    for first in range(0, samples.shape[1], 1024):
        packed = np.ascontiguousarray(samples[:, first : first + 1024].T).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(packed, "flt", _layout(len(samples)))
        frame.sample_rate, frame.pts, frame.time_base = audio.rate, first, Fraction(1, audio.rate)
        packets += stream.encode(frame)
    for packet in packets + stream.encode():
        if packet.pts is not None:
            seconds = packet.pts * packet.time_base
            later = audio.start + sum(jump for at, jump in audio.pauses.items() if at <= seconds)
            packet.pts = packet.dts = packet.pts + round(later / packet.time_base)
        yield packet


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
