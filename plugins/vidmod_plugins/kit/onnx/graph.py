"""Building an ONNX graph from arrays, and running it in ONNX Runtime."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vidmod_core import Array
from vidmod_plugins.kit.onnx import messages
from vidmod_plugins.kit.onnx.providers import Provider
from vidmod_plugins.kit.onnx.sessions import open_session

_OPSETS = {"": 23, "com.microsoft": 1}

Value = str
"""The name of a tensor that the graph computes."""


class Graph:
    """A function from one array to one array of float32."""

    input: Value = "input"

    def __init__(self, input_type: DTypeLike) -> None:
        self._input_type = input_type
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def op(self, operator: str, *inputs: Value | Array | np.generic, **attributes: Any) -> Value:
        """Apply an operator such as "Add" or "com.microsoft.QuickGelu". Arrays are constants."""
        return self.op_many(operator, 1, *inputs, **attributes)[0]

    def op_many(
        self, operator: str, outputs: int, *inputs: Value | Array | np.generic, **attributes: Any
    ) -> list[Value]:
        taken = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        given = [f"{operator}_{len(self._nodes)}_{number}" for number in range(outputs)]
        self._nodes.append(messages.node(operator, taken, given, attributes))
        return given

    def model(self, output: Value) -> bytes:
        """The content of an ONNX file."""
        ends = (
            messages.declared(self.input, self._input_type),
            messages.declared(output, np.float32),
        )
        return messages.model(self._nodes, self._constants, *ends, _OPSETS)

    def compiled(
        self, output: Value, providers: Sequence[Provider] = ()
    ) -> Callable[[Array], Array]:
        """Return a function that any thread may call. The CPU runs what `providers` do not."""
        session = open_session(self.model(output), providers)
        return lambda array: session.run(None, {Graph.input: array})[0]

    def _constant(self, array: Array | np.generic) -> Value:
        name = f"constant_{len(self._constants)}"
        self._constants.append(messages.constant(name, np.asarray(array)))
        return name
