"""Safetensors checkpoints give the logits that transformers does."""

import shutil

import models
import pytest
from oracles import mean_kl, transformers_logits, worst_error

LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 128}

VARIANTS = {
    "f32": {},
    "bf16": {"dtype": "bfloat16"},
    "f16": {"dtype": "float16"},
    "shards": {"shard_size": "60KB"},
    "tied": {"tie_word_embeddings": True},
    "attention bias": {"attention_bias": True},
    "mlp bias": {"mlp_bias": True},
    "one kv head": {"num_key_value_heads": 1},
    "own kv heads": {"num_key_value_heads": 4},
    "wide heads": {"head_dim": 40},
    "large epsilon": {"rms_norm_eps": 0.01},
    "odd widths": {
        "hidden_size": 42,
        "num_attention_heads": 3,
        "num_key_value_heads": 3,
        "intermediate_size": 77,
        "vocab_size": 391,
    },
    "linear rope": {"rope_parameters": {"rope_type": "linear", "rope_theta": 500.0, "factor": 3.0}},
    "llama3 rope": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3}},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_transformers(score, variant):
    checkpoint = models.tiny_llama(**VARIANTS[variant])
    assert (variant == "shards") == (checkpoint / "model.safetensors.index.json").exists()
    ids, logits = score(checkpoint)
    assert worst_error(transformers_logits(checkpoint, ids), logits) < 2e-5


@pytest.mark.parametrize(("variant", "type_key"), [("linear rope", "type"), ("llama3 rope", "rope_type")])
def test_rope_settings_mean_the_same_as_transformers_4_wrote_them(score, tmp_path, variant, type_key):
    checkpoint = models.tiny_llama(**VARIANTS[variant])
    scaling = dict(VARIANTS[variant]["rope_parameters"])
    theta, scaling[type_key] = scaling.pop("rope_theta"), scaling.pop("rope_type")
    old = shutil.copytree(checkpoint, tmp_path / "old")
    models.edit_json(old / "config.json", rope_parameters=None, head_dim=None, rope_theta=theta, rope_scaling=scaling)
    assert (score(old)[1] == score(checkpoint)[1]).all()


def test_a_tied_checkpoint_may_keep_the_head_alone(score, tmp_path):
    from safetensors.numpy import load_file, save_file

    checkpoint = models.tiny_llama(**VARIANTS["tied"])
    renamed = shutil.copytree(checkpoint, tmp_path / "renamed")
    tensors = load_file(checkpoint / "model.safetensors")
    tensors["lm_head.weight"] = tensors.pop("model.embed_tokens.weight")
    save_file(tensors, renamed / "model.safetensors")
    assert (score(renamed)[1] == score(checkpoint)[1]).all()


@pytest.mark.real
def test_smollm2_in_bf16_matches_transformers_in_f32(score, smol_135m):
    ids, logits = score(smol_135m, kv="f16")
    assert mean_kl(transformers_logits(smol_135m, ids), logits) < 1e-4


@pytest.mark.real
@pytest.mark.parametrize(("weights", "bound"), [("q8", 0.005), ("q4", 0.25)])
def test_smollm2_quantised_at_load_stays_near_transformers(score, smol_135m, weights, bound):
    """The bounds are a quarter above llama.cpp's figures in docs/performance.md."""
    ids, logits = score(smol_135m, "--weights", weights, kv="f16")
    assert mean_kl(transformers_logits(smol_135m, ids), logits) < bound


@pytest.mark.parametrize("flags", [[], ["--weights", "q8"], ["--weights", "q4", "--kv", "q8"]], ids=str)
@pytest.mark.parametrize("matrix", ["mlp.down_proj", "self_attn.k_proj"])
def test_a_weight_that_is_no_number_is_reported_and_not_rounded_away(ramet_cli, tiny_model, tmp_path, matrix, flags):
    from safetensors.numpy import load_file, save_file

    damaged = shutil.copytree(tiny_model, tmp_path / "damaged")
    tensors = load_file(damaged / "model.safetensors")
    tensors[f"model.layers.0.{matrix}.weight"][3, 5] = float("nan")
    save_file(tensors, damaged / "model.safetensors")
    assert "damaged" in ramet_cli("run", damaged, "hi", *flags, status=1).stderr.replace(str(damaged), "")
