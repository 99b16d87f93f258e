"""Writing footage as H.264 and AAC in MP4, which Chromium, Firefox and Safari all play."""

import io
import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from vidmod.service.pages.footage import RATE_HZ, Footage
from vidmod_core import Array

_STILL_FPS = 2
_BT709 = 1  # the number that FFmpeg gives these colours


def encode(footage: Footage, *, backwards: bool) -> bytes:
    """A file that lasts as long as the stretch. The last picture stays up if they end early."""
    fps = footage.stretch.fps if len(footage.frames) > 1 else _STILL_FPS
    order = slice(None, None, -1 if backwards else 1)
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        # Every stream must be added before the first packet is written.
        video = _add_video(container, footage.frames[0][1], fps) if footage.frames else None
        audio = None if footage.samples is None else _add_audio(container)
        if video:
            for number, frame in enumerate(list(_each_tick(footage, fps))[order]):
                frame.pts, frame.time_base = number, Fraction(1, fps)
                container.mux(video.encode(frame))
            container.mux(video.encode())
        if audio and footage.samples is not None:
            container.mux(audio.encode(_sound_frame(footage.samples[order])))
            container.mux(audio.encode())
    return file.getvalue()


def _add_video(container: OutputContainer, first: av.VideoFrame, fps: int) -> av.VideoStream:
    options = {"preset": "superfast", "crf": "23", "g": str(fps), "bf": "0", "threads": "1"}
    stream = container.add_stream("libx264", fps, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt = first.width, first.height, "yuv420p"
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    return stream


def _add_audio(container: OutputContainer) -> av.AudioStream:
    stream = container.add_stream("aac", RATE_HZ, {"aac_coder": "fast"}, layout="mono")
    assert isinstance(stream, av.AudioStream)
    stream.codec_context.bit_rate = 80_000
    return stream


def _each_tick(footage: Footage, fps: int) -> Iterator[av.VideoFrame]:
    starts, stretch = [seconds for seconds, _ in footage.frames], footage.stretch
    middles = stretch.start + (np.arange(math.ceil(stretch.seconds * fps)) + 0.5) / fps
    for place in np.searchsorted(starts, middles):
        yield footage.frames[max(0, place - 1)][1]


def _sound_frame(samples: Array) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = RATE_HZ, 0, Fraction(1, RATE_HZ)
    return frame
