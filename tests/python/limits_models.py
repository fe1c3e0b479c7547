"""Cases for the limits on a model's folder, its configs, safetensors, GGUF and adapters."""

import json
import math
import os
import shutil
import struct

import adapters
import families
import gguf_files
import models
import numpy as np
import ramet
from limits import GIB, cases_of, nested, write_sparse

json_case, model_case, safetensors_case = cases_of("JSON"), cases_of("Model"), cases_of("Safetensors")
gguf_case, adapter_case = cases_of("GGUF"), cases_of("Adapter")


def opening(path, **options):
    return lambda: ramet.Model(path, threads=1, **options)


def tiny_copy(folder, source=None, **config):
    shutil.copytree(source or models.tiny_llama(), folder, dirs_exist_ok=True)
    models.edit_json(folder / "config.json", **config)
    return folder


def write_safetensors(file, shapes):
    """Of zeros, so it is sparse."""
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * math.prod(shape)]}
    text = json.dumps(header).encode()
    write_sparse(file, 8 + len(text) + end, struct.pack("<Q", len(text)) + text)


def read_shapes(file):
    data = file.read_bytes()
    header = json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])
    return {name: entry["shape"] for name, entry in header.items() if name != "__metadata__"}


def resize(file, lengths):
    """Gives new lengths to the axes that have some old ones."""
    write_safetensors(file, {name: [lengths.get(n, n) for n in shape] for name, shape in read_shapes(file).items()})


def family(name):
    return families.table()[name].checkpoint()


def write_index(folder, shards):
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {name: name for name in shards}}))


def link_many(file, names):
    for name in names:
        os.link(file, file.with_name(name))


# ---- Any model ----


@json_case("Bytes", far=64 * GIB)
def bytes_in_a_config(size, folder):
    write_sparse(tiny_copy(folder) / "config.json", size, b"{")
    return opening(folder)


@json_case("Levels", far=200_000)
def levels_in_a_config(size, folder):
    config = tiny_copy(folder) / "config.json"
    config.write_text(f'{{"more": {nested(size - 1)}, {config.read_text()[1:]}')
    return opening(folder)


def opening_with(folder, items):
    """The config then has 2 containers and `items`, which are its only values."""
    (tiny_copy(folder) / "config.json").write_text(f'{{"more": [{",".join(items)}]}}')
    return opening(folder)


@json_case("Objects and arrays", far=5_000_000, at=False)
def containers(size, folder):
    return opening_with(folder, ["{}"] * (size - 2))


@json_case("Values", far=10_000_000, at=False)
def values(size, folder):
    return opening_with(folder, "0" * size)


@model_case("Files in a folder", at=False)
def files_in_a_folder(size, folder):
    (folder / "0").touch()
    link_many(folder / "0", map(str, range(1, size)))
    return opening(folder)


@model_case("ONNX and GGUF models", far=4000)
def models_in_a_folder(size, folder):
    (folder / "0.gguf").touch()
    link_many(folder / "0.gguf", (f"{i}.gguf" for i in range(1, size)))
    return opening(f"{folder}:0")


@model_case("Shards")
def shards(size, folder):
    write_safetensors(tiny_copy(folder) / "0", {})
    link_many(folder / "0", map(str, range(1, size)))
    write_index(folder, map(str, range(size)))
    return opening(folder)


@model_case("Layers", far=2**62)
def layers(size, folder):
    return opening(tiny_copy(folder, num_hidden_layers=size))


@model_case("Rows or columns", far=2**62)
def rows(size, folder):
    return opening(tiny_copy(folder, vocab_size=size))


@model_case("Tokens in the context", far=2**62)
def context_of_a_config(size, folder):
    return lambda: ramet.Engine(tiny_copy(folder, max_position_embeddings=size), threads=1).session().append("a")


@model_case("Tokens in the context", far=2**32 - 1)
def context_asked_for(size, folder):
    return opening(models.tiny_llama(), context=size)


@model_case("Tokens in the context", far=2**62)
def window(size, folder):
    return opening(tiny_copy(folder, model_type="mistral", sliding_window=size))


@model_case("Size of an attention head", far=1 << 18)
def head_size(size, folder):
    size += size % 2  # Features are rotated in pairs.
    shapes = read_shapes(tiny_copy(folder, head_dim=size) / "model.safetensors")
    sides = {"q": [4 * size, 64], "k": [2 * size, 64], "v": [2 * size, 64], "o": [64, 4 * size]}
    shapes |= {f"model.layers.{i}.self_attn.{key}_proj.weight": sides[key] for i in range(2) for key in sides}
    write_safetensors(folder / "model.safetensors", shapes)
    return opening(folder)


