"""Draft heads. A verifier hides a head that is wired wrongly, so their logits are set beside PyTorch's."""

import json
import shutil
import subprocess
from functools import partial

import heads
import models
import numpy as np
import pytest
from test_session_suite import run_suite, slow


def exported():
    return models.export(heads.llama(), "fp32", include_hidden_states="true", aux_hidden_state_layers="2,3,4")


def eagle(layout, model=heads.llama, backend="native"):
    return lambda: (model(), backend, heads.eagle(layout), partial(heads.eagle_logits, layout))


CASES = {
    "eagle": eagle("usual"),
    "eagle-speculators": eagle("speculators"),
    "eagle-onnx": eagle("onnx", exported),
    "eagle-ort": eagle("usual", exported, "ort"),
    "mtp": lambda: (heads.qwen_with_mtp(), "native", "mtp", partial(heads.mtp_logits, heads.qwen())),
    "mtp-onnx": lambda: (heads.llama(), "native", heads.onnx_mtp(), partial(heads.mtp_logits, heads.llama())),
    "mtp-ort": lambda: (heads.with_onnx_mtp(exported()), "ort", "mtp", partial(heads.mtp_logits, heads.llama())),
}


def guesses(build, scratch, model, backend, draft, kv):
    command = [build / "tests/head_driver", model, backend, draft, kv, scratch / "session"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def test_a_heads_logits_are_pytorchs_over_several_steps_and_after_going_back(build, tmp_path):
    for case, make in CASES.items():  # One test, so that one process imports torch.
        model, backend, draft, expected = make()
        lines = [json.loads(line) for line in guesses(build, tmp_path, model, backend, draft, "f32")]
        assert {len(line["tokens"]) - line["certain"] for line in lines} == {0, 1, 2}, case
        assert len(lines) > 50, case
        for line in lines[::7]:
            want = expected(line["tokens"], line["certain"])
            np.testing.assert_allclose(np.array(line["logits"], float), want, atol=2e-3, err_msg=case)


def test_halved_hidden_rows_and_kv_change_a_heads_logits_little(build, tmp_path):
    model, backend, draft, _ = CASES["eagle"]()
    first = [json.loads(guesses(build, tmp_path, model, backend, draft, kv)[0]) for kv in ("f32", "f16")]
    assert first[0]["tokens"] == first[1]["tokens"]
    np.testing.assert_allclose(*(np.array(line["logits"], float) for line in first), atol=0.15)


@pytest.mark.parametrize("case", ["mtp", *slow("eagle", "eagle-ort", "mtp-onnx")])
def test_the_tokens_are_those_of_plain_decoding(build, tmp_path, monkeypatch, case):
    model, backend, draft, _ = CASES[case]()
    monkeypatch.setenv("SESSION_DRAFT", str(draft))
    run_suite(build, model, backend, tmp_path, "speculation")


def test_a_head_shares_the_models_embedding_and_output_head(ramet_cli):
    def weight_bytes(*flags):
        return json.loads(ramet_cli("show", heads.llama(), "--json", *flags).stdout)["weight_bytes"]

    layer = (heads.onnx_mtp() / "model.onnx").stat().st_size
    table = 4 * models.TINY["vocab_size"] * models.TINY["hidden_size"]
    assert 0 < weight_bytes("--draft", heads.onnx_mtp()) - weight_bytes() < layer + table / 2


def test_a_head_that_does_not_fit_is_refused_by_its_fault(ramet_cli, tiny_model, tmp_path):
    def refusal(model, draft, *flags):
        return ramet_cli("run", model, "Hi", "--draft", draft, *flags, status=1).stderr

    assert "layer 2, but the model has 2" in refusal(tiny_model, heads.eagle("usual"))
    assert "no MTP head" in refusal(tiny_model, "mtp")
    assert "include_hidden_states" in refusal(models.export(tiny_model, "fp32"), heads.onnx_mtp(), "--backend", "ort")
    broken = shutil.copytree(heads.eagle("onnx"), tmp_path / "head")
    table = json.loads((broken / "draft_to_target.json").read_text())
    (broken / "draft_to_target.json").write_text(json.dumps([*table[:-1], 10**6]))
    assert "does not have" in refusal(heads.llama(), broken)
    (broken / "draft_to_target.json").unlink()
    assert "draft_to_target.json" in refusal(heads.llama(), broken)
