"""ONNX decoders give the logits that ONNX Runtime does."""

import shutil

import models
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import POSITIONS, VOCABULARY, Graph, pack
from oracles import mean_kl, ort_logits, worst_error

TIED = {"tie_word_embeddings": True}
BIASED = {"attention_bias": True, "mlp_bias": True}
ODD = {"hidden_size": 80, "head_dim": 16, "intermediate_size": 104}

# The checkpoint's config, the precision, and the builder's options.
FLOAT_EXPORTS = {
    "fp32": ({}, "fp32", {}),
    "fp32 tied with biases": (TIED | BIASED, "fp32", {}),
    "fp32 fused otherwise": ({}, "fp32", {"fuse_qkv": "false", "fuse_mlp_gate_up": "true"}),
    "fp16": (TIED | BIASED, "fp16", {"provider": "cuda"}),
    "fp16 with MultiHeadAttention": ({}, "fp16", {}),
    "fp16 with rotary apart": ({}, "fp16", {"provider": "dml"}),
}
QUANTIZED_EXPORTS = {
    "int4": ({}, "int4", {}),
    "int4 tied with biases": (TIED | BIASED, "int4", {}),
    "int4 tied with padding": (TIED | ODD, "int4", {}),
    "int4 blocks of 16": ({}, "int4", {"block_size": 16}),
    "int4 blocks of 128": (TIED, "int4", {"block_size": 128}),
    "int4 asymmetric": ({}, "int4", {"is_symmetric": "false", "fuse_qkv": "false"}),
    "int4 rtn": (TIED, "int4", {"algo_config": "rtn"}),
    "int4 k_quant": (TIED, "int4", {"algo_config": "k_quant", "matmul_mixed_precision": "last_matmul:int8"}),
    "int4 embeddings": ({}, "int4", {"op_types_to_quantize": "MatMul/Gather"}),
    "int4 with fp16": ({}, "int4", {"provider": "webgpu"}),
    "int8": ({}, "int8", {}),
    "int8 asymmetric": ({}, "int8", {"is_symmetric": "false"}),
}
EXPORTS = FLOAT_EXPORTS | QUANTIZED_EXPORTS


def export(name):
    config, precision, options = EXPORTS[name]
    return models.export(models.tiny_llama(**config), precision, **options)


@pytest.mark.parametrize("name", FLOAT_EXPORTS)
def test_float_exports_match(score, name):
    ids, logits = score(export(name))
    bound = 2e-2 if "fp16" in name else 2e-5  # ONNX Runtime rounds activations to the file's type, and we do not.
    assert worst_error(ort_logits(export(name), ids), logits) < bound


def test_a_head_that_is_pruned_to_the_last_token_still_scores_every_token(score, tiny_model):
    ids, logits = score(models.export(tiny_model, "fp32", prune_lm_head="true"))
    assert worst_error(ort_logits(models.export(tiny_model, "fp32"), ids), logits) < 2e-5


def distance_in_units_of_level_4(folder, ids, logits):
    exact = ort_logits(folder, ids)
    return mean_kl(exact, logits) / mean_kl(exact, ort_logits(folder, ids, accuracy_level=4))


@pytest.mark.parametrize("name", QUANTIZED_EXPORTS)
def test_quantized_exports_are_as_close_as_level_4(score, name):
    assert distance_in_units_of_level_4(export(name), *score(export(name))) <= 1.25


def test_wrong_zero_points_in_one_matrix_are_further_off_than_level_4(score, tmp_path):
    right = export("int4 asymmetric")
    wrong = shutil.copytree(right, tmp_path / "wrong")
    model = onnx.load(right / "model.onnx")
    name = next(node.input[3] for node in model.graph.node if node.op_type == "MatMulNBits")
    points = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    points.raw_data = bytes(byte ^ 1 for byte in points.raw_data)
    onnx.save(model, wrong / "model.onnx")
    assert distance_in_units_of_level_4(right, *score(wrong)) > 3


@pytest.mark.real
def test_smollm2_in_int4_is_as_close_as_level_4(score, smol_135m_int4):
    assert distance_in_units_of_level_4(smol_135m_int4, *score(smol_135m_int4, kv="f16")) <= 1.25


@pytest.mark.parametrize("name", EXPORTS)
def test_a_tied_embedding_is_the_same_constant_as_the_head(read_package, name):
    assert read_package(export(name))["tied"] == ("tie_word_embeddings" in EXPORTS[name][0])


def test_a_plain_folder_needs_no_configs(score, tiny_onnx_int4, tmp_path):
    plain = tmp_path / "plain"
    plain.mkdir()
    shutil.copy(tiny_onnx_int4 / "model.onnx", plain / "decoder.onnx")
    for name in ("model.onnx.data", "tokenizer.json"):
        shutil.copy(tiny_onnx_int4 / name, plain)
    assert (score(plain)[1] == score(tiny_onnx_int4)[1]).all()


