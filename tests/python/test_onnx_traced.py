"""Decoders that were traced from PyTorch, as Optimum's and those of transformers.js are, on the native backend."""

import shutil

import families
import models
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from oracles import worst_error

TABLE = families.table()


def make_traced(folder, checkpoint, attention, past_tokens):
    """With None for `past_tokens` the graph takes no past."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class WithPast(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained(checkpoint, attn_implementation=attention)

        def forward(self, ids, mask, positions, *past):
            cache = DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
                cache.layers[layer].keys, cache.layers[layer].values = past[2 * layer : 2 * layer + 2]
            inputs = {"attention_mask": mask, "position_ids": positions, "past_key_values": cache if past else None}
            return self.model(ids, **inputs, use_cache=bool(past)).logits

    wrapper, before = WithPast().eval(), past_tokens or 0
    with torch.no_grad():
        layers = wrapper.model(torch.zeros(1, before, dtype=torch.long)).past_key_values.layers if before else []
    past = {
        f"past_key_values.{i}.{kind}": tensor
        for i, layer in enumerate(layers)
        for kind, tensor in (("key", layer.keys), ("value", layer.values))
    }
    rows = {
        "input_ids": torch.zeros(1, 3, dtype=torch.long),
        "attention_mask": torch.ones(1, before + 3, dtype=torch.long),
        "position_ids": torch.arange(before, before + 3)[None],
    }
    axes = {name: {1: name + "_length"} for name in rows} | {name: {2: "past"} for name in past}
    names = {"input_names": [*rows, *past], "output_names": ["logits"], "dynamic_axes": axes}
    torch.onnx.export(wrapper, (*rows.values(), *past.values()), folder / "model.onnx", dynamo=False, **names)
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(checkpoint / name, folder)


def traced(name, attention="eager", past_tokens=2):
    return models.cached(make_traced, TABLE[name].checkpoint(), attention, past_tokens)


@pytest.mark.parametrize(
    ("name", "attention"),
    [("mistral", "sdpa"), ("qwen3-yarn", "eager"), ("gemma2", "eager"), ("gemma3", "sdpa"), ("gpt2", "eager")],
)
def test_logits_match_transformers(score, name, attention):
    assert worst_error(TABLE[name].expected()[1], score(traced(name, attention))[1]) < 1e-4


def test_a_graph_without_a_past_runs_if_its_whole_mask_can_be_seen(score, ramet_cli, tmp_path):
    assert worst_error(TABLE["mistral"].expected()[1], score(traced("mistral", past_tokens=None))[1]) < 1e-4
    longer = shutil.copytree(traced("mistral", past_tokens=None), tmp_path / "longer")
    models.edit_json(longer / "config.json", max_position_embeddings=4096)
    assert "without a past" in ramet_cli("run", longer, "Hello", "--raw", status=1).stderr


def save_like(model, source, folder):
    shutil.copytree(source, folder)
    onnx.save(model, folder / "model.onnx")
    return folder


def first(graph, op_type):
    return next(node for node in graph.node if node.op_type == op_type)


def producer(graph, name):
    return next(node for node in graph.node if name in node.output)


def unmask(graph):
    softmax = first(graph, "Softmax")
    softmax.input[0] = producer(graph, softmax.input[0]).input[0]


def add_a_bias(graph):
    softmax = first(graph, "Softmax")
    graph.initializer.append(numpy_helper.from_array(np.arange(4, dtype=np.float32).reshape(4, 1, 1), "slopes"))
    graph.node.append(helper.make_node("Add", [softmax.input[0], "slopes"], ["biased"]))
    softmax.input[0] = "biased"


def turn_without_the_sign(graph):
    first(graph, "Neg").op_type = "Identity"


def put_the_past_last(graph):
    next(
        node for node in graph.node if node.op_type == "Concat" and "past_key_values.0.value" in node.input
    ).input.reverse()


def bend_the_angles(graph):
    cosine = first(graph, "Cos")
    graph.node.append(helper.make_node("Sqrt", [cosine.input[0]], ["bent"]))
    cosine.input[0] = "bent"


FAULTS = {
    unmask: "not causal",
    add_a_bias: "adds a bias",
    turn_without_the_sign: "only as rotary positions",
    put_the_past_last: "values are not the heads of every token so far",
    bend_the_angles: "position times fixed rates",
}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_what_is_not_quite_causal_attention_is_refused(ramet_cli, tmp_path, fault):
    model = onnx.load(traced("qwen3-yarn") / "model.onnx")
    fault(model.graph)
    folder = save_like(model, traced("qwen3-yarn"), tmp_path / "faulty")
    assert FAULTS[fault] in ramet_cli("run", folder, "Hello", "--raw", status=1).stderr


def add_to_the_scores(graph, *nodes, **constants):
    softmax = first(graph, "Softmax")
    graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    graph.node.extend([*nodes, helper.make_node("Add", [softmax.input[0], nodes[-1].output[0]], ["changed"])])
    softmax.input[0] = "changed"


def tile_a_pair(graph):
    tile = helper.make_node("Tile", ["pair", "times"], ["zeros"])
    add_to_the_scores(graph, tile, pair=np.zeros(2, np.float32), times=[1 << 27])


def add_a_row_to_a_column(graph):
    sides = [helper.make_node("Expand", ["zero", f"{side}_shape"], [side]) for side in ("row", "column")]
    sizes = {"row_shape": [1, 1 << 14], "column_shape": [1 << 14, 1]}
    add_to_the_scores(graph, *sides, helper.make_node("Add", ["row", "column"], ["sum"]), zero=np.float32(0), **sizes)


@pytest.mark.parametrize("fault", [tile_a_pair, add_a_row_to_a_column], ids=lambda fault: fault.__name__)
def test_a_small_file_cannot_ask_for_a_gigabyte(ramet_cli, tmp_path, fault):
    model = onnx.load(traced("qwen3-yarn") / "model.onnx")
    fault(model.graph)
    folder = save_like(model, traced("qwen3-yarn"), tmp_path / "faulty")
    assert "more work than the limit" in ramet_cli("run", folder, "Hello", "--raw", status=1).stderr


def merged(folder, change_the_first_branch=lambda graph: None):
    """As Optimum merges the two graphs."""
    model = onnx.load(traced("gpt2") / "model.onnx")
    without_past = onnx.load(traced("gpt2", past_tokens=None) / "model.onnx").graph
    change_the_first_branch(without_past)
    branches = {
        name: helper.make_graph(graph.node, name, [], graph.output, graph.initializer)
        for name, graph in (("then_branch", model.graph), ("else_branch", without_past))
    }
    fork = helper.make_node("If", ["use_cache_branch"], ["logits"], **branches)
    inputs = [*model.graph.input, helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1])]
    graph = helper.make_graph([fork], "merged", inputs, model.graph.output)
    return save_like(helper.make_model(graph, opset_imports=model.opset_import), traced("gpt2"), folder)


def test_a_merged_graph_runs_if_both_branches_are_causal(score, ramet_cli, tmp_path):
    assert (score(merged(tmp_path / "merged"))[1] == score(traced("gpt2"))[1]).all()

    def unmask_through_a_cast(graph):
        softmax = first(graph, "Softmax")
        while (source := producer(graph, softmax.input[0])).op_type == "Cast":
            softmax.input[0] = source.input[0]
        unmask(graph)

    ahead = merged(tmp_path / "ahead", unmask_through_a_cast)
    assert "not causal" in ramet_cli("run", ahead, "Hello", "--raw", status=1).stderr
