"""The losses of a real video codec, which smears over time as JPEG does not."""

from fractions import Fraction

import av

from vidmod_plugins.kit.edits.base import Clip, size_of


def transcoded(clip: Clip, fps: float, crf: int) -> Clip:
    """The clip after H.264. A higher `crf`, up to 51, loses more."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    width, height = (side // 2 * 2 for side in size_of(clip))
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base, encoder.thread_count = 1 / Fraction(fps).limit_denominator(100), 1
    encoder.options = {"crf": str(crf), "preset": "superfast"}
    packets = []
    for number, image in enumerate(clip):
        frame = av.VideoFrame.from_ndarray(image[:height, :width].copy(), "rgb24")
        frame.pts = number
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    return [f.to_ndarray(format="rgb24") for p in [*packets, None] for f in decoder.decode(p)]
