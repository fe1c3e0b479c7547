"""ONNX graphs as programs, against the onnx package's node tests and ONNX Runtime."""

import re
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import ramet
import ramet.tensor as rt
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parents[2]
DOCS = " ".join((ROOT / "docs/tensors.md").read_text().split())
SOURCE = "".join(file.read_text() for file in (ROOT / "src/formats/onnx/program").glob("*.c"))
CLAIMED = set(re.findall(r"\b(?:RMT_ROW|UNARY|BINARY|REDUCE)\(([A-Z]\w+),", SOURCE))


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def as_tensor(value):
    array = as_array(value)
    return rt.asarray(array.astype("float32"), rt.bfloat16) if array.dtype.name == "bfloat16" else rt.asarray(array)


def is_known_to_differ(case, path):
    """Expansions into simpler operators whose expected values come from the operator that they stand for."""
    if case.name == "test_attention_4d_causal_fp16_expanded":  # Those values round to f16 at each step of the softmax.
        run_case(replace(case, rtol=2 * case.rtol), path)
        return True
    if not re.fullmatch("test_logsoftmax_small_log_probability_.*_expanded.*", case.name):
        return False
    (x,), (want,) = case.data_sets[0]
    return not np.allclose(ReferenceEvaluator(case.model).run(None, {"x": x})[0], want, case.rtol, case.atol)


def run_case(case, path):
    onnx.save(case.model, path)
    graph = rt.OnnxGraph(path)
    for inputs, outputs in case.data_sets:
        for got, want in zip(graph(*map(as_tensor, inputs)), map(as_array, outputs), strict=True):
            assert (got.dtype.name, got.shape) == (want.dtype.name, want.shape)
            if want.dtype.kind in "iub":
                np.testing.assert_array_equal(got.numpy(), want)
            else:  # The onnx package's own runner allows bfloat16 two units in the last place.
                rtol = max(case.rtol, 2**-6) if got.dtype is rt.bfloat16 else case.rtol
                np.testing.assert_allclose(got.numpy(), want.astype(got.dtype.numpy), rtol=rtol, atol=case.atol)


def test_the_node_tests_of_every_claimed_operator_go_as_the_docs_say(tmp_path):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    counts, failures, proven = Counter(), {}, set()
    for number, case in enumerate(cases):
        operators = {node.op_type for node in case.model.graph.node}
        try:
            run_case(case, tmp_path / f"{number}.onnx")
            counts["pass"] += 1
            proven |= operators
        except (ramet.Error, AssertionError) as error:
            refused = getattr(error, "status", None) == ramet.Status.UNSUPPORTED
            if refused and not operators <= CLAIMED:
                counts["operator"] += 1
            elif refused and re.search(r"element type \d+|type is not a tensor", str(error)):
                counts["type"] += 1
            elif isinstance(error, AssertionError) and is_known_to_differ(case, tmp_path / "again.onnx"):
                counts["differ"] += 1
            else:
                failures[case.name] = " ".join(str(error).split())[:400]
        (tmp_path / f"{number}.onnx").unlink()
    assert not failures, "\n".join(f"{name}: {cause}" for name, cause in failures.items())
    assert proven == CLAIMED
    assert (
        f"Of the {len(cases)} node tests of onnx {onnx.__version__}, {counts['pass']} pass and {counts['differ']} "
        f"fail. The rest are refused by name: {counts['operator']} for an operator that is not listed "
        f"and {counts['type']} for a type."
    ) in DOCS
    assert f"these {len(CLAIMED)} operators: {', '.join(sorted(CLAIMED))}." in DOCS


def saved(path, nodes, inputs, weights=(), opset=18, **options):
    """A graph whose output is 'y'. `inputs` gives the shapes of its float inputs."""
    described = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    graph = helper.make_graph(nodes, "g", described, [onnx.ValueInfoProto(name="y")], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9), path, **options)
    return path


def node(operator, inputs, output="y", **attributes):
    return helper.make_node(operator, inputs.split(), output.split(), **attributes)


def network(path, **options):
    rng = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(rng.normal(size=(6, 4)).astype("float32"), "w"),
        helper.make_tensor("rest", TensorProto.INT64, [1], [-1]),
        helper.make_tensor("bias", TensorProto.DOUBLE, [4], [0.5, -1, 2, 0]),
        helper.make_tensor("places", TensorProto.INT32, [1, 2], [3, -4]),
        helper.make_tensor("pads", TensorProto.INT64, [4], [0, 2, 0, -1]),
    ]
    nodes = [
        node("Shape", "x", "batch", end=1),
        node("Concat", "batch rest", "shape", axis=0),
        node("Reshape", "x shape", "rows"),
        node("Cast", "bias", "b", to=TensorProto.FLOAT),
        node("Gemm", "rows w b", "h"),
        node("GatherElements", "h places", "picked", axis=1),
        node("Neg", "picked", "updates"),
        node("ScatterElements", "h places updates", "changed", axis=1),
        node("Pad", "changed pads", "padded", mode="reflect"),
        node("Softmax", "padded"),
    ]
    return saved(path, nodes, {"x": ["batch", 2, 3]}, weights, **options)