@pytest.fixture
def error_of(score, tmp_path):
    """Saves a graph, and gives our distance from ONNX Runtime on it."""

    def compare(graph, logits, **options):
        folder = graph.save(logits, tmp_path / "model", **options)
        ids, got = score(folder)
        return worst_error(ort_logits(folder, ids), got)

    return compare


def nbits(graph, bits=4, block=32, depth=96, zeros=None, *, flat=False, bias=False, groups=False, form="packed"):
    """One product, of activations that lose nothing when they are rounded to 8 bits: a float's bound holds."""
    activations = graph.random.integers(-127, 128, (VOCABULARY, depth))
    activations[:, ::16] = 127
    x = graph.Gather((activations / 128).astype(graph.dtype), "input_ids")

    blocks = -(-depth // block)
    weights = graph.random.integers(0, 1 << bits, (VOCABULARY, blocks, block))
    scales = graph.normal(VOCABULARY, blocks, scale=2.0**-bits)
    points = graph.random.integers(0, 1 << bits, (VOCABULARY, blocks))
    points[5, 0] ^= form == "one wrong zero"
    points = {None: None, "packed": pack(points, bits), "float": (points + 0.25).astype(graph.dtype)}[zeros]
    if form == "dequantized":
        floats = ((weights - points[..., None]) * scales[..., None]).reshape(VOCABULARY, -1)[:, :depth]
        return graph.MatMul(x, floats.T.astype(graph.dtype))
    optional = [
        "" if points is None else points.ravel() if flat else points,
        (np.arange(depth) // block).astype(np.int32) if groups else "",
        graph.normal(VOCABULARY) if bias else "",
    ]
    inputs = x, pack(weights, bits), scales.ravel() if flat else scales, *optional
    return graph.MatMulNBits(*inputs, K=depth, N=VOCABULARY, bits=bits, block_size=block)


def nbits_model(folder, *arguments, **options):
    graph = Graph()
    return graph.save(nbits(graph, *arguments, **options), folder)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("block", [16, 32, 64, 128, 256])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_nbits_in_every_format(score, tmp_path, bits, block, zeros):
    arguments = bits, block, 2 * block + 11, zeros
    ours = theirs = nbits_model(tmp_path / "ours", *arguments)
    if (bits, zeros) == (8, "float"):  # ONNX Runtime has no kernel for this one.
        theirs = nbits_model(tmp_path / "theirs", *arguments, form="dequantized")
    ids, logits = score(ours)
    assert worst_error(ort_logits(theirs, ids), logits) < 1e-5


@pytest.mark.parametrize(
    "form",
    [
        {"depth": 7},
        {"depth": 256},
        {"bias": True},
        {"groups": True},
        {"flat": True, "zeros": "packed"},
        {"flat": True, "zeros": "float"},
    ],
    ids=str,
)
def test_matmul_nbits_in_every_form(error_of, form):
    graph = Graph()
    assert error_of(graph, nbits(graph, **form)) < 1e-5


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_matmul_nbits_with_f16_scales(error_of, zeros):
    graph = Graph(np.float16)
    assert error_of(graph, nbits(graph, zeros=zeros, bias=True)) < 2e-3


def test_a_g_idx_in_order_changes_nothing(score, tmp_path):
    """ONNX Runtime 1.32 is no oracle here: with packed zero points, such a g_idx changes its result."""
    plain, indexed = (nbits_model(tmp_path / str(groups), zeros="packed", groups=groups) for groups in (False, True))
    assert (score(indexed)[1] == score(plain)[1]).all()


def test_one_zero_point_that_is_off_by_one_breaks_the_bound(score, tmp_path):
    right = nbits_model(tmp_path / "right", bits=8, zeros="packed")
    wrong = nbits_model(tmp_path / "wrong", bits=8, zeros="packed", form="one wrong zero")
    ids, logits = score(wrong)
    assert worst_error(ort_logits(right, ids), logits) > 1e-4


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("place", ["typed fields", "files of their own"])
def test_tensors_are_found_wherever_they_are_kept(error_of, place, dtype):
    graph = Graph(dtype, raw=place != "typed fields")
    logits = graph.Add(nbits(graph, zeros="packed"), graph.Reshape(graph.normal(1, VOCABULARY), np.array([-1])))
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False} if graph.raw else {}
    assert error_of(graph, logits, **options) < (1e-5 if dtype == np.float32 else 2e-3)


@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize("width", [96, 104])
@pytest.mark.parametrize("element", ["2", "4", "8", "INT4", "UINT4"])
def test_gather_block_quantized(error_of, element, width, with_zeros):
    graph = Graph()
    bits, blocks = int(element[-1]), -(-width // 32)

    def tensor(length):
        values = graph.random.integers(0, 1 << bits, (VOCABULARY, length))
        if element.isdigit():
            return pack(values, bits)
        data = pack(values.ravel(), 4).tobytes()
        return helper.make_tensor("", getattr(TensorProto, element), values.shape, data, raw=True)

    inputs = tensor(width), "input_ids", graph.normal(VOCABULARY, blocks), tensor(blocks) if with_zeros else ""
    x = graph.GatherBlockQuantized(*inputs, bits=bits, block_size=32)
    assert error_of(graph, graph.project(x, width)) < 1e-5


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("pairs", "attributes"),
    [(0, {}), (0, {"scale": 0.4, "kv_num_heads": 1}), (16, {}), (16, {"rotary_interleaved": 1}), (8, {})],
    ids=["no rotary", "scale", "rotary", "interleaved", "half of each head"],
)
def test_group_query_attention(error_of, packed, pairs, attributes):
    graph = Graph()
    x = graph.embed(48)
    widths = [128, *[32 * attributes.get("kv_num_heads", 2)] * 2]
    qkv = [graph.project(x, 48, sum(widths)), "", ""] if packed else [graph.project(x, 48, width) for width in widths]
    tables = graph.rotary_tables(pairs) if pairs else ()
    x = graph.attention(*qkv, *tables, head_size=32, do_rotary=int(pairs > 0), **attributes)
    assert error_of(graph, graph.project(x, 128)) < 1e-5


ATTENTION_OPTIONS = {
    "window": lambda g: ([], {"local_window_size": 37}),
    "soft cap": lambda g: ([], {"softcap": 0.7}),
    "smooth softmax": lambda g: ([], {"smooth_softmax": 1}),
    "sinks": lambda g: ([*[""] * 4, g.normal(4, scale=3)], {"local_window_size": 5}),
}


@pytest.mark.parametrize("name", ATTENTION_OPTIONS)
def test_options_of_group_query_attention(error_of, name):
    graph = Graph()
    more, attributes = ATTENTION_OPTIONS[name](graph)
    x = graph.attention(graph.project(graph.embed(48), 48, 256), "", "", *more, head_size=32, **attributes)
    assert error_of(graph, graph.project(x, 128)) < 1e-5


def test_norms_inside_group_query_attention_are_those_outside(score, tmp_path):
    """ONNX Runtime has the first form only for GPUs."""

    def save(inside):
        graph = Graph()
        x, gains = graph.embed(48), [graph.normal(32), graph.normal(32)]
        qkv = [graph.project(x, 48, width) for width in (128, 64, 64)]
        for i, width in enumerate([] if inside else [128, 64]):
            heads = graph.RMSNormalization(graph.Reshape(qkv[i], np.array([0, -1, 32])), gains[i], epsilon=0.1)
            qkv[i] = graph.Reshape(heads, np.array([0, -1, width]))
        x = graph.attention(*qkv, *([*[""] * 7, *gains] if inside else []), head_size=32, qk_norm_epsilon=0.1)
        return graph.save(graph.project(x, 128), tmp_path / str(inside))

    ids, logits = score(save(inside=True))
    assert worst_error(ort_logits(save(inside=False), ids), logits) < 1e-5


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [0, 8])
def test_rotary_embedding(error_of, domain, interleaved, turned):
    graph = Graph()
    tables = graph.rotary_tables((turned or 16) // 2)
    inputs = ("position_ids", *tables) if domain else (*tables, "position_ids")
    attributes = {"num_heads": 3, "interleaved": interleaved, "rotary_embedding_dim": turned}
    x = graph.RotaryEmbedding(graph.embed(48), *inputs, domain=domain, **attributes)
    assert error_of(graph, graph.project(x, 48)) < 1e-5


def skip_norm(graph, x):
    skip, gain, bias = graph.embed(48), graph.normal(48), graph.normal(48)
    normed, _, _, total = graph.SkipSimplifiedLayerNormalization(x, skip, gain, bias, epsilon=0.1, outputs=4)
    return graph.Mul(normed, total)


def uneven_split(graph, x):
    a, b, c = graph.Split(graph.project(x, 48, 101), np.array([48, 5, 48]), axis=2, outputs=3)
    return graph.Add(graph.Mul(a, graph.Sigmoid(c)), graph.project(b, 5, 48))


def unknown_operator_off_the_path(graph, x):
    graph.Softplus(x)
    return x


ROW_OPERATORS = {
    "RMSNormalization": lambda g, x: g.RMSNormalization(x, g.normal(48)),
    "SimplifiedLayerNormalization": lambda g, x: g.SimplifiedLayerNormalization(x, g.normal(48), epsilon=0.1, axis=2),
    "SkipSimplifiedLayerNormalization": skip_norm,
    "Split": uneven_split,
    "Split in equal parts": lambda g, x: g.Split(g.project(x, 48, 146), axis=-1, num_outputs=3, outputs=3)[2],
    "Slice": lambda g, x: g.Slice(g.project(x, 48, 70), np.array([-48]), np.array([2**62]), np.array([-1])),
    "Constant": lambda g, x: g.Mul(g.Constant(value=numpy_helper.from_array(g.normal(1, 1, 48))), x),
    "Cast": lambda g, x: g.Add(g.Cast(x, to=1), g.Cast(g.normal(48).astype(np.float16), to=1)),
    "Transpose": lambda g, x: g.MatMul(x, g.Transpose(g.Reshape(g.normal(48, 6, 8), np.array([0, -1])))),
    "learned positions": lambda g, x: g.Add(x, g.Gather(g.normal(POSITIONS, 48), g.Cast("position_ids", to=6))),
    "a table that is cut to the length": lambda g, x: g.Add(
        x, g.Gather(g.Slice(g.normal(POSITIONS, 48), np.array([0]), g.Shape("attention_mask", start=1)), "position_ids")
    ),
    "LayerNormalization": lambda g, x: g.LayerNormalization(x, g.normal(48), g.normal(48), epsilon=0.1),
    "SkipLayerNormalization": lambda g, x: g.SkipLayerNormalization(
        x, g.embed(48), g.normal(48), g.normal(48), g.normal(48), domain="com.microsoft"
    ),
    "Gelu": lambda g, x: g.Add(g.Gelu(x), g.Gelu(g.Relu(x), approximate="tanh")),
    "BiasGelu": lambda g, x: g.BiasGelu(x, g.normal(48), domain="com.microsoft"),
    "FastGelu": lambda g, x: g.FastGelu(x, g.normal(48), domain="com.microsoft"),
    "Concat": lambda g, x: g.Concat(g.project(x, 48, 5), g.Tanh(g.project(x, 48, 43)), axis=-1),
    "unused": unknown_operator_off_the_path,
}


@pytest.mark.parametrize("name", ROW_OPERATORS)
def test_operators_on_rows(error_of, name):
    graph = Graph()
    assert error_of(graph, graph.project(ROW_OPERATORS[name](graph, graph.embed(48)), 48)) < 1e-5


def linear_attention(graph, x, **attributes):
    keys = graph.Reshape(graph.LpNormalization(graph.Reshape(x, np.array([0, 0, 3, 16]))), np.array([0, 0, 48]))
    few = graph.project(x, 48, 3)
    decay = graph.contrib("LinearAttentionGate", few, graph.normal(3), -abs(graph.normal(3)))
    inputs = x, keys, x, graph.past(1, 3, 16, 16), decay, graph.Sigmoid(few)
    return graph.contrib("LinearAttention", *inputs, q_num_heads=3, kv_num_heads=3, outputs=2, **attributes)[0]


def convolution(graph, x):
    inputs = graph.Transpose(x, perm=[0, 2, 1]), graph.normal(48, 1, 3), "", graph.past(1, 48, 2)
    y = graph.contrib("CausalConvWithState", *inputs, dilation=1, channels_last=0, outputs=2)[0]
    return graph.Transpose(y, perm=[0, 2, 1])


def unquantized_cache(graph, x):
    x = graph.attention(graph.project(x, 48, 128), "", "", head_size=16, k_quant_type="NONE", v_quant_type="NONE")
    return graph.project(x, 64, 48)


# What the builder always writes is left out, and what it leaves out is written.
DEFAULTS = {
    "LinearAttention": linear_attention,
    "LinearAttention with a scale": lambda g, x: linear_attention(g, x, scale=0.7),
    "CausalConvWithState": convolution,
    "GroupQueryAttention": unquantized_cache,
    "GatedRMSNorm": lambda g, x: g.contrib("GatedRMSNorm", x, g.normal(16), x, activation="swish"),
    "GatedRMSNorm by a sigmoid": lambda g, x: g.contrib("GatedRMSNorm", x, g.normal(16), x, activation="sigmoid"),
}


@pytest.mark.parametrize("name", DEFAULTS)
def test_attributes_have_the_defaults_of_onnx_runtime(error_of, name):
    graph = Graph()
    assert error_of(graph, graph.project(DEFAULTS[name](graph, graph.embed(48)), 48)) < 1e-5
