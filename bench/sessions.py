"""What going back and branching cost at 4096 tokens, and what a second worker gives. Needs the ramet package."""

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import ramet
from common import alternate, arguments, compare, figures_of, spread

DEPTH = 4096


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def memory(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def random_ids(count: int, seed: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(seed).integers(100, 30000, count)]


def branching(session: ramet.Session, rounds: int) -> None:
    """Each cost is set against a decode step taken just before it."""

    def fork_and_write() -> None:
        with session.fork(DEPTH - 9) as branch:
            branch.append(random_ids(1, len(ratios["fork"])))
            branch.logits()

    def fork() -> None:
        with session.fork() as branch:
            branch.logits()

    def rewind() -> None:
        session.rewind_to(DEPTH)
        session.logits()

    calls = {"fork": fork, "fork inside a page and add a token": fork_and_write, "rewind": rewind}
    ratios: dict[str, list[float]] = {name: [] for name in calls}
    for seed in range(4 * rounds):
        step = 1 / session.generate(max_tokens=5, temperature=1, seed=seed, ignore_end=True).decode_tokens_per_second
        for name, call in calls.items():
            ratios[name].append(seconds(call) / step)
    for name, values in ratios.items():
        print(f"{name}, then logits: {spread(values, 2)} decode steps")

    before = memory("VmRSS")
    forks = [session.fork() for _ in range(2000)]  # So many that memory which was already resident hides little.
    print(f"100 forks: {(memory('VmRSS') - before) / len(forks) / 10:.0f} kB")


def loading(model: ramet.Model, session: ramet.Session, prefill: float, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "session"
        saving = seconds(lambda: session.save(file))

        def load() -> float:
            with ramet.Engine(model) as engine:
                return seconds(lambda: engine.load_session(file).logits())

        load_time = statistics.median(load() for _ in range(rounds))
        print(f"a file of {file.stat().st_size / 1e6:.0f} MB: saved in {saving:.2f} s")
    print(
        f"load, then logits: {load_time:.3f} s, {prefill / load_time:.0f} times as fast as {prefill:.1f} s of prefill"
    )


def two_conversations(model: str, backend: str, threads: int, workers: int) -> None:
    engine = ramet.Engine(model, backend=backend, threads=threads, workers=workers)

    def converse(seed: int, tokens: int) -> None:
        session = engine.session()
        session.append(random_ids(1, seed))
        session.generate(max_tokens=tokens, temperature=0, ignore_end=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(converse, (0, 1), (8, 8)))
        elapsed = seconds(lambda: list(pool.map(converse, (2, 3), (128, 128))))
    print(json.dumps({"tokens_per_second": 256 / elapsed, "peak_MB": memory("VmHWM") / 1e6}))


def main() -> None:
    given = arguments(__doc__)
    model = ramet.Model(given.model, threads=given.threads)
    with model, ramet.Engine(model) as engine, engine.session() as session:
        session.append(random_ids(DEPTH, 0))
        prefill = seconds(session.logits)
        branching(session, given.rounds)
        loading(model, session, prefill, given.rounds)

    for backend in ("native", "ort"):
        child = [sys.executable, __file__, "--child", given.model, backend, given.threads]
        runs = alternate({f"{backend} x{n}": partial(figures_of, *child, n) for n in (1, 2)}, given.rounds)
        for key in ("tokens_per_second", "peak_MB"):
            compare(runs, f"{backend} x2", f"{backend} x1", key)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        two_conversations(sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
    else:
        main()