@pytest.mark.parametrize("external", [False, True])
def test_a_program_follows_new_values_and_shapes_as_onnx_runtime_does(tmp_path, external):
    import onnxruntime

    path = network(tmp_path / "m.onnx", save_as_external_data=external, size_threshold=0)
    graph, session, rng = rt.OnnxGraph(path), onnxruntime.InferenceSession(path), np.random.default_rng(1)
    for batch in (1, 5, 5, 1):
        x = rng.normal(size=(batch, 2, 3)).astype("float32")
        np.testing.assert_allclose(graph(x=x)[0].numpy(), session.run(None, {"x": x})[0], rtol=1e-4, atol=1e-7)
    assert (graph.inputs, graph.outputs, len(graph._programs)) == (("x",), ("y",), 2)


def test_a_graph_can_be_differentiated(tmp_path):
    graph = rt.OnnxGraph(saved(tmp_path / "m.onnx", [node("Sin", "x")], {"x": [3]}))
    x = np.array([0, 1, 2], "float32")
    np.testing.assert_allclose(rt.grad(lambda x: rt.sum(graph(x)[0]))(rt.asarray(x)).numpy(), np.cos(x), rtol=1e-6)


@pytest.mark.parametrize(
    ("nodes", "opset", "shape", "words"),
    [
        ([node("Conv", "x x")], 18, [2], "operator 'Conv' is not supported"),
        ([node("Relu", "x", domain="mine")], 18, [2], "operator 'mine.Relu' is not supported"),
        ([node("Elu", "x", alph=1.0)], 18, [2], "attribute 'alph' is not supported"),
        ([node("Elu", "x", alpha=1)], 18, [2], "attribute 'alpha' has the wrong type"),
        ([node("Softmax", "x")], 11, [2], "operator set 11"),
        ([node("Relu", "y")], 18, [2], "'y', is not defined before it"),
        ([node("Add", "x")], 18, [2], "input 1, '', is not defined"),
        ([node("Relu", "x"), node("Neg", "x")], 18, [2], "'y' is defined twice"),
        ([node("Relu", "x", "z")], 18, [2], "output 'y' is not defined"),
        ([node("Relu", "x", "z y")], 18, [2], "output 'y'"),
        ([node("Softmax", "x", axis=3)], 18, [2], r"\(Softmax\).*3"),
        ([node("Relu", "x")], 18, [3], "axis 0 must have length 3"),
        ([node("Relu", "x")], 18, [2, 1], "not of rank 2"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, nodes, opset, shape, words):
    with pytest.raises(ramet.Error, match=words):
        rt.OnnxGraph(saved(tmp_path / "m.onnx", nodes, {"x": shape}, opset=opset))(np.ones(2, "float32"))


def squared(path, seed, side):
    """The product with itself of a matrix that is full of the input 'x', or of the constant 'c'."""
    weights = [numpy_helper.from_array(np.array([side, side]), "shape"), numpy_helper.from_array(np.float32([1]), "c")]
    nodes = [node("Expand", f"{seed} shape", "m"), node("MatMul", "m m", "p"), node("ReduceMax", "p", keepdims=0)]
    return saved(path, nodes, {"x": [1]}, weights)


@pytest.mark.parametrize(
    ("seed", "side", "limit", "runs"),
    [
        ("c", 1024, 0, False),
        ("c", 1024, 2**31, True),
        ("x", 1024, 0, True),
        ("x", 64, 2**18, False),
        ("x", 64, 2**19, True),
    ],
)
def test_work_on_constants_has_a_limit_and_work_on_inputs_may_be_given_one(tmp_path, seed, side, limit, runs):
    graph, x = rt.OnnxGraph(squared(tmp_path / "m.onnx", seed, side), work_limit=limit), np.float32([1])
    if runs:
        assert graph(x)[0].numpy() == side
    else:
        with pytest.raises(ramet.Error, match=r"\(MatMul\).*more work than the limit"):
            graph(x)
    assert rt.sum(rt.ones((1 << 20,))).numpy() == 1 << 20  # The limit has ended with the compilation.


def test_a_damaged_file_gives_a_result_or_an_error(tmp_path):
    whole, rng, outcomes = network(tmp_path / "m.onnx").read_bytes(), np.random.default_rng(2), Counter()
    for trial in range(3 * len(whole)):
        damaged = bytearray(whole)
        damaged[trial // 3] = rng.choice([0, 1, 2, 127, 255, rng.integers(256)])
        (path := tmp_path / f"{trial}.onnx").write_bytes(damaged)
        try:
            graph = rt.OnnxGraph(path)
            graph(*[np.ones((2, 2, 3), "float32")] * len(graph.inputs))
            outcomes["ran"] += 1
        except ramet.Error:
            outcomes["refused"] += 1
        path.unlink()
    assert min(outcomes["ran"], outcomes["refused"]) > 100
