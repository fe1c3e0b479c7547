"""GGUF's types of tensor, against the `gguf` package's reading of each."""

import json

import gguf
import models
import numpy as np
import pytest
import ramet.tensor as rt
from gguf_files import convert, random_blocks
from oracles import mean_kl

K_TYPES = [f"Q{bits}_K" for bits in range(2, 7)]
TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", *K_TYPES, "IQ4_NL", "IQ4_XS", "MXFP4"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


@pytest.fixture
def wide():
    """Its rows are whole blocks of every type."""
    return convert(models.tiny_llama(hidden_size=256, intermediate_size=512))


@pytest.mark.parametrize("type_name", TYPES)
def test_a_type_unpacks_to_what_the_gguf_package_gives(wide, path, type_name):
    blocks = wide.tensors["blk.1.ffn_down.weight"] = random_blocks(type_name, (256, 512), np.random.default_rng(0))
    with rt.Network(wide.write(path)) as network:
        got = network.track("model.layers.1.mlp.down_proj.weight").numpy()
    assert np.array_equal(got, gguf.dequantize(*blocks))


@pytest.mark.parametrize(
    ("type_name", "most"), [("Q4_0", 1), ("Q4_K", 1.03), ("Q5_K", 1.03), ("Q6_K", 1), ("MXFP4", 1.06)]
)
def test_packed_weights_take_about_the_bytes_of_the_file(ramet_cli, wide, path, type_name, most):
    matrices = {
        name: random_blocks(type_name, t.shape, np.random.default_rng(0))
        for name, t in wide.tensors.items()
        if t.ndim == 2
    }
    vector_bytes = sum(t.nbytes for t in wide.tensors.values() if t.ndim == 1) + 64 * 2  # With the rotary rates.
    wide.tensors |= matrices
    shown = json.loads(ramet_cli("show", wide.write(path), "--json").stdout)
    assert (shown["format"], shown["weights"]) == ("gguf", "q4" if type_name == "MXFP4" else type_name[:2].lower())
    assert 1 <= (shown["weight_bytes"] - vector_bytes) / sum(rows.nbytes for rows, _ in matrices.values()) <= most


@pytest.mark.parametrize("seed", [0, 1])
def test_a_model_with_another_type_for_each_matrix(score, wide, path, seed):
    rng = np.random.default_rng(seed)
    matrices = [name for name, tensor in wide.tensors.items() if tensor.ndim == 2]
    for name, type_name in zip(matrices, rng.permutation(TYPES), strict=True):
        wide.tensors[name] = random_blocks(type_name, wide.tensors[name].shape, rng, spread=0.05)
    _, logits = score(wide.write(path))
    assert (
        score(path, "--chunk", 1)[1].tobytes()
        == score(path, "--chunk", 7, "--threads", 3)[1].tobytes()
        == logits.tobytes()
    )
    wide.tensors |= {name: gguf.dequantize(*wide.tensors[name]) for name in matrices}
    assert mean_kl(score(wide.write(path))[1], logits) < 5e-4  # What rounding the activations to 8 bits costs.


@pytest.mark.parametrize(
    "kind", [kind for kind in gguf.GGMLQuantizationType if kind.name not in TYPES], ids=lambda kind: kind.name
)
def test_any_other_type_is_refused_by_name(read_package, wide, path, kind):
    wide.tensors["blk.0.ffn_up.weight"] = np.zeros((1, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8), kind
    assert (
        f"{path}: tensor 'blk.0.ffn_up.weight': type {kind.name} is not supported"
        in read_package(wide.write(path))["error"]
    )
