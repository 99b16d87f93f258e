"""Linear layers whose products run in 8-bit integers.

Weights get a scale for each output channel and activations one for each token, so a picture's
result does not depend on the others in its batch.
"""

from functools import cache

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.onnx.graph import Graph, Value

_LAST_AXIS = np.array([-1], np.int64)
_TINY = np.float32(1e-9)
_GELU_LEAST = -0.17
_GELU_ZERO = 24  # The byte that means 0. A GELU is never far below 0, so most levels are above.


def linear(
    graph: Graph,
    x: Value,
    weight: Array,
    bias: Array,
    *,
    after_gelu: bool = False,
    is_fine: bool = False,
) -> Value:
    """`x @ weight.T + bias`. With `is_fine`, a second product adds what rounding x has lost."""
    zero = _GELU_ZERO if after_gelu else 128
    levels = 255 - zero
    least_peak = np.float32(-_GELU_LEAST * levels / zero) if after_gelu else _TINY
    sizes = x if after_gelu else graph.op("Abs", x)
    peaks = graph.op("Max", graph.op("ReduceMax", sizes, _LAST_AXIS), least_peak)
    unit = graph.op("Mul", x, graph.op("Reciprocal", peaks))
    tokens = graph.op("QuantizeLinear", unit, np.float32(1 / levels), np.uint8(zero))
    steps = _peaks(weight) / 127
    scaled = weight / steps[:, None]
    product = _product(graph, tokens, zero, np.rint(scaled, out=scaled), steps / levels)
    if is_fine:
        kept = graph.op("DequantizeLinear", tokens, np.float32(1 / levels), np.uint8(zero))
        finer = levels * 254
        lost = graph.op(
            "QuantizeLinear", graph.op("Sub", unit, kept), np.float32(1 / finer), np.uint8(128)
        )
        product = graph.op("Add", product, _product(graph, lost, 128, scaled, steps / finer))
    return graph.op("Add", graph.op("Mul", product, peaks), bias)


def pixel_linear(graph: Graph, pixels: Value, weight: Array) -> Value:
    """`(pixels - 128) @ weight.T`, for RGB bytes that lie along the last axis in reading order.

    Each weight's rounding error is carried to the next pixel. Neighbours are alike, so it cancels.
    """
    steps = _peaks(weight) / 126
    running = np.rint((weight / steps[:, None]).reshape(len(weight), -1, 3).cumsum(axis=1))
    rounded = np.diff(running, axis=1, prepend=np.float32(0)).reshape(weight.shape)
    return _product(graph, pixels, 128, rounded, steps)


def _peaks(weight: Array) -> Array:
    return np.asarray(np.maximum(weight.max(axis=1), -weight.min(axis=1)) + _TINY)


def _product(graph: Graph, x: Value, zero: int, weight: Array, steps: Array) -> Value:
    table = cv2.transpose(weight.astype(np.int8))
    if _signed_weights_are_safe():
        return _integer_product(graph, x, zero, table, np.int8(0), steps)
    return _integer_product(graph, x, zero, table.view(np.uint8) ^ 128, np.uint8(128), steps)


def _integer_product(
    graph: Graph, x: Value, zero: int, table: Array, table_zero: np.generic, steps: Array
) -> Value:
    operator = "com.microsoft.MatMulIntegerToFloat"
    return graph.op(operator, x, table, np.float32(1), steps, np.uint8(zero), table_zero)


@cache
def _signed_weights_are_safe() -> bool:
    """An x86 CPU without VNNI adds pairs of such products in 16 bits, which overflow.

    Unsigned weights give the same numbers on any CPU, but more slowly.
    """
    graph, table = Graph(np.uint8), np.full((64, 64), 127, np.int8)
    product = _integer_product(graph, graph.input, 0, table, np.int8(0), np.ones(64, np.float32))
    return bool((graph.compiled(product)(np.full((64, 64), 255, np.uint8)) == 64 * 255 * 127).all())
