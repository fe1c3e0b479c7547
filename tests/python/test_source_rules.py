"""Rules about the source itself, which no run of the program would show to be broken."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ["base", "kernels", "tensor", "program", "formats", "text", "engine"]


@pytest.fixture(scope="module")
def sources():
    files = [file for folder in ("src", "python") for file in (ROOT / folder).rglob("*")]
    found = {str(f.relative_to(ROOT)): f.read_text() for f in files if f.suffix in (".c", ".h", ".py")}
    assert len(found) > 150, "the scan read suspiciously few files"
    return found


@pytest.mark.parametrize("words", ["cannot rewind session", "cannot fork session", "current length is", '" not found"'])
def test_the_bound_messages_are_in_the_policy_alone(sources, words):
    assert [name for name, text in sources.items() if words in text] == ["src/engine/policy.c"]


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("checked", None),
        ("&(rmt_position){5}", "incomplete type"),
        ("&(size_t){5}", "incompatible pointer"),
        ("5", "integer"),
    ],
)
def test_only_the_policy_can_make_a_position(argument, complaint):
    program = f"""#include "engine/policy.h"
        void cut(rmt_cache *cache, rmt_page_table *table, const rmt_position *checked) {{
            rmt_table_cut(cache, table, {argument});
        }}"""
    command = ["cc", "-fsyntax-only", "-Werror", f"-I{ROOT}/src", f"-I{ROOT}/include", "-x", "c", "-"]
    done = subprocess.run(command, input=program, capture_output=True, text=True)
    assert (done.returncode != 0 and complaint in done.stderr) if complaint else done.returncode == 0, done.stderr


def test_a_layer_includes_only_those_above_it(sources):
    for name, text in sources.items():
        layer = Path(name).parts[1]
        allowed = ["ramet", *(LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else [layer])]
        for folder in re.findall(r'#include "([^"/]+)/', text):
            assert folder in allowed, f"{name} includes {folder}/"


def test_nothing_that_feeds_logits_calls_an_inexact_libm_function(build):
    """Square roots, fused multiply-adds and roundings are the same everywhere. The rest of libm is not."""
    objects = build / "CMakeFiles/ramet_objects.dir/src"
    files = [file for folder in ("base", "kernels", "formats", "engine") for file in (objects / folder).rglob("*.o")]
    files += [objects / f"tensor/{name}.c.o" for name in ("attention", "linear", "rowwise")]
    assert len(files) > 40
    symbols = subprocess.run(
        ["nm", "--undefined-only", "-A", *files], capture_output=True, text=True, check=True
    ).stdout
    assert not re.findall(r"(?m)^.* (?:exp|exp2|expm1|log|log2|log1p|pow|sin|cos|sincos|tan|tanh|erf)f?$", symbols)
