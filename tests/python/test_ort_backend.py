"""The ONNX Runtime backend alone, against the onnxruntime package running each history in one piece."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import models
import numpy as np
import onnx
import onnxruntime
import ort_models
import pytest
from ort_models import BF16, F16, Toy

HERE = Path(__file__).parent
WINDOW, SWITCH = 12, 40


def feed(tokens, begin=0, rows=1, **fields):
    return {"tokens": tokens, "begin": begin, "stored": begin, "logit_rows": rows, **fields}


def text(length, seed=0):
    return random.Random(seed).choices(range(ort_models.VOCABULARY), k=length)


@pytest.fixture
def drive(build, tmp_path):
    """Runs steps, each a feed or a list of them. With `fails`, gives the one line of the error instead."""

    def run(model, steps=(), fails=False, **options):
        steps = [step if isinstance(step, list) else [step] for step in steps]
        script = {"model": str(model), "steps": steps, "chunk": 16, "context": 1024, **options}
        (tmp_path / "script.json").write_text(json.dumps(script))
        done = subprocess.run([build / "tests/ort_driver", tmp_path], capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stderr.count("\n")) == ((1, 1) if fails else (0, 0)), done.stderr
        if fails:
            return done.stderr
        facts, *replayed = map(json.loads, done.stdout.splitlines())
        logits = np.fromfile(tmp_path / "logits", np.float32).reshape(-1, facts["vocabulary"])
        feeds = [one for step in steps for one in step]
        replayed = [count for step in replayed for count in step]
        return SimpleNamespace(model=model, feeds=feeds, logits=logits, replayed=replayed, **facts)

    return run


@pytest.fixture
def toy(tmp_path, tiny_model):
    return lambda name="toy", **options: ort_models.toy(tmp_path / name, tiny_model, **options)


class Oracle:
    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        config = folder / "genai_config.json"
        self.decoder = json.loads(config.read_text())["model"]["decoder"] if config.exists() else {}

    def first_value(self, port, tokens):
        kind = port.type.removeprefix("tensor(").removesuffix(")").upper()
        code = onnx.TensorProto.DataType.Value(kind)
        sizes = {"past": 0, "past_sequence_length": 0, "kv_cache_dim": self.decoder.get("head_size")}
        sizes["past_sliding_length"] = WINDOW  # So the oracle does slide, which the backend never lets happen.
        shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in port.shape]
        given = {"attention_mask": [[1] * len(tokens)], "position_ids": [range(len(tokens))]}
        given["input_ids"] = given["ids"] = [tokens]
        array = np.array(given.get(port.name, np.zeros(shape)), onnx.helper.tensor_dtype_to_np_dtype(code))
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, code), array

    def logits(self, tokens):
        values = {port.name: self.first_value(port, tokens) for port in self.session.get_inputs()}
        name = self.decoder.get("outputs", {}).get("logits", "logits")
        return self.session.run_with_ort_values([name], {key: value for key, (value, _) in values.items()})[0].numpy()[
            0
        ]


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def divergences(run):
    """The KL divergence of each row from the last row of a run of just the tokens up to it."""
    oracle, wanted = Oracle(run.model), []
    for one in run.feeds:
        tokens = one["tokens"]
        wanted += [oracle.logits(tokens[: len(tokens) - back])[-1] for back in reversed(range(one["logit_rows"]))]
    assert len(wanted) == len(run.logits) > 0
    ours, theirs = log_softmax(run.logits), log_softmax(np.array(wanted))
    return (np.exp(theirs) * (theirs - ours)).sum(axis=-1)


def assert_right(run):
    assert divergences(run).max() < 1e-6


def wander(count, seed=0):
    """Steps as an engine would make them for three sessions that grow, go back, and take turns or share a step."""
    rng, histories = random.Random(seed), [[], [], []]

    def turn(table):
        history = histories[table]
        if rng.random() < 0.3 or len(history) > 130:
            del history[rng.randint(0, len(history)) :]
        stored = len(history)
        history += text(rng.choice([0, 1, 1, 1, 5, 16, 37]) or not history, rng.randrange(3))
        begin = max(0, min(stored - rng.choice([0, 0, 3]), len(history) - 1))
        rows = rng.randint(0, min(len(history) - begin, 6))
        return feed(history.copy(), begin, rows, stored=stored, table=table)

    steps, tables = [], [0]
    for _ in range(count):
        if rng.random() < 0.3:
            tables = rng.sample(range(3), rng.choice([1, 1, 1, 2, 3]))
        steps.append([turn(table) for table in tables])
    return steps


# ---- Logits ----


@pytest.mark.parametrize("package", ["tiny_onnx", "tiny_onnx_apart"])
def test_rewinds_and_session_switches_give_the_oracles_logits_in_each_buffer_mode(drive, request, package):
    run = drive(request.getfixturevalue(package), wander(150))
    assert_right(run)
    assert (run.heads, run.layers, run.kv, run.concurrent) == (4, 2, "f32", 1)
    assert not any(run.replayed)


def test_a_4_bit_package_at_accuracy_level_0_gives_the_oracles_logits(drive, tiny_model):
    assert_right(drive(models.export(tiny_model, "int4", accuracy_level=0), wander(30)))


def test_a_graph_that_gives_only_its_last_row_still_gives_every_row_asked_for(drive, tiny_model):
    package = models.export(tiny_model, "fp32", prune_lm_head="true")
    assert Oracle(package).logits(text(5)).shape[0] == 1
    assert_right(drive(package, wander(30)))


RENAMED = {
    "input_ids": "ids",
    "logits": "scores",
    "past_key_names": "k%d_in",
    "past_value_names": "v%d_in",
    "present_key_names": "out/%d/k",
    "present_value_names": "out/%d/v",
}


@pytest.mark.parametrize(
    ("options", "kv"),
    [
        ({}, "f32"),
        ({"kv": F16, "logits": F16}, "f16"),
        ({"kv": BF16}, "bf16"),
        ({"integers": onnx.TensorProto.INT32}, "f32"),
        ({"extra": Toy.cache_branch}, "f32"),
        ({"names": RENAMED}, "f32"),
    ],
    ids=["plain", "f16", "bf16", "int32", "use_cache_branch", "renamed"],
)
def test_graphs_with_an_operator_that_we_lack_run_in_pages(drive, toy, options, kv):
    run = drive(toy(**options), wander(40))
    assert_right(run)
    assert (run.heads, run.kv) == (4, kv)


@pytest.mark.real
def test_a_real_model_gives_the_oracles_top_tokens(drive, smol_135m_int4):
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_file(str(smol_135m_int4 / "tokenizer.json")).encode("1, 2, 3, 4, 5, 6, 7, 8, 9").ids
    run = drive(
        smol_135m_int4, [feed(tokens[:-4], rows=0), feed([5], rows=0, table=1), feed(tokens, len(tokens) - 4, 4)]
    )
    assert list(run.logits.argmax(axis=1)) == list(Oracle(smol_135m_int4).logits(tokens)[-4:].argmax(axis=1))


# ---- The mirror and the pages ----


@pytest.mark.parametrize("package", ["tiny_onnx", "tiny_onnx_apart"])
def test_one_session_never_reads_its_pages_back_while_it_grows_and_rewinds(drive, request, package):
    tokens = text(150)
    steps = [feed(tokens[:end], end - 1, spoil=1) for end in [*range(1, 150), 70, 71]]
    assert_right(drive(request.getfixturevalue(package), steps))


def test_a_step_writes_only_the_rows_that_the_pages_lack(drive, tiny_onnx):
    def first_row_stays_spoiled(stored):
        tokens, other_session = text(8), feed([1], rows=0, table=1)
        steps = [feed(tokens, rows=0, stored=stored, spoil=1), other_session, feed(tokens[:2], 1, stored=8)]
        return np.isnan(drive(tiny_onnx, steps).logits).all()

    assert [first_row_stays_spoiled(stored) for stored in (0, 1, 9)] == [False, True, True]


def test_another_salt_gets_nothing_from_the_mirror(drive, tiny_onnx):
    tokens = text(9)
    run = drive(tiny_onnx, [feed(tokens[:8]), feed(tokens, 8, spoil=1), feed(tokens, 8, spoil=1, salt=1)])
    assert list(np.isnan(run.logits).all(axis=1)) == [False, False, True]


def test_a_stale_token_in_the_pages_fails_the_comparison(drive, tiny_onnx):
    tokens = text(20)
    stale = [*tokens[:7], tokens[7] ^ 1, *tokens[8:19]]
    run = drive(tiny_onnx, [feed(stale, rows=0), feed(tokens, 19)])
    assert divergences(run).max() > 1e-6


def test_a_long_context_costs_nothing_up_front(drive, tiny_onnx):
    assert_right(drive(tiny_onnx, [feed(text(5))], context=1 << 44))


# ---- State that is not what it seems ----


@pytest.mark.parametrize("shared", [True, False])
def test_window_layers_rewind_past_their_window_with_no_replay(drive, shared):
    package = ort_models.windowed(WINDOW)
    assert b"sliding_window_cache" in (package / "model.onnx").read_bytes()
    run = drive(package if shared else models.cached(models.make_apart, package), wander(60))
    assert_right(run)
    assert run.heads == 4
    assert not any(run.replayed)


def test_a_window_wider_than_the_text_runs(drive):
    run = drive(ort_models.windowed(WINDOW), [feed(text(3))], context=WINDOW // 2)
    assert_right(run)


def test_two_rotary_tables_replay_whenever_the_length_crosses_the_switch(drive):
    package, tokens = ort_models.two_rotary_tables(SWITCH), text(SWITCH + 30)
    ends = [SWITCH - 1, SWITCH, SWITCH + 1, SWITCH + 2, SWITCH + 1, SWITCH, SWITCH - 5]
    run = drive(package, [feed(tokens[:end], end - 1) for end in ends] + [feed(tokens, SWITCH - 5, 35)])
    assert_right(run)
    assert run.heads == 0
    assert run.replayed == [SWITCH - 2, 0, SWITCH, 0, 0, SWITCH - 1, 0, SWITCH - 5]
    assert_right(drive(package, wander(60)))


def test_two_rotary_tables_use_pages_in_a_context_that_ends_before_the_switch(drive):
    run = drive(ort_models.two_rotary_tables(SWITCH), [feed(text(SWITCH))], context=SWITCH)
    assert_right(run)
    assert run.heads == 4


def test_a_switch_that_the_graph_hides_is_read_from_its_config(drive, toy):
    package = toy(extra=lambda graph: graph.traced_switch(SWITCH))
    config = {"original_max_position_embeddings": SWITCH, "rope_scaling": {"long_factor": [2.0]}}
    (package / "config.json").write_text(json.dumps(config))
    assert_right(drive(package, wander(40)))


def test_a_branch_on_the_length_is_understood_or_refused(drive, toy):
    def branching(*comparisons):
        return toy(str(comparisons), extra=lambda graph: [graph.branch(*one) for one in comparisons])

    assert drive(branching(("Greater", 1), ("Equal", 7))).heads == 4
    assert drive(branching(("Greater", 7), ("Greater", 7))).heads == 0
    assert "cannot tell at which length" in drive(branching(("Less", 7)), fails=True)
    assert "cannot tell at which length" in drive(branching(("Greater", 7), ("Greater", 9)), fails=True)


def test_recurrent_state_replays_unless_a_feed_continues_it_or_the_run_before(drive, toy):
    package, tokens = toy(extra=lambda graph: graph.recurrence(2)), text(50)
    steps = [feed(tokens[:end], end - 1) for end in [40, 40, 41, 41, 42, 41]]
    run = drive(package, [*steps, feed(tokens[:42], 41, salt=1), feed(tokens[:20], 19, salt=1)])
    assert_right(run)
    assert (run.heads, run.replayed) == (0, [39, 39 - 32, 0, 0, 0, 40, 41, 19])  # Chunks end at 16 and 32.
    assert_right(drive(package, wander(40)))


def test_convolution_state_from_the_builder_replays(drive):
    run = drive(ort_models.convolutional(), wander(40))
    assert_right(run)
    assert run.heads == 0
    assert any(run.replayed)


def test_layers_of_unequal_shapes_rewind_in_the_worker_and_replay_after_a_switch(drive, toy):
    package, tokens = toy(widths=(4, 6)), text(40)
    run = drive(package, [feed(tokens), feed(tokens[:20], 19), feed([1], table=1), feed(tokens[:21], 20)])
    assert_right(run)
    assert (run.heads, run.replayed) == (0, [0, 0, 0, 20])
    assert_right(drive(package, wander(40)))


# ---- Files ----


def test_identity_follows_the_bytes_of_the_data_file_and_not_its_place(drive, tiny_onnx, tmp_path):
    copy = shutil.copytree(tiny_onnx, tmp_path / "un modèle")
    original = drive(tiny_onnx)
    assert original.weight_bytes == sum(file.stat().st_size for file in copy.glob("model.onnx*"))
    assert drive(copy).identity == original.identity
    data = bytearray((copy / "model.onnx.data").read_bytes())
    data[len(data) // 2] ^= 1
    (copy / "model.onnx.data").write_bytes(data)
    assert drive(copy).identity != original.identity


def test_a_package_of_links_into_a_hub_cache_runs(drive, tiny_onnx, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    for number, file in enumerate(tiny_onnx.iterdir()):
        shutil.copy(file, blobs / str(number))
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
    assert_right(drive(snapshot, [feed(text(5))]))


# ---- Failures ----


@pytest.mark.parametrize("package", ["tiny_onnx", "tiny_onnx_apart", "recurrent"])
def test_each_allocation_may_fail_and_the_worker_goes_on(drive, request, toy, package):
    folder = (
        toy(extra=lambda graph: graph.recurrence(2)) if package == "recurrent" else request.getfixturevalue(package)
    )
    tokens = text(100)
    assert_right(drive(folder, [feed(tokens[:9]), feed(tokens, 9, 3), feed(tokens[:50], 49)], faults=1))


def test_a_missing_library_says_how_to_get_it_and_what_the_loader_said(drive, tiny_onnx, tmp_path, monkeypatch):
    monkeypatch.setenv("RAMET_ORT_LIBRARY", str(tmp_path / "absent.so"))
    message = drive(tiny_onnx, fails=True)
    assert message.startswith("backend: ")
    assert "pip install onnxruntime" in message
    assert f"{tmp_path}/absent.so: cannot open shared object file: No such file or directory" in message

    monkeypatch.setenv("RAMET_ORT_LIBRARY", "libm.so.6")
    assert "undefined symbol: OrtGetApiBase" in drive(tiny_onnx, fails=True)


@pytest.mark.parametrize("soname", ["libonnxruntime.so.1", "libonnxruntime.so"])
def test_the_library_is_found_by_its_usual_names(drive, tiny_onnx, tmp_path, monkeypatch, soname):
    (tmp_path / soname).symlink_to(os.environ["RAMET_ORT_LIBRARY"])
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("RAMET_ORT_LIBRARY")
    assert drive(tiny_onnx).vocabulary == ort_models.VOCABULARY


def test_a_library_that_is_too_old_is_refused_before_it_can_print(drive, tiny_onnx, tmp_path, monkeypatch):
    source = """static const char *version(void) { return "1.11.1"; }
                static const void *base[] = {0, version};
                const void *OrtGetApiBase(void) { return base; }"""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "old.so"], input=source.encode(), check=True)
    monkeypatch.setenv("RAMET_ORT_LIBRARY", str(tmp_path / "old.so"))
    assert "release 1.11.1, and 1.12 or later is needed" in drive(tiny_onnx, fails=True)


def test_providers_are_taken_by_name(drive, tiny_onnx):
    assert drive(tiny_onnx, provider="cpu").concurrent
    assert "provider 'abacus': ONNX Runtime: Unknown provider name" in drive(tiny_onnx, provider="abacus", fails=True)
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        assert "provider 'cuda': ONNX Runtime: " in drive(tiny_onnx, provider="cuda", fails=True)


def test_another_provider_gets_no_concurrent_runs_and_no_kv_of_the_cpus(drive, tiny_onnx):
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has no second provider that runs anywhere")
    run = drive(tiny_onnx, [feed(text(5))], provider="AZURE")  # It has no kernels, and leaves every node to the CPU.
    assert_right(run)
    assert not run.concurrent
    assert run.identity != drive(tiny_onnx).identity


def test_what_only_the_native_backend_does_is_refused_by_name(drive, tiny_model, tiny_onnx):
    assert "model.safetensors: the ort backend runs ONNX models only" in drive(tiny_model, fails=True)
    assert "use the native backend for 'q8'" in drive(tiny_onnx, weights="q8", fails=True)


def test_an_input_that_nothing_feeds_is_named(drive, toy):
    package = toy(extra=lambda graph: graph.input("pixels", onnx.TensorProto.FLOAT, [3]))
    assert "model.onnx: cannot feed the input 'pixels'" in drive(package, fails=True)


def test_an_operator_that_the_library_lacks_is_named(drive, toy):
    assert "Divine" in drive(toy(extra=lambda graph: graph.op("Divine", graph.hidden)), fails=True)


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data"])
def test_a_cut_file_is_named(drive, tiny_onnx, tmp_path, name):
    copy = shutil.copytree(tiny_onnx, tmp_path / "cut")
    os.truncate(copy / name, (copy / name).stat().st_size // 2)
    assert "model.onnx" in drive(copy, fails=True)


def test_a_failed_run_is_an_error_and_prints_nothing(drive, toy):
    assert "ONNX Runtime: " in drive(toy(), [feed([ort_models.VOCABULARY])], fails=True)


# ---- Declarations ----


def test_our_declarations_agree_with_the_real_header():
    header = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ramet/ort-header"
    if not (header / "onnxruntime_c_api.h").exists():
        pytest.skip("ONNX Runtime's header is missing: run scripts/fetch-ort-header")
    command = ["cc", "-std=c11", "-fsyntax-only", "-I", HERE.parents[1] / "src", "-isystem", header, HERE / "ort_abi.c"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
