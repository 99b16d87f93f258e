"""The few messages of ONNX's file format that a graph needs, as Protocol Buffers bytes.

The package `onnx` writes the same bytes, but importing it takes longer than checking a short
video. The field numbers are those of `onnx.proto`, which never change.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vidmod_core import Array

_IR_VERSION = 10
_ELEMENT_TYPES = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5},
    **{"int32": 6, "int64": 7, "bool": 9, "float16": 10, "float64": 11},
}
# For a Python type: the field that holds one such value, and the attribute's type. A list's field
# and type are each higher by a fixed step.
_ATTRIBUTE_KINDS = {float: (2, 1), int: (3, 2), bool: (3, 2), str: (4, 3)}
_LIST_STEP = 5
_VARINT, _BYTES, _FLOAT = 0, 2, 5  # wire types


def model(
    nodes: Sequence[bytes],
    constants: Sequence[bytes],
    input: bytes,
    output: bytes,
    opsets: Mapping[str, int],
) -> bytes:
    graph = _message({1: nodes, 2: ["graph"], 5: constants, 11: [input], 12: [output]})
    versions = [_message({1: [domain], 2: [version]}) for domain, version in opsets.items()]
    return _message({1: [_IR_VERSION], 7: [graph], 8: versions})


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Any]
) -> bytes:
    domain, _, name = operator.rpartition(".")
    listed = [_attribute(*pair) for pair in sorted(attributes.items())]
    return _message({1: inputs, 2: outputs, 4: [name], 5: listed, 7: [domain]})


def constant(name: str, array: Array) -> bytes:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return _message({1: array.shape, 2: [_ELEMENT_TYPES[array.dtype.name]], 8: [name], 9: [data]})


def declared(name: str, kind: DTypeLike) -> bytes:
    """A graph's input or output: a tensor of any shape."""
    tensor = _message({1: [_ELEMENT_TYPES[np.dtype(kind).name]]})
    return _message({1: [name], 2: [_message({1: [tensor]})]})


def _attribute(name: str, value: Any) -> bytes:
    """`value` is a number or a text, or a list of those."""
    values, step = np.ravel(value).tolist(), _LIST_STEP * np.ndim(value)
    field, kind = _ATTRIBUTE_KINDS[type(values[0])]
    return _message({1: [name], field + step: values, 20: [kind + step]})


def _message(fields: Mapping[int, Sequence[float | str | bytes]]) -> bytes:
    """`fields` has the values for each field's number."""
    pieces = []
    for number, values in fields.items():
        for value in values:
            if isinstance(value, int):
                pieces += [_varint(number << 3 | _VARINT), _varint(value)]
            elif isinstance(value, float):
                pieces += [_varint(number << 3 | _FLOAT), struct.pack("<f", value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                pieces += [_varint(number << 3 | _BYTES), _varint(len(data)), data]
    return b"".join(pieces)


def _varint(number: int) -> bytes:
    """Seven bits in each byte, the lowest first. A negative number takes all 64 bits."""
    number, data = number % (1 << 64), bytearray()
    while number > 0x7F:
        data.append(0x80 | number & 0x7F)
        number >>= 7
    return bytes([*data, number])
