import numpy as np
from onnx import TensorProto, helper, numpy_helper

from vidmod_plugins.kit.onnx.graph import Graph

ATTRIBUTES = {"axis": -1, "pads": [0, 300], "alpha": 0.1, "scales": [1.0, 2.5], "mode": "edge"}
ATTRIBUTES["is_causal"] = True
TYPES = "float16 float32 float64 uint8 int8 uint16 int16 int32 int64 bool"


def test_a_graph_has_the_bytes_that_onnx_itself_writes():
    arrays = [np.arange(600).reshape(2, 300).astype(kind).T for kind in TYPES.split()]
    arrays.append(np.asarray(np.float32(3)))
    graph, names = Graph(np.uint8), [f"constant_{number}" for number in range(len(arrays))]
    output = graph.op("com.microsoft.Any", graph.input, *arrays, **ATTRIBUTES)

    node = helper.make_node(
        "Any", ["input", *names], [output], domain="com.microsoft", **ATTRIBUTES
    )
    ends = [("input", TensorProto.UINT8), (output, TensorProto.FLOAT)]
    declared = [[helper.make_tensor_value_info(*end, None)] for end in ends]
    constants = list(map(numpy_helper.from_array, arrays, names))
    wanted = helper.make_model(
        helper.make_graph([node], "graph", *declared, constants),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)],
    )
    assert graph.model(output) == wanted.SerializeToString()
