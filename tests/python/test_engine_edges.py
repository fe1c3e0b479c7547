"""Parts that do not fit each other: drafts, grammars, options and weights."""

import shutil

import models
import numpy as np
import pytest
import ramet
from safetensors.numpy import load_file, save_file


def answer(model, prompt, options, **loading):
    session = ramet.Engine(model, threads=1, **loading).session()
    session.append(prompt)
    return session.generate(seed=5, temperature=3, **options)


@pytest.mark.parametrize(("padded", "proposes"), [("model", False), ("draft", True)])
def test_a_vocabulary_that_one_of_model_and_draft_pads_changes_no_token(tiny_model, padded, proposes):
    """A draft cannot read a token that it lacks, and the model cannot check one."""
    wide = models.tiny_llama(vocab_size=512)
    model, draft, prompt = (wide, tiny_model, [5, 500, 6]) if padded == "model" else (tiny_model, wide, [5, 6])
    options = {"max_tokens": 40, "ignore_end": True}
    drafted = answer(model, prompt, options, draft=draft, draft_tokens=4)
    assert drafted.token_ids == answer(model, prompt, options).token_ids
    assert (drafted.proposed_tokens > 0) == proposes


def test_a_draft_proposes_nothing_from_an_end_token_on(tiny_model):
    options = {"max_tokens": 200, "logit_bias": {2: 9}}
    drafted = answer(tiny_model, [5, 6], options, draft=tiny_model, draft_tokens=23)
    assert drafted.token_ids == answer(tiny_model, [5, 6], options).token_ids
    assert drafted.finish_reason == "stop"
    assert 0 < drafted.accepted_tokens == drafted.proposed_tokens < len(drafted.token_ids) - 1


def test_a_grammar_serves_an_equal_tokenizer_and_no_other(tiny_model):
    equal = ramet.Grammar(ramet.Tokenizer(tiny_model), regex="ab")
    assert answer(tiny_model, [5], {"grammar": equal}).text == "ab"
    other = ramet.Tokenizer(models.cached(models.make_tokenizer, models.TEXT, 300, models.CHATML))
    with pytest.raises(ramet.Error, match="compiled for another tokenizer"):
        answer(tiny_model, [5], {"grammar": ramet.Grammar(other, regex="ab")})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"backend": "onnx"}, "backend is 'onnx', not native or ort"),
        ({"weights": "q5"}, "weights is 'q5', not stored, q8 or q4"),
        ({"provider": "cuda"}, "provider 'cuda' needs the backend ort"),
        ({"context": 1025}, "a context of 1025 was asked for, but the model has 1024 positions"),
        ({"backend": "ort", "kv": "q8"}, "the backend ort keeps this model's KV in f32"),
    ],
)
def test_an_option_that_the_model_cannot_take_is_named(tiny_onnx, options, words):
    with pytest.raises(ramet.Error, match=words):
        ramet.Engine(tiny_onnx, **options)


def test_logits_that_are_no_numbers_fail_a_score_and_change_nothing(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    tensors["model.embed_tokens.weight"][7] = np.nan
    save_file(tensors, folder / "model.safetensors")
    session = ramet.Engine(folder, threads=1).session()
    session.append([5, 6])
    before = session.logits()
    with pytest.raises(ramet.Error, match="NaN"):
        session.score([7, 8])
    assert np.isfinite(before).all()
    np.testing.assert_array_equal(session.logits(), before)
