"""From a decoded frame to the picture that a player would show, at a sampling's size."""

from collections import defaultdict
from typing import Any

import av
import numpy as np
from av.video import VideoStream
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from vidmod_core import Array, MediaError, Sampling

_HDR_TRANSFERS = (16, 18)  # PQ and HLG
_TO_SDR: dict[str, Any] = {
    "dst_color_trc": ColorTrc.BT709,
    "dst_color_primaries": ColorPrimaries.BT709,
}


class Scaler:
    def __init__(self, stream: VideoStream) -> None:
        self.stream = stream
        # Setting a reformatter up is dear, so each sampling keeps its own.
        self.reformatters: dict[Sampling, VideoReformatter] = defaultdict(VideoReformatter)

    def render(self, frame: av.VideoFrame, sampling: Sampling) -> Array:
        aspect = self.stream.sample_aspect_ratio or self.stream.codec_context.sample_aspect_ratio
        width, height = sampling.fit(frame.width * float(aspect or 1), frame.height)
        tone_mapping = _TO_SDR if frame.color_trc in _HDR_TRANSFERS and not sampling.grey else {}
        try:
            scaled = self.reformatters[sampling].reformat(
                frame,
                width,
                height,
                "gray" if sampling.grey else "rgb24",
                interpolation="AREA",
                threads=1,
                **tone_mapping,
            )
        except av.FFmpegError as error:
            raise MediaError(f"a frame cannot be scaled ({error}). Convert it to MP4.") from error
        return np.ascontiguousarray(_upright(scaled.to_ndarray(), frame))


def _upright(image: Array, frame: av.VideoFrame) -> Array:
    """Apply the display matrix, which may mirror as well as turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    if abs(b) > abs(a):  # (x, y) is shown at (a x + c y, b x + d y)
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
