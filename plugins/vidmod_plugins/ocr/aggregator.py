"""Reading a video's frames in turn, each only where it differs from what was read before."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from vidmod_core import Array, Detections, Frames, Inputs, Outputs, Region, overlap
from vidmod_plugins.kit.lines import Line, detections_of, region_around
from vidmod_plugins.ocr import OcrOptions
from vidmod_plugins.ocr.changes import Area, Strokes, bands_of, differences, edges_of
from vidmod_plugins.ocr.networks import Networks

_LEGIBLE_FROM = 0.6
_SAME_PLACE_FROM = 0.5  # intersection over union
_GROWN_FROM = 0.4  # heights of a line, by which one that has gained a letter is longer
# What moves behind a line could hide a change in it, so such a line is read again this often.
_TRUSTED_SECONDS = 4.0


class OcrAggregator:
    def __init__(self, options: OcrOptions) -> None:
        self._networks, self._size = Networks(), options.size

    def can_read(self, text: str) -> bool:
        """Whether it knows every letter of a text, accents aside."""
        letters = filter(str.isalpha, unicodedata.normalize("NFKD", text))
        return set(letters) <= set(self._networks.alphabet)

    def begin(self) -> "_Aggregation":
        return _Aggregation(self._networks, self._size)


class _Aggregation:
    def __init__(self, networks: Networks, size: int) -> None:
        # Frames of several regions, as `regions` gives them, are followed apart.
        self._screens: dict[bytes, _Screen] = defaultdict(lambda: _Screen(networks, size))

    def push(self, inputs: Inputs) -> Outputs:
        frames: Frames = inputs[0]
        regions = [region.tobytes() for region in frames.regions]
        each = zip(regions, frames.images, frames.starts, strict=True)
        lines = [self._screens[region].read(image, seconds) for region, image, seconds in each]
        for region in self._screens.keys() - regions:
            del self._screens[region]
        return {"texts": detections_of(frames, lines)}

    def finish(self) -> Outputs:
        return {"texts": Detections.of([], [], [])}


@dataclass(frozen=True, eq=False)
class _Known:
    """A line that was read. One that is illegible is kept too, so that it is not tried again."""

    line: Line
    corners: Array
    strokes: Strokes
    seconds: float

    def is_in(self, image: Array, seconds: float) -> bool:
        is_due = seconds - self.seconds >= _TRUSTED_SECONDS
        if is_due and differences(image[self.strokes.area], self.strokes.pixels).any():
            return False
        return self.strokes.are_in(image)


class _Screen:
    def __init__(self, networks: Networks, size: int) -> None:
        self._networks, self._size = networks, size
        self._seen = np.zeros((0, 0), np.uint8)  # each pixel as it was when it was last searched
        self._known: list[_Known] = []

    def read(self, image: Array, seconds: float) -> list[Line]:
        edges = edges_of(image)
        if image.shape != self._seen.shape:
            self._seen, self._known, fresh = image.copy(), [], edges.copy()
        else:
            fresh = edges & differences(image, self._seen)
        before, self._known = self._known, [k for k in self._known if k.is_in(image, seconds)]
        for area in (known.strokes.area for known in before if known not in self._known):
            fresh[area], self._seen[area] = edges[area], image[area]
        for band in self._bands(fresh):
            self._seen[band] = image[band]
            scale = min(1.0, self._size / max(image.shape))
            for within in self._networks.find(image[band], scale):
                corners = np.add(within, (band[1].start, band[0].start))
                if not any(_is_within(corners, known.corners) for known in self._known):
                    self._learn(image, edges, corners, seconds, before)
        return [known.line for known in self._known if known.line.score >= _LEGIBLE_FROM]

    def _bands(self, fresh: Array) -> list[Area]:
        """Where to search. A known line beside new edges may have grown, so it is seen whole."""
        bands = bands_of(fresh)
        touched = [
            k.strokes.area for k in self._known if any(_meet(k.strokes.area, b) for b in bands)
        ]
        for area in touched:
            fresh[area] = True
        return bands_of(fresh) if touched else bands

    def _learn(
        self, image: Array, edges: Array, corners: Array, seconds: float, before: list[_Known]
    ) -> None:
        text, score = self._networks.read(image, corners)
        region, strokes = region_around(corners, image), Strokes.of(image, edges, corners)
        for old in before:
            if old.line.text == text and _is_same_place(old.line.region, region):
                strokes = old.strokes.kept_in(image) or strokes
        self._known = [known for known in self._known if not _is_within(known.corners, corners)]
        self._known.append(_Known(Line(text, region, score), corners, strokes, seconds))


def _is_same_place(one: Region, other: Region) -> bool:
    return overlap(one, other) >= _SAME_PLACE_FROM


def _is_within(inner: Array, outer: Array) -> bool:
    """Whether one line's corners lie in another's, give or take a part of its height."""
    sides = outer[[1, 3]] - outer[0]
    lengths = np.linalg.norm(sides, axis=1)
    places, slack = (inner - outer[0]) @ sides.T / lengths, _GROWN_FROM * lengths[1]
    return bool(((places >= -slack) & (places <= lengths + slack)).all())


def _meet(one: Area, other: Area) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(one, other, strict=True))
