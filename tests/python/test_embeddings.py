"""Embeddings against transformers, from safetensors and ONNX, through Python, the program and the server."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import encoders
import models
import numpy as np
import pytest
import ramet
from encoders import TEXTS
from servers import CHAT, HELLO, Server
from tokenizers import Tokenizer


def hidden_rows(folder):
    return list(np.load(folder / "hidden.npz").values())


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=2e-5)


@pytest.fixture(scope="module")
def bert():
    return encoders.tiny_encoder()


@pytest.fixture
def copied(bert, tmp_path):
    return shutil.copytree(bert, tmp_path / "mon modèle")


@pytest.mark.parametrize("file", ["", "onnx/eager.onnx", "onnx/sdpa.onnx", "onnx/sdpa-unscaled.onnx"])
@pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
def test_an_encoder_matches_transformers(kind, file):
    folder = encoders.tiny_encoder(kind)
    embedder = ramet.Embedder(folder / file)
    assert embedder.model.info.format == ("onnx" if file else "safetensors")
    assert embedder.model.info.context == (300 if kind == "bert" else 299)
    assert max(map(len, hidden_rows(folder))) > 256  # Attention has more than one chunk.
    close(embedder.embed(TEXTS), [rows.mean(0) for rows in hidden_rows(folder)])


def test_norms_may_have_the_names_that_the_first_bert_checkpoints_gave_them(bert, copied):
    from safetensors.numpy import load_file, save_file

    older = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in load_file(bert / "model.safetensors").items()
    }
    save_file(older, copied / "model.safetensors")
    close(ramet.Embedder(copied).embed(TEXTS), [rows.mean(0) for rows in hidden_rows(bert)])


POOLINGS = {
    "mean_tokens": lambda rows: rows.mean(0),
    "cls_token": lambda rows: rows[0],
    "lasttoken": lambda rows: rows[-1],
    "max_tokens": lambda rows: rows.max(0),
    "mean_sqrt_len_tokens": lambda rows: rows.sum(0) / np.sqrt(len(rows)),
    "weightedmean_tokens": lambda rows: np.average(rows, 0, np.arange(len(rows)) + 1),
}


@pytest.mark.parametrize("mode", POOLINGS)
def test_the_model_chooses_its_pooling(copied, mode):
    embedder = ramet.Embedder(encoders.describe(copied, mode))
    wanted = np.array([POOLINGS[mode](rows) for rows in hidden_rows(copied)])
    close(embedder.embed(TEXTS), unit(wanted))
    close(embedder.embed(TEXTS, normalize=False) / 16, wanted / 16)
    close(embedder.embed(TEXTS, dimensions=5), unit(wanted[:, :5]))
    close(embedder.embed(TEXTS[0], pooling="max"), unit(hidden_rows(copied)[0].max(0)))


@pytest.mark.parametrize("weights", ["stored", "q8"])
def test_a_vector_does_not_depend_on_its_batch_threads_or_kernels(bert, weights):
    alone = ramet.Embedder(bert, weights=weights, threads=1, isa="scalar")
    wanted = np.array([alone.embed(text) for text in TEXTS])
    for chunk, threads in [(1, 2), (200, 3), (4096, 1)]:
        embedder = ramet.Embedder(bert, weights=weights, chunk=chunk, threads=threads)
        orders = [np.random.default_rng(seed).integers(len(TEXTS), size=12) for seed in range(3)]
        with ThreadPoolExecutor(3) as pool:
            found = pool.map(embedder.embed, [[TEXTS[i] for i in order] for order in orders])
        assert np.array_equal(list(found), wanted[orders])


def test_a_long_text_is_an_error_unless_it_may_be_cut(copied):
    embedder = ramet.Embedder(encoders.describe(copied, length=20))
    tokenizer = Tokenizer.from_file(str(copied / "tokenizer.json"))
    ids = tokenizer.encode(TEXTS[0]).ids
    with pytest.raises(ramet.Error, match=f"input 1: it has {len(ids)} tokens, but the model takes 20") as error:
        embedder.embed(["a", TEXTS[0]])
    assert error.value.status == "context"
    tokenizer.enable_truncation(20)
    assert np.array_equal(
        embedder.embed([TEXTS[0], ids, "a"], truncate=True),
        embedder.embed([tokenizer.encode(TEXTS[0]).ids, ids[:20], "a"]),
    )
    close(ramet.Embedder(copied, context=300).embed(TEXTS[0]), unit(hidden_rows(copied)[0].mean(0)))


@pytest.mark.parametrize("included", [True, False])
def test_prompts_go_before_the_text(copied, included):
    prompts = {"prompts": {"query": "A ramet is ", "passage": "When "}, "default_prompt_name": "query"}
    embedder = ramet.Embedder(encoders.describe(copied, prompts=prompts, include_prompt=included))
    rest, rows = TEXTS[0].removeprefix("A ramet is "), hidden_rows(copied)[0]
    skipped = 0 if included else len(Tokenizer.from_file(str(copied / "tokenizer.json")).encode("A ramet is ")) - 1
    close(embedder.embed(rest), unit(rows[skipped:].mean(0)))
    close(embedder.embed(TEXTS[0], prompt=""), unit(rows.mean(0)))
    assert np.array_equal(embedder.embed(rest, prompt_name="passage"), embedder.embed(rest, prompt="When "))
    with pytest.raises(ramet.Error, match="no prompt named 'title'; it has query, passage"):
        embedder.embed(rest, prompt_name="title")


def test_text_is_lowered_if_the_model_asks_and_spells_no_control_token(copied):
    models.edit_json(copied / "tokenizer.json", normalizer=None)
    (copied / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    close(ramet.Embedder(copied).embed(TEXTS[0].upper()), hidden_rows(copied)[0].mean(0))
    (copied / "sentence_bert_config.json").unlink()
    embedder = ramet.Embedder(copied)
    assert np.array_equal(embedder.embed("a [SEP] b"), embedder.embed("a [ SEP ] b"))


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        (["a", "\ud800"], {}, "input 1: the text has invalid UTF-8"),
        ([[]], {}, "input 0: it has no tokens"),
        ([[1, 120]], {}, "token 120 is not in the model's vocabulary"),
        (["a"], {"dimensions": 49}, "dimensions is 49, but the model gives 48"),
        (["a"], {"pooling": "median"}, "pooling is 'median'"),
        (["a"], {"prompt": "a", "prompt_name": "b"}, "not both"),
        (["a"], {"progress": lambda _: False}, "cancelled"),
    ],
)
def test_a_wrong_call_names_its_fault(bert, inputs, options, words):
    embedder = ramet.Embedder(bert)
    with pytest.raises(ramet.Error, match=words):
        embedder.embed(inputs, **options)
    assert embedder.embed([]).shape == (0, 48)


@pytest.mark.parametrize(
    ("described", "words"),
    [
        ({"modules": ("Pooling", "Dense")}, "module 2, 'sentence_transformers.models.Dense', is not supported"),
        ({"modules": ()}, "lists no Pooling module"),
        ({"pooling_mode_cls_token": True}, "1_Pooling/config.json: 2 pooling modes"),
        ({"pooling_mode": "median"}, "pooling is 'median'"),
        ({"length": "long"}, "sentence_bert_config.json: .*max_seq_length"),
    ],
)
def test_a_pipeline_that_would_give_other_vectors_is_refused(copied, described, words):
    with pytest.raises(ramet.Error, match=words):
        ramet.Embedder(encoders.describe(copied, **described))


def test_an_export_whose_mask_does_more_than_pad_is_refused(copied):
    import onnx

    model = onnx.load(copied / "onnx/eager.onnx")
    (comparison,) = (node for node in model.graph.node if node.op_type == "GreaterOrEqual")
    comparison.input[1] = comparison.input[0]
    comparison.op_type = "Less"
    onnx.save(model, copied / "onnx/eager.onnx")
    with pytest.raises(ramet.Error) as error:
        ramet.Embedder(copied / "onnx/eager.onnx")
    assert error.value.status == "unsupported"


@pytest.mark.parametrize("file", ["", "onnx/eager.onnx"])
def test_each_allocation_may_fail(build, copied, file):
    assert int(subprocess.check_output([build / "tests/text_faults", encoders.describe(copied) / file])) > 50


def test_each_kind_of_model_refuses_the_other_kind_of_work(ramet_cli, bert, tiny_model):
    assert "gives embeddings, and cannot generate" in ramet_cli("run", bert, "Hi", status=1).stderr
    assert "generates text, and gives no embeddings" in ramet_cli("embed", tiny_model, "Hi", status=1).stderr
    assert json.loads(ramet_cli("show", bert, "--json").stdout)["embedding_width"] == 48
    assert "--draft" in ramet_cli("embed", bert, "Hi", "--draft", "lookup", status=2).stderr


def test_the_program_embeds_arguments_or_lines(ramet_cli, bert):
    wanted = ramet.Embedder(bert).embed(TEXTS, dimensions=7, normalize=True, prompt="so ", truncate=True)
    flags = ["--dimensions", 7, "--normalize", "yes", "--prompt", "so ", "--truncate"]
    piped = ramet_cli("embed", bert, *flags, input="\ufeff" + "\r\n".join(TEXTS) + "\r\n")
    assert np.array_equal(np.loadtxt(piped.stdout.splitlines(), np.float32), wanted)
    assert np.array_equal(
        np.float32(json.loads(ramet_cli("embed", bert, *TEXTS, *flags, "--json").stdout)["embeddings"]), wanted
    )
    counted = json.loads(ramet_cli("embed", bert, *TEXTS, "--json").stdout)["token_count"]
    assert counted == sum(map(len, hidden_rows(bert)))
    assert "ask to truncate" in ramet_cli("embed", bert, "a " * 400, status=1).stderr


def test_the_official_client_gets_the_same_vectors(build, copied, tiny_model):
    embedder = ramet.Embedder(encoders.describe(copied))
    ids = [each.ids for each in Tokenizer.from_file(str(copied / "tokenizer.json")).encode_batch(TEXTS)]
    with Server(build, tiny_model, copied, "--alias", "talker", "--alias", "bert") as server:
        create = server.openai(_strict_response_validation=False).embeddings.create  # Its own base64 would fail that.

        def vectors(inputs, **options):
            return np.float32([each.embedding for each in create(model="bert", input=inputs, **options).data])

        assert np.array_equal(vectors(TEXTS), embedder.embed(TEXTS))
        assert np.array_equal(vectors(ids, dimensions=8), embedder.embed(TEXTS, dimensions=8))
        assert np.array_equal(vectors(ids[0], user="me"), vectors(TEXTS[0]))
        reply = server.openai().embeddings.create(model="bert", input=TEXTS, encoding_format="float")
        assert np.array_equal(np.float32([each.embedding for each in reply.data]), embedder.embed(TEXTS))
        assert [each.index for each in reply.data] == list(range(len(TEXTS)))
        assert reply.usage.prompt_tokens == reply.usage.total_tokens == sum(map(len, ids))
        cut = vectors("a " * 400, extra_body={"truncate": True, "normalize": False})
        assert np.array_equal(cut[0], embedder.embed("a " * 400, truncate=True, normalize=False))

        for body, words in [
            ({}, "'input'"),
            ({"input": []}, "1 to 2048"),
            ({"input": ["a"] * 2049}, "1 to 2048"),
            ({"input": ["a", None]}, "'input[1]'"),
            ({"input": [1, "a"]}, "'input[1]'"),
            ({"input": [[120]]}, "token 120"),
            ({"input": "a " * 400}, "402 tokens"),
            ({"input": "a", "dimensions": 49}, "gives 48"),
            ({"input": "a", "encoding_format": "int8"}, "'encoding_format'"),
            ({"input": "a", "model": "talker"}, "embeddings"),
        ]:
            assert words in server.post("/v1/embeddings", body, status=400).error["message"]
        assert "generates" in server.post(CHAT, {"model": "bert", "messages": HELLO}, status=400).error["message"]
    with Server(build, copied) as server:
        assert server.post("/v1/embeddings", {"input": "a"}).json["model"] == "mon modèle"
        server.post("/v1/sessions", status=400)


def make_reference(folder, name, texts):
    import torch
    from transformers import AutoModel, AutoTokenizer

    batch = AutoTokenizer.from_pretrained(name)(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    with torch.no_grad():
        rows = AutoModel.from_pretrained(name)(**batch)[0]
    np.save(folder / "sums.npy", (rows * batch["attention_mask"][..., None]).sum(1).numpy())


@pytest.mark.real
def test_minilm_matches_transformers():
    from huggingface_hub import snapshot_download

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", [*TEXTS, models.TEXT * 3]
    wanted = unit(np.load(models.cached(make_reference, name, texts) / "sums.npy"))
    checkpoint = snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
    export = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["*.json", "onnx/model.onnx"])
    np.testing.assert_allclose(ramet.Embedder(checkpoint).embed(texts, truncate=True), wanted, atol=2e-6)
    found = ramet.Embedder(export, context=256).embed(texts, truncate=True, normalize=True)
    np.testing.assert_allclose(found, wanted, atol=2e-6)
