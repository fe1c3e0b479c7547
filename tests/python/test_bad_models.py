"""A model that is missing, damaged or unsupported gets one line that names the file and the cause, and status 1."""

import itertools
import json
import random
import shutil
import struct

import models
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_graphs import VOCABULARY, Graph

SOURCES = {
    "checkpoint": models.tiny_llama,
    "shards": lambda: models.tiny_llama(shard_size="60KB"),
    "onnx": lambda: models.export(models.tiny_llama(tie_word_embeddings=True), "int4", block_size=128),
}

NEEDED = [
    ("checkpoint", "config.json"),
    ("checkpoint", "model.safetensors"),
    ("shards", "model-00002-*"),
    ("onnx", "model.onnx"),
    ("onnx", "model.onnx.data"),
]
READ = [*NEEDED, ("checkpoint", "generation_config.json"), ("shards", "*.index.json"), ("onnx", "genai_config.json")]


@pytest.fixture
def copy(tmp_path):
    """A file in a copy of a model."""
    return lambda source, name: next(shutil.copytree(SOURCES[source](), tmp_path / "un modèle").glob(name))


@pytest.fixture
def refused(ramet_cli):
    def check(model, *words):
        done = ramet_cli("run", model, "Hello", "--raw", "--max-tokens", 1, status=1)
        assert done.stdout == ""
        assert len(done.stderr.splitlines()) == 1, done.stderr
        for word in words:
            assert str(word) in done.stderr

    return check


@pytest.mark.parametrize(("source", "name"), NEEDED)
def test_a_missing_file(copy, refused, source, name):
    file = copy(source, name)
    file.unlink()
    refused(file.parent, file.parent, file.name)


@pytest.mark.parametrize(("source", "name"), READ)
def test_a_git_lfs_pointer(copy, refused, source, name):
    file = copy(source, name)
    file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n")
    refused(file.parent, file, "Git LFS")


@pytest.mark.parametrize(("source", "name"), READ)
def test_a_file_cut_at_any_length(copy, refused, read_package, source, name):
    file = copy(source, name)
    whole = file.read_bytes()
    size = len(whole.rstrip()) if file.suffix == ".json" else len(whole)
    lengths = {*range(16), *random.Random(0).sample(range(size), 60), size - 1}
    for length in sorted(lengths):
        file.write_bytes(whole[:length])
        assert str(file) in read_package(file.parent)["error"], length
    refused(file.parent, file, "JSON" if file.suffix == ".json" else "cut short")


def structure_size(file):
    """How many of a file's first bytes are not weights."""
    return 8 + struct.unpack_from("<Q", file.read_bytes())[0] if file.suffix == ".safetensors" else file.stat().st_size


