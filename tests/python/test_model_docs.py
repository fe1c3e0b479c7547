"""The tables of docs/models.md are complete, and its claims that no other test shows are true."""

import json
import re
import shutil
from pathlib import Path

import encoders
import families
import models
import numpy as np
import pytest
from cli_helpers import one_line
from gguf_files import convert, random_blocks
from oracles import worst_error
from test_onnx_traced import traced

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/models.md").read_text()


def rows_under(heading):
    lines = re.search(rf"(?m)^\| {heading} \|.*\n\|-.*\n((?:\|.*\n)+)", PAGE)[1].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize(("column", "source"), [(1, "families/families.c"), (2, "gguf/architectures.c")])
def test_the_table_has_every_family_and_no_other(column, source):
    listed = {name for row in rows_under("Family") for name in re.findall(r"`(.*?)`", row[column])}
    assert listed == set(re.findall(r'(?m)^    \{"(.*?)"', (ROOT / "src/formats" / source).read_text()))


@pytest.mark.parametrize("name", ["llama3", "phi3", "granite"])
def test_a_traced_graph_gives_the_logits_of_transformers(score, name):
    assert worst_error(families.table()[name].expected()[1], score(traced(name))[1]) < 1e-4


@pytest.mark.parametrize("file", ["", "onnx/sdpa.onnx"])
def test_roberta_gives_the_vectors_of_transformers(ramet_cli, file):
    folder = encoders.tiny_encoder("roberta")
    found = json.loads(ramet_cli("embed", folder / file, *encoders.TEXTS, "--json").stdout)["embeddings"]
    np.testing.assert_allclose(found, [rows.mean(0) for rows in np.load(folder / "hidden.npz").values()], atol=2e-5)


def test_each_gguf_type_takes_the_bits_that_the_table_says(ramet_cli, tmp_path):
    model = convert(models.tiny_llama(hidden_size=256, intermediate_size=512))
    matrices = {name: tensor.shape for name, tensor in model.tensors.items() if tensor.ndim == 2}
    weights = sum(rows * columns for rows, columns in matrices.values())
    vector_bytes = sum(t.nbytes for t in model.tensors.values() if t.ndim == 1) + 64 * 2  # With the rotary rates.
    said = [each for row in rows_under("Type") for each in zip(*(cell.split(", ") for cell in row), strict=True)]
    assert len(said) == 16
    for kind, in_file, in_memory in said:
        blocks = {name: random_blocks(kind, shape, np.random.default_rng(0)) for name, shape in matrices.items()}
        model.tensors |= blocks
        shown = json.loads(ramet_cli("show", model.write(tmp_path / "model.gguf"), "--json").stdout)
        sizes = sum(rows.nbytes for rows, _ in blocks.values()), shown["weight_bytes"] - vector_bytes
        assert [8 * size / weights for size in sizes] == pytest.approx([float(in_file), float(in_memory)], abs=0.006), (
            kind
        )


def test_the_builders_qdq_form_is_refused_by_an_operator_and_runs_in_onnx_runtime(ramet_cli, tiny_model):
    command = "run", models.export(tiny_model, "int4", use_qdq="true"), "Hello", "--max-tokens", 1
    assert "DequantizeLinear" in one_line(ramet_cli(*command, status=1))
    ramet_cli(*command, "--backend", "ort")


def test_templates_have_the_listed_filters_and_functions_and_all_of_jinjas_tests(ramet_cli, tiny_model, tmp_path):
    from jinja2.tests import TESTS

    listed = {row[0]: re.findall(r"`(.*?)`", row[1]) for row in rows_under("Jinja")}
    asked = [f"'{name}' is filter" for name in listed["Filters"]] + [f"'{name}' is test" for name in TESTS]
    asked += [f"{name} is callable" for name in listed["Functions"]]
    shutil.copy(tiny_model / "tokenizer.json", tmp_path)
    (tmp_path / "chat_template.jinja").write_text(
        "".join(f"{{% if not {each} %}}{each} {{% endif %}}" for each in asked) + "."
    )
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "Hi"}]')
    done = ramet_cli("tokenize", tmp_path, "--messages", tmp_path / "chat.json", "--json")
    assert json.loads(done.stdout)["text"] == "."
