"""Tiny graphs of each kind. Their weights are in a file beside them, so that mutations fall on their structure."""

import json

import numpy as np
from onnx import TensorProto, external_data_helper, helper, numpy_helper
from onnx_graphs import Graph

WIDTH, HEADS, HEAD, VOCABULARY, CONTEXT = 16, 2, 8, 4, 8
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2}


def ints(*values):
    return np.array(values, np.int64)


def codes(graph, *shape):
    return graph.random.integers(0, 256, shape, np.uint8)


def embedded(g):
    return g.Gather(g.normal(VOCABULARY, WIDTH), "input_ids")


def mixed(g, x, width=WIDTH):
    return g.project(x, WIDTH, width)


def attended(g, x, *more, **attributes):
    return g.attention(mixed(g, x, 2 * WIDTH), "", "", *more, head_size=4, **attributes)


# ---- As the GenAI builder writes them ----


def quantized(g):
    table = codes(g, VOCABULARY, WIDTH // 2), "input_ids", g.normal(VOCABULARY, 1), codes(g, VOCABULARY, 1)
    x = g.GatherBlockQuantized(*table, block_size=16)
    weights = codes(g, WIDTH, 1, 8), g.normal(WIDTH), codes(g, WIDTH), np.zeros(WIDTH, np.int32), g.normal(WIDTH)
    y = g.MatMulNBits(x, *weights, K=WIDTH, N=WIDTH, bits=4, block_size=16)
    x = g.SkipSimplifiedLayerNormalization(x, y, g.normal(WIDTH), epsilon=0.1, outputs=4)[3]
    gain = g.normal(4)
    more = g.normal(CONTEXT, 2), g.normal(CONTEXT, 2), "position_ids", "", g.normal(4), "", "", gain, gain
    return attended(g, x, *more, do_rotary=1, local_window_size=2, softcap=2.0)


def nibbles(*shape):
    return helper.make_tensor("", TensorProto.UINT4, shape, bytes(np.prod(shape) // 2), raw=True)


def experts(g):
    x = g.GatherBlockQuantized(nibbles(VOCABULARY, WIDTH), "input_ids", g.normal(VOCABULARY), nibbles(VOCABULARY, 1))
    x = g.contrib("MRotaryEmbedding", g.Gelu(x), "position_ids", g.normal(CONTEXT, 4), g.normal(CONTEXT, 4))
    x = g.contrib("SkipLayerNormalization", x, attended(g, x), g.normal(WIDTH), g.normal(WIDTH))
    scores = g.Reshape(mixed(g, x, 3), ints(-1, 3))
    x = g.contrib("MoE", x, scores, g.normal(3, 32, WIDTH), g.normal(3, 32), g.normal(3, WIDTH, 16), **SWIGLU)
    layers = codes(g, 3, 32, 8), g.normal(3, 32, 1), "", codes(g, 3, WIDTH, 8), g.normal(3, WIDTH, 1)
    y = g.contrib("QMoE", x, scores, *layers, *[""] * 4, codes(g, 3, 32, 1), block_size=16, **SWIGLU)
    return g.contrib("GatedAdd", x, y, mixed(g, x, 1))


def recurrent(g):
    channels = g.Transpose(embedded(g), perm=[0, 2, 1])
    inputs = g.Mul(channels, channels), g.normal(WIDTH, 1, 3), g.normal(WIDTH), g.past(1, WIDTH, 2)
    x = g.Transpose(g.contrib("CausalConvWithState", *inputs, activation="silu"), perm=[0, 2, 1])
    keys = g.Reshape(g.LpNormalization(g.Reshape(x, ints(0, 0, HEADS, HEAD))), ints(0, 0, WIDTH))
    few = mixed(g, x, HEADS)
    gates = g.contrib("LinearAttentionGate", few, g.normal(HEADS), g.normal(HEADS), few, outputs=2)
    state = g.past(1, HEADS, HEAD, HEAD)
    y = g.contrib("LinearAttention", x, keys, x, state, *gates, q_num_heads=HEADS, kv_num_heads=HEADS)
    return attended(g, g.contrib("GatedRMSNorm", y, g.normal(HEAD), x))


def two_rotary_tables(g):
    def side(rows):
        table = helper.make_node("Constant", [], ["t"], value=numpy_helper.from_array(g.normal(rows, 1)))
        return helper.make_graph([table], "", [], [helper.make_tensor_value_info("t", TensorProto.FLOAT, None)])

    length = g.Gather(g.Shape("attention_mask"), np.array(1))
    table = g.If(g.Greater(length, np.array(3)), then_branch=side(CONTEXT), else_branch=side(3))
    x = g.RotaryEmbedding(embedded(g), table, table, "position_ids", num_heads=HEADS, rotary_embedding_dim=2)
    past = [g.past(1, HEADS, "past", HEAD) for _ in range(2)]
    x = g.contrib("MultiHeadAttention", x, x, x, "", "attention_mask", "", *past, num_heads=HEADS, unidirectional=1)
    last = g.Gather(g.contrib("FastGelu", x, g.normal(WIDTH)), np.array(-1), axis=1)
    return g.Unsqueeze(last, ints(1))


# ---- As PyTorch traces them ----


def number(value):
    return np.array(value, np.float32)


def heads(g, x, count=HEADS):
    return g.Transpose(g.Reshape(mixed(g, x, count * HEAD), ints(0, 0, count, HEAD)), perm=[0, 2, 1, 3])


def root_mean_square(g, x):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, number(2)), ints(-1)), number(0.1)))


