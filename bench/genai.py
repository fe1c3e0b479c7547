"""ONNX Runtime GenAI doing what `ramet bench` does: genai.py MODEL THREADS PROMPT GENERATE."""

import json
import sys
import time

import numpy as np
import onnxruntime_genai as og


def timed(model: og.Model, prompt: int, generate: int) -> tuple[float, float]:
    """Seconds to the first token after a random prompt, and for `generate` more."""
    length = prompt + generate + 1
    params = og.GeneratorParams(model)
    params.set_search_options(do_sample=False, min_length=length, max_length=length)
    generator = og.Generator(model, params)
    tokens = np.random.default_rng(0).integers(100, 30000, prompt, dtype=np.int32)
    start = time.perf_counter()
    generator.append_tokens(tokens)
    generator.generate_next_token()
    first = time.perf_counter()
    for _ in range(generate):
        generator.generate_next_token()
    end = time.perf_counter()
    assert len(generator.get_sequence(0)) == length
    return first - start, end - first


def main() -> None:
    threads, prompt, generate = map(int, sys.argv[2:])
    config = og.Config(sys.argv[1])
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = og.Model(config)
    timed(model, 32, 8)
    rates = {
        "prefill_tokens_per_second": prompt / timed(model, prompt, 0)[0],
        "decode_tokens_per_second": generate / timed(model, 1, generate)[1],
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
