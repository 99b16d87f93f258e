"""Reading JPEG XL with libjxl, the copy that the pylibjxl package brings.

That package's own function decodes all frames at once, and gives neither their times nor the
picture's size beforehand. So libjxl's stable C interface (jxl/decode.h) is called directly.
"""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_float, c_size_t, c_uint32, c_void_p
from functools import cache
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.reels import BROWSER_SECONDS, PAGE_SECONDS, Frame, check_size

_SIGNATURES = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"  # bare, and in boxes
_SUCCESS, _NEED_BUFFER = 0, 5
_BASIC_INFO, _COLOUR, _FRAME, _FULL_IMAGE = 0x40, 0x100, 0x400, 0x1000
_UINT8 = 2
_NEXT_PAGE = 0xFFFFFFFF  # as a frame's duration
_SDR_NITS = 255.0


def _words(names: str) -> list[tuple[str, type]]:
    """Fields of four bytes each, and ample room for the rest of the structure."""
    return [*((name, c_uint32) for name in names.split()), ("rest", c_uint32 * 128)]


class _BasicInfo(ctypes.Structure):
    _fields_ = _words(
        "have_container xsize ysize bits_per_sample exponent_bits_per_sample intensity_target "
        "min_nits relative_to_max_display linear_below uses_original_profile have_preview "
        "have_animation orientation num_color_channels num_extra_channels alpha_bits "
        "alpha_exponent_bits alpha_premultiplied preview_xsize preview_ysize "
        "tps_numerator tps_denominator"
    )


class _FrameHeader(ctypes.Structure):
    _fields_ = _words("duration timecode name_length is_last")


class _PixelFormat(ctypes.Structure):
    _fields_ = (
        ("num_channels", c_uint32),
        ("data_type", c_uint32),
        ("endianness", c_uint32),
        ("align", c_size_t),
    )


def is_jpeg_xl(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(12).startswith(_SIGNATURES)


def jpeg_xl_frames(data: bytes, options: PyAVOptions) -> Iterator[Frame]:
    library = _library()
    decoder = c_void_p(library.JxlDecoderCreate(None))
    try:
        library.JxlDecoderSubscribeEvents(decoder, _BASIC_INFO | _COLOUR | _FRAME | _FULL_IMAGE)
        library.JxlDecoderSetUnpremultiplyAlpha(decoder, 1)
        library.JxlDecoderSetDesiredIntensityTarget(decoder, c_float(_SDR_NITS))
        library.JxlDecoderSetInput(decoder, data, c_size_t(len(data)))
        library.JxlDecoderCloseInput(decoder)
        yield from _frames(library, decoder, options)
    finally:
        library.JxlDecoderDestroy(decoder)


def _frames(library: ctypes.CDLL, decoder: c_void_p, options: PyAVOptions) -> Iterator[Frame]:
    info, header, count = _BasicInfo(), _FrameHeader(), 0
    while (event := library.JxlDecoderProcessInput(decoder)) != _SUCCESS:
        failed = False
        if event == _BASIC_INFO:
            failed = library.JxlDecoderGetBasicInfo(decoder, byref(info))
            check_size((info.xsize, info.ysize), options)
        elif event == _COLOUR:
            if not info.uses_original_profile:  # it may otherwise come in linear light
                srgb = (ctypes.c_double * 64)()
                library.JxlColorEncodingSetToSRGB(srgb, info.num_color_channels == 1)
                failed = library.JxlDecoderSetPreferredColorProfile(decoder, srgb)
        elif event == _FRAME:
            failed = library.JxlDecoderGetFrameHeader(decoder, byref(header))
        elif event == _NEED_BUFFER:
            pixels = np.zeros((info.ysize, info.xsize, 4 if info.alpha_bits else 3), np.uint8)
            layout = _PixelFormat(pixels.shape[2], _UINT8)
            failed = library.JxlDecoderSetImageOutBuffer(
                decoder, byref(layout), c_void_p(pixels.ctypes.data), c_size_t(pixels.nbytes)
            )
        elif event == _FULL_IMAGE:
            is_still = header.is_last and not count
            yield Frame(Image.fromarray(pixels), 0.0 if is_still else _seconds(header, info))
            count += 1
        else:
            failed = True
        if failed:
            raise ValueError("libjxl cannot decode it")


def _seconds(header: _FrameHeader, info: _BasicInfo) -> float:
    if header.duration == _NEXT_PAGE or not info.tps_numerator:
        return PAGE_SECONDS
    return float(header.duration * info.tps_denominator / info.tps_numerator) or BROWSER_SECONDS


@cache
def _library() -> ctypes.CDLL:
    """Names that are sought in a module are also sought in the libraries that it links to."""
    try:
        library = ctypes.CDLL(import_module("pylibjxl._pylibjxl").__file__)
        library.JxlDecoderCreate.restype = c_void_p
    except (ImportError, OSError, AttributeError) as error:
        raise MediaError(
            f"JPEG XL cannot be read on this system, since libjxl did not load ({error}). "
            "Reinstall pylibjxl, or convert the picture to PNG."
        ) from error
    return library
