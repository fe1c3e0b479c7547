"""GGUF files, against the checkpoints that they were made from, and files that are wrong."""

import json
import random
import shutil
import struct
import subprocess

import families
import gguf
import models
import numpy as np
import pytest
from cli_helpers import one_line
from families_experts import MXFP4
from gguf_files import convert, random_blocks
from oracles import worst_error

# Rows of the table of families, less the settings that GGUF has no place for.
ROWS = {
    "llama3": {},
    "mistral-no-window": {},
    "qwen2-yarn": {},
    "qwen3": {},
    "gemma2": {"query_pre_attn_scalar": 24},
    "gemma3": {"query_pre_attn_scalar": 24},
    "phi3": {},
    "phi3-longrope-short": {},
    "phi4-mini": {},
    "granite": {},
    "gpt2": {},
    "granite-moe": {},
    "mixtral": {},
    "qwen2-moe": {},
    "qwen3-moe": {},
    "gpt-oss": {"swiglu_limit": 7.0},
    "lfm2": {},
    "lfm2-options": {},
    "qwen3.5": {},
    "qwen3.5-odd-sizes": {},
    "qwen3.5-moe": {},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mon modèle.gguf"


@pytest.fixture
def llama(tiny_model):
    return convert(tiny_model)


@pytest.mark.parametrize("name", ROWS)
def test_a_family_gives_the_logits_of_its_checkpoint(score, tmp_path, path, name):
    checkpoint = families.table()[name].copy(tmp_path / "checkpoint", **ROWS[name])
    (wanted_ids, wanted), (ids, logits) = score(checkpoint), score(convert(checkpoint).write(path))
    assert ids == wanted_ids
    assert worst_error(wanted, logits) < 5e-5


@pytest.mark.parametrize("weights", ["stored", "q4"])
@pytest.mark.parametrize("fused", [False, True])
def test_reordered_rows_and_biases_are_put_back(score, path, fused, weights):
    checkpoint = models.tiny_llama(attention_bias=True, mlp_bias=True)
    model = convert(checkpoint)
    for layer in ("blk.0", "blk.1") if fused else ():
        for kind in ("weight", "bias"):
            parts = [model.tensors.pop(f"{layer}.attn_{part}.{kind}") for part in "qkv"]
            model.tensors[f"{layer}.attn_qkv.{kind}"] = np.concatenate(parts)
    assert (score(model.write(path), "--weights", weights)[1] == score(checkpoint, "--weights", weights)[1]).all()


JOINED = {
    "qwen3-moe": {"ffn_gate_up_exps": ["ffn_gate_exps", "ffn_up_exps"]},
    "qwen3.5": {"attn_qkv_gate": ["attn_qkv", "attn_gate"], "ssm_beta_alpha": ["ssm_beta", "ssm_alpha"]},
}


@pytest.mark.parametrize("name", JOINED)
def test_matrices_that_newer_converters_join(score, path, name):
    model = convert(families.table()[name].checkpoint())
    _, wanted = score(model.write(path))
    for whole, parts in JOINED[name].items():
        joined = np.concatenate([model.tensors.pop(f"blk.0.{part}.weight") for part in parts], -2)
        model.tensors[f"blk.0.{whole}.weight"] = joined
    assert (score(model.write(path))[1] == wanted).all()


def test_experts_in_mxfp4_are_the_same_in_either_file(score, tmp_path, path):
    checkpoint = MXFP4.copy(tmp_path / "checkpoint", **ROWS["gpt-oss"])
    assert (score(convert(checkpoint).write(path))[1] == score(checkpoint)[1]).all()


def test_gpt_oss_as_it_was_first_published_does_not_say_how_its_yarn_rounds(score, path):
    model = convert(families.table()["gpt-oss"].checkpoint())
    _, wanted = score(model.write(path))
    del model.metadata[".rope.scaling.yarn_truncate"]
    assert (score(model.write(path))[1] == wanted).all()


def test_linear_scaling_under_its_older_key(score, tmp_path, llama, tiny_model, path):
    checkpoint = shutil.copytree(tiny_model, tmp_path / "checkpoint")
    theta = llama.metadata[".rope.freq_base"]
    models.edit_json(checkpoint / "config.json", rope_scaling={"type": "linear", "factor": 4.0, "rope_theta": theta})
    llama.metadata[".rope.scale_linear"] = 4.0
    assert (score(llama.write(path))[1] == score(checkpoint)[1]).all()


def test_a_drafting_layer_after_the_last_is_left_out(score, llama, tiny_model, path):
    llama.metadata |= {".block_count": 3, ".nextn_predict_layers": 1}
    llama.tensors["blk.2.nextn.enorm.weight"] = np.ones(64, np.float32)
    assert (score(llama.write(path))[1] == score(tiny_model)[1]).all()


def test_split_files_and_another_alignment(score, read_package, llama, tiny_model, path):
    wanted = score(tiny_model)[1]
    first = llama.write(path, split_max_tensors=8, small_first_shard=True)
    assert (score(first)[1] == wanted).all()
    assert read_package(path.parent)["path"] == str(first)

    third = first.with_name(first.name.replace("00001-of", "00003-of"))
    assert "give the first" in read_package(third)["error"]
    third.write_bytes(first.read_bytes())
    assert f"{third}: its metadata does not make it part 3" in read_package(first)["error"]
    third.unlink()
    assert str(third) in read_package(first)["error"]

    llama.metadata["general.alignment"] = 4096
    assert (score(llama.write(path))[1] == wanted).all()


def test_a_chat_needs_no_other_file(ramet_cli, llama, tiny_model, path):
    (path.parent / "config.json").write_text("not even JSON")
    llama.write(path)
    for command in (["run", "Hello", "--max-tokens", 8], ["tokenize", "a root"]):
        outputs = {ramet_cli(command[0], model, *command[1:]).stdout for model in (tiny_model, path, path.parent)}
        assert len(outputs) == 1


def test_generation_defaults(read_package, llama, path):
    plain = {"temperature": 0, "top_k": 0, "end_tokens": [2, 0], "context": 1024, "architecture": "llama"}
    assert read_package(llama.write(path)).items() >= plain.items()
    settings = {"temp": 0.5, "top_k": 20, "top_p": 0.75, "penalty_repeat": 1.25}
    llama.metadata |= {f"general.sampling.{key}": value for key, value in settings.items()}
    llama.metadata["tokenizer.ggml.eot_token_id"] = 7
    given = {"temperature": 0.5, "top_k": 20, "top_p": 0.75, "repetition_penalty": 1.25, "end_tokens": [2, 7, 0]}
    assert read_package(llama.write(path)).items() >= given.items()


@pytest.mark.parametrize(
    ("spellings", "ends"), [(["<|end|>"], [2, 10]), (["<|end|>", "<|return|>", "<|call|>"], [2, 11, 12])]
)
def test_end_tokens_are_known_by_their_spellings(read_package, llama, path, spellings, ends):
    tokens = llama.metadata["tokenizer.ggml.tokens"]
    tokens[0], tokens[10 : 10 + len(spellings)] = "<pad>", spellings
    assert read_package(llama.write(path))["end_tokens"] == ends


# ---- Files that are wrong ----


ONES = np.ones(64, np.float32)
FAULTS = {
    "architecture 'mamba' is not supported": ("mamba", {}, {}),
    "an adapter": ("llama", {"general.type": "adapter"}, {}),
    "'llama.block_count' is missing": ("llama", {".block_count": None}, {}),
    "'llama.block_count' is not a number": ("llama", {".block_count": "two"}, {}),
    "'llama.rope.freq_base' is not a number": ("llama", {".rope.freq_base": float("nan")}, {}),
    "'llama.attention.head_count' differs between layers": ("llama", {".attention.head_count": [4, 2]}, {}),
    "neither a period nor a flag": ("llama", {".attention.sliding_window_pattern": [True]}, {}),
    "rope type 'other' is not supported": ("llama", {".rope.scaling.type": "other"}, {}),
    "not causal": ("llama", {".attention.causal": False}, {}),
    "without rotary positions": ("granite", {".rope.scaling.finetuned": False}, {}),
    '"top_p" is not from 0 to 1': ("llama", {"general.sampling.top_p": 2.0}, {}),
    "'blk.0.ffn_gate.weight': its shape is": ("llama", {".feed_forward_length": 96}, {}),
    "'blk.2.attn_norm.weight' is missing": ("llama", {".block_count": 3}, {}),
    "'blk.1.attn_v.weight' is missing": ("llama", {}, {"blk.1.attn_v.weight": None}),
    "'blk.1.attn_q.bias' has no place in a llama model": ("llama", {}, {"blk.1.attn_q.bias": ONES}),
    "a vector must have a float type": (
        "llama",
        {},
        {"output_norm.weight": random_blocks("Q8_0", (64,), np.random.default_rng(0))},
    ),
    "not a list of 8 numbers": ("llama", {}, {"rope_freqs.weight": ONES}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named(ramet_cli, llama, path, cause):
    llama.architecture, metadata, tensors = FAULTS[cause]
    llama.metadata = {key: value for key, value in (llama.metadata | metadata).items() if value is not None}
    llama.tensors = {name: tensor for name, tensor in (llama.tensors | tensors).items() if tensor is not None}
    message = one_line(ramet_cli("show", llama.write(path), status=1))
    assert str(path) in message
    assert cause in message


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (b"GGML" + bytes(20), "not a GGUF file"),
        (b"GGUF" + struct.pack("<IQQ", 1, 0, 0), "version 1 is not supported"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "holds no tensors"),
        (b"GGUF" + struct.pack("<IQQ", 3, 1 << 60, 0), "the limit"),
        (b"GGUF" + struct.pack("<IQQQsIIQ", 3, 0, 1, 1, b"k", 9, 8, 1 << 62), "past 16777216 items"),
        (b"GGUF" + struct.pack("<IQQQsI", 3, 0, 1, 1, b"k", 9) + struct.pack("<IQ", 9, 1) * 9999, "4 levels"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2) + struct.pack("<QsIB", 1, b"k", 0, 0) * 2, "'k' is there twice"),
        (b"GGUF" + struct.pack("<IQQQsIQIQ", 3, 1, 0, 1, b"t", 1, 32, 12, 0), "not whole Q4_K blocks of 256"),
        (b"GGUF" + struct.pack("<IQQQsIQIQ", 3, 1, 0, 1, b"t", 1, 1, 0, 2**64 - 64), "cut short"),
        (
            b"GGUF" + struct.pack("<IQQ", 3, 2, 0) + struct.pack("<QsIQIQ", 1, b"t", 1, 99, 0, 0) * 2 + bytes(512),
            "overlap",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_header(read_package, path, header, cause):
    path.write_bytes(header)
    assert cause in read_package(path)["error"]


def test_a_file_cut_at_any_length_or_with_any_damage_to_its_header(read_package, llama, path):
    """The driver aborts if a tensor would reach outside the file."""
    llama.metadata = {key: value for key, value in llama.metadata.items() if not key.startswith("tokenizer")}
    llama.tensors["blk.0.ffn_down.weight"] = random_blocks("Q5_1", (64, 128), np.random.default_rng(0))
    whole, rng = llama.write(path).read_bytes(), random.Random(0)
    header = gguf.GGUFReader(path).data_offset
    for length in [*range(0, header, 7), *rng.sample(range(len(whole)), 20), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert "cut short" in read_package(path)["error"], length
    path.write_bytes(whole)
    refusals = 0
    with path.open("r+b", buffering=0) as file:
        for place in range(header):
            damage = bytes([rng.choice([0, 1, 0x7F, 0xFF, whole[place] ^ 1 << rng.randrange(8)])])
            file.seek(place), file.write(damage)
            refusals += "error" in (answer := read_package(path))
            assert str(path) in answer.get("error", str(path))
            file.seek(place), file.write(whole[place : place + 1])
    assert refusals > header / 2


def test_any_allocation_may_fail(build, llama, path):
    llama.write(path, split_max_tensors=12)
    command = [build / "tests/package_driver", "--fail-allocations"]
    answer = json.loads(
        subprocess.run(command, input=f"{path.parent}\n", text=True, stdout=subprocess.PIPE, check=True).stdout
    )
    assert answer["allocations"] > 10
    assert "error" not in answer
