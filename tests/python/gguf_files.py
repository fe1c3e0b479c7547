"""Tiny checkpoints as GGUF files, changed as llama.cpp's converter changes them and written by the `gguf` package."""

import json
import math
import re
from dataclasses import dataclass, field

import gguf
import numpy as np
from safetensors.numpy import load_file

ARCHITECTURES = {
    "mistral": "llama",
    "mixtral": "llama",
    "gemma3_text": "gemma3",
    "qwen2_moe": "qwen2moe",
    "qwen3_moe": "qwen3moe",
    "qwen3_5_text": "qwen35",
    "qwen3_5_moe_text": "qwen35moe",
    "gpt_oss": "gpt-oss",
}
PERMUTED = {"llama", "granite", "granitemoe"}

# Each key, and the names that configs have for it.
KEYS = {
    "context_length": ["max_position_embeddings", "n_positions"],
    "embedding_length": ["hidden_size", "n_embd"],
    "block_count": ["num_hidden_layers", "n_layer"],
    "feed_forward_length": ["intermediate_size"],
    "attention.head_count": ["num_attention_heads", "n_head"],
    "attention.head_count_kv": ["num_key_value_heads"],
    "attention.key_length": ["head_dim"],
    "attention.layer_norm_rms_epsilon": ["rms_norm_eps", "norm_eps"],
    "attention.layer_norm_epsilon": ["layer_norm_epsilon"],
    "attention.scale": ["attention_multiplier"],
    "embedding_scale": ["embedding_multiplier"],
    "residual_scale": ["residual_multiplier"],
    "logit_scale": ["logits_scaling"],
    "attn_logit_softcapping": ["attn_logit_softcapping"],
    "final_logit_softcapping": ["final_logit_softcapping"],
    "expert_count": ["num_local_experts", "num_experts"],
    "expert_used_count": ["num_experts_per_tok"],
    "expert_feed_forward_length": ["moe_intermediate_size"],
    "expert_shared_feed_forward_length": ["shared_expert_intermediate_size"],
    "shortconv.l_cache": ["conv_L_cache"],
    "ssm.conv_kernel": ["linear_conv_kernel_dim"],
    "ssm.state_size": ["linear_key_head_dim"],
    "ssm.group_count": ["linear_num_key_heads"],
    "ssm.time_step_rank": ["linear_num_value_heads"],
}
YARN_KEYS = {"truncate": "yarn_truncate", "beta_fast": "yarn_beta_fast", "beta_slow": "yarn_beta_slow"}


