"""Runs the one session suite, in tests/sessions, on each backend."""

import subprocess

import pytest

TARGETS = {
    "native": ("tiny_model", "native"),
    "native-int4": ("tiny_onnx_int4", "native"),
    "ort-shared-buffer": ("tiny_onnx", "ort"),
    "ort-buffers-apart": ("tiny_onnx_apart", "ort"),
}


@pytest.mark.parametrize("group", ["calls", "turns", "cache", "property", "files", "failures", "threads"])
@pytest.mark.parametrize("target", TARGETS)
def test_session_suite(request, build, tmp_path, target, group):
    fixture, backend = TARGETS[target]
    command = [build / "tests/session_suite", request.getfixturevalue(fixture), backend, tmp_path, group]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[  PASSED  ]" in done.stderr
