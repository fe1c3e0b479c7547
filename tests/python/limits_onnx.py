"""Cases for the limits on ONNX files."""

import itertools

import models
import numpy as np
import onnx
import ort_models
import ramet.tensor as rt
from limits import MIB, cases_of
from limits_models import opening, tiny_copy
from onnx import TensorProto, helper
from onnx_graphs import Graph
from test_onnx_traced import traced

model_case, case = cases_of("Model"), cases_of("ONNX")
GRAPH, NODE, ATTRIBUTE, ATTRIBUTES_GRAPH = 7, 1, 5, 6  # Numbers of fields.
OPSET = b"\x42\x00"


def field_head(number, size):
    """What comes before a protobuf field of `size` bytes."""
    groups = [size >> shift & 127 for shift in range(0, size.bit_length() or 1, 7)]
    return bytes([number << 3 | 2, *(group | 128 for group in groups[:-1]), groups[-1]])


def decoder(folder, middle):
    """The file of a decoder that has `middle(graph, x)` between its embedding and its head."""
    graph = Graph()
    return graph.save(graph.project(middle(graph, graph.embed(32)), 32), folder / "model") / "model.onnx"


@model_case("Nodes", at=False)
def nodes(size, folder):
    file = decoder(folder, lambda graph, x: str(size))
    model = onnx.load(file)
    for before, after in itertools.pairwise([model.graph.node[0].output[0], *map(str, range(1, size + 1))]):
        model.graph.node.add(op_type="Sigmoid", input=[before], output=[after])
    onnx.save(model, file)
    return opening(file)


@model_case("Rows or columns", at=False)
def side(size, folder):
    return opening(decoder(folder, lambda graph, x: graph.Gather(np.zeros((size, 1), np.float16), "input_ids")))


@model_case("Size of an attention head", far=4096, at=False)
def head_size_of_a_graph(size, folder):
    def attend(graph, x):
        x = graph.project(x, 32, 4 * size)
        return graph.project(graph.attention(x, x, x, head_size=size, kv_num_heads=4), 4 * size, 32)

    return opening(decoder(folder, attend))


@model_case("Tokens in the context", far=2**62)
def window_of_a_graph(size, folder):
    attributes = {"head_size": 8, "kv_num_heads": 4, "local_window_size": size}
    return opening(decoder(folder, lambda graph, x: graph.attention(x, x, x, **attributes)))


@model_case("Experts", far=10_000)
def experts_of_a_graph(size, folder):
    def mix(graph, x):
        layers = graph.normal(size, 2, 32), "", graph.normal(size, 32, 1)
        attributes = {"domain": "com.microsoft", "activation_type": "swiglu", "swiglu_fusion": 1}
        scores = graph.Reshape(graph.project(x, 32, size), np.array([-1, size]))
        return graph.MoE(x, scores, *layers, **attributes)

    return opening(decoder(folder, mix))


@case("Memory for the graph", at=False)
def empty_nodes(size, folder):
    nodes = bytes([NODE << 3 | 2, 0]) * (size // 32)  # None takes less in memory.
    file = decoder(folder, lambda graph, x: x)
    file.write_bytes(OPSET + field_head(GRAPH, len(nodes)) + nodes)
    return opening(file)


@case("Levels of protobuf", far=10_000, at=False)
def levels(size, folder):
    """Graphs, nodes and attributes hold each other in turn."""
    message = b"\x1a\x01a"  # Something for the innermost to hold.
    for number in reversed([GRAPH, *[NODE, ATTRIBUTE, ATTRIBUTES_GRAPH] * (size // 3 + 1)][:size]):
        message = field_head(number, len(message)) + message
    file = decoder(folder, lambda graph, x: x)
    file.write_bytes(OPSET + message)
    return opening(file)


@model_case("Memory for the weights", at=False, per_file_byte=16)
def memory_for_a_step(size, folder):
    """Each feature of a wide layer has 8 bytes in the file, which allow 128 more, and takes 512 in a step."""
    graph, width = Graph(), size // (512 - 128)
    wide = graph.MatMul(graph.embed(1), np.zeros((1, width), np.float32))
    narrow = graph.MatMul(wide, np.zeros((width, 1), np.float32))
    return opening(graph.save(graph.project(narrow, 1), folder / "model"))


def opening_graph(folder, node, *constants):
    graph = helper.make_graph([node], "", [], [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), folder / "graph.onnx")
    return lambda: rt.OnnxGraph(folder / "graph.onnx")()


@case("Axes of a stored", far=100_000)
def stored_axes(size, folder):
    x = helper.make_tensor("x", TensorProto.FLOAT, [1] * size, [0])
    return opening_graph(folder, helper.make_node("Relu", ["x"], ["y"]), x)


@case("Axes of a computed", far=100_000)
def computed_axes(size, folder):
    shape = helper.make_tensor("shape", TensorProto.INT64, [size], [1] * size)
    return opening_graph(folder, helper.make_node("ConstantOfShape", ["shape"], ["y"]), shape)


@case("Inputs or outputs", far=100_000)
def inputs(size, folder):
    return opening(decoder(folder, lambda graph, x: graph.Sigmoid(x, *[""] * (size - 1))))


@case("Attributes", far=10_000, at=False)
def attributes(size, folder):
    return opening(decoder(folder, lambda graph, x: graph.Sigmoid(x, **{f"a{i}": 0 for i in range(size)})))


@case("Work to import", far=1 << 50, at=False, per_file_byte=16)
def bytes_of_a_constant(size, folder):
    def add_zeros(graph, x):
        return graph.Add(x, graph.Tile(np.zeros(2, np.float32), np.array([(size + 8 * MIB) // 8])))

    return opening(decoder(folder, add_zeros))


@case("Work to import", far=1 << 50, at=False, per_file_byte=16)
def products_of_constants(size, folder):
    def add_a_product(graph, x):
        square = graph.Expand(np.zeros((), np.float32), np.array([round(size ** (1 / 3)) + 8] * 2))
        return graph.Add(x, graph.MatMul(square, square))

    return opening(decoder(folder, add_a_product))


@case("Context of a traced", far=1 << 24)
def context_without_a_past(size, folder):
    return opening(tiny_copy(folder, traced("mistral", past_tokens=None), max_position_embeddings=size))


def opening_toy(folder, extra):
    return opening(ort_models.toy(folder / "model", models.tiny_llama(), extra=extra), backend="ort")


@case("Tokens in the vocabulary", far=2**62, at=False)
def vocabulary(size, folder):
    attempt = opening_toy(folder, None)
    (folder / "model/config.json").write_text(f'{{"vocab_size": {size}}}')
    return attempt


@case("`If` nodes", at=False)
def branches(size, folder):
    return opening_toy(folder, lambda graph: [graph.branch("Greater", 8) for _ in range(size)])


@case("Elements of one state", far=1 << 50, at=False)
def state_elements(size, folder):
    def add_state(graph):
        past = graph.input("past.2.recurrent", ort_models.F32, ["batch", 1, size])
        graph.output("present.2.recurrent", past, ort_models.F32, ["batch", 1, size])

    return opening_toy(folder, add_state)
