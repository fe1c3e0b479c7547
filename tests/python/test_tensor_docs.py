"""Runs every snippet of docs/tensors.md, and compares what it prints with what the page says."""

import doctest
import re
import subprocess
from pathlib import Path

import pytest
import ramet.tensor as rt

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/tensors.md"
C_SNIPPETS = re.findall(r"(?ms)^```c\n(.*?)^```", PAGE.read_text())


def as_program(snippet):
    """The first snippet is a program. Another's functions go before its `main`, and the rest takes its ops' place."""
    if snippet is C_SNIPPETS[0]:
        return snippet
    function = r"(?ms)^static .*?^}\n"
    includes, start, end = re.fullmatch(
        r"(?s)(.*)(int main.*if \(status == RAMET_OK\) \{\n).*(status = ramet_exec_leave.*)", C_SNIPPETS[0]
    ).groups()
    return "".join([includes, *re.findall(function, snippet), start, re.sub(function, "", snippet), end])


@pytest.mark.parametrize("snippet", C_SNIPPETS, ids=range(len(C_SNIPPETS)))
def test_a_c_snippet_prints_what_it_says(snippet, build, tmp_path):
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}"]
    program, expected = tmp_path / "snippet", re.findall(r"/\* Prints: (.*?) \*/", snippet)
    command = ["cc", *flags, "-o", program, "-xc", "-", "-lramet_tensor"]
    subprocess.run(command, input=as_program(snippet), text=True, check=True)
    assert expected
    assert subprocess.check_output([program], text=True).splitlines() == expected


def test_the_python_snippets_give_what_they_say():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert (failed, attempted > 25) == (0, True)


def test_the_page_has_no_snippet_that_is_not_run_and_no_broken_link():
    text = PAGE.read_text()
    assert set(re.findall(r"(?m)^```(\w+)", text)) == {"c", "pycon"}
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (PAGE.parent / link).exists()] == []


def test_the_docs_name_every_python_function():
    listed = set(
        re.findall(r"\w+", "".join(PAGE.with_stem(name).read_text() for name in ("tensors", "tensor-ops", "programs")))
    )
    functions = {name for name, value in vars(rt).items() if callable(value) and not name.startswith("_")}
    assert functions - listed == set()
