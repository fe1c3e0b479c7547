"""Profiles: what they count, against PyTorch and closed forms; their traces; and the program's flags."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import encoders
import families
import models
import numpy as np
import pytest
import ramet
from cli_helpers import one_line
from families_dense import WINDOW

IDS = list(range(5, 75))
LAYERS, HIDDEN, VOCABULARY = (models.TINY[key] for key in ("num_hidden_layers", "hidden_size", "vocab_size"))


def total(profile, field, name, phase="prefill"):
    return sum(getattr(each, field) for each in profile.entries if (each.phase, each.name) == (phase, name))


def profile_of_scoring(model, **options):
    """Every layer and the head run on every one of IDS."""
    profile = ramet.Profile()
    with ramet.Engine(model, **options) as engine, engine.session() as session:
        engine.set_profile(profile)
        session.append(IDS[:1])
        session.score(IDS[1:], logits=True)
    assert total(profile, "rows", "model") == len(IDS)
    return profile


def talk(engine, tokens=6):
    with engine.session() as session:
        session.append(IDS)
        return session.generate(max_tokens=tokens, temperature=0, ignore_end=True).token_ids


def make_flops(folder, checkpoint, count):
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(
        models.CACHE / checkpoint, attn_implementation="eager", experts_implementation="eager"
    )
    with FlopCounterMode(display=False) as counter:
        model(torch.arange(count)[None], use_cache=False)
    (folder / "flops").write_text(str(counter.get_flop_counts()["Global"][torch.ops.aten.mm]))


@pytest.mark.parametrize("family", ["mistral", "mixtral"])
def test_products_count_the_multiply_adds_that_pytorch_does(family):
    checkpoint = families.table()[family].checkpoint()
    flops = int((models.cached(make_flops, checkpoint.name, len(IDS)) / "flops").read_text())
    profile = profile_of_scoring(checkpoint, chunk=32)
    assert 2 * sum(total(profile, "multiply_adds", name) for name in ("packed_linear", "packed_experts")) == flops


@pytest.mark.parametrize(("family", "window"), [("mixtral", len(IDS)), ("mistral", WINDOW)])
def test_attention_counts_the_pairs_that_its_mask_leaves(family, window):
    profile = profile_of_scoring(families.table()[family].checkpoint(), chunk=32)
    pairs = np.triu(np.tril(np.ones((len(IDS), len(IDS)))), 1 - window).sum()
    assert total(profile, "multiply_adds", "attention") == LAYERS * pairs * 2 * HIDDEN


def test_the_delta_rule_counts_three_passes_over_its_state():
    checkpoint = families.table()["qwen3.5"].checkpoint()
    config = json.loads((checkpoint / "config.json").read_text())
    state = math.prod(config[f"linear_{key}"] for key in ("num_value_heads", "key_head_dim", "value_head_dim"))
    layers = config["layer_types"].count("linear_attention")
    assert total(profile_of_scoring(checkpoint), "multiply_adds", "delta_rule") == layers * len(IDS) * 3 * state


def test_a_decode_step_reads_only_the_chosen_experts():
    profile = ramet.Profile()
    with ramet.Engine(families.table()["mixtral"].checkpoint()) as engine:
        engine.set_profile(profile)
        talk(engine, tokens=2)
    weights = LAYERS * 2 * 3 * HIDDEN * 72 * 4  # Two experts of four, each three f32 matrices.
    assert weights < total(profile, "bytes", "packed_experts", "decode") < 1.3 * weights  # Panels are padded.


def test_a_profile_has_the_steps_while_it_is_set_and_changes_no_token(tiny_model):
    profile = ramet.Profile()
    with ramet.Engine(tiny_model, chunk=32, weights="q8") as engine:
        with ramet.Engine(engine.model) as other:
            expected = talk(other)
        engine.set_profile(profile)
        assert talk(engine) == expected
        engine.set_profile(None)
        talk(engine, tokens=9)
    assert [total(profile, field, "model") for field in ("calls", "rows")] == [3, len(IDS)]
    assert [total(profile, "calls", name, "decode") for name in ("model", "sampling", "between_steps")] == [5, 5, 5]
    assert total(profile, "calls", "between_steps") == 2
    head = next(e for e in profile.entries if (e.name, e.detail) == ("packed_linear", f"q8 {HIDDEN}x{VOCABULARY}"))
    assert (head.phase, head.calls, head.rows, head.is_op, head.is_float) == ("prefill", 1, 1, True, False)
    for phase in "prefill", "decode":
        ops = sum(each.seconds for each in profile.entries if each.is_op and each.phase == phase)
        assert 0 < ops < total(profile, "seconds", "model", phase)


def spans_of(path):
    spans = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]
    return [span | {"ts": round(span["ts"] * 1000), "dur": round(span["dur"] * 1000)} for span in spans]


def test_a_trace_has_every_span_and_each_worker_s_spans_nest(tiny_model, tmp_path):
    profile = ramet.Profile(trace_spans=100_000)
    with ramet.Engine(tiny_model, workers=2, threads=2) as engine, ThreadPoolExecutor(4) as threads:
        engine.set_profile(profile)
        list(threads.map(lambda _: talk(engine, tokens=20), range(4)))
        assert profile.write_trace(tmp_path / "trace.json") == 0
        assert total(profile, "calls", "model") + total(profile, "calls", "model", "decode") == engine.stats.steps
    spans = spans_of(tmp_path / "trace.json")
    assert len(spans) == sum(each.calls for each in profile.entries)
    ops = {f"{each.name} {each.detail}".strip() for each in profile.entries if each.is_op}
    for worker in {span["tid"] for span in spans}:
        outer_end = inner_end = 0
        for span in sorted((s for s in spans if s["tid"] == worker), key=lambda s: (s["ts"], s["name"] in ops)):
            start, end = span["ts"], span["ts"] + span["dur"]
            if span["name"] in ops:
                assert inner_end <= start <= end <= outer_end
                inner_end = end
            else:
                assert outer_end <= start
                outer_end = end


def test_a_full_trace_keeps_its_first_spans_and_the_sums_go_on(tiny_model, tmp_path):
    profile = ramet.Profile(trace_spans=7)
    with ramet.Engine(tiny_model) as engine:
        engine.set_profile(profile)
        talk(engine)
    assert profile.write_trace(tmp_path / "trace.json") == sum(each.calls for each in profile.entries) - 7 > 50
    assert len(spans_of(tmp_path / "trace.json")) == 7
    with pytest.raises(ramet.Error, match="nowhere"):
        profile.write_trace(tmp_path / "nowhere/trace.json")


def test_an_embedder_is_profiled_too():
    profile = ramet.Profile()
    with ramet.Embedder(encoders.tiny_encoder()) as embedder:
        embedder.set_profile(profile)
        embedder.embed([IDS[:9], IDS[:4]])
    assert [total(profile, "rows", name) for name in ("model", "pooling")] == [13, 13]
    layers, width = encoders.SIZES["num_hidden_layers"], encoders.SIZES["hidden_size"]
    assert total(profile, "multiply_adds", "attention") == layers * (9 * 9 + 4 * 4) * 2 * width


def test_bench_profiles_what_it_times_against_the_ceiling(ramet_cli, tiny_model):
    flags = "--prompt=40", "--generate=3", "--depth=50", "--weights=q4", "--threads=2", "--profile", "--json"
    done = ramet_cli("bench", tiny_model, *flags)
    profile = json.loads(done.stdout)["profile"]
    ceiling, prefill = profile["ceiling"], profile["prefill"]
    assert (done.stderr, ceiling["threads"]) == ("", 2)
    assert all(0 < rate < math.inf for rate in ceiling.values())
    assert (prefill["model"]["rows"], profile["decode"]["model"]["rows"]) == (40, 4)
    assert prefill["seconds"] == pytest.approx(sum(each["seconds"] for each in [prefill["model"], *prefill["outside"]]))
    assert prefill["model"]["multiply_adds"] == sum(op["multiply_adds"] for op in prefill["ops"])
    for name, rate in ("packed_linear", "multiply_adds_per_second"), ("attention", "float_multiply_adds_per_second"):
        op = next(op for op in prefill["ops"] if op["name"] == name)
        assert op["product_share"] == pytest.approx(op["multiply_adds"] / op["seconds"] / ceiling[rate], rel=1e-5)
        assert op["read_share"] == pytest.approx(op["bytes"] / op["seconds"] / ceiling["bytes_per_second"], rel=1e-5)


@pytest.mark.slow
def test_run_prints_its_table_beside_an_unchanged_answer(ramet_cli, tiny_model):
    words = "run", tiny_model, "Hello", "--max-tokens=4", "--temperature=0"
    done = ramet_cli(*words, "--profile", errors="replace")
    assert done.stdout == ramet_cli(*words, errors="replace").stdout
    for start in "prefill, ", "decode, 3 tokens", f"  packed_linear f32 {HIDDEN}x{VOCABULARY}", "sampling", "ceiling, ":
        assert f"\n{start}" in done.stderr


@pytest.mark.slow
def test_run_divides_its_prompt_into_steps_of_chunk(ramet_cli, tiny_model):
    report = json.loads(ramet_cli("run", tiny_model, "Hi", "--max-tokens=1", "--chunk=4", "--profile", "--json").stdout)
    assert report["profile"]["prefill"]["model"]["calls"] == math.ceil(report["prompt_tokens"] / 4) > 1


@pytest.mark.slow
def test_embed_has_its_profile_in_its_json(ramet_cli):
    report = json.loads(ramet_cli("embed", encoders.tiny_encoder(), "a text", "--profile", "--json").stdout)
    assert (len(report["embeddings"]), report["profile"]["decode"]) == (1, None)
    assert report["profile"]["prefill"]["model"]["rows"] == report["token_count"]


@pytest.mark.slow
def test_onnx_runtime_reports_whole_steps(ramet_cli, tiny_onnx, tmp_path):
    trace = tmp_path / "a trace é.json"
    flags = "--backend=ort", "--profile", "--json", "--trace", trace
    report = json.loads(ramet_cli("score", tiny_onnx, "-", *flags, input="Some words to score").stdout)
    prefill = report["profile"]["prefill"]
    assert (report["profile"]["ceiling"], prefill["ops"], prefill["model"]["read_share"]) == (None, [], None)
    assert prefill["model"]["calls"] == [span["name"] for span in spans_of(trace)].count("model") == 1


def test_a_trace_that_cannot_be_written_is_refused_before_the_work(ramet_cli, tiny_model, tmp_path):
    assert "nowhere" in one_line(ramet_cli("run", tiny_model, "Hi", "--trace", tmp_path / "nowhere/t.json", status=1))
