"""The image tower of OpenAI's ViT-B models in ONNX Runtime, built straight from their weights."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from safetensors import safe_open

from vidmod_core import Array
from vidmod_plugins.clip import INT8_PATCH_SIDES, WEIGHTS_FILE, ClipOptions
from vidmod_plugins.kit.models import loading, model_file
from vidmod_plugins.kit.onnx.graph import Graph, Value
from vidmod_plugins.kit.onnx.int8 import linear, pixel_linear
from vidmod_plugins.kit.pictures import squash

_SIDE, _HEADS = 224, 12
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32) * 255
_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32) * 255
_BATCH_TOKENS = 400  # few enough for a block's activations to stay in the CPU's cache


class Int8Tower:
    """Each half is built when it is first needed."""

    depth = 12

    def __init__(self, options: ClipOptions, *, is_fine: bool) -> None:
        self._linear = partial(linear, is_fine=is_fine)
        self.token_blocks = options.token_blocks
        self.patch = INT8_PATCH_SIDES[options.model, options.pretrained]
        self.across = _SIDE // self.patch
        self.batch_size = options.batch_size or _BATCH_TOKENS // self.across**2
        name = options.hub_name()
        with loading(name):
            self._file = safe_open(model_file(name, WEIGHTS_FILE), "numpy")

    def early(self, images: Sequence[Array] | Array) -> Iterator[Array]:
        for first in range(0, len(images), self.batch_size):
            squares = np.stack([squash(i, _SIDE) for i in images[first : first + self.batch_size]])
            grid = squares.reshape(-1, self.across, self.patch, self.across, self.patch * 3)
            yield self._early(grid.swapaxes(2, 3).reshape(len(grid), self.across**2, -1))

    def tokens(self, states: Array) -> Array:
        return states[:, 1:].astype(np.float16)

    def vectors(self, states: Array) -> Array:
        return self._late(states)

    @cached_property
    def _early(self) -> Callable[[Array], Array]:
        graph = Graph(np.uint8)
        # The weights take over the standardising, so that pixels go in exactly as they are.
        weight = np.ascontiguousarray(self._weight("conv1.weight").transpose(0, 2, 3, 1)) / _STD
        offsets = self._weight("positional_embedding").copy()
        offsets[0] += self._weight("class_embedding")
        offsets[1:] += (weight @ (128 - _MEAN)).sum(axis=(1, 2))
        x = pixel_linear(graph, graph.input, weight.reshape(len(weight), -1))
        x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0], np.int64))  # for the class token
        x = self._normalised(graph, graph.op("Add", x, offsets), "ln_pre")
        for number in range(self.token_blocks):
            x = self._mlp(graph, self._attention(graph, x, number), number)
        return graph.compiled(x)

    @cached_property
    def _late(self) -> Callable[[Array], Array]:
        graph = Graph(np.float32)
        x = graph.input
        for number in range(self.token_blocks, self.depth):
            x = self._attention(graph, x, number)
            if number == self.depth - 1:  # from here on, only the class token matters
                x = graph.op("Gather", x, np.zeros(1, np.int64), axis=1)
            x = self._mlp(graph, x, number)
        x = self._normalised(graph, graph.op("Gather", x, np.int64(0), axis=1), "ln_post")
        return graph.compiled(graph.op("MatMul", x, self._weight("proj")))

    def _attention(self, graph: Graph, x: Value, block: int) -> Value:
        name = f"transformer.resblocks.{block}"
        y = self._normalised(graph, x, f"{name}.ln_1")
        y = self._linear(graph, y, *self._layer(f"{name}.attn.in_proj_"))
        parts = graph.op_many("Split", 3, y, axis=-1, num_outputs=3)
        y = graph.op("Attention", *parts, q_num_heads=_HEADS, kv_num_heads=_HEADS)
        return graph.op("Add", x, self._linear(graph, y, *self._layer(f"{name}.attn.out_proj.")))

    def _mlp(self, graph: Graph, x: Value, block: int) -> Value:
        name = f"transformer.resblocks.{block}"
        y = self._normalised(graph, x, f"{name}.ln_2")
        y = self._linear(graph, y, *self._layer(f"{name}.mlp.c_fc."))
        y = graph.op("com.microsoft.QuickGelu", y)
        y = self._linear(graph, y, *self._layer(f"{name}.mlp.c_proj."), after_gelu=True)
        return graph.op("Add", x, y)

    def _normalised(self, graph: Graph, x: Value, name: str) -> Value:
        return graph.op("LayerNormalization", x, *self._layer(f"{name}."))

    def _layer(self, prefix: str) -> tuple[Array, Array]:
        return self._weight(f"{prefix}weight"), self._weight(f"{prefix}bias")

    def _weight(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(f"visual.{name}"), np.float32)
