"""Ramet beside llama.cpp on one GGUF file: prefill of 512 tokens, decode of 128, and the perplexity of a text.

The perplexity is over the second half of each 512 tokens, as llama-perplexity takes it, and on the tokens that it used.
It needs the ramet package.
"""

import argparse
import json
import math
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import RAMET, Figures, alternate, compare, figures_of

PROMPT, GENERATE, WINDOW = 512, 128, 512


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace", check=True)


def compare_speed(model: Path, programs: Path, threads: int, rounds: int) -> None:
    def theirs() -> Figures:
        work = ["-p", PROMPT, "-n", GENERATE, "-t", threads, "-r", 1, "-o", "json"]
        prefill, decode = json.loads(run(programs / "llama-bench", "-m", model, *work).stdout)
        return {"prefill_tokens_per_second": prefill["avg_ts"], "decode_tokens_per_second": decode["avg_ts"]}

    def ours() -> Figures:
        work = ["--prompt", PROMPT, "--generate", GENERATE, "--threads", threads]
        return figures_of(RAMET, "bench", model, "--json", *work)

    runs = alternate({"ramet": ours, "llama.cpp": theirs}, rounds)
    for key in ("prefill_tokens_per_second", "decode_tokens_per_second"):
        compare(runs, "ramet", "llama.cpp", key)
    print(f"ramet: {runs['ramet'][0]['weight_bytes'] / 1e6:.0f} MB of weights from {model.stat().st_size / 1e6:.0f} MB")


def compare_perplexity(model: Path, programs: Path, threads: int, text: Path, count: int) -> None:
    import ramet

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "logits"
        work = ["-f", text, "-c", WINDOW, "--chunks", count, "-t", threads, "--kl-divergence-base", saved]
        done = run(programs / "llama-perplexity", "-m", model, *work)
        tokens = np.fromfile(saved, np.int32, count * WINDOW, offset=20)  # After a signature and three sizes.
    theirs = float(re.findall(r"PPL = (\S+)", done.stdout + done.stderr)[-1])

    engine, logprobs = ramet.Engine(model, threads=threads), []
    for window in tokens.reshape(count, WINDOW).tolist():
        with engine.session() as session:
            session.append(window[: WINDOW // 2 + 1])
            logprobs += session.score(window[WINDOW // 2 + 1 :]).logprobs
    ours = math.exp(-sum(logprobs) / len(logprobs))
    print(f"perplexity of {len(logprobs)} tokens: ramet {ours:.4f}, llama.cpp {theirs:.4f}, ratio {ours / theirs:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file, of a model that puts no token before a text")
    parser.add_argument("programs", type=Path, help="a folder with llama-bench and llama-perplexity")
    parser.add_argument("text", type=Path, nargs="?", help="without one, no perplexity is taken")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, help="0 takes no speeds")
    parser.add_argument("--windows", type=int, default=8)
    given = parser.parse_args()
    if given.rounds:
        compare_speed(given.model, given.programs, given.threads, given.rounds)
    if given.text:
        compare_perplexity(given.model, given.programs, given.threads, given.text, given.windows)


if __name__ == "__main__":
    main()
