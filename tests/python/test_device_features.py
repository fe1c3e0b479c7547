"""What runs on a device beside plain generation, and what is refused there, as docs/backends.md says."""

import json
import re

import encoders
import families
import heads
import numpy as np
import pytest
from adapters import adapter
from cli_helpers import one_line


def test_an_encoder_gives_the_vectors_of_transformers(ramet_cli, device):
    folder, texts = encoders.tiny_encoder(), encoders.TEXTS[:2]
    found = json.loads(ramet_cli("embed", folder, *texts, "--device", device, "--json").stdout)["embeddings"]
    wanted = [rows.mean(0) for rows in np.load(folder / "hidden.npz").values()]
    np.testing.assert_allclose(found, wanted[: len(texts)], atol=1e-3)


def test_a_grammar_gives_the_cpus_answer(ramet_cli, tiny_model, device):
    command = "run", tiny_model, "one", "--raw", "--regex", "[0-9]{2}-[a-f]{2}", "--temperature", 0
    answer = ramet_cli(*command, "--device", device).stdout
    assert re.fullmatch(r"\d\d-[a-f]{2}\n?", answer)
    assert answer == ramet_cli(*command).stdout


def test_a_profile_has_whole_steps_and_no_ceiling(ramet_cli, tiny_model, device):
    done = ramet_cli("score", tiny_model, "-", "--device", device, "--profile", "--json", input="Some words")
    profile = json.loads(done.stdout)["profile"]
    assert (profile["ceiling"], profile["prefill"]["ops"], profile["prefill"]["model"]["calls"]) == (None, [], 1)


@pytest.mark.parametrize("device", ["emulated-cuda", "cuda"], indirect=True)  # The engine refuses, for any device.
def test_adapters_and_draft_heads_are_refused(ramet_cli, device):
    adapted = families.table()["llama3"].checkpoint(), "--adapter", adapter("llama3", r=12, lora_alpha=20)
    drafted = heads.llama(), "--draft", heads.eagle("usual")
    for arguments, words in (adapted, "takes no adapters"), (drafted, "runs no draft heads"):
        assert words in one_line(ramet_cli("run", *arguments, "one", "--device", device, status=1))
