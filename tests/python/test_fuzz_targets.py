"""Fuzzing is not part of the tests. This keeps its targets fit for it: each must still take all of its seeds."""

import subprocess

import fuzz_seeds
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(source.stem for source in fuzz_seeds.TARGETS.glob("*.c")))
def test_a_target_takes_its_seeds(name, build, tmp_path):
    seeds = fuzz_seeds.write(name, tmp_path)
    assert seeds
    printed = subprocess.check_output([build / f"tests/fuzz/fuzz_{name}", *seeds], cwd=tmp_path, text=True)
    assert printed.splitlines() == [f"taken {seed}" for seed in seeds]
