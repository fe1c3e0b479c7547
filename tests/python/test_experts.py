"""Mixtures of experts, beyond what test_families.py checks of every family: their other forms, and their faults."""

import json
import re

import families
import gguf
import ml_dtypes
import models
import numpy as np
import pytest
import ramet.tensor as rt
from cli_helpers import one_line
from families import Family
from families_experts import MIXTRAL, MXFP4
from gguf_files import convert, random_blocks
from oracles import mean_kl, transformers_logits
from safetensors.numpy import load_file, save_file

TABLE = families.table()


def edited(row, folder, change):
    """A copy of a row's checkpoint, whose tensors `change` has changed in place."""
    tensors = load_file(row.copy(folder) / "model.safetensors")
    change(tensors)
    save_file({name: np.ascontiguousarray(t) for name, t in tensors.items()}, folder / "model.safetensors")
    return folder


def typical_kl(wanted, got):
    """The median, since rounding sends a few tokens to another expert."""
    return np.median([mean_kl(w, g) for w, g in zip(wanted, got, strict=True)])


def test_mxfp4_weights_mean_what_transformers_unpacks(score):
    ids, wanted = MXFP4.expected()
    with rt.Network(MXFP4.checkpoint()) as network:
        assert mean_kl(wanted, network(rt.asarray(ids)).numpy()) < 1e-8
    _, logits = score(MXFP4.checkpoint())
    assert typical_kl(wanted, logits) < 3e-4  # What rounding the activations to 8 bits costs.
    assert score(MXFP4.checkpoint(), "--chunk", 1)[1].tobytes() == logits.tobytes()


def test_bf16_experts_give_the_logits_of_their_values(score, tmp_path):
    def rounded(dtype):
        return lambda tensors: tensors.update(
            {name: t.astype(ml_dtypes.bfloat16).astype(dtype) for name, t in tensors.items()}
        )

    narrow, wide = (edited(TABLE["gpt-oss"], tmp_path / str(t), rounded(t)) for t in (ml_dtypes.bfloat16, np.float32))
    assert (score(narrow)[1] == score(wide)[1]).all()


@pytest.mark.parametrize("name", ["granite-moe", "qwen2-moe", "gpt-oss"])
def test_quantised_experts_stay_close(score, name):
    assert typical_kl(TABLE[name].expected()[1], score(TABLE[name].checkpoint(), "--weights", "q8")[1]) < 1e-2


def test_a_router_is_not_quantised(ramet_cli):
    """The 33rd expert adds its own blocks, and a second panel of floats to the router."""

    def size(experts):
        row = Family("mixtral", MIXTRAL | {"num_local_experts": experts, "intermediate_size": 32})
        return json.loads(ramet_cli("show", row.checkpoint(), "--weights", "q4", "--json").stdout)["weight_bytes"]

    layers, width = models.TINY["num_hidden_layers"], models.TINY["hidden_size"]
    expert, router_panel = 3 * 32 * width * 18 // 32, 32 * width * 4
    assert size(33) - size(32) == layers * (expert + router_panel)


def test_the_gate_of_a_shared_expert_is_not_quantised(score, tmp_path):
    """A block that is scaled for a huge weight would lose the others. That one meets a feature which is always 0."""

    def with_weight(value):
        def change(tensors):
            for name, tensor in tensors.items():
                if name.endswith("post_attention_layernorm.weight"):
                    tensor[0] = 0
                if name.endswith("shared_expert_gate.weight"):
                    tensor[0, 0] = value

        return score(edited(TABLE["qwen2-moe"], tmp_path / str(value), change), "--weights", "q8")[1]

    assert (with_weight(1000) == with_weight(0)).all()


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_equal_or_wild_scores_choose_experts_that_exist(score, ramet_cli, tmp_path, value):
    def level(tensors):
        for name in [name for name in tensors if name.endswith("moe.gate.weight")]:
            tensors[name] = np.full_like(tensors[name], value)

    def level_and_spoil_the_last_two(tensors):
        level(tensors)
        tensors |= {name: t * np.nan for name, t in tensors.items() if re.search(r"experts\.[23]\.", name)}

    checkpoint = edited(TABLE["mixtral"], tmp_path / "level", level)
    if value != 0:
        assert "NaN" in one_line(ramet_cli("run", checkpoint, "a root", "--max-tokens", 2, status=1))
        return
    spoilt = edited(TABLE["mixtral"], tmp_path / "spoilt", level_and_spoil_the_last_two)
    assert (score(spoilt)[1] == score(checkpoint)[1]).all()