@pytest.mark.parametrize(("source", "name"), [pair for pair in READ if pair[1] != "model.onnx.data"])
def test_corrupt_bytes_give_an_error_or_a_model_that_runs(copy, ramet_cli, read_package, source, name):
    file = copy(source, name)
    whole, size, chance = file.read_bytes(), structure_size(file), random.Random(0)
    errors = runs = 0
    for _ in range(1500 if file.suffix == ".onnx" else 200):
        damaged = bytearray(whole)
        for place in chance.sample(range(size), chance.choice([1, 1, 3])):
            damaged[place] = chance.choice([0, 255, chance.randrange(256), damaged[place] ^ 1 << chance.randrange(8)])
        file.write_bytes(damaged)
        if error := read_package(file.parent).get("error"):
            assert str(file.parent) in error
            assert error.isprintable()
            errors += 1
        elif runs < 10:
            runs += 1
            ramet_cli("run", file.parent, "Hello", "--raw", "--max-tokens", 1)
    assert errors > 20


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "mamba"}, ["architecture 'mamba'"]),
        ({"model_type": None}, ["model_type"]),
        ({"hidden_act": "mish"}, ["activation 'mish'"]),
        ({"rope_scaling": {"rope_type": "dynamic", "factor": 4}}, ["rope type 'dynamic'"]),
        ({"rope_scaling": {"rope_type": "longrope", "short_factor": [1]}}, ["short_factor", "8 numbers"]),
        ({"layer_types": ["full_attention", "chunked_attention"]}, ["layer type 'chunked_attention'"]),
        ({"layer_types": ["full_attention"]}, ["layer_types", "layer 1"]),
        ({"model_type": "mistral", "sliding_window": -1}, ["sliding_window"]),
        ({"rope_scaling": {"rope_type": "linear"}}, ["factor"]),
        ({"rope_scaling": {"rope_type": "linear", "factor": 1e-20}}, ["rope"]),
        ({"rope_scaling": "linear"}, ["rope"]),
        ({"partial_rotary_factor": 1.5}, ["24 of a head's 16"]),
        ({"quantization_config": {"quant_method": "gptq"}}, ["quantization_config 'gptq'"]),
        ({"num_attention_heads": 0}, ["num_attention_heads"]),
        ({"num_hidden_layers": 2**40}, ["num_hidden_layers", "limit"]),
        ({"hidden_size": "64"}, ["hidden_size"]),
        ({"eos_token_id": ["2"]}, ["eos_token_id"]),
        ({"intermediate_size": 100}, ["gate_proj", "[128, 64]", "[100, 64]"]),
    ],
    ids=str,
)
def test_a_config_that_we_cannot_follow(copy, refused, changes, words):
    config = copy("checkpoint", "config.json")
    models.edit_json(config, **changes)
    refused(config.parent, config.parent, "config.json", *words)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (None, "is missing"),
        ({"dtype": "I32"}, "I32 is not supported"),
        ({"dtype": "F16"}, "do not fit"),
        ({"shape": [8, 8]}, "[8, 8]"),
        ({"shape": [-64]}, "no valid"),
        ({"data_offsets": [256, 0]}, "no valid"),
        ({"data_offsets": [2**63, 2**63 + 256]}, "cut short"),
    ],
    ids=str,
)
def test_a_safetensors_entry_that_is_wrong(copy, refused, changes, cause):
    file = copy("checkpoint", "model.safetensors")
    whole, size = file.read_bytes(), structure_size(file)
    header = json.loads(whole[8:size])
    entry = header.pop("model.norm.weight")
    text = json.dumps(header | ({"model.norm.weight": entry | changes} if changes else {})).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + whole[size:])
    refused(file.parent, file, "model.norm.weight", cause)


def test_tensors_that_share_their_bytes(copy, refused):
    file = copy("checkpoint", "model.safetensors")
    whole, size = file.read_bytes(), structure_size(file)
    header = json.loads(whole[8:size])
    text = json.dumps(header | {"again": header["model.embed_tokens.weight"]}).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + whole[size:])
    refused(file.parent, file, "overlap")


def test_a_mask_that_would_take_long_to_check(refused, tmp_path):
    graph = Graph()
    x, mask = graph.embed(32), np.zeros((1, 1024, 1, 1), np.float32)
    x = graph.attention(x, x, x, "", "", "", mask, head_size=8, kv_num_heads=4)
    refused(graph.save(graph.project(x, 32), tmp_path / "model"), "more work than the limit")


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], ["no weights"]),
        (["pytorch_model.bin"], ["pytorch_model.bin", "not supported"]),
        (["tiny-q4.gguf"], ["tiny-q4.gguf", "cut short"]),
        (["model_fp16.onnx", "model_q4.onnx"], ["2 models", ":NAME", "fp16, q4"]),
    ],
    ids=str,
)
def test_a_folder_without_one_model_that_we_read(refused, tmp_path, names, words):
    for name in names:
        (tmp_path / name).touch()
    refused(tmp_path, tmp_path, *words)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(
    ("source", "name", "target"),
    [
        ("onnx", "model.onnx", "model.onnx.data"),
        ("onnx", "genai_config.json", "model.onnx"),
        ("shards", "*.index.json", "model-00002"),
    ],
)
def test_a_file_name_that_leaves_the_folder(copy, refused, source, name, target, absolute):
    file = copy(source, name)
    location = f"{file.parent}/{target}" if absolute else f"../{file.parent.name}/{target}"  # The file is there.
    if file.suffix == ".json":
        file.write_bytes(file.read_bytes().replace(target.encode(), location.encode()))
    else:
        model = onnx.load(file, load_external_data=False)
        for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
            entry.value = entry.value.replace(target, location)
        file.write_bytes(model.SerializeToString())
    refused(file.parent, file, "outside the model's folder")


def attention(*more, **attributes):
    return lambda g, x: g.attention(x, x, x, *more, head_size=8, kv_num_heads=4, **attributes)


