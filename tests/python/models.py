"""The models that tests run: tiny random ones made by transformers, real ones, and their exports by the GenAI builder.

Each is made once, in the user's cache, in a folder named by a hash of its recipe. Treat those folders as read-only.
The slow imports stay inside the recipes, so a run that finds everything made imports no torch.
"""

import hashlib
import inspect
import json
import os
import runpy
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ramet/test-models"
MAKERS = [version(name) for name in ("transformers", "tokenizers", "onnxruntime", "onnxruntime-genai")]

SMOL_135M = "HuggingFaceTB/SmolLM2-135M-Instruct"

TEXT = """A ramet is one shoot of a plant that spreads from a shared root. An aspen grove may look like a forest of
separate trees, but under the ground they are all joined, and the oldest of them have been growing for thousands of
years. When one trunk falls, the root sends up another in its place. Strawberries do the same thing with runners, and
bamboo with stems that creep just below the soil. The user asks a question, and the assistant gives an answer: how many
shoots are there? In 1976 someone counted about 47,000 of them on a single hill in Utah, and they weigh 6,000 tonnes.
"""

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

TINY = {
    "vocab_size": 384,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def cached(recipe, *arguments):
    """The folder that `recipe(folder, *arguments)` fills. It appears whole or not at all."""
    key = hashlib.sha256(repr((inspect.getsource(recipe), arguments, MAKERS)).encode()).hexdigest()[:16]
    folder = CACHE / f"{recipe.__name__.removeprefix('make_')}-{key}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            made = Path(scratch) / "made"
            made.mkdir()
            recipe(made, *arguments)
            if not folder.exists():  # Another run may have made it meanwhile.
                made.rename(folder)
    return folder


def make_tokenizer(folder, text, size, template):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    controls = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=controls, initial_alphabet=alphabet)
    tokenizer.train_from_iterator([text], trainer)
    assert tokenizer.get_vocab_size() == size
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=controls[1], eos_token=controls[2], chat_template=template
    ).save_pretrained(folder)


def make_llama(folder, tokenizer, config, dtype, shard_size, seed):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    model = LlamaForCausalLM(LlamaConfig(**config))
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if "norm" in name else 0, 0.2, generator=generator)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard_size)
    shutil.copytree(CACHE / tokenizer, folder, dirs_exist_ok=True)


def tiny_llama(dtype="float32", shard_size="1GB", seed=0, **config):
    """A checkpoint with random weights, large enough that each one shows in the logits. `config` overrides TINY."""
    tokenizer = cached(make_tokenizer, TEXT, TINY["vocab_size"], CHATML)
    return cached(make_llama, tokenizer.name, TINY | config, dtype, shard_size, seed)


def make_export(folder, checkpoint, arguments):
    command = ["builder", "-i", checkpoint, "-o", folder, "-c", folder.parent / "cache", *arguments]
    with patch.object(sys, "argv", [str(word) for word in command]):
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")


def export(checkpoint, precision, provider="cpu", **options):
    """The package that the ONNX Runtime GenAI builder writes for a checkpoint. `options` are its --extra_options."""
    extra = [f"{key}={value}" for key, value in options.items()]
    return cached(
        make_export, checkpoint, ["-p", precision, "-e", provider, "--extra_options", "hf_token=false", *extra]
    )


def make_apart(folder, package):
    shutil.copytree(package, folder, dirs_exist_ok=True)
    config = json.loads((folder / "genai_config.json").read_text())
    config["search"]["past_present_share_buffer"] = False
    (folder / "genai_config.json").write_text(json.dumps(config))


def snapshot(name):
    """A real model's folder in the Hugging Face cache. It is downloaded unless its weights and tokenizer are there."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    files = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    found = [try_to_load_from_cache(name, file) for file in files]
    if all(isinstance(path, str) for path in found):
        return Path(found[0]).parent
    return Path(snapshot_download(name, allow_patterns=[*files, "special_tokens_map.json"]))


def edit_json(file, **changes):
    """For a config in a test's own copy of a model."""
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
