"""ONNX Runtime GenAI doing what `ramet bench` does: genai.py MODEL THREADS PROMPT GENERATE BATCH."""

import json
import sys
import time

import numpy as np
import onnxruntime_genai as og


def timed(model: og.Model, prompt: int, generate: int, batch: int) -> tuple[float, float]:
    """Seconds to the first token after a random prompt, and for `generate` more."""
    length = prompt + generate + 1
    params = og.GeneratorParams(model)
    params.set_search_options(do_sample=False, min_length=length, max_length=length, batch_size=batch)
    generator = og.Generator(model, params)
    tokens = np.random.default_rng(0).integers(100, 30000, (batch, prompt), dtype=np.int32)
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
    threads, prompt, generate, batch = map(int, sys.argv[2:])
    config = og.Config(sys.argv[1])
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = og.Model(config)
    timed(model, 32, 8, batch)
    rates = {
        "prefill_tokens_per_second": batch * prompt / timed(model, prompt, 0, batch)[0],
        "decode_tokens_per_second": batch * generate / timed(model, 1, generate, batch)[1],
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
