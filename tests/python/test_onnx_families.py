"""The dense families, as the GenAI builder exports them, give ONNX Runtime's logits on both backends."""

import dataclasses
import shutil
from unittest.mock import patch

import families
import models
import numpy as np
import onnx
import pytest
from families_dense import GEMMA3, YARN, longrope_factors, rope
from oracles import mean_kl, ort_logits, worst_error

TABLE = families.table()

# What the builder and ONNX Runtime's kernels need of a config, and transformers does not.
CHANGES = {
    "mistral": {},
    "qwen2": {},
    "qwen2-yarn": rope("yarn", **YARN, beta_fast=32, beta_slow=1),
    "qwen3": {},
    "gemma2": {"head_dim": 32},
    "gemma3": {"head_dim": 32, "rope_parameters": GEMMA3["rope_parameters"] | {"rope_type": "default"}},
    "phi3": {"original_max_position_embeddings": 1024},
    "phi4-mini": {"hidden_size": 128}
    | rope("longrope", type="longrope", partial_rotary_factor=0.5, **longrope_factors(8)),
    "granite": {},
}


def make_family_export(folder, checkpoint, precision):
    """The builder reads a setting of Gemma 3 that transformers 5 has moved."""
    from transformers import Gemma3TextConfig

    with patch.object(Gemma3TextConfig, "rope_local_base_freq", 100.0, create=True):
        models.make_export(folder, checkpoint, ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"])


def export(name, precision):
    row = dataclasses.replace(TABLE[name], config=TABLE[name].config | CHANGES[name])
    return models.cached(make_family_export, row.checkpoint(), precision)


def make_logits(folder, package, ids, long_after, accuracy_level):
    """In one run with an empty past, which a sliding cache cannot take."""
    model = onnx.load(package / "model.onnx")
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "sliding_window_cache":
            attribute.i = 0
    onnx.save(model, folder / "model.onnx")
    shutil.copy(package / "genai_config.json", folder)
    logits = ort_logits(folder, ids, accuracy_level)
    if long_after:
        logits[:long_after] = ort_logits(folder, ids[:long_after], accuracy_level)
    np.save(folder / "logits.npy", logits)


def expected(name, precision, ids, accuracy_level=0):
    arguments = export(name, precision), ids, TABLE[name].long_after, accuracy_level
    return np.load(models.cached(make_logits, *arguments) / "logits.npy")


@pytest.mark.parametrize("flags", [("native", "--chunk", 512), ("ort", "--chunk", 29)], ids=lambda flags: flags[0])
@pytest.mark.parametrize("name", CHANGES)
def test_float_exports_match(score, name, flags):
    ids, logits = score(export(name, "fp32"), "--backend", *flags)
    assert worst_error(expected(name, "fp32", ids), logits) < 1e-4


@pytest.mark.parametrize("backend", ["native", "ort"])
@pytest.mark.parametrize("name", ["qwen3", "gemma2", "phi4-mini"])
def test_int4_exports_are_as_close_as_level_4(score, name, backend):
    ids, logits = score(export(name, "int4"), "--backend", backend)
    exact = expected(name, "int4", ids)
    assert mean_kl(exact, logits) <= 1.25 * mean_kl(exact, expected(name, "int4", ids, accuracy_level=4))
