"""Rules about the source itself, which no run of the program would show to be broken."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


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


# An op uses the exec that it was given. These are the only functions in the library that name a way to get another.
MAY_OPEN_AN_EXEC = {
    "src/tensor/core/exec.c": {"ramet_exec_create", "ramet_exec_enter"},  # Their definitions.
    "src/formats/onnx/traced/probes.c": {"rmt_onnx_prober_open"},  # An import has no caller with one.
    "src/tensor/core/transfer.c": {"read_foreign"},  # These two work in a runtime that is not the caller's.
    "python/ramet/tensor/_sharing.py": {"to_device"},
    "python/ramet/tensor/_exec.py": {
        "_exec_create",  # The two declarations.
        "_exec_enter",
        "exec",  # with runtime.exec():
        "__init__",  # Of Exec, which creates one and enters it.
        "current_exec",  # The one for a thread's life.
    },
}


def places_that_open_an_exec(name, text):
    """The functions and variables in whose definitions one is made or entered."""
    if name.endswith(".py"):
        text = re.sub(r'(?s)""".*?"""|#[^\n]*', "", text)
        opening = r"(?m)^.*(?:exec_(?:create|enter)\b|(?<!class )\bExec\(|\.exec\()"
        definition = r"(?m)^(?: *def |(?=\w+ =))(\w+)"
    else:
        text = re.sub(r"(?s)/\*.*?\*/", "", text)
        opening = r"exec_(?:create|enter)\b\(?|\(ramet_exec\) *\{|\bramet_exec +\w|[>.]entered = "
        definition = r"(?m)^\w[^(\n]*?(\w+)\("
    return {["", *re.findall(definition, text[: found.end()])][-1] for found in re.finditer(opening, text)}


def test_only_the_listed_places_open_an_exec(sources):
    for folder, least in ("src/tensor/", 35), ("src/program/", 4), ("python/ramet/tensor/", 10):
        assert sum(name.startswith(folder) for name in sources) >= least, f"the scan read too few files in {folder}"
    found = {name: places_that_open_an_exec(name, text) for name, text in sources.items()}
    assert {name: places for name, places in found.items() if places} == MAY_OPEN_AN_EXEC


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("op.c", "static void solve(ramet_runtime *r) {\n    ramet_exec_create(r, &own, NULL);\n}"),
        ("op.c", "ramet_tensor *solve(ramet_exec *exec) {\n    ramet_exec own = *exec;\n}"),
        ("op.c", "void solve(void) {\n    run(&(ramet_exec){.entered = true});\n}"),
        ("op.py", "def solve(a):\n    with Runtime().exec():\n        pass"),
        ("op.py", "def solve(a):\n    return run(Exec(runtime), a)"),
    ],
)
def test_the_scan_sees_each_way_to_open_an_exec(name, text):
    assert places_that_open_an_exec(name, text) == {"solve"}


def test_nothing_that_feeds_logits_calls_an_inexact_libm_function(build):
    """Square roots, fused multiply-adds and roundings are the same everywhere. The rest of libm is not."""
    library = build / "CMakeFiles/ramet_tensor_objects.dir/src"
    files = [library / f"tensor/{name}.c.o" for name in ("attention", "linear", "rowwise")]
    for folder in "base", "kernels", "formats", "engine":
        files += build.glob(f"CMakeFiles/ramet*_objects.dir/src/{folder}/**/*.o")
    assert len(files) > 40
    symbols = subprocess.run(
        ["nm", "--undefined-only", "-A", *files], capture_output=True, text=True, check=True
    ).stdout
    assert not re.findall(r"(?m)^.* (?:exp|exp2|expm1|log|log2|log1p|pow|sin|cos|sincos|tan|tanh|erf)f?$", symbols)
