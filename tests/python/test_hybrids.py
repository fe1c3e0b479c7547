"""What test_families.py does not check of the families with recurrent state: the engine's snapshots, and exports."""

import json
import shutil

import models
import numpy as np
import pytest
import ramet.tensor as rt
from families_hybrid import ROWS
from oracles import mean_kl, worst_error
from safetensors.numpy import load_file, save_file
from test_session_suite import run_suite, slow

EXPORTED = ["lfm2", "qwen3.5-multimodal", "qwen3.5-moe-multimodal"]  # The builder takes no Qwen3.5 of text alone.


@pytest.mark.parametrize("group", ["layers", *slow("property", "threads")])
@pytest.mark.parametrize("name", ["lfm2", "qwen3.5"])
def test_session_suite(build, tmp_path, monkeypatch, name, group):
    monkeypatch.setenv("SESSION_CALLS", "300")
    run_suite(build, ROWS[name].checkpoint(), "native", tmp_path, group)


def exported(name, precision, folder):
    """With the checkpoint's own tokenizer, in whose place the builder may put the family's usual one."""
    package = shutil.copytree(models.export(ROWS[name].checkpoint(), precision), folder / "export")
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(ROWS[name].checkpoint() / file, package)
    return package


@pytest.mark.parametrize("backend", ["native", "ort"])
@pytest.mark.parametrize("name", EXPORTED)
def test_float_exports_match_transformers(score, tmp_path, name, backend):
    _, logits = score(exported(name, "fp32", tmp_path), "--backend", backend, "--chunk", 29)
    assert worst_error(ROWS[name].expected()[1], logits) < 1e-3


@pytest.mark.parametrize("name", EXPORTED)
def test_the_backends_agree_on_int4_exports(score, tmp_path, name):
    """They round activations differently, which must matter far less than the rounding of the weights does."""
    package = exported(name, "int4", tmp_path)
    native, ort = (score(package, "--backend", backend)[1] for backend in ("native", "ort"))
    assert mean_kl(ort, native) < mean_kl(ROWS[name].expected()[1], ort) / 20


def tiled(name, tensor):
    """Swaps the middle two of the four value heads, so that they take the two key heads in turn, as in GGUF."""
    if "linear_attn" not in name or "norm" in name:
        return tensor
    axis, start = int("out_proj" in name), 2 * 2 * 16 * ("qkv" in name or "conv1d" in name)
    heads = np.arange(start, tensor.shape[axis]).reshape(4, -1)[[0, 2, 1, 3]]
    return tensor.take([*range(start), *heads.flat], axis)


def test_value_heads_may_be_tiled(score, tmp_path):
    ids, wanted = ROWS["qwen3.5"].expected()
    file = ROWS["qwen3.5"].copy(tmp_path / "tiled", value_heads_are_tiled=True) / "model.safetensors"
    save_file({name: tiled(name, tensor) for name, tensor in load_file(file).items()}, file)
    assert worst_error(wanted, score(file.parent)[1]) < 1e-4
    with rt.Network(file.parent) as network:
        assert worst_error(wanted, network(rt.asarray(ids)).numpy()) < 1e-4


def forget_the_oldest_row(taps):
    return taps * (np.arange(taps.shape[-1]) > 0).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "tensor", "fault"),
    [
        ("lfm2", "conv.conv.weight", forget_the_oldest_row),
        ("qwen3.5", "linear_attn.conv1d.weight", forget_the_oldest_row),
        ("qwen3.5", "linear_attn.A_log", lambda rates: np.maximum(rates, -3)),  # Only the longest memory changes.
    ],
)
def test_the_comparison_notices_a_fault_in_a_recurrence(score, tmp_path, name, tensor, fault):
    file = ROWS[name].copy(tmp_path / "faulty") / "model.safetensors"
    save_file({key: fault(value) if key.endswith(tensor) else value for key, value in load_file(file).items()}, file)
    assert mean_kl(ROWS[name].expected()[1], score(file.parent)[1]) > 1e-4


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("lfm2", {"conv_L_cache": 4}, "conv.conv.weight"),
        ("lfm2", {"block_ffn_dim_multiplier": 1e20}, "block_ffn_dim_multiplier"),
        ("lfm2", {"layer_types": ["conv", "mamba", "conv"]}, "layer type 'mamba'"),
        ("qwen3.5", {"linear_num_key_heads": 8, "linear_key_head_dim": 4}, "4 value heads cannot share 8 key heads"),
        ("qwen3.5", {"linear_conv_kernel_dim": 0}, "linear_conv_kernel_dim"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_its_cause(read_package, tmp_path, name, changes, cause):
    assert cause in json.dumps(read_package(ROWS[name].copy(tmp_path / "bad", **changes)))
