"""Converting a frame to 8-bit RGB or grey, whatever its colour tags say."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from vidmod_core import Array
from vidmod_plugins.pyav.hdr import HLG, PQ, to_light, tone_map

# Matrices and primaries have the numbers of ITU-T H.273.
_FFMPEG_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # its scaler refuses all others
_BT2020_CONSTANT_LUMINANCE = 10
_ICTCP = 14
_BT2020_PRIMARIES = 9

_FROM_YCGCO = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)
_FROM_YCGCO_R = _FROM_YCGCO * np.array([1, 0.5, 0.5], np.float32)
# The two reversible forms are stored with two bits or one bit to spare.
_YCGCO_TO_RGB = {8: _FROM_YCGCO, 16: 4 * _FROM_YCGCO_R, 17: 2 * _FROM_YCGCO_R}

# Table 7 of ITU-R BT.2100, in 4096ths.
_RGB_TO_LMS = [[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]
_LMS_TO_ICTCP = {
    PQ: [[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]],
    HLG: [[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]],
}


def has_disputed_matrix(frame: av.VideoFrame) -> bool:
    """Whether some players follow the frame's matrix, while others take it for ordinary YCbCr."""
    if frame.colorspace not in _YCGCO_TO_RGB and frame.colorspace != _ICTCP:
        return False
    return not frame.format.is_rgb and len(frame.format.components) >= 3


class Converter:
    """Setting FFmpeg's scaler up takes time, so use one of these for each kind of output."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()

    def rgb(
        self, frame: av.VideoFrame, size: tuple[int, int], *, ignores_matrix: bool = False
    ) -> Array:
        transfer, primaries = frame.color_trc, frame.color_primaries
        is_hdr = transfer in (PQ, HLG)
        if ignores_matrix or not has_disputed_matrix(frame):
            if not is_hdr:
                return self.convert(frame, size, "rgb24")
            signal = self.convert(frame, size, "rgb48le")
        elif frame.colorspace == _ICTCP:
            return _from_ictcp(self._components(frame, size), transfer)
        else:
            rgb = self._components(frame, size) @ _YCGCO_TO_RGB[frame.colorspace].T
            if not is_hdr:
                return _quantise(rgb, np.uint8)
            signal = _quantise(rgb, np.uint16)
        return tone_map(to_light(signal, transfer), transfer, primaries)

    def convert(
        self, frame: av.VideoFrame, size: tuple[int, int], format: str, **options: Any
    ) -> Array:
        """Scale to a pixel format. A matrix that FFmpeg refuses is taken for a common one."""
        if frame.colorspace not in _FFMPEG_MATRICES:
            is_wide = frame.color_primaries == _BT2020_PRIMARIES
            is_wide |= frame.colorspace == _BT2020_CONSTANT_LUMINANCE
            common = Colorspace.BT2020 if is_wide else Colorspace.ITU709
            options |= {"src_colorspace": common, "dst_colorspace": common}
        return self.reformatter.reformat(
            frame, *size, format, interpolation="AREA", threads=1, **options
        ).to_ndarray()

    def _components(self, frame: av.VideoFrame, size: tuple[int, int]) -> Array:
        """(H, W, 3) float32: the first component from 0 to 1, and the others around 0."""
        levels = self.convert(frame, size, "yuv444p16le", dst_color_range=ColorRange.JPEG)
        return np.asarray(levels / np.float32(65535) - np.array([0, 0.5, 0.5], np.float32))


def _from_ictcp(components: Array, transfer: int) -> Array:
    to_lms = _inverse(_LMS_TO_ICTCP.get(transfer, _LMS_TO_ICTCP[PQ]))
    lms, to_rgb = components @ to_lms.T, _inverse(_RGB_TO_LMS)
    if transfer not in (PQ, HLG):  # which the standard does not provide for
        return _quantise(lms @ to_rgb.T, np.uint8)
    light = to_light(_quantise(lms, np.uint16), transfer) @ to_rgb.T
    return tone_map(light, transfer, _BT2020_PRIMARIES)


def _inverse(matrix: list[list[int]]) -> Array:
    return np.linalg.inv(np.array(matrix) / 4096).astype(np.float32)


def _quantise(values: Array, kind: type[np.unsignedinteger[Any]]) -> Array:
    return np.asarray((values.clip(0, 1) * np.iinfo(kind).max + 0.5).astype(kind))
