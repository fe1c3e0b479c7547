"""A model's folder cannot make us read outside it, wait for ever, or work out of proportion to its size."""

import json
import os
import shutil
import struct

import encoders
import families
import heads
import models
import numpy as np
import pytest
from adapters import adapter
from cli_helpers import one_line
from gguf_files import convert
from mock_hub import blob_name
from safetensors.numpy import save_file
from test_heads import exported

OUTSIDE = "a link that leads outside the model's folder"


def copied(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "un modèle")


def checkpoint(tmp_path):
    folder = copied(models.tiny_llama(), tmp_path)
    (folder / "special_tokens_map.json").write_text("{}")
    return folder, ["run", folder, "Hi", "--max-tokens", 1]


def shards(tmp_path):
    folder = copied(models.tiny_llama(shard_size="60KB"), tmp_path)
    return folder, ["show", folder]


def package(tmp_path):
    folder = copied(models.export(models.tiny_llama(), "int4"), tmp_path)
    return folder, ["show", folder]


def parts(tmp_path):
    folder = tmp_path / "un modèle"
    folder.mkdir()
    convert(models.tiny_llama()).write(folder / "m.gguf", split_max_tensors=12)
    return folder, ["show", folder]


def encoder(tmp_path):
    folder = encoders.describe(copied(encoders.tiny_encoder(), tmp_path))
    return folder, ["show", folder]


def lora(tmp_path):
    folder = copied(adapter("llama3", r=12, lora_alpha=20), tmp_path)
    return folder, ["run", families.table()["llama3"].checkpoint(), "Hi", "--max-tokens", 1, "--adapter", folder]


def eagle(tmp_path):
    folder = copied(heads.eagle("onnx"), tmp_path)
    return folder, ["show", heads.llama(), "--draft", folder]


def own_head(tmp_path):
    folder = copied(heads.with_onnx_mtp(exported()), tmp_path)
    return folder, ["show", folder, "--draft", "mtp"]


READ = {
    checkpoint: ["model.safetensors", "*config.json", "tokenizer.json", "special_tokens_map.json", "*.jinja"],
    shards: ["*.index.json", "model-00002-*"],
    package: ["model.onnx", "model.onnx.data", "genai_config.json"],
    parts: ["*.gguf"],
    encoder: ["modules.json", "1_Pooling", "1_Pooling/config.json", "*sentence*.json"],
    lora: ["adapter_*"],
    eagle: ["draft_to_target.json"],
    own_head: ["mtp.onnx"],
}
KINDS = pytest.mark.parametrize("kind", READ, ids=lambda kind: kind.__name__)


def each_file(kind, folder, aside):
    """Moves each file that is read out of the way, for one turn of the caller's loop."""
    for pattern in READ[kind]:
        files = sorted(folder.glob(pattern))
        assert files, pattern
        for file in files:
            file.rename(aside)
            yield file
            file.unlink()
            aside.rename(file)


@KINDS
def test_no_link_leads_out(ramet_cli, tmp_path, kind):
    folder, command = kind(tmp_path)
    aside = tmp_path / f"{folder.name} too"  # Its path starts as the folder's does.
    for file in each_file(kind, folder, aside):
        file.symlink_to(f"../{aside.name}" if file.parent == folder else aside)
        message = one_line(ramet_cli(*command, status=1))
        assert OUTSIDE in message, file
        assert str(file) in message


@KINDS
def test_links_within_the_folder_and_a_link_to_it_are_followed(ramet_cli, tmp_path, kind):
    folder, command = kind(tmp_path)
    store = folder / ".store"
    store.mkdir()
    for number, file in enumerate([file for file in folder.rglob("*") if file.is_file()]):
        file.symlink_to(os.path.relpath(file.rename(store / str(number)), file.parent))
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    ramet_cli(*command)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "not a regular file"),
        (lambda file: file.symlink_to(file.name), "Too many levels of symbolic links"),
        (lambda file: file.symlink_to("nowhere"), "No such file"),
        (lambda file: file.symlink_to("/dev/zero"), OUTSIDE),
    ],
    ids=["pipe", "loop", "dangling", "device"],
)
def test_what_is_no_file_is_refused_even_where_none_is_needed(ramet_cli, tmp_path, make, cause):
    folder, command = checkpoint(tmp_path)
    for file in each_file(checkpoint, folder, tmp_path / "aside"):
        make(file)
        assert f"{file}: {cause}" in one_line(ramet_cli(*command, status=1))


