"""Both of our backends against ONNX Runtime GenAI on one file: a prefill of 512, a decode of 128, and peak memory."""

import os
from importlib.metadata import files

from common import RAMET, Figures, alternate, arguments, compare, figures_of, genai

PROMPT, GENERATE = 512, 128


def main() -> None:
    given = arguments(__doc__)
    library = next(file for file in files("onnxruntime") or [] if file.name.startswith("libonnxruntime.so"))
    os.environ.setdefault("RAMET_ORT_LIBRARY", str(library.locate()))

    def ours(backend: str) -> Figures:
        work = ["--prompt", PROMPT, "--generate", GENERATE, "--threads", given.threads]
        return figures_of(RAMET, "bench", given.model, "--json", "--backend", backend, *work)

    contenders = {
        "native": lambda: ours("native"),
        "GenAI": lambda: genai(given.model, given.threads, PROMPT, GENERATE),
        "ort": lambda: ours("ort"),
    }
    runs = alternate(contenders, given.rounds)
    for backend in ("native", "ort"):
        for key in ("prefill_tokens_per_second", "decode_tokens_per_second"):
            compare(runs, backend, "GenAI", key)

    worst = max(runs["native"], key=lambda run: run["peak_rss_bytes"])
    peak, weights, kv = (worst[key] / 1e6 for key in ("peak_rss_bytes", "weight_bytes", "kv_bytes"))
    print(f"native ({worst['isa']}): a peak of {peak:.0f} MB with {weights:.0f} MB of weights and {kv:.0f} MB of KV")


if __name__ == "__main__":
    main()
