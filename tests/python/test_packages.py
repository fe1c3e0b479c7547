"""Which file a folder stands for, and what its configs say."""

import json
import shutil
import subprocess

import models
import pytest


@pytest.fixture
def checkpoint(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "checkpoint")


@pytest.fixture
def package(tiny_onnx_int4, tmp_path):
    return shutil.copytree(tiny_onnx_int4, tmp_path / "package")


def test_a_checkpoint_gives_its_own_defaults(read_package, checkpoint):
    settings = {"temperature": 0.5, "top_p": 0.75, "top_k": 20, "repetition_penalty": 1.25}
    models.edit_json(checkpoint / "generation_config.json", do_sample=True, eos_token_id=[0, 2], **settings)
    want = settings | {"end_tokens": [0, 2], "architecture": "llama", "context": 1024}
    assert read_package(checkpoint).items() >= want.items()


def test_a_model_that_does_not_sample_is_greedy(read_package, checkpoint, package):
    (checkpoint / "generation_config.json").unlink()
    want = {"temperature": 0, "top_k": 0, "top_p": 1, "repetition_penalty": 1, "end_tokens": [2]}
    assert read_package(checkpoint).items() >= want.items()
    assert read_package(package).items() >= want.items()


def test_genai_config_can_turn_off_the_sampling_of_generation_config(read_package, package):
    (package / "generation_config.json").write_text('{"do_sample": true, "temperature": 0.5}')
    assert read_package(package)["temperature"] == 0


def test_genai_config_names_the_decoder_and_its_defaults(read_package, package):
    (package / "model.onnx").rename(package / "second.onnx")
    (package / "first.onnx").touch()
    config = json.loads((package / "genai_config.json").read_text())
    config["model"]["decoder"]["filename"] = "second.onnx"
    config["model"] |= {"context_length": 100, "eos_token_id": [2, 7]}
    config["search"] |= {"do_sample": True, "temperature": 0.25, "top_k": 5}
    models.edit_json(package / "genai_config.json", **config)
    want = {"path": str(package / "second.onnx"), "context": 100, "end_tokens": [2, 7], "temperature": 0.25, "top_k": 5}
    assert read_package(package).items() >= want.items()


@pytest.mark.parametrize("model", [{}, {"context_length": 5000}], ids=str)
def test_the_context_is_no_longer_than_the_rotary_tables(ramet_cli, package, model):
    models.edit_json(package / "genai_config.json", model=model)
    assert json.loads(ramet_cli("show", package, "--json").stdout)["context"] == 1024


def test_a_weights_file_stands_for_its_folder(read_package, checkpoint, package):
    assert read_package(checkpoint / "model.safetensors") == read_package(checkpoint)
    assert read_package(package / "model.onnx") == read_package(package)


def test_an_export_in_a_subfolder_uses_the_configs_above_it(read_package, checkpoint, package):
    shutil.copytree(package, checkpoint / "onnx", ignore=shutil.ignore_patterns("*.json"))
    want = {"folder": str(checkpoint), "end_tokens": [2]}
    assert read_package(checkpoint / "onnx/model.onnx").items() >= want.items()


def test_a_folder_of_links_finds_external_data_beside_the_links(read_package, package, tmp_path):
    blobs = tmp_path / "blobs"
    blobs.mkdir()
    for number, file in enumerate(list(package.iterdir())):
        file.symlink_to(file.rename(blobs / str(number)))
    assert read_package(package)["context"] == 1024


@pytest.mark.parametrize("model", ["tiny_model", "tiny_onnx_int4"])
def test_files_as_people_save_them_give_the_same_logits(request, score, tmp_path, model):
    clean = request.getfixturevalue(model)
    saved = shutil.copytree(clean, tmp_path / "mes modèles" / "n° 1 ")
    for file in saved.glob("*.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert (score(saved)[1] == score(clean)[1]).all()


def test_any_allocation_may_fail(build, tiny_onnx_int4):
    paths = f"{models.tiny_llama(shard_size='60KB')}\n{tiny_onnx_int4}\n"
    command = [build / "tests/package_driver", "--fail-allocations"]
    answers = subprocess.run(command, input=paths, text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    assert [answer["allocations"] > 10 and "error" not in answer for answer in map(json.loads, answers)] == [True, True]