@model_case("Size of an attention head", far=1 << 16)
def key_size(size, folder):
    resize(tiny_copy(folder, family("qwen3.5"), linear_key_head_dim=size) / "model.safetensors", {192: 4 * size + 128})
    return opening(folder)


@model_case("Experts", far=2**62)
def experts(size, folder):
    return opening(tiny_copy(folder, family("mixtral"), num_local_experts=size))


@model_case("Taps", far=1000)
def taps(size, folder):
    resize(tiny_copy(folder, family("lfm2"), conv_L_cache=size) / "model.safetensors", {3: size})
    return opening(folder)


@model_case("End tokens", far=100_000)
def end_tokens(size, folder):
    return opening(tiny_copy(folder, eos_token_id=[2] * size))


# ---- Safetensors ----


@safetensors_case("Bytes of headers", far=64 * GIB)
def header_bytes(size, folder):
    write_sparse(tiny_copy(folder) / "model.safetensors", 8 + size, struct.pack("<Q", size) + b"{")
    return opening(folder)


@safetensors_case("Axes", far=100_000)
def axes(size, folder):
    file = tiny_copy(folder) / "model.safetensors"
    write_safetensors(file, read_shapes(file) | {"more": [1] * size})
    return opening(folder)


# ---- GGUF ----

BYTE, U32, ARRAY = 0, 4, 9


def gguf_text(text):
    return struct.pack("<Q", len(text)) + text.encode()


def gguf_tensor(name, rank):
    return gguf_text(name) + struct.pack(f"<I{rank}QIQ", rank, *[1] * rank, 0, 0)


def opening_gguf(folder, body=b"", tensors=0, keys=0, zeros=64):
    start = b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + body
    return opening(write_sparse(folder / "model.gguf", len(start) + zeros, start))


@gguf_case("Keys", far=2**63)
def keys(size, folder):
    return opening_gguf(folder, keys=size, zeros=GIB)


@gguf_case("Tensors", far=2**63)
def tensors(size, folder):
    return opening_gguf(folder, tensors=size, zeros=GIB)


@gguf_case("Items", far=2**63)
def items(size, folder):
    return opening_gguf(folder, gguf_text("a") + struct.pack("<IIQ", ARRAY, BYTE, size), keys=1, zeros=GIB)


@gguf_case("Levels", far=1_000_000, says="{} levels")
def levels(size, folder):
    arrays = struct.pack("<IQ", ARRAY, 1) * (size - 1) + struct.pack("<IQ", BYTE, 0)
    return opening_gguf(folder, gguf_text("a") + struct.pack("<I", ARRAY) + arrays, keys=1)


@gguf_case("Axes", far=100_000)
def gguf_axes(size, folder):
    return opening_gguf(folder, gguf_tensor("a", size), tensors=1)


@model_case("Shards", far=2**32 - 1)
def gguf_parts(size, folder):
    return opening_gguf(folder, gguf_text("split.count") + struct.pack("<II", U32, size), keys=1)


@gguf_case("Rotary factors", far=1 << 20)
def rotary_factors(size, folder):
    model = gguf_files.convert(models.tiny_llama())
    model.tensors["rope_freqs.weight"] = np.ones(size, np.float32)
    return opening(model.write(folder / "model.gguf"))


@cases_of("Tokenizer")("Bytes in a token of Unigram", far=60_000)
def gguf_sentencepiece_token(size, folder):
    tokenizer = {"model": "llama", "tokens": ["<unk>", "a" * size], "scores": [0.0, 0.0]}
    file = gguf_files.Model("llama", {f"tokenizer.ggml.{key}": tokenizer[key] for key in tokenizer}).write(
        folder / "a.gguf"
    )
    return lambda: ramet.Tokenizer(file)


# ---- Adapters ----


def fitting(folder, **config):
    shutil.copytree(adapters.adapter("llama3", r=12, lora_alpha=20), folder, dirs_exist_ok=True)
    models.edit_json(folder / "adapter_config.json", **config)
    base = family("llama3")
    return lambda: ramet.Adapter(ramet.Model(base, threads=1), folder)


@adapter_case("Rank", far=2**62)
def rank(size, folder):
    attempt = fitting(folder, r=size)
    resize(folder / "adapter_model.safetensors", {12: min(size, 1024)})
    return attempt


@adapter_case("Entries", far=100_000)
def patterns(size, folder):
    return fitting(folder, rank_pattern={f"module{i}": 12 for i in range(size)})


@adapter_case("Seconds", at=False, says="{} seconds")
def matching_seconds(size, folder):
    """Each is slow to compile, and together they would take minutes."""
    return fitting(folder, rank_pattern={"(?i)" + r"[\p{L}]" * 100 + str(i): 12 for i in range(2048)})
