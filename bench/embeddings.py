"""Embeddings from one ONNX file, by Ramet and by ONNX Runtime with `tokenizers`: from strings to normalised vectors.

ONNX Runtime gets the texts sorted by length in batches of 32, as sentence-transformers gives them, so it pads little.
"""

import argparse
import json
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import common
import numpy as np
from numpy.typing import NDArray

Embed = Callable[[list[str]], NDArray[np.float32]]

# The number of texts, their least and most words, and how many go into one call.
WORKLOADS = {"queries": (64, 4, 12, 1), "sentences": (256, 5, 40, 256), "passages": (32, 120, 180, 32)}


def ramet_embed(model: Path, threads: int) -> Embed:
    import ramet

    embedder = ramet.Embedder(model, threads=threads)
    return lambda texts: embedder.embed(texts, pooling="mean", normalize=True)


def ort_embed(model: Path, threads: int) -> Embed:
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(str(model.parents[1] / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.enable_padding()

    def embed(texts: list[str]) -> NDArray[np.float32]:
        order, parts = np.argsort([len(text) for text in texts]), []
        for start in range(0, len(texts), 32):
            batch = tokenizer.encode_batch([texts[i] for i in order[start : start + 32]])
            ids, mask = np.array([each.ids for each in batch]), np.array([each.attention_mask for each in batch])
            (rows,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
            parts.append((mask[:, None].astype(np.float32) @ rows)[:, 0])
        sums = np.concatenate(parts)[np.argsort(order)]
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)

    return embed


def measure(embed: Embed) -> dict[str, float]:
    words, rng, rates = (common.ROOT / "LICENSE").read_text().split(), random.Random(0), {}
    for name, (count, least, most, per_call) in WORKLOADS.items():
        texts = [" ".join(rng.choices(words, k=rng.randint(least, most))) for _ in range(count)]
        embed(texts[:4])
        start = time.perf_counter()
        for at in range(0, count, per_call):
            embed(texts[at : at + per_call])
        rates[f"{name}_per_second"] = count / (time.perf_counter() - start)
    return rates


def main() -> None:
    contenders = {"ramet": ramet_embed, "onnxruntime": ort_embed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="onnx/model.onnx in a snapshot of Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=contenders, help="run this contender once, and print its rates as JSON")
    given = parser.parse_args()
    if given.only:
        print(json.dumps(measure(contenders[given.only](given.model, given.threads))))
        return
    command = [sys.executable, __file__, given.model, "--threads", given.threads, "--only"]
    runs = common.alternate({name: partial(common.figures_of, *command, name) for name in contenders}, given.rounds)
    for workload in WORKLOADS:
        common.compare(runs, "ramet", "onnxruntime", f"{workload}_per_second")


if __name__ == "__main__":
    main()
