"""The dense families' rows of the table in families.py. The test's text has about 300 tokens."""

from families import Family
from models import TINY

WINDOW = 40
SLIDING, FULL = "sliding_attention", "full_attention"


def rope(rope_type, theta=500.0, **settings):
    return {"rope_parameters": {"rope_type": rope_type, "rope_theta": theta, **settings}}


def older_rope(theta=500.0, **scaling):
    return {"rope_parameters": ..., "rope_theta": theta, "rope_scaling": scaling or None}


def longrope_factors(pairs):
    return {"short_factor": [1 + i / 10 for i in range(pairs)], "long_factor": [1.5 + i for i in range(pairs)]}


LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 128}
YARN = {"factor": 4.0, "original_max_position_embeddings": 256}
QWEN_WINDOW = {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}
PHI = {"pad_token_id": 0}

GEMMA = {"head_dim": 24, "query_pre_attn_scalar": 20, "sliding_window": WINDOW, "tie_word_embeddings": True}
GEMMA3 = GEMMA | {
    "num_hidden_layers": 3,
    "layer_types": [SLIDING, SLIDING, FULL],
    "rope_parameters": {
        FULL: {"rope_type": "linear", "rope_theta": 5000.0, "factor": 8.0},
        SLIDING: {"rope_type": "default", "rope_theta": 100.0},
    },
}
OLDER_GEMMA3 = older_rope(5000.0, rope_type="linear", factor=8.0) | {
    "rope_local_base_freq": 100.0,
    "layer_types": ...,
    "sliding_window_pattern": 3,
    "tie_word_embeddings": ...,
}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}

GPT2 = {"vocab_size": 384, "n_embd": 64, "n_layer": 2, "n_head": 4, "bos_token_id": 1, "eos_token_id": 2}

ROWS = {
    "llama3": Family("llama", rope("llama3", **LLAMA3), older=older_rope(rope_type="llama3", **LLAMA3)),
    "mistral": Family("mistral", {"sliding_window": WINDOW}, older=older_rope(1e4), sessions=True),
    "mistral-no-window": Family("mistral", {"sliding_window": None, "head_dim": 24}),
    "qwen2": Family("qwen2", QWEN_WINDOW, older=older_rope(1e4) | {"layer_types": ...}),
    "qwen2-yarn": Family(
        "qwen2",
        rope("yarn", **YARN),
        older=older_rope(type="yarn", **YARN) | {"layer_types": ..., "sliding_window": 8, "max_window_layers": 0},
    ),
    "qwen3": Family("qwen3", {"head_dim": 32, "tie_word_embeddings": True}, older=older_rope(1e4)),
    "qwen3-yarn": Family(
        "qwen3",
        {"head_dim": 32, "attention_bias": True, "hidden_act": "gelu"}
        | rope("yarn", **YARN, truncate=False, beta_fast=8, beta_slow=2, mscale=2.0, mscale_all_dim=0.5),
    ),
    "gemma2": Family(
        "gemma2",
        GEMMA | {"attn_logit_softcapping": 3.0, "final_logit_softcapping": 4.0},
        older=older_rope(1e4) | {"layer_types": ..., "tie_word_embeddings": ...},
        gains_around=0,
    ),
    "gemma3": Family("gemma3_text", GEMMA3, older=OLDER_GEMMA3, gains_around=0, sessions=True),
    "gemma3-multimodal": Family(
        "gemma3",
        {"text_config": TINY | GEMMA3, "vision_config": VISION, "mm_tokens_per_image": 4},
        base={},
        gains_around=0,
    ),
    "phi3": Family("phi3", PHI | {"sliding_window": WINDOW}, older=older_rope(1e4)),
    "phi3-longrope-short": Family(
        "phi3",
        PHI | {"original_max_position_embeddings": 512} | rope("longrope", **longrope_factors(8)),
        older=older_rope(type="su", **longrope_factors(8)),
    ),
    "phi4-mini": Family(
        "phi3",
        PHI
        | {"original_max_position_embeddings": 96, "tie_word_embeddings": True}
        | rope("longrope", partial_rotary_factor=0.75, **longrope_factors(6)),
        older=older_rope(type="longrope", **longrope_factors(6)) | {"partial_rotary_factor": 0.75},
        sessions=True,
        long_after=96,
    ),
    "granite": Family(
        "granite",
        {"embedding_multiplier": 3.0, "attention_multiplier": 0.1, "residual_multiplier": 0.6, "logits_scaling": 1.5},
        older=older_rope(1e4),
    ),
    "gpt2": Family("gpt2", base=GPT2),
    "gpt2-options": Family(
        "gpt2",
        {
            "n_inner": 80,
            "activation_function": "relu",
            "scale_attn_by_inverse_layer_idx": True,
            "tie_word_embeddings": False,
        },
        base=GPT2,
    ),
}
