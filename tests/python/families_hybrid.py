"""The rows of the table in families.py whose layers have recurrent state."""

import shutil

import models
import numpy as np
from families import Family
from models import TINY

CONV, LINEAR, FULL = "conv", "linear_attention", "full_attention"


def make_qwen3_5(folder, tokenizer, model_type, config, gains_around, text):
    """As make_family, but some heads forget slowly. A multimodal checkpoint also gets a tensor of a drafting head."""
    import copy

    import torch
    from tokenizers import Tokenizer
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    kind = AutoModelForImageTextToText if "vision_config" in config else AutoModelForCausalLM
    model = kind.from_config(AutoConfig.for_model(model_type, **copy.deepcopy(config)), attn_implementation="eager")
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.eval().named_parameters():
        parameter.data.normal_(
            1 if "linear_attn.norm" in name else gains_around * ("norm" in name), 0.2, generator=generator
        )
        if name.endswith("A_log"):
            parameter.data += torch.linspace(-5, 1, len(parameter))
    unused = {"mtp.fc.weight": torch.ones(4, 8)} if "vision_config" in config else {}
    model.save_pretrained(folder, state_dict=model.state_dict() | unused)
    shutil.copytree(models.CACHE / tokenizer, folder, dirs_exist_ok=True)
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    with torch.no_grad():
        np.savez(folder / "expected.npz", ids=ids, logits=model(torch.tensor([ids]), use_cache=False).logits[0].numpy())


def layers(*types):
    return {"num_hidden_layers": len(types), "layer_types": list(types)}


def linear_heads(keys, key_size, values, value_size):
    return {
        "linear_num_key_heads": keys,
        "linear_key_head_dim": key_size,
        "linear_num_value_heads": values,
        "linear_value_head_dim": value_size,
    }


def qwen3_5(model_type, config, **more):
    return Family(model_type, config, gains_around=0, maker=make_qwen3_5, **more)


LFM2 = layers(CONV, FULL, CONV) | {"intermediate_size": 160, "block_multiple_of": 32, "tie_word_embeddings": True}
OLDER_LFM2 = {
    "layer_types": ...,
    "full_attn_idxs": [1],
    "intermediate_size": ...,
    "block_ff_dim": 160,
    "rope_parameters": ...,
    "tie_word_embeddings": ...,
}

ROPE = {"rope_type": "default", "rope_theta": 500.0, "partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1]}
QWEN = {"head_dim": 32, "rope_parameters": ROPE} | layers(LINEAR, FULL, LINEAR) | linear_heads(2, 16, 4, 32)
VISION = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 64, "patch_size": 2}
EXPERTS = {
    "num_experts": 8,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 24,
    "shared_expert_intermediate_size": 40,
}

ROWS = {
    "lfm2": Family("lfm2", LFM2, older=OLDER_LFM2),
    "lfm2-options": Family(
        "lfm2",
        layers(CONV, CONV, FULL) | {"conv_bias": True, "conv_L_cache": 5, "block_auto_adjust_ff_dim": False},
    ),
    "lfm2-no-attention": Family("lfm2", LFM2 | layers(CONV, CONV)),
    "qwen3.5": qwen3_5("qwen3_5_text", QWEN, older={"layer_types": ..., "full_attention_interval": 2}),
    "qwen3.5-odd-sizes": qwen3_5(
        "qwen3_5_text", QWEN | linear_heads(3, 20, 3, 44) | {"linear_conv_kernel_dim": 2, "attention_bias": True}
    ),
    "qwen3.5-moe": qwen3_5("qwen3_5_moe_text", QWEN | EXPERTS, older={"intermediate_size": ...}),
    "qwen3.5-multimodal": qwen3_5("qwen3_5", {"text_config": TINY | QWEN, "vision_config": VISION}, base={}),
    "qwen3.5-moe-multimodal": qwen3_5(
        "qwen3_5_moe",
        {"text_config": TINY | QWEN | EXPERTS | {"moe_intermediate_size": 32}, "vision_config": VISION},
        base={},
    ),
}
