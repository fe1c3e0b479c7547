"""The headers of each architecture and each type of tensor, with two small tokenizers."""

import families
import gguf
import models
import numpy as np
from gguf_files import FACTORS, convert, random_blocks

ROWS = ["llama3", "qwen2", "phi4-mini", "gemma2", "gemma3", "gpt2", "qwen2-moe", "gpt-oss", "lfm2", "qwen3.5"]
TYPES = ["F16", "BF16", "Q4_0", "Q5_0", "Q8_0", "IQ4_NL", "IQ4_XS", "MXFP4", *FACTORS]
TOKENS = ["<unk>", "<s>", "<|im_end|>", "a", "b", "ab", "▁", "<0xC3>"]
COMMON = {"tokens": TOKENS, "token_type": [2, 3, 3, 1, 1, 1, 4, 6], "add_bos_token": True, "bos_token_id": 1}
TOKENIZERS = [
    {"model": "gpt2", "pre": "gpt-2", "merges": ["a b"], "eos_token_id": 2},
    {"model": "llama", "scores": [-float(i) for i in range(len(TOKENS))], "add_space_prefix": False},
]
MORE = {"tokenizer.chat_template": "{{ bos_token + messages[0].content }}", "general.sampling.temp": 0.5}


def seed(model, number, path):
    """Rotary factors, which must be positive, come first and are kept. Other tensors get a short type."""
    model.metadata = {key: value for key, value in model.metadata.items() if not key.startswith("tokenizer")} | MORE
    model.metadata |= {f"tokenizer.ggml.{key}": value for key, value in (COMMON | TOKENIZERS[number % 2]).items()}
    tensors = {name: tensor for name, tensor in model.tensors.items() if name.startswith("rope")}
    kept = sum(-(-tensor.nbytes // 32) * 32 for tensor in tensors.values())
    for name, tensor in model.tensors.items():
        if name in ("token_embd.weight", "output.weight"):
            tensor = tensor[: len(TOKENS)]
        if "_exps" in name or "gate_inp." in name:
            tensor = tensor[:3]
            model.metadata |= {".expert_count": 3, ".expert_used_count": 2}
        tensors.setdefault(name, tensor if isinstance(tensor, tuple) else tensor.astype(np.float16))
    model.tensors = tensors
    return model.write(path).read_bytes()[: gguf.GGUFReader(path).data_offset + kept]


def with_type(name):
    """Rows of 256 are whole blocks of every type."""
    model = convert(models.tiny_llama())
    model.tensors = {key: tensor for key, tensor in model.tensors.items() if not key.startswith("blk.1")}
    model.metadata |= {".block_count": 1, ".feed_forward_length": 256}
    for module, shape, kind in (("gate", (256, 64), "Q4_0"), ("up", (256, 64), "Q8_0"), ("down", (64, 256), name)):
        model.tensors[f"blk.0.ffn_{module}.weight"] = random_blocks(kind, shape, np.random.default_rng(0))
    return model


def prepare(folder):
    made = [convert(families.table()[row].checkpoint()) for row in ROWS] + [with_type(name) for name in TYPES]
    for number, model in enumerate(made):
        yield seed(model, number, folder / "model.gguf")
