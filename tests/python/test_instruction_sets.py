"""Each instruction set against the plain reference: natively where this processor has it, else emulated."""

import functools
import shutil
import subprocess

import pytest

VECTOR_SETS = ["avx2", "avx512", "avx512-emulated", "neon"]
LACKS_IT = 77


@pytest.fixture(scope="module")
def isa_check(build):
    @functools.cache
    def run(what, isa, seed):
        command = [build / "tests/isa/isa_check"]
        if isa == "neon" and (build / "tests/isa/isa_check_arm").exists() and shutil.which("qemu-aarch64"):
            command = ["qemu-aarch64", "-cpu", "max", build / "tests/isa/isa_check_arm"]
        done = subprocess.run([*command, what, isa, str(seed)], capture_output=True, text=True, timeout=600)
        if done.returncode == LACKS_IT:
            pytest.skip(f"this processor lacks {isa}")
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@pytest.mark.parametrize("isa", VECTOR_SETS)
def test_kernels_give_the_bits_of_the_reference(isa_check, isa):
    assert isa_check("kernels", isa, 1) == []


@pytest.mark.parametrize(
    ("isa", "seed"),
    [
        ("scalar", 1),
        *((isa, seed) for seed, isa in enumerate(VECTOR_SETS, 1)),
        *(("avx2", seed) for seed in range(5, 13)),
    ],
)
def test_logits_have_the_same_bits_for_any_chunking_threads_and_instruction_set(isa_check, isa, seed):
    expected = isa_check("decoders", "scalar", 0)
    assert len({line.split()[-1] for line in expected}) == 5
    assert isa_check("decoders", isa, seed) == expected
