"""The tensor library from C, beside NumPy and PyTorch: one thread, f64, and the best thread CPU time of each.

A case is a row of CASES here, and a row of `works` in tensors.c. All contenders get the same inputs, and the sums of
the magnitudes of their results must agree.
"""

import os

# Read when the libraries load. A forced core type would keep OpenBLAS from its best kernels.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import json
import math
import re
import string
import subprocess
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from common import RAMET, Figures, alternate

Array = np.ndarray[Any, Any]
Work = Callable[..., Any]


@dataclass
class Case:
    name: str
    work: str  # Its name in tensors.c.
    shapes: Sequence[Sequence[int]]
    numpy: Work | None
    torch: Work | None
    target: float = 1.1  # Of our time over the faster one's; without either, of our seconds.
    text: str = ""  # For the work in tensors.c.
    prepare: Callable[..., Sequence[Array]] | None = None  # Turns the random inputs into others, f64 or c128.


def matmul_backward(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor | None:
    a.grad = b.grad = None
    torch.autograd.backward((a.requires_grad_() @ b.requires_grad_()).sum())
    return a.grad


def product(name: str, a: Sequence[int], b: Sequence[int], target: float = 1.1) -> Case:
    return Case(f"product {name}", "matmul", [a, b], np.matmul, torch.matmul, target)


def transforms(name: str, n: int) -> list[Case]:
    return [
        Case(f"fft {name}", "fft", [[n], [n]], np.fft.fft, torch.fft.fft, prepare=lambda a, b: [a + 1j * b]),
        Case(f"fft {name}, real", "rfft", [[n]], np.fft.rfft, torch.fft.rfft),
    ]


def network(name: str, text: str, length: int, **lengths: int) -> Case:
    """Our plans are cached, so NumPy is given its path. PyTorch goes from left to right, which each text suits."""
    shapes = [[lengths.get(label, length) for label in term] for term in text.split("->")[0].split(",")]
    search = ("optimal" if len(shapes) < 7 else "greedy", 2**60)
    path = np.einsum_path(text, *(np.broadcast_to(0.0, shape) for shape in shapes), optimize=search)[0]
    theirs = partial(np.einsum, text, optimize=path), partial(torch.einsum, text)
    return Case(f"einsum {name}", "einsum", shapes, *theirs, text=text)


def decomposition(name: str, *shapes: Sequence[int], positive: bool = False) -> Case:
    """With the gradient of the sum of its results' magnitudes, which NumPy cannot give."""
    function = getattr(torch.linalg, name)
    function = partial(function, full_matrices=False) if name == "svd" else function

    def gradient(a: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
        results = function(a.requires_grad_(), *others)
        parts = [results] if torch.is_tensor(results) else results[1:] if name in ("lu", "slogdet") else results
        return torch.autograd.grad([y.abs().sum() for y in parts], a)[0]

    prepare = (lambda a: [a @ a.T + np.eye(len(a))]) if positive else None
    title = f"{name} {shapes[0][0]}x{shapes[0][1]}, with gradient"
    return Case(title, "decompose", shapes, None, gradient, text=name, prepare=prepare)


def lattice(side: int) -> str:
    """A tensor at each point of a square, row by row, and a label for each bond."""
    letters = iter(string.ascii_letters)
    terms = [""] * side**2
    for point in range(side**2):
        for neighbour in [point - side] * (point >= side) + [point - 1] * (point % side > 0):
            label = next(letters)
            terms[point] += label
            terms[neighbour] += label
    return ",".join(terms) + "->"


def permutation(name: str, shape: Sequence[int], axes: Sequence[int]) -> Case:
    return Case(
        f"permute {name}",
        "permute",
        [shape],
        lambda x: x.transpose(axes).copy(),
        lambda x: x.permute(axes).contiguous(),
        text="".join(chr(ord("a") + axis) for axis in axes),
    )


def chain(x: Any, b: Any) -> Any:
    y = x
    for _ in range(8):
        y = y * x + b
    return y


MM = "ij,jk->ik"
CASES = [
    Case("enter and leave an exec", "enter", [[1]], None, None, 50e-9),
    Case("add 4", "add", [[4], [4]], np.add, torch.add, 1 / 4),
    product("2x2", [2, 2], [2, 2], 1 / 4),
    Case("einsum 2x2", "einsum", [[2, 2]] * 2, partial(np.einsum, MM), partial(torch.einsum, MM), 1 / 4, MM),
    Case("forward and backward 2x2", "matmul_backward", [[2, 2], [2, 2]], None, matmul_backward, 1 / 20),
    product("256", [256, 256], [256, 256]),
    product("1024", [1024, 1024], [1024, 1024]),
    product("64 of 64x64", [64, 64, 64], [64, 64, 64]),
    product("2048x2048 by a column", [2048, 2048], [2048, 1]),
    network("chain of 8", "ab,bc,cd,de,ef,fg,gh,hi->ai", 128),
    network("four-index transform", "ijkl,ip,jq,kr,ls->pqrs", 24),
    network("DMRG step", "awb,bstc,wxsu,xytv,dyc->auvd", 64, s=2, t=2, u=2, v=2, w=5, x=5, y=5),
    network("DMRG step, mirrored", "dyc,bstc,xytv,wxsu,awb->auvd", 64, s=2, t=2, u=2, v=2, w=5, x=5, y=5),
    network("5x5 lattice, bond 2", lattice(5), 2),
    network("5x5 lattice, bond 6", lattice(5), 6),
    *transforms("1024", 1024),
    *transforms("2^20", 1 << 20),
    *transforms("prime 10007", 10007),
    permutation("2048x2048", [2048, 2048], [1, 0]),
    permutation("32^4", [32] * 4, [2, 0, 3, 1]),
    permutation("2^20 reversed", [2] * 20, list(range(19, -1, -1))),
    Case("compiled chain of 16 on 4", "compiled_chain", [[4], [4]], chain, chain),
    Case("compiled chain of 16 on 2^20", "compiled_chain", [[1 << 20], [1 << 20]], chain, chain),
    Case("solve 2x2", "solve", [[2, 2], [2]], np.linalg.solve, torch.linalg.solve, 1 / 4),
    Case("solve 512x512", "solve", [[512, 512], [512, 8]], np.linalg.solve, torch.linalg.solve),
    decomposition("solve", [512, 512], [512, 8]),
    *(decomposition(name, [512, 512]) for name in ("inv", "slogdet", "lu", "qr", "svd")),
    *(decomposition(name, [512, 512], positive=True) for name in ("cholesky", "eigh")),
    *(decomposition(name, [2048, 128]) for name in ("qr", "svd")),
    decomposition("eig", [256, 256]),
]


def time_ours(case: Case, inputs: Sequence[Array], seconds: float) -> Figures:
    words = [word for x in inputs for word in (x.dtype, x.ndim, *x.shape)]
    command = [str(word) for word in (RAMET.parent / "bench/tensors", case.work, case.text, seconds, *words)]
    done = subprocess.run(command, input=b"".join(x.tobytes() for x in inputs), stdout=subprocess.PIPE, check=True)
    figures: Figures = json.loads(done.stdout)
    return figures


def time_theirs(work: Work, inputs: Sequence[Any], seconds: float) -> Figures:
    """As best_time in tensors.c. The statement is a bare call, so that little but the library is timed."""
    names = {f"x{i}": x for i, x in enumerate(inputs)}
    timer = timeit.Timer(f"work({', '.join(names)})", timer=time.thread_time, globals={"work": work, **names})
    check = float(abs(work(*inputs)).sum())
    calls, end = 1, time.thread_time() + seconds
    while (first := timer.timeit(calls)) < 1e-3:
        calls *= 2
    best = min(first, timer.timeit(calls))
    while time.thread_time() < end:
        best = min(best, timer.timeit(calls))
    return {"seconds": best / calls, "check": check}


def measure(case: Case, rounds: int, seconds: float) -> dict[str, float]:
    random = np.random.default_rng(0)
    inputs: Sequence[Array] = [random.uniform(-1, 1, shape) for shape in case.shapes]
    if case.prepare:
        inputs = case.prepare(*inputs)
    contenders: dict[str, Callable[[], Figures]] = {"Ramet": partial(time_ours, case, inputs, seconds)}
    if case.numpy:
        contenders["NumPy"] = partial(time_theirs, case.numpy, inputs, seconds)
    if case.torch:
        contenders["PyTorch"] = partial(time_theirs, case.torch, [torch.tensor(x) for x in inputs], seconds)
    runs = alternate(contenders, rounds)
    checks = {name: figures[0]["check"] for name, figures in runs.items()}
    if not all(math.isclose(check, checks["Ramet"], rel_tol=1e-6) for check in checks.values()):
        raise SystemExit(f"{case.name}: the results differ: {checks}")
    return {name: min(run["seconds"] for run in figures) for name, figures in runs.items()}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, scale = ("ns", 1e9) if seconds < 1e-6 else ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3)
    return f"{seconds * scale:.4g} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that picks cases by name")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contender in each round")
    given = parser.parse_args()
    torch.set_num_threads(1)
    row = "{:<36}{:>11}{:>11}{:>11}{:>8}{:>8}  {}".format
    print(row("", "Ramet", "NumPy", "PyTorch", "ratio", "target", ""))
    for case in CASES:
        if not re.search(given.pattern, case.name):
            continue
        best = measure(case, given.rounds, given.seconds)
        times = [duration(best.get(name)) for name in ("Ramet", "NumPy", "PyTorch")]
        figure = best.pop("Ramet") / min(best.values(), default=1)
        shown = (f"{figure:.3f}", f"{case.target:g}") if best else ("-", duration(case.target))
        print(row(case.name, *times, *shown, "" if figure <= case.target else "missed"), flush=True)


if __name__ == "__main__":
    main()