def attention(g, q, k, v, mask):
    scores = g.Mul(g.Tanh(g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), number(3))), number(2))
    weights = g.Softmax(mask(scores), axis=-1)
    y = g.MatMul(g.Where(g.IsNaN(weights), number(0), weights), v)
    return g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), ints(0, 0, -1))


def causal(g):
    keys = g.Range(np.array(0), g.Gather(g.Shape("attention_mask"), np.array(1)), np.array(1))
    seen = g.LessOrEqual(keys, g.Unsqueeze("position_ids", ints(2)))
    return lambda scores: g.Where(seen, scores, number(-1e9))


def with_past(g):
    x = embedded(g)
    x = g.Mul(g.Mul(x, g.Div(number(1), root_mean_square(g, x))), g.normal(WIDTH))
    angles = g.MatMul(g.Cast(g.Unsqueeze("position_ids", ints(1, 3)), to=1), abs(g.normal(1, HEAD // 2)))
    angles = g.Concat(angles, angles, axis=-1)
    cos, sin = g.Cos(angles), g.Sin(angles)

    def turned(x):
        first, second = g.Split(x, axis=-1, num_outputs=2, outputs=2)
        return g.Add(g.Mul(x, cos), g.Mul(g.Concat(g.Neg(second), first, axis=-1), sin))

    def shared(x):
        return g.Expand(g.Concat(g.past(1, 1, "past", HEAD), x, axis=2), ints(1, HEADS, 1, 1))

    return attention(g, turned(heads(g, x)), shared(turned(heads(g, x, 1))), shared(heads(g, x, 1)), causal(g))


def without_past(g, mask=None):
    table = g.Slice(g.normal(CONTEXT, WIDTH), ints(0), g.Shape("input_ids", start=1))
    x = g.Add(embedded(g), g.Gather(table, "position_ids"))
    x = g.Reshape(g.Gemm(g.Flatten(x, axis=2), g.normal(WIDTH, WIDTH), g.normal(WIDTH)), g.Shape(x))
    x = g.Mul(g.Mul(g.Add(g.Erf(g.Div(x, number(2**0.5))), number(1)), x), number(0.5))
    return attention(g, heads(g, x), heads(g, x), heads(g, x), mask or causal(g))


def encoder(g):
    x = without_past(g, lambda scores: g.Add(scores, g.Cast(g.Sub("attention_mask", ints(1)), to=1)))
    centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    x = g.Add(g.Mul(g.Div(centred, root_mean_square(g, centred)), g.normal(WIDTH)), g.normal(WIDTH))
    real = g.Cast(g.Not(g.Equal("input_ids", np.array(9))), to=7)
    places = g.Cast(g.Mul(g.CumSum(real, np.array(1)), real), to=7)
    types = g.GatherElements(g.Expand(ints(0, 0), ints(1, 2)), places, axis=1)
    return g.Add(g.Add(x, g.Gather(g.normal(CONTEXT + 1, WIDTH), places)), g.Gather(g.normal(2, WIDTH), types))


def decoder(make, **options):
    g = Graph(**options)
    return g.model(mixed(g, make(g), VOCABULARY))


def merged():
    first, later = decoder(without_past), decoder(with_past)
    inputs = [*later.graph.input, helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1])]
    del first.graph.input[:], later.graph.input[:]
    fork = helper.make_node("If", ["use_cache_branch"], ["logits"], then_branch=later.graph, else_branch=first.graph)
    graph = helper.make_graph([fork], "", inputs, later.graph.output)
    return helper.make_model(graph, opset_imports=later.opset_import)


# ---- Programs, of a [2, 3] of floats ----

PROGRAMS = [
    lambda g, x: g.Mean(g.Mod(x, number(2), fmod=1), g.Pow(x, ints(2)), g.Clip(g.Celu(x, alpha=2.0), number(0))),
    lambda g, x: g.BitShift(g.Div(g.Cast(x, to=2), np.uint8([3])), np.uint8([1]), direction="LEFT"),
    lambda g, x: g.Einsum(g.Gemm(x, x, number(1), transB=1, alpha=2.0), x, equation="ii,i...->...i"),
    lambda g, x: g.Pad(g.Pad(x, ints(1, -1, 0, 2), mode="reflect"), ints(1, 1), number(1), ints(0)),
    lambda g, x: g.Tile(g.Squeeze(g.Slice(x, ints(-1), ints(-9), ints(0), ints(-2)), ints(0)), ints(2)),
    lambda g, x: g.Trilu(g.Expand(g.Split(x, ints(1, 2), axis=1, outputs=2)[0], ints(2, 2, 3)), np.array(1)),
    lambda g, x: g.ScatterElements(x, ints([1, 0]), g.GatherElements(x, ints([0, -1])), axis=1, reduction="max"),
    lambda g, x: g.ScatterND(x, ints([1], [0]), g.Gather(x, ints(0, 0)), reduction="add"),
    lambda g, x: g.ArgMax(g.CumSum(g.TopK(x, ints(2), outputs=2)[1], np.array(0), exclusive=1), select_last_index=1),
    lambda g, x: g.ReduceLogSumExp(g.LayerNormalization(x, g.normal(3), outputs=3)[2], ints(0), keepdims=0),
    lambda g, x: g.Concat(g.ConstantOfShape(g.Shape(x)), g.Softmax(g.Transpose(x, perm=[0, 1])), axis=0),
    lambda g, x: g.Range(g.Constant(value_int=1), g.Size(g.Constant(value_floats=[1.0, 2.0])), np.array(1)),
]


def program(make):
    g = Graph(raw=False)
    g.inputs.clear()
    return g.model(make(g, g.past("batch", 3)))


def move_weights(model, data):
    branches = [attribute.g for node in model.graph.node for attribute in node.attribute]
    for tensor in (tensor for graph in (model.graph, *branches) for tensor in graph.initializer):
        if len(tensor.raw_data) > 64:
            external_data_helper.set_external_data(tensor, "data", data.tell())
            data.write(tensor.raw_data)
            tensor.ClearField("raw_data")
    return model.SerializeToString()


def prepare(folder):
    vocabulary = {"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2}, "merges": []}
    (folder / "tokenizer.json").write_text(json.dumps({"model": vocabulary}))
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT}))
    graph = Graph()
    models = [*map(decoder, (quantized, experts, recurrent, two_rotary_tables, with_past, without_past))]
    models += [decoder(quantized, dtype=np.float16), merged(), graph.model(encoder(graph), "last_hidden_state")]
    with (folder / "data").open("wb") as data:
        return [move_weights(model, data) for model in (*models, *map(program, PROGRAMS))]
