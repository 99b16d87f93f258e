"""The image tower of OpenAI's ViT-B models in ONNX Runtime, built straight from their weights."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from vidmod_core import Array
from vidmod_plugins.clip import PORTED, ClipOptions
from vidmod_plugins.clip.onnx_layers import Layers, Linear, float_linear
from vidmod_plugins.kit.lazy import once
from vidmod_plugins.kit.onnx import int8
from vidmod_plugins.kit.onnx.graph import Graph
from vidmod_plugins.kit.onnx.providers import Provider
from vidmod_plugins.kit.pictures import squash

Rounding = Literal["coarse", "fine", "none"]
"""Products run in 8-bit integers once, or twice for less error, or else in float32."""

_LINEARS: dict[Rounding, Linear] = {
    "coarse": int8.linear,
    "fine": partial(int8.linear, is_fine=True),
    "none": float_linear,
}
_SIDE = 224
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32) * 255
_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32) * 255
_CPU_BATCH_TOKENS = 400  # few enough for a block's activations to stay in the CPU's cache
_GPU_BATCH_TOKENS = 12_800


class OnnxImageTower:
    """Each half is built when it is first needed. It runs on the CPU unless given providers."""

    depth = 12

    def __init__(
        self,
        options: ClipOptions,
        checkpoint: Any,
        rounding: Rounding,
        providers: Sequence[Provider] = (),
    ) -> None:
        self.rounding, self.providers, self._checkpoint = rounding, providers, checkpoint
        self.token_blocks = options.token_blocks
        self.patch = PORTED[options.model, options.pretrained]
        self.across = _SIDE // self.patch
        batch_tokens = _GPU_BATCH_TOKENS if providers else _CPU_BATCH_TOKENS
        self.batch_size = options.batch_size or batch_tokens // self.across**2
        self._early, self._late = once(self._build_early), once(self._build_late)

    def early(self, images: Sequence[Array] | Array) -> Iterator[Array]:
        for first in range(0, len(images), self.batch_size):
            squares = np.stack([squash(i, _SIDE) for i in images[first : first + self.batch_size]])
            grid = squares.reshape(-1, self.across, self.patch, self.across, self.patch * 3)
            yield self._early()(grid.swapaxes(2, 3).reshape(len(grid), self.across**2, -1))

    def tokens(self, states: Array) -> Array:
        return states[:, 1:].astype(np.float16)

    def vectors(self, states: Array) -> Array:
        return self._late()(states)

    def _build_early(self) -> Callable[[Array], Array]:
        graph = Graph(np.uint8)
        layers = self._layers(graph)
        # Standardising is folded into the weights, so that pixels go in exactly as they are.
        weight = np.ascontiguousarray(layers.weight("conv1.weight").transpose(0, 2, 3, 1)) / _STD
        offsets = layers.weight("positional_embedding").copy()
        offsets[0] += layers.weight("class_embedding")
        offsets[1:] += (weight @ (128 - _MEAN)).sum(axis=(1, 2))
        weight = weight.reshape(len(weight), -1)
        if self.rounding == "none":
            centred = graph.op("DequantizeLinear", graph.input, np.float32(1), np.uint8(128))
            x = graph.op("MatMul", centred, weight.T)
        else:
            x = int8.pixel_linear(graph, graph.input, weight)
        x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0], np.int64))  # for the class token
        x = layers.normalised(graph.op("Add", x, offsets), "ln_pre")
        for block in range(self.token_blocks):
            x = layers.mlp(layers.attention(x, block), block)
        return graph.compiled(x, self.providers)

    def _build_late(self) -> Callable[[Array], Array]:
        graph = Graph(np.float32)
        layers, x = self._layers(graph), graph.input
        for block in range(self.token_blocks, self.depth):
            x = layers.attention(x, block)
            if block == self.depth - 1:  # From here on, only the class token matters.
                x = graph.op("Gather", x, np.zeros(1, np.int64), axis=1)
            x = layers.mlp(x, block)
        x = layers.normalised(graph.op("Gather", x, np.int64(0), axis=1), "ln_post")
        return graph.compiled(graph.op("MatMul", x, layers.weight("proj")), self.providers)

    def _layers(self, graph: Graph) -> Layers:
        return Layers(graph, self._checkpoint, "visual.", _LINEARS[self.rounding])
