"""Speculation with lookup and with a draft model. The session suite checks that no token changes."""

import json

import pytest
from test_session_suite import run_suite, slow

CASES = {
    "lookup": ("tiny_model", "native", "lookup"),
    "lookup-ort": ("tiny_onnx", "ort", "lookup"),
    "model": ("tiny_model", "native", "tiny_onnx_int4"),
    "model-ort": ("tiny_onnx", "ort", "tiny_onnx_int4"),
}


@pytest.mark.parametrize("case", ["lookup", "model", *slow("lookup-ort", "model-ort")])
def test_the_tokens_are_those_of_plain_decoding(request, build, tmp_path, monkeypatch, case):
    model, backend, draft = CASES[case]
    monkeypatch.setenv("SESSION_DRAFT", draft if draft == "lookup" else str(request.getfixturevalue(draft)))
    run_suite(build, request.getfixturevalue(model), backend, tmp_path, "speculation")


def test_a_rejected_guess_leaves_no_trace_in_any_kind_of_layer(build, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("SESSION_DRAFT", "lookup")
    run_suite(build, tiny_model, "native", tmp_path, "speculation", "full-window-state-long")


@pytest.mark.parametrize("group", ["threads", "failures"])
def test_threads_and_failures_with_a_draft(build, tiny_model, tiny_onnx_int4, tmp_path, monkeypatch, group):
    monkeypatch.setenv("SESSION_DRAFT", str(tiny_onnx_int4))
    run_suite(build, tiny_model, "native", tmp_path, group)


def test_a_model_agrees_with_itself_as_its_draft_at_any_temperature(ramet_cli, tiny_model):
    flags = ["--raw", "--json", "--max-tokens", 41, "--temperature", 2, "--seed", 3]
    plain = json.loads(ramet_cli("run", tiny_model, "A grove", *flags).stdout)
    drafted = ramet_cli("run", tiny_model, "A grove", *flags, "--draft", tiny_model, "--draft-tokens", 4)
    drafted = json.loads(drafted.stdout)
    assert drafted["token_ids"] == plain["token_ids"]
    assert drafted["accepted_tokens"] == drafted["proposed_tokens"] > len(plain["token_ids"]) / 2


def test_a_draft_that_cannot_serve_is_refused(ramet_cli, tiny_model, smol_135m, tmp_path):
    assert "vocabulary" in ramet_cli("run", tiny_model, "Hi", "--draft", smol_135m, status=1).stderr
    assert "the draft" in ramet_cli("run", tiny_model, "Hi", "--draft", tmp_path, status=1).stderr
