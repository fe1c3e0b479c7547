"""Inputs of any size, shaped as real ones are. The weights of models are zeros, in sparse files."""

import json
import math
import os
import random
import shutil
import struct
from pathlib import Path
from typing import Any

import models

Json = dict[str, Any]
Shapes = dict[str, list[int]]

WIDTH = 32
WORDS: list[str] = models.TEXT.split()


def prose(size: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=size // 2 + 1))[:size]


def words(count: int) -> list[str]:
    chance = random.Random(0)
    return [f"{''.join(filter(str.isalpha, chance.choice(WORDS)))}_{i}" for i in range(count)]


def write_tokenizer(folder: Path, tokens: int = 0, added: int = 0) -> Path:
    """The tiny one, with more merged tokens, and with added ones that are listed twice as transformers lists them."""
    source: Path = models.tiny_llama()
    spec, chance = json.loads((source / "tokenizer.json").read_text()), random.Random(0)
    vocabulary, merges = spec["model"]["vocab"], spec["model"]["merges"]
    letters = [text for text in vocabulary if text.isalpha() and len(text) == 1]
    stems = list(letters)
    while len(vocabulary) < tokens:
        left, right = chance.choice(stems), chance.choice(letters)
        if left + right not in vocabulary:
            vocabulary[left + right] = len(vocabulary)
            merges.append([left, right])
            stems.append(left + right)
    like = spec["added_tokens"][0]
    spec["added_tokens"] += [like | {"id": len(vocabulary) + i, "content": f"<|speech_{i}|>"} for i in range(added)]
    listed = {token["id"]: {key: token[key] for key in token if key != "id"} for token in spec["added_tokens"]}
    (folder / "tokenizer.json").write_text(json.dumps(spec, indent=2))
    (folder / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": listed}, indent=2))
    return folder


# ---- Conversations ----


def schema(properties: int, required: bool = True) -> Json:
    kinds: list[Json] = [
        {"type": "string"},
        {"type": "integer", "minimum": 0, "maximum": 1000},
        {"type": "boolean"},
        {"type": "array", "items": {"type": "string"}},
        {"type": "string", "enum": ["low", "middle", "high"]},
    ]
    members = {name: kinds[i % len(kinds)] | {"description": prose(60, i)} for i, name in enumerate(words(properties))}
    names = list(members) if required else []
    return {"type": "object", "properties": members, "required": names, "additionalProperties": False}


def gbnf(rules: int) -> str:
    names = words(rules)
    return f"root ::= {' | '.join(names)}\n" + "".join(f'{name} ::= "{name}=" [0-9]+\n' for name in names)


def tools(count: int, strict: bool = False) -> list[Json]:
    """No two have the same parameters."""
    texts = [json.dumps(schema(8)).replace("_", f"_{i}_") for i in range(count)]
    functions = [
        {"name": name, "description": prose(400, i), "parameters": json.loads(texts[i]), "strict": strict}
        for i, name in enumerate(words(count))
    ]
    return [{"type": "function", "function": function} for function in functions]


def agent_messages(count: int) -> list[Json]:
    """A task for each 20 messages, and between them calls with their results, of a kilobyte each."""
    messages: list[Json] = []
    while len(messages) < count:
        messages.append({"role": "user", "content": prose(200, len(messages))})
        for _ in range(9):
            name, number = words(1)[0], f"{len(messages):09}"
            function = {"name": name, "arguments": {"path": prose(40, len(messages)), "line": 12}}
            call = {"id": number, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": number, "name": name, "content": prose(1000)})
        messages.append({"role": "assistant", "content": prose(400, len(messages))})
    return [*messages, {"role": "user", "content": "Go on."}]


# ---- Models ----


def llama_shapes(layers: int, experts: int, width: int) -> Shapes:
    square = [width, width]
    layer = {f"self_attn.{kind}_proj": square for kind in "qkvo"}
    layer |= {"input_layernorm": [width], "post_attention_layernorm": [width]}
    if experts:
        layer |= {f"block_sparse_moe.experts.{i}.w{k}": square for i in range(experts) for k in (1, 2, 3)}
        layer["block_sparse_moe.gate"] = [experts, width]
    else:
        layer |= {f"mlp.{kind}_proj": square for kind in ("gate", "up", "down")}
    shapes = {f"layers.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    shapes |= {"embed_tokens": [models.TINY["vocab_size"], width], "norm": [width]}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}


def write_sparse(file: Path, start: bytes, zeros: int) -> Path:
    file.write_bytes(start)
    os.truncate(file, len(start) + zeros)
    return file


def write_safetensors(file: Path, shapes: Shapes) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * math.prod(shape)]}
    text = json.dumps(header, separators=(",", ":")).encode()
    write_sparse(file, struct.pack("<Q", len(text)) + text, end)


def write_checkpoint(
    folder: Path, layers: int = 1, experts: int = 0, shards: int = 1, window: int = 0, width: int = WIDTH
) -> Path:
    for name in ("tokenizer.json", "chat_template.jinja"):
        shutil.copy(models.tiny_llama() / name, folder)
    config = models.TINY | {"model_type": "mixtral" if experts else "mistral", "sliding_window": window or None}
    config |= {"hidden_size": width, "intermediate_size": width, "num_attention_heads": 1, "num_key_value_heads": 1}
    config |= {"num_hidden_layers": layers, "num_local_experts": experts, "num_experts_per_tok": 2}
    config |= {"max_position_embeddings": 1 << 24, "tie_word_embeddings": True}
    (folder / "config.json").write_text(json.dumps(config))
    entries = list(llama_shapes(layers, experts, width).items())
    index: dict[str, str] = {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        shapes = dict(entries[shard * len(entries) // shards : (shard + 1) * len(entries) // shards])
        write_safetensors(folder / name, shapes)
        index |= dict.fromkeys(shapes, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}, indent=2))
    return folder