def nbits(*more, scales=32, **attributes):
    attributes = {"K": 32, "N": 32, "block_size": 32} | attributes
    return lambda g, x: g.MatMulNBits(x, np.zeros((32, 1, 16), np.uint8), g.normal(scales), *more, **attributes)


def branch(graph, x):
    side = helper.make_graph([], "side", [], [helper.make_tensor_value_info(x, 1, None)])
    return graph.If(np.array(True), then_branch=side, else_branch=side)


def defined_twice(graph, x):
    graph.nodes.append(graph.nodes[0])
    return x


ONES = np.ones(4, np.float32)
BAD_GRAPHS = {
    "operator Softplus is not": lambda g, x: g.Softplus(x),
    "operator org.example.Add is not": lambda g, x: g.Add(x, x, domain="org.example"),
    "operator If is not": branch,
    "attribute 'tomorrow' is not": lambda g, x: g.Sigmoid(x, tomorrow=1),
    "input 1 is not supported": lambda g, x: g.Sigmoid(x, x),
    "input 1 is missing": lambda g, x: g.Add(x),
    "local_window_size=0": attention(local_window_size=0),
    "causal=0": attention(causal=0),
    "adds a bias": attention("", "", "", ONES[:1]),
    "quantised cache": attention(*[""] * 5, ONES),
    "a past that is not": lambda g, x: g.GroupQueryAttention(x, x, x, x, x, num_heads=4, kv_num_heads=4),
    "not the model's position ids": lambda g, x: g.RotaryEmbedding(x, *g.rotary_tables(4), "input_ids"),
    "weight_prepacked=1": nbits(weight_prepacked=1),
    "g_idx": nbits("", np.ones(32, np.int32)),
    "3 bits": nbits(bits=3),
    "block_size 24": nbits(block_size=24),
    "input 1 does not have 33 rows": nbits(N=33),
    "input 2 does not have 32 rows": nbits(scales=31),
    "input 3 does not have 32 rows": nbits(np.zeros(16, np.uint8)),
    "axis 1": lambda g, x: g.RMSNormalization(x, g.normal(32), axis=1),
    "not a vector of 32": lambda g, x: g.RMSNormalization(x, g.normal(16)),
    "this output of": lambda g, x: g.SimplifiedLayerNormalization(x, g.normal(32), outputs=2)[1],
    "this cast": lambda g, x: g.Cast(x, to=onnx.TensorProto.INT32),
    "do not add up": lambda g, x: g.Split(x, np.array([32, -1]), axis=-1, outputs=2)[0],
    "does not fit 16 elements": lambda g, x: g.Add(x, g.Reshape(g.normal(16), np.array([32]))),
    "'attention_mask'": lambda g, x: g.Gather(g.normal(VOCABULARY, 32), "attention_mask"),
    "10 embeddings for": lambda g, x: g.Gather(g.normal(10, 32), "input_ids"),
    "'nowhere' is not defined": lambda g, x: g.Add(x, "nowhere"),
    "depends on itself": lambda g, x: g.Add(x, "logits"),
    "defined twice": defined_twice,
}


@pytest.mark.parametrize("cause", BAD_GRAPHS)
def test_a_graph_that_we_cannot_run(refused, tmp_path, cause):
    graph = Graph()
    folder = graph.save(graph.project(BAD_GRAPHS[cause](graph, graph.embed(32)), 32), tmp_path / "model")
    refused(folder, folder / "model.onnx", cause)


def test_a_very_deep_graph_meets_the_limit_on_nodes_and_not_the_end_of_the_stack(refused, tmp_path):
    graph = Graph()
    names = [graph.embed(32), *map(str, range(140_000))]
    graph.nodes += [onnx.NodeProto(op_type="Sigmoid", input=[a], output=[b]) for a, b in itertools.pairwise(names)]
    refused(graph.save(names[-1], tmp_path / "model"), "model.onnx", "more than 131072 nodes")


def test_a_graph_of_millions_of_empty_nodes_is_refused_before_they_are_stored(refused, tmp_path):
    nodes = b"\x0a\x00" * (1 << 22)
    (tmp_path / "model.onnx").write_bytes(b"\x42\x00" + b"\x3a\x80\x80\x80\x04" + nodes)
    shutil.copy(models.tiny_llama() / "tokenizer.json", tmp_path)
    refused(tmp_path, "model.onnx", "limit")
