"""docs/tensors.md names every op, and its claims that no other test shows are true. test_docs.py runs its examples."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ramet.tensor as rt

PAGE = (Path(__file__).resolve().parents[2] / "docs/tensors.md").read_text()


def functions_of(module):
    return {name for name, value in vars(module).items() if callable(value) and not name.startswith("_")}


def test_the_page_names_every_python_function():
    assert functions_of(rt) - set(re.findall(r"\w+", PAGE)) == set()


def test_the_table_has_only_ops_that_exist_and_all_those_of_the_submodules():
    rows = re.search(r"(?m)^\| Family \|.*\n\|-.*\n((?:\|.*\n)+)", PAGE)[1].splitlines()
    for _, family, ops, *_ in (row.split("|") for row in rows):
        listed, submodule = set(re.findall(r"`(\w+)`", ops)), re.search(r"`rt\.(\w+)`", family)
        if submodule:
            offered = {name for name in getattr(rt, submodule[1]).__all__ if name.islower()}
            assert listed == offered - functions_of(rt)
        else:
            assert listed - functions_of(rt) == set()


def test_a_read_only_array_is_not_shared():
    with pytest.raises(BufferError):
        rt.from_dlpack(np.frombuffer(bytes(8)))


def test_a_negative_power_of_an_integer_is_truncated():
    assert (rt.asarray([2, 1, -1, -3]) ** -3).tolist() == [0, 1, -1, 0]


WITHOUT_OPENBLAS = """
import ramet, ramet.tensor as rt
print(rt.sum(rt.ones((8, 8)) @ rt.ones((8, 8))).item())
for op in lambda: rt.ones((9, 8)) @ rt.ones((8, 8)), lambda: rt.linalg.svdvals(rt.ones((9, 8))):
    try:
        op()
    except ramet.Error as error:
        print(error.status, "needs OpenBLAS" in str(error))
"""


@pytest.mark.slow  # Its child loads the library into Python.
def test_without_openblas_small_products_run_and_the_rest_says_what_it_needs(build, tmp_path, monkeypatch):
    (tmp_path / "libopenblas.so.0").write_text("")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(build / "python"))
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_OPENBLAS], text=True)
    assert printed.splitlines() == ["512.0", "not_found True", "not_found True"]
