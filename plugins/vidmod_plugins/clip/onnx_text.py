"""The text tower of OpenAI's ViT-B models in ONNX Runtime, in float32 on the CPU."""

from typing import Any

import numpy as np

from vidmod_core import Array
from vidmod_plugins.clip.onnx_layers import Layers
from vidmod_plugins.clip.tokenizer import token_ids
from vidmod_plugins.kit.onnx.graph import Graph

_DEPTH = 12


class OnnxTextTower:
    def __init__(self, checkpoint: Any) -> None:
        graph = Graph(np.float32)
        layers, x = Layers(graph, checkpoint), graph.input
        for block in range(_DEPTH):
            x = layers.mlp(layers.attention(x, block, is_causal=True), block)
        self._states = graph.compiled(layers.normalised(x, "ln_final"))
        self._positions = layers.weight("positional_embedding")
        self._projection = layers.weight("text_projection")
        # The table takes 100 MB, so its rows are read from the file as they are needed.
        self._embeddings = checkpoint.get_slice("token_embedding.weight")

    def __call__(self, text: str) -> tuple[Array, Array]:
        """Return the text's (1, D) vector and its (1, words, width) states."""
        ids = token_ids(text, len(self._positions))
        words = np.concatenate([self._embeddings[number : number + 1] for number in ids])
        states = self._states((words + self._positions[: len(ids)])[None])
        return states[:, -1] @ self._projection, states