@pytest.mark.parametrize("kind", [shards, package, parts, encoder], ids=lambda kind: kind.__name__)
def test_a_snapshot_reaches_the_blobs_of_its_cache_and_nothing_else(ramet_cli, tmp_path, kind):
    folder, _ = kind(tmp_path)
    repository, shared = tmp_path / "hub/models--a--b", tmp_path / "hub/blobs/ab"
    for made in (repository / "snapshots", repository / "blobs", shared):
        made.mkdir(parents=True)
    snapshot = folder.rename(repository / "snapshots" / ("0" * 40))
    for file in [file for file in snapshot.rglob("*") if file.is_file()]:
        blob = file.replace(repository / "blobs" / blob_name(file.name, file.read_bytes()))
        file.symlink_to(os.path.relpath(blob, file.parent))
    largest = max((repository / "blobs").iterdir(), key=lambda blob: blob.stat().st_size)
    moved = largest.rename(shared / largest.name)  # Where huggingface_hub keeps what several repositories have.
    largest.symlink_to(os.path.relpath(moved, largest.parent))
    ramet_cli("show", snapshot)
    for blob in (repository / "blobs").iterdir():
        blob.resolve().rename(tmp_path / "hub" / blob.name)
        blob.unlink(missing_ok=True)
        blob.symlink_to(f"../../{blob.name}")
    assert OUTSIDE in one_line(ramet_cli("show", snapshot, status=1))


def test_a_link_that_the_user_names_is_followed(ramet_cli, tiny_model, tmp_path):
    folder, _ = checkpoint(tmp_path)
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").symlink_to(tiny_model / "model.safetensors")
    (folder / "m.gguf").symlink_to(convert(tiny_model).write(tmp_path / "real.gguf"))
    for name in ("model.safetensors", "m.gguf"):
        ramet_cli("show", folder / name)
    assert OUTSIDE in one_line(ramet_cli("show", f"{folder}:m", status=1))


def test_the_search_for_weights_follows_no_link_out_and_ends_in_a_loop(read_package, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("private-a.gguf", "private-b.gguf"):
        (tmp_path / name).touch()
    (folder / "up").symlink_to("..")
    (folder / "again").symlink_to(".")
    assert "no weights" in read_package(folder)["error"]


def test_names_that_differ_only_at_their_start_are_listed_whole(read_package, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}{'-x' * 100}.onnx").touch()
    assert f"one of a{'-x' * 100}.onnx, b" in read_package(tmp_path)["error"]


def test_a_shard_with_several_names_is_one_file(read_package, tmp_path):
    folder, _ = shards(tmp_path)
    index = folder / "model.safetensors.index.json"
    names = json.loads(index.read_text())["weight_map"]
    models.edit_json(index, weight_map={tensor: "./" * i + name for i, (tensor, name) in enumerate(names.items())})
    assert "error" not in read_package(folder)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_json_of_many_empty_objects_is_not_parsed(read_package, tmp_path, name):
    folder, _ = checkpoint(tmp_path)
    text = b'{"a":[' + b"{}," * 400_000 + b"0]}"
    (folder / name).write_bytes(text if name.endswith(".json") else struct.pack("<Q", len(text)) + text)
    assert f"{name}: 400002 JSON objects and arrays; the limit is" in read_package(folder)["error"]


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("llama3", {"head_dim": 1 << 22}, '"head_dim" is 4194304; the limit is 512'),
        ("llama3", {"head_dim": ..., "hidden_size": 1 << 22}, '"head_dim" is 1048576; the limit is 512'),
        ("lfm2", {"layer_types": ..., "full_attn_idxs": [1] * 1025}, '"full_attn_idxs" has more than 1024 layers'),
    ],
    ids=["head", "implied head", "list of layers"],
)
def test_a_config_that_asks_for_much_work(read_package, tmp_path, family, changes, cause):
    assert cause in read_package(families.table()[family].copy(tmp_path / "model", **changes))["error"]


def test_a_small_file_whose_first_page_of_kv_would_be_a_gigabyte(ramet_cli, tmp_path):
    folder, command = checkpoint(tmp_path)
    layers, count = 256, 2000
    shapes = {"self_attn.qkv_proj": (6 * count, 1), "self_attn.o_proj": (1, 2 * count), "mlp.gate_up_proj": (2, 1)}
    shapes |= {"mlp.down_proj": (1, 1), "input_layernorm": 1, "post_attention_layernorm": 1}
    shapes = {f"layers.{layer}.{name}": shape for layer in range(layers) for name, shape in shapes.items()}
    shapes |= {"embed_tokens": (384, 1), "lm_head": (384, 1), "norm": 1}
    save_file({f"{name}.weight": np.zeros(shape, "f2") for name, shape in shapes.items()}, folder / "model.safetensors")
    sizes = {"num_hidden_layers": layers, "num_attention_heads": count, "num_key_value_heads": count, "head_dim": 2}
    models.edit_json(folder / "config.json", hidden_size=1, intermediate_size=1, **sizes)
    assert "the limit for files of" in one_line(ramet_cli(*command, status=1))


def test_patterns_of_an_adapter_that_would_take_minutes_to_match(ramet_cli, tmp_path):
    folder, command = lora(tmp_path)
    models.edit_json(folder / "adapter_config.json", rank_pattern={f".*.*.*.*[!-#]|{i}!": 1 for i in range(2048)})
    assert "a pattern backtracks more than" in one_line(ramet_cli(*command, status=1))
