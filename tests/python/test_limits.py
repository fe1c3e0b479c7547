"""Every row of docs/limits.md has a case, and input past its figure is refused under a cap on memory and time."""

import re
import tempfile
from pathlib import Path

import limits_models  # noqa: F401
import limits_onnx  # noqa: F401
import limits_program  # noqa: F401
import limits_tensors  # noqa: F401
import limits_tokenizer  # noqa: F401
import limits_turns  # noqa: F401
import pytest
import ramet
import ramet.tensor
from limits import CASES, GIB, MIB, outcome, read_table, set_caps

pytestmark = pytest.mark.slow  # The sanitizers cannot live under a cap on memory.

TABLE = read_table()


def rows_of(case):
    """The row that it names in full, or else those that start so."""
    named = [row for row in TABLE if row == (case.area, case.what)]
    return named or [(area, what) for area, what in TABLE if area == case.area and what.startswith(case.what)]


def test_every_row_has_a_case_and_every_case_one_row():
    assert [(case.area, case.what) for case in CASES if len(rows_of(case)) != 1] == []
    assert TABLE.keys() - {rows_of(case)[0] for case in CASES} == set()


def try_size(case, size):
    """Gives the status, the message, and the bytes of the ONNX files that the case made."""
    with tempfile.TemporaryDirectory() as folder:
        status, message = outcome(case.make(size, Path(folder)), case.memory)
        return status, message.replace(folder, ""), sum(file.stat().st_size for file in Path(folder).rglob("*.onnx"))


def names(message, figure, words):
    spellings = [figure, f"{figure // MIB} MiB"]
    return not words or any(re.search(rf"(?<!\d){words.format(each)}(?!\d)", message) for each in spellings)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.area}-{case.make.__name__}")
def test_input_past_a_limit_is_refused(case):
    row = TABLE[rows_of(case)[0]]
    figure = row.figure or case.figure
    for size in filter(None, [figure + 1, case.far]):
        status, message, file_bytes = try_size(case, size)
        assert status == row.status, (size, message)
        assert names(message, figure + case.per_file_byte * file_bytes, case.says), (size, message)
    if case.at:  # Such an input need not make sense, so it may still be refused for its content.
        status, message, _ = try_size(case, figure)
        assert status in {"taken", "format", "not_found"}, message


def test_the_caps_hold():
    def spin():
        while True:
            pass

    assert outcome(lambda: ramet.tensor.ones(GIB, dtype=ramet.tensor.uint8))[0] == "memory"
    assert outcome(lambda: (set_caps(GIB, seconds=1), spin())) == ("crashed", "CPU time limit exceeded")
