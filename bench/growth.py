"""How processor time and peak memory grow, from a usual size of each kind of input to ten times it.

    python bench/growth.py [--times 10] [--rounds 5] [WORD...]

With words, only the kinds whose names have one of them are run. Each measurement has a new process. Its memory is the
peak resident size above what it had once the input was made. The sizes alternate, and each figure is the least of its
rounds, since a busy machine only adds to it.
"""

import argparse
import ctypes
import multiprocessing
import os
import re
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from common import RAMET, ROOT, Figures, alternate

os.environ["RAMET_WEIGHT_CACHE"] = "off"
sys.path[:0] = [str(RAMET.parent / "python"), str(ROOT / "tests/python")]

from growth_work import KINDS, Run  # noqa: E402

LEAST_MEGABYTES = 0.5  # Less is the allocator's noise.
libc = ctypes.CDLL(None)


def megabytes(process: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000


def measure(run: Run, process: int) -> Figures:
    clock = ctypes.c_int()
    libc.clock_getcpuclockid(process, ctypes.byref(clock))
    libc.malloc_trim(0)  # Or the work would reuse what the making of its input freed, unseen.
    Path(f"/proc/{process}/clear_refs").write_text("5")  # Resets the peak.
    before, start = megabytes(process, "VmRSS"), time.clock_gettime(clock.value)
    run()
    seconds = time.clock_gettime(clock.value) - start
    return {"ms": 1000 * seconds, "MB": max(0, megabytes(process, "VmHWM") - before)}


def measure_here(name: str, size: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder, contextmanager(KINDS[name][1])(size, Path(folder)) as work:
        return measure(*work) if isinstance(work, tuple) else measure(work, os.getpid())


def measure_apart(name: str, size: int) -> Figures:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure_here, (name, size))


def row(name: str, times: int, rounds: int) -> str:
    size = KINDS[name][0]
    runs = alternate({str(each): partial(measure_apart, name, each) for each in (size, times * size)}, rounds)
    usual, large = ({key: min(run[key] for run in each) for key in ("ms", "MB")} for each in runs.values())
    memory = f"{large['MB'] / usual['MB']:.1f}" if usual["MB"] >= LEAST_MEGABYTES else ""
    times_grown = large["ms"] / usual["ms"]
    return f"| {name} | {size:,} | {usual['ms']:.1f} | {times_grown:.1f} | {large['MB']:.0f} | {memory} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    print(f"| Input | Usual size | Its time, ms | Time grows | MB at {given.times} times | Memory grows |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in KINDS:
        if any(word in name for word in given.words):
            print(row(name, given.times, given.rounds), flush=True)


if __name__ == "__main__":
    main()
