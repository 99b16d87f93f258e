"""The layers that both towers of OpenAI's CLIP are made of, as ONNX operators.

They use QuickGELU, as OpenAI's models do. Only the models in `PORTED` are built from them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.onnx.graph import Graph, Value

_HEAD_WIDTH = 64

Linear = Callable[..., Value]
"""`float_linear`, or a function with the same arguments that rounds to 8-bit integers."""


def float_linear(
    graph: Graph, x: Value, weight: Array, bias: Array, *, after_gelu: bool = False
) -> Value:
    return graph.op("Add", graph.op("MatMul", x, weight.T), bias)


@dataclass(frozen=True)
class Layers:
    """Adds layers to a graph, with the weights whose names start with `prefix`."""

    graph: Graph
    checkpoint: Any  # an open safetensors file
    prefix: str = ""
    linear: Linear = float_linear

    def attention(self, x: Value, block: int, *, is_causal: bool = False) -> Value:
        graph, name = self.graph, f"transformer.resblocks.{block}"
        weight, bias = self._layer(f"{name}.attn.in_proj_")
        heads = weight.shape[1] // _HEAD_WIDTH
        y = self.linear(graph, self.normalised(x, f"{name}.ln_1"), weight, bias)
        parts = graph.op_many("Split", 3, y, axis=-1, num_outputs=3)
        y = graph.op(
            "Attention", *parts, q_num_heads=heads, kv_num_heads=heads, is_causal=is_causal
        )
        return graph.op("Add", x, self.linear(graph, y, *self._layer(f"{name}.attn.out_proj.")))

    def mlp(self, x: Value, block: int) -> Value:
        graph, name = self.graph, f"transformer.resblocks.{block}"
        y = self.linear(
            graph, self.normalised(x, f"{name}.ln_2"), *self._layer(f"{name}.mlp.c_fc.")
        )
        y = graph.op("com.microsoft.QuickGelu", y)
        y = self.linear(graph, y, *self._layer(f"{name}.mlp.c_proj."), after_gelu=True)
        return graph.op("Add", x, y)

    def normalised(self, x: Value, name: str) -> Value:
        return self.graph.op("LayerNormalization", x, *self._layer(f"{name}."))

    def weight(self, name: str) -> Array:
        return np.asarray(self.checkpoint.get_tensor(self.prefix + name), np.float32)

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self.weight(f"{name}weight"), self.weight(f"{name}bias")
