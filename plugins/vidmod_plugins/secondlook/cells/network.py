"""The network of `model.py` in ONNX Runtime, and the preparation of pictures that the two share."""

import hashlib
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.onnx.graph import Graph

SIDE = 128  # Pictures are squashed to this many pixels.
GRID = 16  # Each side then has this many cells.
CELLS, BITS = GRID * GRID, 32
CENTRES = (np.indices((GRID, GRID))[::-1].reshape(2, -1).T + 0.5) / GRID
"""(CELLS, 2): the x and y of each cell, in fractions of the frame."""
APART = (np.abs(CENTRES[:, None] - CENTRES).max(axis=2) * GRID).round().astype(np.int8)
"""(CELLS, CELLS): how many steps, straight or diagonal, lie between two cells."""
LAYERS = [(16, 6, 2), (32, 4, 2), (32, 3, 1), (64, 4, 2), (64, 3, 1), (BITS, 1, 1)]
"""The channels, kernel size and stride of each convolution."""

_SURROUNDINGS = (13, 13)  # Brightness and contrast are measured over this many pixels.
_NOISE = 2.0  # Contrast below this many grey levels is not amplified.
# A cell is blank if it has less contrast than the second of these, in grey levels. In a dark or
# misty picture the limit falls with the contrast, as far as the first.
_TEXTURE_FROM = 0.3, 1.5
_BATCH_SIZE = 8


def prepared(pictures: Sequence[Array] | Array) -> tuple[Array, Array]:
    """Take local brightness and contrast out of (SIDE, SIDE) grey pictures.

    Returns the (N, 1, SIDE, SIDE) input of the network, and (N, CELLS) bool for the cells that
    have texture.
    """
    inputs = np.empty((len(pictures), 1, SIDE, SIDE), np.float32)
    contrasts = np.empty((len(pictures), GRID, GRID), np.float32)
    for number, picture in enumerate(pictures):
        detail = picture - cv2.boxFilter(picture, cv2.CV_32F, _SURROUNDINGS)
        sizes = np.abs(detail)
        np.divide(detail, cv2.blur(sizes, _SURROUNDINGS) + _NOISE, out=inputs[number, 0])
        contrasts[number] = cv2.resize(sizes, (GRID, GRID), interpolation=cv2.INTER_AREA)
    by_cell = contrasts.reshape(-1, CELLS)
    high = np.sort(by_cell)[:, -CELLS // 10, None]
    return inputs, by_cell >= (high / 2).clip(*_TEXTURE_FROM)


class Network:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self.mark = hashlib.sha256(tensors["layers.0.weight"].tobytes()).digest()[: BITS // 8]
        graph = Graph(np.float32)
        maps = graph.input
        for number, (_, kernel, stride) in enumerate(LAYERS):
            names = [f"layers.{number}.weight", f"layers.{number}.bias"]
            parameters = [tensors[name].astype(np.float32) for name in names if name in tensors]
            shape = {"strides": [stride] * 2, "pads": [(kernel - stride) // 2] * 4}
            maps = graph.op("Conv", maps, *parameters, **shape)
            if number == 0:  # This is `abs`, in a form that is fused with the convolution.
                maps = graph.op("LeakyRelu", maps, alpha=-1.0)
            elif number + 1 < len(LAYERS):
                maps = graph.op("Relu", maps)
        by_cell = graph.op("Transpose", maps, perm=[0, 2, 3, 1])
        self._run = graph.compiled(graph.op("LpNormalization", by_cell, p=1))

    def __call__(self, pictures: Sequence[Array] | Array) -> tuple[Array, Array]:
        """Describe (SIDE, SIDE) grey pictures, and say which of their cells have texture.

        The codes are (N, CELLS, BITS) float32. The sizes of a code's numbers add up to 1, so its
        product with its own signs is 1, and with an unrelated code's signs about 0.
        """
        inputs, has_texture = prepared(pictures)
        batches = (inputs[n : n + _BATCH_SIZE] for n in range(0, len(inputs), _BATCH_SIZE))
        return np.vstack([*map(self._run, batches)]).reshape(-1, CELLS, BITS), has_texture
