"""The network of `model.py` in ONNX Runtime, so that describing a video needs no torch."""

from collections.abc import Mapping, Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.onnx.graph import Graph, Value
from vidmod_plugins.kit.pictures import squash

PIXEL_MEAN = (123.675, 116.28, 103.53)  # ImageNet's, for RGB bytes
PIXEL_SPREAD = (58.395, 57.12, 57.375)
POOLING_FLOOR = 1e-4  # It keeps the cube root's gradient finite for a channel that is all zeros.
_BATCH_SIZE = 8


class Network:
    """RGB pictures of any size -> (N, dimension) unit vectors, in float32.

    The tensor `layout` has a row for each convolution: its stride, its groups, whether a ReLU
    follows, and how many layers back the result lies that is then added (0 for none).
    """

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self.side = int(tensors["side"][0])
        graph = Graph(np.uint8)
        pooled = _generalised_mean(graph, _feature_map(graph, tensors))
        projected = graph.op("Gemm", pooled, *_parameters(tensors, "projection"), transB=1)
        self._run = graph.compiled(graph.op("LpNormalization", projected))

    def __call__(self, images: Sequence[Array] | Array) -> Array:
        batches = (images[n : n + _BATCH_SIZE] for n in range(0, len(images), _BATCH_SIZE))
        return np.vstack([self._run(squares(batch, self.side)) for batch in batches])


def squares(images: Sequence[Array] | Array, side: int) -> Array:
    """(N, side, side, 3) bytes. Pictures are squashed, because a crop would hide some of them."""
    return np.stack([squash(image, side) for image in images])


def _parameters(tensors: Mapping[str, Array], name: str) -> tuple[Array, Array]:
    return tensors[f"{name}.weight"].astype(np.float32), tensors[f"{name}.bias"].astype(np.float32)


def _feature_map(graph: Graph, tensors: Mapping[str, Array]) -> Value:
    mean, spread = (np.array(v, np.float32).reshape(3, 1, 1) for v in (PIXEL_MEAN, PIXEL_SPREAD))
    planes = graph.op("Transpose", graph.input, perm=[0, 3, 1, 2])
    centred = graph.op("Sub", graph.op("CastLike", planes, mean), mean)
    results = [graph.op("Mul", centred, 1 / spread)]
    for number, (stride, groups, has_relu, skipped) in enumerate(tensors["layout"].tolist()):
        weight, bias = _parameters(tensors, f"layers.{number}")
        shape = {"strides": [stride] * 2, "group": groups, "pads": [weight.shape[-1] // 2] * 4}
        maps = graph.op("Conv", results[-1], weight, bias, **shape)
        if has_relu:
            maps = graph.op("Relu", maps)
        if skipped:
            maps = graph.op("Add", maps, results[-skipped])
        results.append(maps)
    return results[-1]


def _generalised_mean(graph: Graph, maps: Value) -> Value:
    cubes = graph.op("Mul", graph.op("Mul", maps, maps), maps)
    means = graph.op("Flatten", graph.op("GlobalAveragePool", cubes))
    return graph.op("Pow", graph.op("Add", means, np.float32(POOLING_FLOOR)), np.float32(1 / 3))
