"""Gradients through the graph that the loader builds, against transformers."""

import subprocess

import models
import numpy as np
import oracles
import pytest
import ramet
import ramet.tensor as rt
from onnx_graphs import POSITIONS, Graph

TOKENS = [1, 40, 300, 7, 7, 129, 383, 0, 55, 40, 201, 12]


def make_gradients(folder, checkpoint, ids, prefixes):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    for name, weight in model.named_parameters():
        weight.requires_grad_(name.startswith(prefixes))
    loss = model(torch.tensor([ids]), labels=torch.tensor([ids])).loss
    loss.backward()
    found = {name: weight.grad.numpy() for name, weight in model.named_parameters() if weight.requires_grad}
    np.savez(folder / "gradients.npz", loss=loss.item(), **found)


def loss_of(network, ids):
    logits = network(rt.asarray(ids[:-1]))
    is_next = rt.arange(logits.shape[1]) == rt.asarray(ids[1:])[:, None]
    return rt.mean(rt.log(rt.sum(rt.exp(logits), axis=1)) - rt.sum(logits * is_next, axis=1))


def assert_gradients_agree(checkpoint, ids, prefixes, count, bound=1e-4):
    wanted = dict(np.load(models.cached(make_gradients, checkpoint, ids, prefixes) / "gradients.npz"))
    wanted_loss = wanted.pop("loss")
    assert len(wanted) == count
    with rt.Network(checkpoint) as network:
        weights = {name: network.track(name) for name in wanted}
        loss = loss_of(network, ids)
    loss.backward()
    assert loss.item() == pytest.approx(wanted_loss, rel=1e-5)
    errors = {name: oracles.worst_error(wanted[name], weight.gradient.numpy()) for name, weight in weights.items()}
    assert max(errors.values()) < bound, errors


def test_every_gradient_of_a_tiny_model_agrees_with_torch(tiny_model):
    assert_gradients_agree(tiny_model, TOKENS, ("",), 21)


def test_a_tied_matrix_gets_the_gradients_of_both_its_uses():
    assert_gradients_agree(models.tiny_llama("bfloat16", tie_word_embeddings=True), TOKENS, ("",), 20)


@pytest.mark.real
def test_gradients_of_smollm2_agree_with_torch(smol_135m):
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(str(smol_135m / "tokenizer.json")).encode(models.TEXT).ids[:32]
    assert_gradients_agree(
        smol_135m, ids, ("model.layers.0.self_attn.q_proj", "model.layers.15.mlp.down_proj"), 2, 1e-3
    )


def distance_from_onnx_runtime(package):
    return oracles.worst_error(oracles.ort_logits(package, TOKENS), rt.Network(package)(rt.asarray(TOKENS)).numpy())


def test_rows_that_an_onnx_decoder_joins_give_the_logits_of_onnx_runtime(tmp_path):
    graph = Graph()
    joined = graph.Concat(graph.embed(24), graph.embed(40), axis=-1)
    assert distance_from_onnx_runtime(graph.save(graph.project(joined, 64), tmp_path / "model")) < 1e-5


def test_a_quantised_onnx_package_gives_the_logits_of_onnx_runtime(tiny_onnx_int4):
    assert distance_from_onnx_runtime(tiny_onnx_int4) < 1e-4


@pytest.mark.parametrize(("pairs", "attributes"), [(16, {"rotary_interleaved": 1}), (8, {"scale": 0.4})])
def test_forms_that_no_llama_has_give_the_logits_of_onnx_runtime(tmp_path, pairs, attributes):
    graph = Graph()
    x = graph.Add(graph.embed(48), graph.Gather(graph.normal(POSITIONS, 48), "position_ids"))
    qkv = graph.project(x, 48, 256), "", ""
    x = graph.attention(*qkv, *graph.rotary_tables(pairs), head_size=32, do_rotary=1, **attributes)
    x = graph.project(graph.project(x, 128, 1), 1)
    assert distance_from_onnx_runtime(graph.save(x, tmp_path / "model")) < 1e-4


def test_every_allocation_may_fail(build, tiny_model):
    name = "model.layers.0.self_attn.k_proj.weight"
    done = subprocess.run([build / "tests/network_driver", tiny_model, name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    allocations, overlooked, size = map(float, done.stdout.split())
    assert (allocations > 100, overlooked) == (True, 0)
    network = rt.Network(tiny_model)
    weight = network.track(name)
    rt.sum(network(rt.arange(3))).backward()
    assert size == pytest.approx(np.abs(weight.gradient.numpy()).sum(), rel=1e-4)


def test_a_step_down_the_gradient_lowers_the_loss_and_compiles(tiny_model):
    network = rt.Network(tiny_model)
    weight, loss = network.track("lm_head.weight"), rt.compile(lambda: loss_of(network, TOKENS))
    before = loss()
    before.backward()
    with rt.no_grad():
        weight -= 0.1 * weight.gradient
        assert loss().item() == loss_of(network, TOKENS).item() < before.item() - 0.1


@pytest.mark.parametrize(
    ("use", "status", "words"),
    [
        (lambda network: network.track("model.nothing"), "not_found", "no weight 'model.nothing'"),
        (lambda network: network(rt.asarray([1, 384])), "range", "384"),
        (lambda network: network(rt.asarray([1, -100])), "range", "no token -100"),
        (lambda network: network(rt.asarray([[1]])), "shape", "1, 1"),
        (lambda network: network(rt.asarray([1.0])), "shape", "f64"),
        (lambda _: rt.Network("no/such/model"), "not_found", "no/such/model"),
    ],
)
def test_a_failure_names_its_cause(tiny_model, use, status, words):
    with pytest.raises(ramet.Error, match=words) as caught:
        use(rt.Network(tiny_model))
    assert caught.value.status == status