@dataclass
class Model:
    architecture: str
    metadata: dict = field(default_factory=dict)  # A key that starts with a dot follows the architecture's name.
    tensors: dict = field(default_factory=dict)  # Arrays, or pairs of raw bytes and their type.

    def write(self, path, **options):
        """Gives the first file. `options` are GGUFWriter's, such as split_max_tensors."""
        writer = gguf.GGUFWriter(path, self.architecture, **options)
        for key, value in self.metadata.items():
            name = self.architecture + key if key.startswith(".") else key
            if name == "general.alignment":
                writer.add_custom_alignment(value)
            else:
                writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
        for name, tensor in self.tensors.items():
            data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
            writer.add_tensor(name, np.ascontiguousarray(data), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        first = writer.format_shard_names(path)[0]
        writer.close()
        return first


def tokenizer_metadata(checkpoint):
    saved = json.loads((checkpoint / "tokenizer.json").read_text())
    tokens = sorted(saved["model"]["vocab"], key=saved["model"]["vocab"].get)
    controls = {token["id"] for token in saved["added_tokens"]}
    values = {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": tokens,
        "token_type": [3 if i in controls else 1 for i in range(len(tokens))],
        "merges": [" ".join(pair) for pair in saved["model"]["merges"]],
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    template = (checkpoint / "chat_template.jinja").read_text()
    return {f"tokenizer.ggml.{key}": value for key, value in values.items()} | {"tokenizer.chat_template": template}


def llama3_factors(rope, head):
    wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, head, 2) / head)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((rope["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return 1 / ((1 - kept) / rope["factor"] + kept)


def add_rotary(model, config, head):
    settings = config["rope_parameters"]
    rope = settings.get("full_attention", settings)
    keys = {"freq_base": rope["rope_theta"], "dimension_count": int(head * rope.get("partial_rotary_factor", 1))}
    if "sliding_attention" in settings:
        keys["freq_base_swa"] = settings["sliding_attention"]["rope_theta"]
    original = config.get("original_max_position_embeddings", rope.get("original_max_position_embeddings"))
    if original and rope["rope_type"] != "llama3":
        keys["scaling.original_context_length"] = original
    if rope["rope_type"] in ("linear", "yarn"):
        keys |= {"scaling.type": rope["rope_type"], "scaling.factor": float(rope["factor"])}
        keys |= {f"scaling.{key}": rope[name] for name, key in YARN_KEYS.items() if name in rope}
    elif rope["rope_type"] == "llama3":
        model.tensors["rope_freqs.weight"] = llama3_factors(rope, head).astype(np.float32)
    elif rope["rope_type"] == "longrope":
        keys["scaling.attn_factor"] = math.sqrt(math.log(config["max_position_embeddings"], original))
        for length in ("long", "short"):
            model.tensors[f"rope_factors_{length}.weight"] = np.array(rope[f"{length}_factor"], np.float32)
    model.metadata |= {f".rope.{key}": value for key, value in keys.items()}


def add_settings(model, config, tensors, head):
    for key, names in KEYS.items():
        model.metadata |= {f".{key}": config[name] for name in names if config.get(name) is not None}
    if model.architecture in ("gemma2", "gemma3", "phi3", "gpt-oss"):
        model.metadata[".attention.sliding_window"] = config.get("sliding_window") or 0
    if model.architecture == "gemma3":
        model.metadata[".attention.sliding_window_pattern"] = [t != "full_attention" for t in config["layer_types"]]
    if model.architecture == "lfm2":
        heads = config["num_key_value_heads"]
        model.metadata[".feed_forward_length"] = len(tensors["model.layers.0.feed_forward.w1.weight"])
        model.metadata[".attention.head_count_kv"] = [0 if t == "conv" else heads for t in config["layer_types"]]
    if "linear_value_head_dim" in config:
        model.metadata[".ssm.inner_size"] = config["linear_value_head_dim"] * config["linear_num_value_heads"]
    if model.architecture == "gpt2":
        model.metadata[".feed_forward_length"] = 4 * config["n_embd"]
    else:
        add_rotary(model, config, head)


def tile_value_heads(config, name, tensor):
    """The first value head of every key head, then the second of every one, and so on."""
    keys, values = config["linear_num_key_heads"], config["linear_num_value_heads"]
    start = 2 * keys * config["linear_key_head_dim"] if re.search("qkv|conv1d", name) else 0
    axis = 1 if "out_proj" in name else 0
    tiled = np.arange(start, tensor.shape[axis]).reshape(keys, values // keys, -1).swapaxes(0, 1)
    return tensor.take([*range(start), *tiled.flat], axis)


def changed(architecture, config, name, tensor, head):
    """The values that the file has for one tensor."""
    if architecture in PERMUTED and re.search(r"[qk]_proj", name):
        return tensor.reshape(-1, 2, head // 2, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
    if "linear_attn" in name:
        tensor = -np.exp(tensor) if name.endswith("A_log") else tensor.squeeze()
        return tensor if name.endswith("norm.weight") else tile_value_heads(config, name, tensor)
    if architecture in ("gemma2", "gemma3", "qwen35", "qwen35moe") and name.endswith("norm.weight"):
        return tensor + 1
    if architecture == "gpt2" and re.search(r"\.c_\w+\.weight", name):
        return tensor.T
    return tensor.squeeze() if re.search(r"conv\.conv|shared_expert_gate", name) else tensor


def mxfp4_blocks(nibbles, exponents):
    codes = np.stack([nibbles & 15, nibbles >> 4], -1).reshape(*exponents.shape, 32)
    blocks = np.concatenate([exponents[..., None], codes[..., :16] | codes[..., 16:] << 4], -1)
    return blocks.reshape(*exponents.shape[:-1], -1)


def take_experts(tensors):
    """Removes the experts' tensors. Gives each layer's three stacks under the file's names."""
    roles = {"w1": "gate", "w3": "up", "w2": "down", "output_linear": "down", "input_linear": "gate_up"}
    stacks = {}
    for name in [name for name in tensors if re.search(r"\.experts\.|put_linear", name) and "_scales" not in name]:
        layer, expert, module, ending = re.search(
            r"layers\.(\d+).*?(\d+)?\.(w\d|\w+_proj|\w+_linear)(.*)", name
        ).groups()
        role, tensor = roles.get(module, module.removesuffix("_proj")), tensors.pop(name)
        target = f"blk.{layer}.ffn_{{}}_exps.{'bias' if 'bias' in ending else 'weight'}".format
        if ending == "_blocks":
            tensor = mxfp4_blocks(tensor, tensors.pop(name.replace("_blocks", "_scales")))
        elif not ending:
            tensor = tensor.swapaxes(1, 2)
        if expert:
            stacks.setdefault(target(role), {})[int(expert)] = tensor
        elif role == "gate_up":
            halves = np.split(tensor, 2, 1) if module == "input_linear" else (tensor[:, 0::2], tensor[:, 1::2])
            stacks[target("gate")], stacks[target("up")] = halves
        else:
            stacks[target(role)] = tensor
    for name, stack in stacks.items():
        if isinstance(stack, dict):
            stacks[name] = np.stack([stack[expert] for expert in sorted(stack)])
        elif stack.dtype == np.uint8:
            stacks[name] = stack, gguf.GGMLQuantizationType.MXFP4
    return stacks


def convert(checkpoint):
    config, tensors = json.loads((checkpoint / "config.json").read_text()), load_file(checkpoint / "model.safetensors")
    model = Model(ARCHITECTURES.get(config["model_type"], config["model_type"]), tokenizer_metadata(checkpoint))
    head = config.get("head_dim") or config.get("hidden_size", 0) // config.get("num_attention_heads", 1)
    add_settings(model, config, tensors, head)
    model.tensors |= take_experts(tensors)
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == model.architecture)
    names = gguf.get_tensor_name_map(kind, model.metadata[".block_count"])
    for name, tensor in tensors.items():
        usual = name.replace("dt_bias", "dt_proj.bias").replace("sinks", "sinks.weight")
        model.tensors[names.get_name(usual, (".weight", ".bias"))] = changed(
            model.architecture, config, name, tensor, head
        )
    return model


# Where each type has f16 factors in a block.
FACTORS = {
    "Q4_1": [0, 2],
    "Q5_1": [0, 2],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
}


def random_blocks(type_name, shape, rng, spread=None):
    """Raw bytes and their type. With `spread`, the weights have about that size; else any bits make a finite block."""
    kind = gguf.GGMLQuantizationType[type_name]
    if type_name in ("F32", "F16", "BF16"):
        return gguf.quantize(rng.normal(0, spread or 1, shape).astype(np.float32), kind), kind
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (math.prod(shape) // length, size), np.uint8)
    rows = blocks.reshape(*shape[:-1], -1)

    def set_factors(halves):
        for offset in FACTORS.get(type_name, [0]):
            blocks[:, offset : offset + 2] = halves().astype(np.float16).view(np.uint8).reshape(-1, 2)

    if type_name == "MXFP4":
        middle = 126 + int(math.log2(spread or 1))
        blocks[:, 0] = rng.integers(middle - 1, middle + 1, len(blocks)) if spread else np.arange(len(blocks)) % 251
    elif spread:
        set_factors(lambda: np.ones(len(blocks)))
        unit = spread / gguf.dequantize(rows, kind).std()
        set_factors(lambda: rng.normal(0, unit, len(blocks)))
    else:
        set_factors(lambda: rng.normal(0, 1, len(blocks)) * 2.0 ** rng.integers(-24, 12, len(blocks)))
    return rows, kind
