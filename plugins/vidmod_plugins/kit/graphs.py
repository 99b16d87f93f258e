"""Building an ONNX graph from arrays, and running it in ONNX Runtime.

The few messages that a graph needs are written here, with the field numbers of `onnx.proto`:
importing the `onnx` package takes longer than building and loading a whole network.
"""

import os
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from vidmod_core import Array
from vidmod_plugins.kit.hardware import thread_count

_IR_VERSION = 10
_OPSETS = {"": 23, "com.microsoft": 1}
_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_INTEGER_ATTRIBUTE = 2

Value = str
"""The name of a tensor that the graph computes."""

_Pieces = list[bytes]  # joined only at the end, so that weights are not copied at every level


class Graph:
    """A function from one array to one array of float32."""

    input: Value = "input"

    def __init__(self, input_type: DTypeLike) -> None:
        self._fields = _field(2, "graph") + _field(11, _declared(self.input, input_type))

    def op(self, operator: str, *inputs: Value | Array | np.generic, **attributes: int) -> Value:
        """Apply an operator such as "Add" or "com.microsoft.QuickGelu". Arrays are constants."""
        return self.op_many(operator, 1, *inputs, **attributes)[0]

    def op_many(
        self, operator: str, outputs: int, *inputs: Value | Array | np.generic, **attributes: int
    ) -> list[Value]:
        domain, _, name = operator.rpartition(".")
        taken = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        given = [f"{name}_{len(self._fields)}_{number}" for number in range(outputs)]
        node = _field(4, name) + _field(7, domain)
        for value in taken:
            node += _field(1, value)
        for value in given:
            node += _field(2, value)
        for key, setting in attributes.items():
            node += _field(5, _field(1, key) + _field(3, setting) + _field(20, _INTEGER_ATTRIBUTE))
        self._fields += _field(1, node)
        return given

    def compiled(self, output: Value) -> Callable[[Array], Array]:
        # Its official builds report usage over the network, unless this is set before they load.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        graph = self._fields + _field(12, _declared(output, np.float32))
        model = _field(1, _IR_VERSION) + _field(7, graph)
        for domain, version in _OPSETS.items():
            model += _field(8, _field(1, domain) + _field(2, version))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        # Work comes in bursts between stretches of decoding, and idle threads would spin.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(b"".join(model), options, ["CPUExecutionProvider"])
        return lambda array: session.run(None, {Graph.input: array})[0]

    def _constant(self, array: Array | np.generic) -> Value:
        name = f"constant_{len(self._fields)}"
        tensor = _field(8, name) + _field(2, _TYPES[array.dtype.name])
        for size in array.shape:
            tensor += _field(1, size)
        self._fields += _field(5, tensor + _field(9, [array.tobytes()]))
        return name


def _declared(name: Value, kind: DTypeLike) -> _Pieces:
    """A ValueInfoProto for a tensor of any shape."""
    return _field(1, name) + _field(2, _field(1, _field(1, _TYPES[np.dtype(kind).name])))


def _field(number: int, content: int | str | _Pieces) -> _Pieces:
    """A protobuf field. Several in a row make a message."""
    if isinstance(content, int):
        return [_varint(number << 3) + _varint(content)]
    pieces = [content.encode()] if isinstance(content, str) else content
    return [_varint(number << 3 | 2) + _varint(sum(map(len, pieces))), *pieces]


def _varint(value: int) -> bytes:
    rest, low = divmod(value % 2**64, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
