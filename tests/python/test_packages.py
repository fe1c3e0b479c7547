"""Which file a folder stands for, and what its configs say."""

import json
import re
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
    (checkpoint / "model.safetensors").unlink()
    assert read_package(checkpoint) == read_package(checkpoint / "onnx/model.onnx")


OPTIMUM = [
    f"onnx/{name}.onnx" for name in ("model", "model_q4", "model_q4f16", "model_fp16", "decoder_model_merged_q4")
]
OLDER_OPTIMUM = ["decoder_model.onnx", "decoder_model_merged.onnx", "decoder_with_past_model.onnx"]
QUANTS = [f"m-1.7b.{name}.gguf" for name in ("BF16", "F16", "Q4_K_M", "Q4_K_S", "Q8_0", "UD-Q8_0")]
DEVICES = ["cpu/int4-block-32/m.onnx", "cpu/int4-level-4/m.onnx", "cuda/int4/m.onnx"]


@pytest.fixture
def choose(read_package, tmp_path):
    """Gives the message for a folder of empty files. If one was chosen, it starts with that file's path."""

    def run(files, suffix):
        folder = tmp_path / "modèles: 2"
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        return read_package(f"{folder}{suffix}")["error"].removeprefix(str(folder))

    return run


@pytest.mark.parametrize(
    ("files", "suffix", "chosen"),
    [
        (OPTIMUM, "", "onnx/model.onnx"),
        (OPTIMUM, ":q4", "onnx/model_q4.onnx"),
        (OPTIMUM, ":merged_q4", "onnx/decoder_model_merged_q4.onnx"),
        (OPTIMUM, ":onnx/model_fp16.onnx", "onnx/model_fp16.onnx"),
        (OLDER_OPTIMUM, "", "decoder_model_merged.onnx"),
        (OLDER_OPTIMUM, ":decoder_model", "decoder_model.onnx"),
        (QUANTS, "", "m-1.7b.Q4_K_M.gguf"),
        (QUANTS, ":f16", "m-1.7b.F16.gguf"),
        (QUANTS, ":UD-Q8_0", "m-1.7b.UD-Q8_0.gguf"),
        (DEVICES, ":int4-level-4", "cpu/int4-level-4/m.onnx"),
        (DEVICES, ":cuda", "cuda/int4/m.onnx"),
        (["mtp.onnx", "qwen.onnx"], "", "qwen.onnx"),
        (["m.gguf", "mmproj-m.gguf", "m.imatrix.gguf"], "", "m.gguf"),
        (["model.safetensors", *OPTIMUM, *QUANTS], "", "model.safetensors"),
        (["model.safetensors", *OPTIMUM, *QUANTS], ":Q4_K_S", "m-1.7b.Q4_K_S.gguf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_of_several_files_is_chosen(choose, files, suffix, chosen):
    assert choose(files, suffix).startswith(f"/{chosen}: ")


@pytest.mark.parametrize(
    ("files", "suffix", "cause"),
    [
        (OPTIMUM[1:], "", "holds 4 models; choose one by adding :NAME"),
        (QUANTS, ":Q8_0", "'Q8_0' fits 2 files"),
        (QUANTS, ":Q4_K", "no ONNX or GGUF file is named 'Q4_K'"),
        (DEVICES, "", "holds 3 models"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_in_doubt_the_message_lists_a_name_for_each_file(choose, files, suffix, cause):
    message = choose(files, suffix)
    assert cause in message
    names = re.split("one of |the names are ", message)[1].split(", ")
    assert sorted(choose(files, f":{name}").split(": ")[0] for name in names) == sorted(f"/{file}" for file in files)


def test_several_checkpoints_are_listed_and_none_is_guessed(read_package, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.safetensors").touch()
    assert "holds 2 models; give the path of one: a.safetensors, b.safetensors" in read_package(tmp_path)["error"]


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
