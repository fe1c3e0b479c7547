"""Two models whose pages are as small as can be, and session files for them, written as docs/sessions.md says."""

import json
import struct

import families
import numpy as np
from safetensors.numpy import load_file, save_file

WIDTH, WINDOW = 8, 40
PAGE, STATE = 2 * 32 * (2 + 32), 64  # Bytes of a layer with one KV head of two features, and of a convolution.
CONFIG = {"vocab_size": 8, "hidden_size": WIDTH, "intermediate_size": WIDTH, "max_position_embeddings": 128}
CONFIG |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 2}
MODELS = {
    "gemma3": {"model_type": "gemma3", "sliding_window": WINDOW, "sliding_window_pattern": 2},
    "lfm2": {"model_type": "lfm2", "full_attn_idxs": [1], "block_auto_adjust_ff_dim": False},
}
TOKENIZER = {"model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}}
MESSAGES = [{"role": "user", "content": "é"}, {"role": "assistant", "tool_calls": [{"arguments": {"a": [1.5, None]}}]}]


def shape_of(name, tensor):
    if "conv.conv" in name:
        return WIDTH, 1, 3
    rows = 2 if any(word in name for word in (".k_", ".v_", "q_norm", "q_layernorm")) else WIDTH
    return (3 * rows if "in_proj" in name else rows, WIDTH)[: tensor.ndim]


def write_model(folder, name):
    tensors, random = load_file(families.table()[name].checkpoint() / "model.safetensors"), np.random.default_rng(0)
    folder.mkdir()
    small = {key: random.normal(0, 0.2, shape_of(key, tensor)).astype(np.float32) for key, tensor in tensors.items()}
    save_file(small, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG | MODELS[name]))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))


def section(tag, contents=b""):
    return tag.ljust(8) + struct.pack("<Q", len(contents)) + contents + bytes(-len(contents) % 8 + 8)


def kv_bytes(name, stored):
    pages = -(-stored // 32)
    return pages * PAGE + (STATE if name == "lfm2" else (pages - max(stored + 1 - WINDOW, 0) // 32) * PAGE)


def session(name, length, stored):
    spans = struct.pack("<5Q", 2, 0, 1, 1, length)
    sections = [
        section(b"tokens", struct.pack(f"<Q{length}i", 0, *(i % 8 for i in range(length)))),
        section(b"messages", spans + json.dumps(MESSAGES).encode()),
        section(b"metadata", b"mine"),
        section(b"kv pages", struct.pack("<2Q", 0, stored) + bytes(kv_bytes(name, stored))) if stored else b"",
        section(b"the end"),
    ]
    return b"RAMETSES" + struct.pack("<Q", 1) + b"".join(sections)


def prepare(folder):
    for number, name in enumerate(MODELS):
        write_model(folder / name, name)
        for is_tight, (length, stored) in [(0, (3, 0)), (0, (2, 1)), (0, (34, 32)), (1, (40, 33)), (0, (75, 74))]:
            yield bytes([number + 2 * is_tight + 4]) + session(name, length, stored)
