"""Building an ONNX graph from arrays, and running it in ONNX Runtime."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ValueInfoProto, helper, numpy_helper

from vidmod_core import Array
from vidmod_plugins.kit.environment import switched_on
from vidmod_plugins.kit.onnx.providers import NO_TELEMETRY, Provider, thread_count

_CPU = "CPUExecutionProvider"
_IR_VERSION = 10
_OPSETS = {"": 23, "com.microsoft": 1}

Value = str
"""The name of a tensor that the graph computes."""


class Graph:
    """A function from one array to one array of float32."""

    input: Value = "input"

    def __init__(self, input_type: DTypeLike) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "graph", [_declared(self.input, input_type)], []),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        )
        self._graph = self._model.graph

    def op(self, operator: str, *inputs: Value | Array | np.generic, **attributes: Any) -> Value:
        """Apply an operator such as "Add" or "com.microsoft.QuickGelu". Arrays are constants."""
        return self.op_many(operator, 1, *inputs, **attributes)[0]

    def op_many(
        self, operator: str, outputs: int, *inputs: Value | Array | np.generic, **attributes: Any
    ) -> list[Value]:
        domain, _, name = operator.rpartition(".")
        taken = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        given = [f"{name}_{len(self._graph.node)}_{number}" for number in range(outputs)]
        self._graph.node.append(helper.make_node(name, taken, given, domain=domain, **attributes))
        return given

    def compiled(
        self, output: Value, providers: Sequence[Provider] = ()
    ) -> Callable[[Array], Array]:
        """Return a function that any thread may call. The CPU runs what `providers` do not."""
        self._graph.output.append(_declared(output, np.float32))
        with switched_on(NO_TELEMETRY):
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = thread_count()
            # Work comes in bursts between stretches of decoding, and idle threads would spin.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            model = self._model.SerializeToString()
            session = onnxruntime.InferenceSession(model, options, [*providers, _CPU])
        return lambda array: session.run(None, {Graph.input: array})[0]

    def _constant(self, array: Array | np.generic) -> Value:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name


def _declared(name: Value, kind: DTypeLike) -> ValueInfoProto:
    """A tensor of any shape."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), None
    )
