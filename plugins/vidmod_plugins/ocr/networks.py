"""PP-OCR's two networks: one finds lines of text, and one reads a line.

They are run straight from RapidOCR's files. Its own classes would enlarge every frame, read all of
it, and download other models.
"""

from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from vidmod_core import Array, ModelError
from vidmod_plugins.kit.onnx.sessions import open_session

_STRIDE = 32  # The finder takes sides that are multiples of this.
_INK_FROM, _LINE_FROM = 0.3, 0.5  # the finder's scores of a pixel, and of a line on average
_THINNEST_PIXELS = 2
_GROWTH = 1.6  # The finder marks a shrunken line (Liao et al. 2020, eq. 10).
_LINE_HEIGHT, _WIDEST_LINE = 48, 4800
_SURE_FROM = 0.9
_SPACE_FROM = 0.1  # The reader loses a narrow space far more often than it makes one up.
_TURNED_FROM_ASPECT = 2.0  # A shorter line is mostly a shape that looks like a letter.


class Reading(NamedTuple):
    text: str
    score: float


class Networks:
    def __init__(self) -> None:
        self._finder, self._reader = _session("det"), _session("rec")
        listed = self._reader.get_modelmeta().custom_metadata_map["character"]
        self.alphabet = ["", *listed.splitlines(), " "]

    def find(self, image: Array, scale: float) -> Iterator[Array]:
        """Yield the corners of each line, (4, 2), clockwise from where its longer side begins."""
        small = cv2.resize(image, _scaled(image, scale), interpolation=cv2.INTER_AREA)
        below, right = (-side % _STRIDE for side in small.shape)
        padded = cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_REPLICATE)
        scores = _run(self._finder, padded)[0, : small.shape[0], : small.shape[1]]
        ink = cv2.dilate((scores > _INK_FROM).astype(np.uint8), np.ones((2, 2), np.uint8))
        for outline in cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            centre, (wide, tall), angle = cv2.minAreaRect(outline)
            if min(wide, tall) >= _THINNEST_PIXELS and _mean_within(scores, outline) >= _LINE_FROM:
                grown = _GROWTH * wide * tall / (wide + tall)
                corners = cv2.boxPoints((centre, (wide + grown, tall + grown), angle))
                yield _in_order(corners * np.divide(image.shape, small.shape)[::-1])

    def read(self, image: Array, corners: Array) -> Reading:
        """A line that is hard to read is also tried upside down, and mirrored."""
        line = _straightened(image, corners)
        best = self._read(line)
        if line.shape[1] >= _TURNED_FROM_ASPECT * _LINE_HEIGHT:
            for turned in (line[::-1, ::-1], line[:, ::-1]):
                if best.score < _SURE_FROM:
                    best = max(best, self._read(turned), key=_evidence)
        return best

    def _read(self, line: Array) -> Reading:
        """Take the likeliest character at each step, without repeats and blanks."""
        scores = _run(self._reader, line)
        best = scores.argmax(axis=1)
        best[(best == 0) & (scores[:, -1] >= _SPACE_FROM)] = len(self.alphabet) - 1
        steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))
        text = " ".join("".join(self.alphabet[number] for number in best[steps]).split())
        return Reading(text, min(1.0, float(scores[steps].max(axis=1).mean())) if text else 0.0)


def _session(kind: str) -> Any:
    package = distribution("rapidocr")
    folder = Path(str(package.locate_file("rapidocr/models")))
    if not (files := sorted(folder.glob(f"PP-OCR*_{kind}_*.onnx"))):
        raise ModelError(
            f"rapidocr {package.version} has no PP-OCR networks in {folder}. "
            'Install one that has, with `pip install "rapidocr==3.10.*"`.'
        )
    return open_session(files[-1])


def _run(session: Any, image: Array) -> Array:
    pixels = np.repeat(image[None, None].astype(np.float32) / 127.5 - 1, 3, axis=1)
    return np.asarray(session.run(None, {"x": pixels})[0][0])


def _scaled(image: Array, scale: float) -> tuple[int, int]:
    return max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))


def _mean_within(scores: Array, outline: Array) -> float:
    left, top, wide, tall = cv2.boundingRect(outline)
    mask = cv2.fillPoly(np.zeros((tall, wide), np.uint8), [outline - (left, top)], 1)
    return float(scores[top : top + tall, left : left + wide][mask > 0].mean())


def _in_order(corners: Array) -> Array:
    """Start at the left end of a line, or at the top of one that stands on end."""
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(sides, axis=1)
    is_long = lengths * 1.5 > lengths.max()  # A lone letter may be a little taller than wide.
    heading = (sides @ (1, 0.2)) / lengths
    return np.roll(corners, -int(np.where(is_long, heading, -np.inf).argmax()), axis=0)


def _straightened(image: Array, corners: Array) -> Array:
    wide, tall = (float(np.linalg.norm(corners[end] - corners[0])) for end in (1, 3))
    size = max(1, round(wide)), max(1, round(tall))
    target = np.array([(0, 0), (size[0], 0), (0, size[1])], np.float32)
    matrix = cv2.getAffineTransform(corners[[0, 1, 3]].astype(np.float32), target)
    line = cv2.warpAffine(image, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    width = int(np.clip(round(wide / tall * _LINE_HEIGHT / 16) * 16, _LINE_HEIGHT, _WIDEST_LINE))
    how = cv2.INTER_AREA if tall > _LINE_HEIGHT else cv2.INTER_CUBIC
    return cv2.resize(line, (width, _LINE_HEIGHT), interpolation=how)


def _evidence(reading: Reading) -> float:
    """One letter that is sure must not beat a whole line that is nearly so."""
    return len(reading.text) * reading.score**4