BAD_CONFIGS = {
    "num_experts_per_tok": ("mixtral", {"num_experts_per_tok": 5}),
    "num_local_experts": ("mixtral", {"num_local_experts": 5000}),
    "gate.weight': its shape is [4, 64]": ("mixtral", {"num_local_experts": 5}),
    "input_linear.weight': its shape is [12, 80, 80]": ("granite-moe", {"intermediate_size": 48}),
    "moe_intermediate_size": ("qwen3-moe", {"moe_intermediate_size": ...}),
}


@pytest.mark.parametrize("message", BAD_CONFIGS)
def test_a_config_that_does_not_fit_is_refused(read_package, tmp_path, message):
    name, changes = BAD_CONFIGS[message]
    assert message in read_package(TABLE[name].copy(tmp_path / "bad", **changes))["error"]


DOWN = "model.layers.1.mlp.experts.down_proj"
BAD_TENSORS = {
    "experts.3.w3.weight' is missing": (
        TABLE["mixtral"],
        lambda t: t.pop("model.layers.1.block_sparse_moe.experts.3.w3.weight"),
    ),
    "experts 0 and 2 differ in type": (
        TABLE["mixtral"],
        lambda t: t.update({n: w.astype(np.float16) for n, w in t.items() if "experts.2." in n}),
    ),
    "down_proj_scales' is missing": (MXFP4, lambda t: t.pop(f"{DOWN}_scales")),
    "down_proj_scales': its shape is": (MXFP4, lambda t: t.update({f"{DOWN}_scales": t[f"{DOWN}_scales"][1:]})),
    "down_proj_bias' is missing": (MXFP4, lambda t: t.pop(f"{DOWN}_bias")),
}


@pytest.mark.parametrize("message", BAD_TENSORS)
def test_tensors_that_do_not_fit_are_refused(ramet_cli, tmp_path, message):
    row, change = BAD_TENSORS[message]
    assert message in one_line(ramet_cli("run", edited(row, tmp_path / "bad", change), "a root", status=1))


@pytest.mark.parametrize("types", [("Q4_K", "Q6_K", "Q3_K"), ("F16", "MXFP4", "Q8_0")])
def test_gate_up_and_down_may_each_have_a_type(score, tmp_path, types):
    row = Family("mixtral", MIXTRAL | {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1})
    model, path = convert(row.checkpoint()), tmp_path / "model.gguf"
    names, rng = [f"blk.0.ffn_{kind}_exps.weight" for kind in ("gate", "up", "down")], np.random.default_rng(0)
    for name, type_name in zip(names, types, strict=True):
        model.tensors[name] = random_blocks(type_name, model.tensors[name].shape, rng, spread=0.2)
    _, logits = score(model.write(path))
    assert score(path, "--chunk", 7, "--threads", 3)[1].tobytes() == logits.tobytes()
    model.tensors |= {name: gguf.dequantize(*model.tensors[name]) for name in names}
    assert mean_kl(score(model.write(path))[1], logits) < 1e-3


@pytest.mark.real
def test_granite_matches_transformers(score):
    checkpoint = models.snapshot("ibm-granite/granite-3.1-1b-a400m-instruct")
    ids, logits = score(checkpoint, "--threads", 2)
    assert mean_kl(transformers_logits(checkpoint, ids), logits) < 1e-4
