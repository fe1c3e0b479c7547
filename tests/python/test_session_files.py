"""Session files that cross engines, models and backends."""

import os
import shutil
import subprocess
from pathlib import Path

import models
import numpy as np
import pytest
import ramet

IDS = list(range(3, 83))


def save(path, model, **options):
    with ramet.Engine(model, **options) as engine, engine.session() as session:
        session.append(IDS)
        session.logits()
        session.save(path)


def load(path, model, **options):
    """The logits after loading, a fresh engine's, and how many tokens the first took computing."""
    with ramet.Engine(model, **options) as engine, ramet.Engine(model, **options) as fresh:
        loaded, plain = engine.load_session(path), fresh.session()
        plain.append(IDS)
        return loaded.logits(), plain.logits(), engine.stats.computed_tokens


@pytest.mark.parametrize("options", [{"isa": "scalar"}, {"threads": 3, "chunk": 5}, {"context": 100}])
def test_a_files_kv_is_used_wherever_the_same_bits_would_be_computed(tiny_model, tmp_path, options):
    save(tmp_path / "s", tiny_model)
    copy = shutil.copytree(tiny_model, tmp_path / "moved")
    logits, fresh, computed = load(tmp_path / "s", copy, **options)
    assert computed == 1
    np.testing.assert_array_equal(logits, fresh)


@pytest.mark.parametrize("change", ["kv", "weights", "backend", "checkpoint", "rope"])
def test_a_file_from_other_arithmetic_is_replayed(tiny_model, tiny_onnx, tmp_path, change):
    before, after, options = {
        "kv": (tiny_model, tiny_model, {"kv": "q8"}),
        "weights": (tiny_model, tiny_model, {"kv": "f32", "weights": "q8"}),
        "backend": (tiny_onnx, tiny_onnx, {"backend": "ort"}),
        "checkpoint": (tiny_model, models.tiny_llama(seed=1), {"kv": "f32"}),
        "rope": (tiny_model, models.tiny_llama(rope_theta=5e5), {"kv": "f32"}),
    }[change]
    save(tmp_path / "s", before, kv="f32")
    logits, fresh, computed = load(tmp_path / "s", after, **options)
    assert computed == len(IDS)
    np.testing.assert_array_equal(logits, fresh)


def test_a_file_from_another_tokenizer_is_refused(tiny_model, tmp_path):
    save(tmp_path / "s", tiny_model)
    other = shutil.copytree(tiny_model, tmp_path / "other")
    tokenizer = other / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("<|endoftext|>", "<|end|>"))
    with pytest.raises(ramet.Error, match="/s: it was saved with another tokenizer"):
        ramet.Engine(other).load_session(tmp_path / "s")


def test_a_save_that_fails_leaves_the_old_file_and_no_other(tiny_model, build, tmp_path):
    file = tmp_path / "s"
    run = [build / "ramet", "run", tiny_model, "hi", "--max-tokens", "2", "--session", file]
    subprocess.run(run, check=True, capture_output=True)
    old = file.read_bytes()
    full = subprocess.run(
        ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-", *run], capture_output=True, text=True
    )
    assert full.returncode == 1
    assert f"{file}: File too large" in full.stderr
    assert file.read_bytes() == old
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.slow
def test_messages_that_could_not_be_loaded_again_do_not_replace_a_file(tiny_model, tmp_path):
    with ramet.Engine(tiny_model) as engine, engine.session() as session:
        session.save(tmp_path / "s")
        session.chat([{"role": "user", "content": "Hi", "unprinted": [[]] * (300_000 - 3)}], max_tokens=1)
        with pytest.raises(ramet.Error, match="messages could not be loaded again: 300001 JSON objects"):
            session.save(tmp_path / "s")
        assert engine.load_session(tmp_path / "s").messages == []


def test_saving_follows_a_link_and_replaces_no_special_file(tiny_model, tmp_path):
    (tmp_path / "target").write_text("old")
    (tmp_path / "link").symlink_to("target")
    save(tmp_path / "link", tiny_model)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes().startswith(b"RAMETSES")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ramet.Error, match="pipe: not a regular file"):
        save(tmp_path / "pipe", tiny_model)


def test_a_file_of_format_1_still_loads(tiny_model, tmp_path):
    """Release 0.1 wrote it, with the KV of other weights. It is never to be written again."""
    kept = Path(__file__).with_name("format_1")
    model = shutil.copytree(tiny_model, tmp_path / "model")
    shutil.copy(kept / "tokenizer.json", model)
    with ramet.Engine(model) as engine, ramet.Engine(model) as other:
        session, fresh = engine.load_session(kept / "session.ramet"), other.session()
        assert (
            engine.tokenizer.decode(session.tokens)
            == "<|im_start|>user\nUn été?<|im_end|>\n<|im_start|>assistant\n root root"
        )
        assert session.messages == [
            {"role": "user", "content": "Un été?"},
            {"role": "assistant", "content": " root root"},
        ]
        assert session.metadata == b"kept\0"
        fresh.append(session.tokens)
        np.testing.assert_array_equal(session.logits(), fresh.logits())
        session.rewind_by(1)
        assert len(session.messages) == 1
