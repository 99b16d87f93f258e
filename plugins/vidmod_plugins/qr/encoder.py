"""Finding the codes in each frame, and making text of what they hold."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import cv2
import numpy as np
from zxingcpp import Barcode, BarcodeFormat, BarcodeFormats, ContentType, TextMode, read_barcodes

from vidmod_core import Array, Detections, Inputs, Options, overlap
from vidmod_plugins.kit.lines import Line, detections_of, region_around
from vidmod_plugins.kit.pictures import originals

_QR = BarcodeFormats([BarcodeFormat.QRCode])
_SQUARE = BarcodeFormats([BarcodeFormat.QRCode, BarcodeFormat.DataMatrix, BarcodeFormat.AztecCode])
_SAME_PLACE_FROM = 0.3  # intersection over union
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class QrEncoder:
    def __init__(self, options: Options) -> None:
        pass

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Detections]:
        frames = inputs[0]
        firsts = originals(frames).tolist()
        read = {row: _codes_in(frames.images[row]) for row in set(firsts)}
        return {"texts": detections_of(frames, [read[row] for row in firsts])}


def _codes_in(image: Array) -> list[Line]:
    """ZXing needs two pixels for each module of a code. In an enlarged frame, 1.3 will do.

    The enlarged frame's reading of a code comes first, since the other may be wrong at that size.
    """
    enlarged = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    small = list(_read(enlarged, _QR, shrinks=False))
    return small + [
        code
        for code in _read(np.ascontiguousarray(image), _SQUARE, shrinks=True)
        if all(overlap(code.region, other.region) < _SAME_PLACE_FROM for other in small)
    ]


def _read(image: Array, formats: BarcodeFormats, *, shrinks: bool) -> Iterator[Line]:
    # Only Data Matrix needs `try_rotate` to be found on its side, and it would add half the time.
    for code in read_barcodes(
        image, formats, try_rotate=False, try_downscale=shrinks, text_mode=TextMode.Plain
    ):
        at = code.position
        corners = [(p.x, p.y) for p in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        yield Line(_CONTROLS.sub(" ", _text_of(code)), region_around(np.array(corners), image))


def _text_of(code: Barcode) -> str:
    """ZXing gives bytes that it takes for binary as Latin-1, though phones would try Unicode."""
    if code.content_type != ContentType.Text:
        is_wide = code.bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with suppress(UnicodeDecodeError):
            return code.bytes.decode("utf-16" if is_wide else "utf-8")
    return code.text
