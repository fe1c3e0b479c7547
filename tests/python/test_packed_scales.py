"""Scales that a file holds as f32 are packed as f16 only if that changes none of them."""

import numpy as np
import pytest
from onnx_graphs import VOCABULARY, Graph, pack
from oracles import ort_logits, worst_error

BLOCK, BLOCKS = 16, 19  # Sixteen scales of a row are looked at together, and the rest one by one.
DEPTH = BLOCK * BLOCKS


def product(graph, x, misfit=None, place=0):
    scales = graph.normal(VOCABULARY, BLOCKS, scale=2**-4).astype(np.float16).astype(np.float32)
    if misfit:
        scales[200, place] = misfit
    weights = pack(graph.random.integers(0, 16, (VOCABULARY, BLOCKS, BLOCK)), 4)
    return graph.MatMulNBits(x, weights, scales, K=DEPTH, N=VOCABULARY, bits=4, block_size=BLOCK)


@pytest.mark.parametrize("place", [3, 17])
@pytest.mark.parametrize("misfit", [1 + 2**-11, 2**16], ids=["too fine", "too large"])
def test_one_scale_that_needs_f32_keeps_its_value_beside_a_matrix_that_does_not(score, tmp_path, misfit, place):
    """Products of one input are packed as one matrix. The activations lose nothing in 8 bits."""
    graph = Graph()
    activations = graph.random.integers(-127, 128, (VOCABULARY, DEPTH))
    activations[:, ::BLOCK] = 127
    x = graph.Gather((activations / 128).astype(np.float32), "input_ids")
    folder = graph.save(graph.Add(product(graph, x), product(graph, x, misfit, place)), tmp_path / "model")
    ids, logits = score(folder)
    assert worst_error(ort_logits(folder, ids), logits) < 1e-5
