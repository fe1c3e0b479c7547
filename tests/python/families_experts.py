"""The rows of the families with experts, for the table in families.py."""

import shutil

import models
import numpy as np
from families import Family
from families_dense import WINDOW, YARN, older_rope, rope


def make_stacked(folder, tokenizer, model_type, config, gains_around, text):
    """The experts as transformers 5 holds them in memory, not as it would convert them back."""
    import families
    from safetensors.torch import save_file
    from transformers import AutoModelForCausalLM

    made = models.cached(families.make_family, tokenizer, model_type, config, gains_around, text)
    shutil.copytree(made, folder, dirs_exist_ok=True)
    save_file(AutoModelForCausalLM.from_pretrained(made).state_dict(), folder / "model.safetensors")


def make_mxfp4(folder, tokenizer, model_type, config, gains_around, text):
    """Random blocks and scales in place of the experts. The logits are of what transformers unpacks them to."""
    import families
    import torch
    from safetensors.torch import load_file, save_file
    from transformers import AutoModelForCausalLM
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    made = models.cached(families.make_family, tokenizer, model_type, config, gains_around, text)
    shutil.copytree(made, folder, dirs_exist_ok=True)
    model = AutoModelForCausalLM.from_pretrained(made, attn_implementation="eager")
    tensors, generator = load_file(made / "model.safetensors"), torch.Generator().manual_seed(0)
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, depth, rows = tensors.pop(name).shape
        shape = experts, rows, depth // 32
        blocks = tensors[f"{name}_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8, generator=generator)
        scales = tensors[f"{name}_scales"] = torch.randint(122, 125, shape, dtype=torch.uint8, generator=generator)
        model.get_parameter(name).data.copy_(convert_moe_packed_tensors(blocks, scales))
    save_file(tensors, folder / "model.safetensors")
    models.edit_json(folder / "config.json", quantization_config={"quant_method": "mxfp4"})
    ids = np.load(made / "expected.npz")["ids"]
    with torch.no_grad():
        logits = model(torch.tensor(ids)[None], use_cache=False).logits[0].numpy()
    np.savez(folder / "expected.npz", ids=ids, logits=logits)


# No width of an expert is a whole number of panels. Of the 300 tokens, more than a band go to most of Mixtral's.
GRANITE = {"num_local_experts": 12, "num_experts_per_tok": 5, "intermediate_size": 40, "hidden_size": 80} | {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.6,
    "logits_scaling": 1.5,
}
MIXTRAL = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 72}
QWEN = {"num_experts": 40, "num_experts_per_tok": 3, "moe_intermediate_size": 24}
OSS_YARN = YARN | {"truncate": False, "beta_fast": 32.0, "beta_slow": 1.0}
GPT_OSS = {
    "num_local_experts": 6,
    "num_experts_per_tok": 3,
    "intermediate_size": 96,
    "head_dim": 32,
    "sliding_window": WINDOW,
    "swiglu_limit": 2.0,  # Low enough to be reached.
} | rope("yarn", **OSS_YARN)

ROWS = {
    "granite-moe": Family("granitemoe", GRANITE, older=older_rope(1e4)),
    "granite-moe-stacked": Family("granitemoe", GRANITE, maker=make_stacked),
    "mixtral": Family("mixtral", MIXTRAL, older={"rope_parameters": ..., "sliding_window": ..., "rms_norm_eps": ...}),
    "mixtral-stacked": Family("mixtral", MIXTRAL, maker=make_stacked),
    "qwen2-moe": Family("qwen2_moe", QWEN | {"shared_expert_intermediate_size": 48}, older=older_rope(1e4)),
    "qwen3-moe": Family("qwen3_moe", QWEN | {"norm_topk_prob": True, "head_dim": 32}, older=older_rope(1e4)),
    "qwen3-moe-partly": Family(
        "qwen3_moe", QWEN | {"mlp_only_layers": [0], "use_sliding_window": True, "sliding_window": WINDOW}
    ),
    "gpt-oss": Family(
        "gpt_oss",
        GPT_OSS,
        older=older_rope(rope_type="yarn", **OSS_YARN) | {"layer_types": ..., "swiglu_alpha": ...},
        sessions=True,
    ),
}

# Its products round their rows to 8 bits, so test_experts.py checks it with a bound of its own.
MXFP4 = Family("gpt_oss", GPT_OSS, maker=make_mxfp4)
