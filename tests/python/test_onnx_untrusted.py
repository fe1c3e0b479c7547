"""An ONNX file cannot make us, or ONNX Runtime, read outside its folder, nor ask for much more work than its size."""

import shutil

import models
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_graphs import Graph


def causal_attention(graph, x):
    return graph.attention(x, x, x, head_size=8, kv_num_heads=4)


# ---- Files ----


def ways_to_a_tensor(message, passed=()):
    """Each chain of fields of onnx.proto that leads to a tensor, with a subgraph in it or without."""
    if message.name == "TensorProto":
        yield passed
    elif sum(field.message_type is message for field in passed) <= (2 if message.name == "GraphProto" else 1):
        for field in message.fields:
            if field.message_type:
                yield from ways_to_a_tensor(field.message_type, (*passed, field))


def wrapped(payload, *numbers):
    """As nested fields, the outermost first."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    for number in reversed(numbers):
        payload = varint(number << 3 | 2) + varint(len(payload)) + payload
    return payload


def external(location):
    entries = [onnx.StringStringEntryProto(key="location", value=location)]
    return TensorProto(name="t", data_type=1, dims=[1], data_location=TensorProto.EXTERNAL, external_data=entries)


@pytest.fixture
def on_ort(ramet_cli, tmp_path):
    """Gives the refusal of a file that has a graph and operator sets, and these bytes more."""
    shutil.copy(models.tiny_llama() / "tokenizer.json", tmp_path)

    def refusal(more, *numbers):
        graph = b"" if numbers[0] == 7 else wrapped(b"", 7)
        (tmp_path / "model.onnx").write_bytes(wrapped(b"", 8) + graph + wrapped(more, *numbers))
        return ramet_cli("run", tmp_path, "Hello", "--backend", "ort", status=1).stderr

    return refusal


def test_a_location_is_checked_wherever_a_tensor_may_be(on_ort):
    ways = list(ways_to_a_tensor(onnx.ModelProto.DESCRIPTOR))
    assert len(ways) > 30
    tensor, seen = external("../weights").SerializeToString(), set()
    for way in ways:
        if not seen.issuperset(way):
            seen.update(way)
            assert "outside the model's folder" in on_ort(tensor, *(field.number for field in way)), way[-1].full_name


HIDDEN_LOCATIONS = {
    "in a tensor that a later field is merged into": wrapped(external("../x").SerializeToString(), 5) + wrapped(b"", 5),
    "before a key that is a number": wrapped(wrapped(b"location", 1) + wrapped(b"../x", 2) + b"\x08\x01", 5, 13),
}


@pytest.mark.parametrize("where", HIDDEN_LOCATIONS)
def test_a_location_is_checked_as_protobuf_would_read_it(on_ort, where):
    assert onnx.AttributeProto.FromString(HIDDEN_LOCATIONS[where]).t.external_data[0].value == "../x"
    assert "outside the model's folder" in on_ort(HIDDEN_LOCATIONS[where], 7, 1, 5)


def test_the_location_that_onnx_runtime_takes_for_an_address_is_refused(on_ort, tmp_path):
    marker = tmp_path / "*/_ORT_MEM_ADDR_/*"
    marker.parent.mkdir(parents=True)
    marker.write_bytes(bytes(4))
    assert "is not a file's name" in on_ort(external("*/_ORT_MEM_ADDR_/*").SerializeToString(), 7, 5)


def test_compiled_code_is_not_handed_to_a_provider(on_ort):
    node = helper.make_node("EPContext", [], ["y"], domain="com.microsoft", embed_mode=0, ep_cache_context="../x")
    assert "loads compiled code" in on_ort(node.SerializeToString(), 7, 1)


def test_deep_subgraphs_meet_a_limit_and_not_the_end_of_the_stack(on_ort):
    assert "nested over 100 deep" in on_ort(b"\x08\x01", 7, *[1, 5, 6] * 40)


def test_the_session_options_of_a_package_do_not_reach_onnx_runtime(ramet_cli, tiny_onnx, tmp_path):
    folder, left = shutil.copytree(tiny_onnx, tmp_path / "model"), tmp_path / "left"
    left.mkdir()
    options = {"custom_ops_library": "absent.so", "enable_profiling": f"{left}/profile", "log_severity_level": 0}
    models.edit_json(folder / "genai_config.json", model={"decoder": {"session_options": options, "head_size": 16}})
    done = ramet_cli("run", folder, "Hello", "--raw", "--max-tokens", 1, "--backend", "ort", cwd=left)
    assert ("onnxruntime" in done.stderr, list(left.iterdir())) == (False, [])


# ---- Work ----


def zeros(graph, *shape):
    """It takes no memory."""
    return graph.Expand(np.float32([0]), np.array(shape))


def product(graph):
    square = zeros(graph, 1024, 1024)
    return graph.MatMul(square, square)


def maximum_of_a_view(graph):
    return graph.ReduceMax(graph.Expand("attention_mask", np.array([1 << 30, 1, 1])))


def scatter_of_nothing(graph):
    empty = zeros(graph, 0, 1 << 40)
    return graph.ScatterElements(empty, graph.Cast(empty, to=TensorProto.INT64), empty, axis=1, reduction="mul")


def one_large_node_in_many_patterns(graph):
    shared = graph.Sigmoid(graph.embed(32), padding=bytes(1 << 20))
    graph.nodes += [onnx.NodeProto(op_type="Add", input=[shared, shared], output=[str(i)]) for i in range(1000)]
    return np.float32([0])


@pytest.mark.parametrize("work", [product, maximum_of_a_view, scatter_of_nothing, one_large_node_in_many_patterns])
def test_a_small_model_cannot_take_long_to_import(read_package, tmp_path, work):
    graph = Graph()
    x = graph.Mul(graph.embed(32), graph.ReduceMax(work(graph), keepdims=0))
    assert "more work than the limit" in read_package(graph.save(graph.project(x, 32), tmp_path / "model"))["error"]


def overlapping_weights(graph, x, width, folder):
    """200 products with matrices of 4 MiB, which are all but the same bytes."""
    x = graph.project(graph.project(x, width, 1), 1, 1024)
    for offset in range(200):
        matrix = external("data")
        matrix.dims[:] = [1024, 1024]
        matrix.external_data.add(key="offset", value=str(4 * offset))
        x = graph.MatMul(x, matrix)
    (folder / "data").write_bytes(bytes(5 << 20))
    return graph.project(graph.project(x, 1024, 1), 1, width)


def test_weights_that_overlap_cannot_multiply_a_file(ramet_cli, tmp_path):
    graph = Graph()
    x = overlapping_weights(graph, causal_attention(graph, graph.embed(32)), 32, tmp_path)
    onnx.save(graph.model(graph.project(x, 32)), tmp_path / "model.onnx")
    shutil.copy(models.tiny_llama() / "tokenizer.json", tmp_path)
    assert "a step of 128 tokens take 80" in ramet_cli("run", tmp_path, "Hello", "--raw", status=1).stderr


def test_weights_that_overlap_cannot_multiply_a_draft_head(ramet_cli, tiny_model, tmp_path):
    graph, width = Graph(), models.TINY["hidden_size"]
    graph.inputs.append(helper.make_tensor_value_info("hidden_states", TensorProto.FLOAT, None))
    x = overlapping_weights(graph, causal_attention(graph, graph.project("hidden_states", width, 32)), 32, tmp_path)
    onnx.save(graph.model(graph.project(x, 32, width), "mtp_hidden"), tmp_path / "model.onnx")
    (tmp_path / "config.json").write_text('{"model_type": "llama_mtp"}')
    done = ramet_cli("run", tiny_model, "Hello", "--raw", "--max-tokens", 1, "--draft", tmp_path, status=1)
    assert "a step of 128 tokens take 80" in done.stderr


def test_rows_that_double_cannot_multiply_a_file(ramet_cli, tmp_path):
    graph = Graph()
    x = causal_attention(graph, graph.embed(32))
    for _ in range(15):
        x = graph.Concat(x, x, axis=-1)
    folder = graph.save(graph.project(graph.Slice(x, *np.array([[0], [1], [2]])), 1), tmp_path / "model")
    assert "a step of 128 tokens take" in ramet_cli("run", folder, "Hello", "--raw", status=1).stderr


# ---- Graphs that are not what they seem ----


def convolution(graph, x):
    inputs = graph.Transpose(x, perm=[0, 2, 1]), graph.normal(32, 1, 3), "", graph.past(1, 32, 2)
    return graph.Transpose(graph.contrib("CausalConvWithState", *inputs), perm=[0, 2, 1])


@pytest.mark.parametrize("layer", [causal_attention, convolution])
def test_a_decoder_without_its_head_is_not_run_as_an_encoder(ramet_cli, tmp_path, layer):
    graph = Graph()
    onnx.save(graph.model(layer(graph, graph.embed(32)), "last_hidden_state"), tmp_path / "model.onnx")
    shutil.copy(models.tiny_llama() / "tokenizer.json", tmp_path)
    assert "only encoders give embeddings" in ramet_cli("embed", tmp_path, "Hello", status=1).stderr


def test_a_factor_that_is_no_float_is_not_read_as_one(read_package, tmp_path):
    graph = Graph()
    folder = graph.save(graph.project(graph.Mul(graph.embed(32), np.uint8([2])), 32), tmp_path / "model")
    assert "element type 2 in place of a float" in read_package(folder)["error"]
