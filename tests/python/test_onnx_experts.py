"""MoE and QMoE give the logits that ONNX Runtime does."""

import json

import families
import models
import numpy as np
import pytest
from families_experts import MXFP4
from onnx_graphs import Graph, pack
from oracles import mean_kl, ort_logits, worst_error
from test_onnx_families import make_logits

EXPERTS, WIDTH, INNER = 5, 64, 96
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2, "normalize_routing_weights": 1}
CLAMPED = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 1.0}


def exported_logits(folder, ids, accuracy_level=0):
    return np.load(models.cached(make_logits, folder, ids, 0, accuracy_level) / "logits.npy")


def test_the_builders_float_export_of_gpt_oss_matches(score):
    folder = models.export(families.table()["gpt-oss"].checkpoint(), "fp32")
    ids, logits = score(folder)
    assert worst_error(exported_logits(folder, ids), logits) < 1e-4


def test_the_builders_int4_export_of_gpt_oss_is_close(score):
    """Level 4 rounds the rows of every product but the experts', and we round theirs too."""
    folder = models.export(MXFP4.checkpoint(), "int4")
    ids, logits = score(folder)
    exact = exported_logits(folder, ids)
    assert mean_kl(exact, logits) <= 1.5 * mean_kl(exact, exported_logits(folder, ids, accuracy_level=4))


def decoder(graph, folder, operator, *weights, **attributes):
    x = graph.embed(WIDTH)
    scores = graph.Reshape(graph.project(x, WIDTH, EXPERTS), np.array([-1, EXPERTS]))
    mixed = getattr(graph, operator)(x, scores, *weights, domain="com.microsoft", **SWIGLU | attributes)
    return graph.save(graph.project(mixed, WIDTH), folder)


def float_layers(graph, biased):
    for (rows, depth), has_bias in zip([(2 * INNER, WIDTH), (WIDTH, INNER)], biased, strict=True):
        yield graph.normal(EXPERTS, rows, depth, scale=depth**-0.5)
        yield graph.normal(EXPERTS, rows, scale=0.3) if has_bias else ""


@pytest.mark.parametrize(
    ("biased", "attributes"),
    [((1, 1), CLAMPED), ((0, 0), {"normalize_routing_weights": 0}), ((0, 1), {"k": EXPERTS}), ((1, 0), {"k": 1})],
)
def test_moe(score, tmp_path, biased, attributes):
    graph = Graph()
    folder = decoder(graph, tmp_path / "model", "MoE", *float_layers(graph, biased), **attributes)
    ids, logits = score(folder)
    assert worst_error(ort_logits(folder, ids), logits) < 2e-5


def quantised_layers(graph, bits, block, has_zeros):
    inputs, zeros = [], []
    for rows, depth in (2 * INNER, WIDTH), (WIDTH, INNER):
        shape = (EXPERTS, rows, depth // block) if block else (EXPERTS, rows)
        codes = graph.random.integers(0, 1 << bits, (EXPERTS, rows, depth))
        inputs += [pack(codes, bits), graph.normal(*shape, scale=0.4 / (1 << bits)), graph.normal(EXPERTS, rows)]
        zeros.append(pack(graph.random.integers(0, 1 << bits, shape), bits) if has_zeros else "")
    return [*inputs, "", "", "", *zeros]


@pytest.mark.parametrize(
    ("bits", "block", "has_zeros"), [(4, 32, False), (4, 16, True), (4, 0, False), (8, 32, True), (8, 0, False)]
)
def test_qmoe(score, tmp_path, bits, block, has_zeros):
    graph, attributes = Graph(), CLAMPED | {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    folder = decoder(graph, tmp_path / "model", "QMoE", *quantised_layers(graph, bits, block, has_zeros), **attributes)
    ids, logits = score(folder)
    assert worst_error(ort_logits(folder, ids), logits) < 2e-2  # What rounding the activations to 8 bits costs.


REFUSALS = {
    "activation_type": {"activation_type": "gelu"},
    "swiglu_fusion": {"swiglu_fusion": 2},
    "use_sparse_mixer": {"use_sparse_mixer": 1},
    "quant_type": {"quant_type": "fp4"},
    "weights_prepacked": {"weights_prepacked": 1},
    "6 of 5 experts": {"k": 6},
    "block_size 24": {"block_size": 24},
    "input 2 is not of shape [5, 192, 64]": {"expert_weight_bits": 8},
    "input 3 is not of shape [5, 192, 4]": {"block_size": 16},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_we_would_not_run_exactly_is_refused(read_package, tmp_path, message):
    graph, attributes = Graph(), {"block_size": 32} | REFUSALS[message]
    folder = decoder(graph, tmp_path / "model", "QMoE", *quantised_layers(graph, 4, 32, False), **attributes)
    assert message in read_package(folder)["error"]


@pytest.mark.parametrize(("provider", "layout"), [("cuda", None), ("cuda", -1), ("cuda", 0), ("webgpu", -1)])
def test_the_default_layout_is_refused_only_in_a_package_for_cuda(read_package, tmp_path, provider, layout):
    graph, attributes = Graph(), {"block_size": 32, "weights_prepacked": layout}
    folder = decoder(graph, tmp_path / "model", "QMoE", *quantised_layers(graph, 4, 32, False), **attributes)
    config = {"model": {"decoder": {"session_options": {"provider_options": [{provider: {}}]}}}}
    (folder / "genai_config.json").write_text(json.dumps(config))
    if provider == "cuda" and layout != 0:
        assert "laid out for CUDA" in read_package(folder)["error"]
    else:
        assert "error" not in read_package(folder)
