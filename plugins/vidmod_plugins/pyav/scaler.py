"""From a decoded frame to the picture that a player would show, at a sampling's size."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav.colour import Converter
from vidmod_plugins.pyav.sketches import Sketch
from vidmod_plugins.pyav.streams import Crop
from vidmod_plugins.pyav.transparency import View, flatten

_FOR_SKETCHES = Sampling(size=128, grey=True)


class Decoded(NamedTuple):
    """A frame, with all that is needed to show it."""

    frame: av.VideoFrame
    seconds: float
    pixel_aspect: float = 1.0  # a pixel's width over its height
    alpha: av.VideoFrame | None = None  # where it is coded apart, as the brightness of this frame
    look_closer: Callable[[float], None] | None = None  # see Picture
    follows_gap: bool = False  # see Picture


@dataclass(frozen=True)
class Rendering:
    """One way to show a frame, among those on which players differ."""

    view: View = View.WITHOUT_ALPHA
    crop: Crop | None = None
    ignores_matrix: bool = False


class Scaler:
    def __init__(self) -> None:
        self.converters: dict[Hashable, Converter] = defaultdict(Converter)

    def render(self, decoded: Decoded, rendering: Rendering, sampling: Sampling) -> Array:
        frame, converter = decoded.frame, self.converters[rendering, sampling]
        with _reporting_failure(frame):
            if rendering.crop or rendering.view is not View.WITHOUT_ALPHA:
                frame = av.VideoFrame.from_ndarray(self._compose(decoded, rendering), "rgb24")
            size = sampling.fit(frame.width * decoded.pixel_aspect, frame.height)
            if sampling.grey:
                image = converter.convert(frame, size, "gray")
            else:
                image = converter.rgb(frame, size, ignores_matrix=rendering.ignores_matrix)
        return np.ascontiguousarray(_upright(image, decoded.frame))

    def sketch(self, decoded: Decoded, rendering: Rendering) -> Sketch:
        is_plain = not rendering.crop and rendering.view is View.WITHOUT_ALPHA
        direct = Sketch.of_frame(decoded.frame) if is_plain else None
        return direct or Sketch.of_grey(self.render(decoded, rendering, _FOR_SKETCHES))

    def transparent(self, decoded: Decoded) -> Array | None:
        """The frame as (H, W, 4) uint8 at its own size, or None if it is opaque."""
        with _reporting_failure(decoded.frame):
            alpha = self._alpha(decoded)
            return None if alpha.min() == 255 else np.dstack([self._rgb(decoded.frame), alpha])

    def _compose(self, decoded: Decoded, rendering: Rendering) -> Array:
        image = self._rgb(decoded.frame, ignores_matrix=rendering.ignores_matrix)
        if rendering.view is not View.WITHOUT_ALPHA:
            image = flatten(np.dstack([image, self._alpha(decoded)]), rendering.view)
        if (crop := rendering.crop) and crop.kept_share(*_size(decoded.frame)):
            image = image[crop.top : -crop.bottom or None, crop.left : -crop.right or None]
        return np.ascontiguousarray(image)

    def _rgb(self, frame: av.VideoFrame, *, ignores_matrix: bool = False) -> Array:
        converter = self.converters["rgb", ignores_matrix]
        return converter.rgb(frame, _size(frame), ignores_matrix=ignores_matrix)

    def _alpha(self, decoded: Decoded) -> Array:
        converter, size = self.converters["alpha"], _size(decoded.frame)
        if decoded.alpha is not None:
            return converter.convert(decoded.alpha, size, "gray")
        return converter.convert(decoded.frame, size, "rgba")[..., 3]


def _size(frame: av.VideoFrame) -> tuple[int, int]:
    return frame.width, frame.height


@contextmanager
def _reporting_failure(frame: av.VideoFrame) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise MediaError(
            f"its {frame.width}x{frame.height} frames in the pixel format {frame.format.name} "
            f"cannot be scaled ({error.strerror}). Encode it again as H.264."
        ) from error


def _upright(image: Array, frame: av.VideoFrame) -> Array:
    """Apply the display matrix, which may mirror as well as turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    if abs(b) > abs(a):  # (x, y) is shown at (a x + c y, b x + d y)
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
