"""How far q8 and q4 move a model from its original, beside llama.cpp's Q8_0 and Q4_0. Needs the ramet package.

Each side is measured from its own unquantised run, on the same tokens: the mean KL divergence over the second half of
each 512, as llama-perplexity takes it.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import ramet
from numpy.typing import NDArray

WINDOW = 512


def log_probabilities(engine: ramet.Engine, window: list[int]) -> NDArray[np.float64]:
    with engine.session() as session:
        session.append(window[: WINDOW // 2 + 1])
        logits = np.array(session.score(window[WINDOW // 2 + 1 : -1], logits=True).logits, np.float64)
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits


def ours(model: str, windows: list[list[int]]) -> None:
    original = ramet.Engine(model, kv="f32")
    quantized = {weights: ramet.Engine(model, weights=weights) for weights in ("q8", "q4")}
    totals = dict.fromkeys(quantized, 0.0)
    for window in windows:
        p = log_probabilities(original, window)
        for weights, engine in quantized.items():
            totals[weights] += float((np.exp(p) * (p - log_probabilities(engine, window))).sum(axis=1).mean())
    for weights, engine in quantized.items():
        print(f"ramet {weights}: {totals[weights] / len(windows):.5f}, {engine.model.info.weight_bytes / 1e6:.0f} MB")


def theirs(programs: Path, gguf: Path, text: Path, count: int) -> list[list[int]]:
    """Gives the windows of tokens that llama.cpp used."""

    def run(program: str, *words: object) -> str:
        return subprocess.run([programs / program, *map(str, words)], capture_output=True, text=True, check=True).stdout

    with tempfile.TemporaryDirectory() as folder:
        base, small = Path(folder) / "base", Path(folder) / "small.gguf"
        flags = ["-c", WINDOW, "--kl-divergence-base", base]
        run("llama-perplexity", "-m", gguf, "-f", text, "--chunks", count, *flags)
        for kind in ("Q8_0", "Q4_0"):
            run("llama-quantize", gguf, small, kind)
            divergence = re.findall(
                r"Mean\s+KLD:\s+(\S+)", run("llama-perplexity", "-m", small, "--kl-divergence", *flags)
            )
            print(f"llama.cpp {kind}: {float(divergence[0]):.5f}, {small.stat().st_size / 1e6:.0f} MB")
        tokens = np.fromfile(base, np.int32, count * WINDOW, offset=20)  # After a signature and three sizes.
    return [[int(token) for token in window] for window in tokens.reshape(count, WINDOW)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a checkpoint")
    parser.add_argument("gguf", type=Path, help="the same, converted to GGUF without loss")
    parser.add_argument("programs", type=Path, help="a folder with llama-quantize and llama-perplexity")
    parser.add_argument("text", type=Path)
    parser.add_argument("--windows", type=int, default=8)
    given = parser.parse_args()
    ours(given.model, theirs(given.programs, given.gguf, given.text, given.windows))


if __name__ == "__main__":
    main()
