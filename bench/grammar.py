"""Mask times beside llguidance's, on the same vocabulary, schemas and documents.

    python bench/grammar.py [--build build/release] [--schemas 300] [FOLDER_WITH_A_TOKENIZER]

Each document gets a new matcher, so every cache starts cold. A time is that of one mask and of taking the token after
it, and is the least of three runs. A document that either side refuses is left out for both.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import llguidance
import llguidance.numpy
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/python"))

import grammars  # noqa: E402
import models  # noqa: E402
import schemas  # noqa: E402

RUNS = 3


def time_ours(driver: grammars.Driver, schema: object, tokens: list[int]) -> list[float]:
    """Microseconds to compile, and then for each token."""
    reply = driver.ask("schema", schema, times=[tokens])
    return [reply["compile_time"], *reply["times"][0]]


def time_theirs(tokenizer: llguidance.LLTokenizer, schema: object, tokens: list[int]) -> list[float]:
    mask = llguidance.numpy.allocate_token_bitmask(1, tokenizer.vocab_size)
    address, size = mask.ctypes.data, mask.nbytes
    source = json.dumps({"grammars": [{"json_schema": schema}]})
    start = time.perf_counter()
    matcher = llguidance.LLMatcher(tokenizer, source, log_level=0)
    times = [time.perf_counter() - start]
    for token in tokens:
        start = time.perf_counter()
        matcher.unsafe_compute_mask_ptr(address, size)
        taken = matcher.consume_token(token)
        times.append(time.perf_counter() - start)
        if not taken:
            raise grammars.Refusal(matcher.get_error())
    return [seconds * 1e6 for seconds in times]


def report(name: str, times: list[np.ndarray]) -> None:
    masks = np.concatenate([each[1:] for each in times])
    figures = [*np.percentile(masks, [50, 90, 99, 100]), masks.mean(), np.median([each[0] for each in times])]
    print(f"{name:12}", *(f"{figure:9.1f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--schemas", type=int, default=300)
    arguments = parser.parse_args()
    folder = arguments.folder or models.snapshot(models.SMOL_135M)
    tokenizer = llguidance.LLTokenizer((folder / "tokenizer.json").read_text())
    cases = schemas.every_schema(arguments.schemas)
    ours, theirs = [], []
    with grammars.Driver(arguments.build, folder) as driver:
        for index, (schema, documents) in enumerate(cases):
            tokens = driver.encode(json.dumps(documents[0], indent=2 if index % 2 else None, ensure_ascii=False))
            try:
                runs = [
                    [time_ours(driver, schema, tokens), time_theirs(tokenizer, schema, tokens)] for _ in range(RUNS)
                ]
            except grammars.Refusal:
                continue
            best = np.min(runs, axis=0)
            ours.append(best[0])
            theirs.append(best[1])
    masks = sum(len(each) - 1 for each in ours)
    print(f"{len(ours)} of {len(cases)} schemas, {masks} masks, {tokenizer.vocab_size} tokens")
    print("microseconds", *(f"{title:>9}" for title in ("median", "p90", "p99", "most", "mean", "compile")))
    report("ramet", ours)
    report("llguidance", theirs)


if __name__ == "__main__":
    main()
