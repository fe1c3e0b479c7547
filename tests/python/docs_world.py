"""The place where a page's examples run: a folder like the checkout, a PATH, and the models and files that it names."""

import functools
import json
import shutil
import sys
from pathlib import Path

import encoders
import models
import numpy as np
from docs_pages import ROOT
from safetensors.numpy import save_file

COMMIT = "0" * 40


def decoder():
    return models.tiny_llama(max_position_embeddings=4096)


def copy_decoder(folder):
    shutil.copytree(decoder(), folder)


def copy_encoder(folder):
    encoders.describe(shutil.copytree(encoders.tiny_encoder(), folder, ignore=shutil.ignore_patterns("onnx")))


def write_adapter(folder):
    folder.mkdir()
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "target_modules": ["q_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    width, name = models.TINY["hidden_size"], "base_model.model.model.layers.0.self_attn.q_proj.lora_{}.weight"
    factors = {name.format("A"): np.ones((2, width), np.float32), name.format("B"): np.ones((width, 2), np.float32)}
    save_file(factors, folder / "adapter_model.safetensors")


def link_export(folder):
    folder.symlink_to(models.export(models.tiny_llama(), "fp32"))


def write_gguf(file):
    from gguf_files import convert

    convert(decoder()).write(file)


def write_classifier(file):
    import onnx

    text = """<ir_version: 9, opset_import: ["": 18]>
        classifier (float[batch, 784] pixels) => (float[batch, 784] scores) { scores = Softmax(pixels) }"""
    onnx.save(onnx.parser.parse_model(text), file)


def write_prose(file):
    file.write_text(models.TEXT)


# What makes the tiny stand-in for each Hugging Face name. models.SMOL_135M alone is the real model.
STAND_INS = {
    "HuggingFaceTB/SmolLM2-360M-Instruct": copy_decoder,
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": copy_decoder,
    "sentence-transformers/all-MiniLM-L6-v2": copy_encoder,
}

# What makes each file or folder that examples take as given.
GIVEN = {
    "./onnx-model": link_export,
    "./SmolLM2-1.7B-Instruct-Q4_K_M.gguf": write_gguf,
    "classifier.onnx": write_classifier,
    "./sql": write_adapter,
    "./legal": write_adapter,
    "lines.txt": write_prose,
    "notes.txt": write_prose,
}


def fill_hub(hub, code):
    def folder_of(name):
        return hub / f"models--{name.replace('/', '--')}"

    hub.mkdir()
    if models.SMOL_135M in code:
        folder_of(models.SMOL_135M).symlink_to(models.snapshot(models.SMOL_135M).parents[1])
    for name, make in STAND_INS.items():
        if name in code:
            (folder_of(name) / "snapshots").mkdir(parents=True)
            (folder_of(name) / "refs").mkdir()
            (folder_of(name) / "refs/main").write_text(COMMIT)
            make(folder_of(name) / "snapshots" / COMMIT)


def describe_build(folder, build):
    """Shows pkg-config the build as if it were installed. test_install.py has the real thing."""
    folder.mkdir()
    for package, library in ("ramet", "ramet"), ("ramet-tensor", "ramet_tensor"):
        fields = {"Name": package, "Description": "", "Version": "0", "Cflags": f"-I{ROOT}/include"}
        fields["Libs"] = f"-L{build} -Wl,-rpath,{build} -l{library}"
        (folder / f"{package}.pc").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))


def enter(page, build, scratch, monkeypatch):
    """Sets this process's folder and environment, and so those of the programs that it starts."""
    code, checkout = "".join(block.code for block in page.blocks), scratch / "checkout"
    (checkout / "build").mkdir(parents=True)
    (checkout / "build/release").symlink_to(build)
    for name in "bench", "deploy", "examples", "include", "scripts", "tests":
        (checkout / name).symlink_to(ROOT / name)
    for name, make in GIVEN.items():
        if name in code:
            make(checkout / name)
    fill_hub(scratch / "hub", code)
    describe_build(scratch / "pkgconfig", build)

    monkeypatch.chdir(checkout)
    prepend = functools.partial(monkeypatch.setenv, prepend=":")
    prepend("PATH", f"{build}:{Path(sys.executable).parent}")
    prepend("PYTHONPATH", str(build / "python"))
    prepend("PKG_CONFIG_PATH", str(scratch / "pkgconfig"))
    monkeypatch.setenv("HF_HUB_CACHE", str(scratch / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    if "ramet cache" in code or "WeightCache" in code:  # Elsewhere it stays off, since filling it takes time.
        monkeypatch.setenv("RAMET_WEIGHT_CACHE", str(scratch / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
