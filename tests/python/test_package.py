"""The Python binding itself: values, errors, threads and lifetimes. What sessions do is tested elsewhere."""

import contextlib
import gc
import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import numpy as np
import pytest
import ramet
from mock_hub import NAME, MockHub

ROOT = Path(__file__).resolve().parents[2]
PROMPT = [5, 60, 70, 80]
GREEDY = {"temperature": 0, "ignore_end": True}
CHAT = [{"role": "user", "content": "Café <|im_end|> 🌱"}]


@pytest.fixture
def engine(tiny_model):
    with ramet.Engine(tiny_model, threads=1) as engine:
        yield engine


@pytest.fixture
def session(engine):
    with engine.session() as session:
        session.append(PROMPT)
        yield session


@pytest.fixture
def python(build, tiny_model):
    """Runs a script in a new interpreter, which must end cleanly, and returns what it printed."""

    def run(script, model=tiny_model, **variables):
        source = f"import ramet, sys\nmodel = sys.argv[1]\n{textwrap.dedent(script)}"
        command = [sys.executable, *([script] if script.endswith(".py") else ["-c", source]), model]
        environment = os.environ | {"PYTHONPATH": str(build / "python")} | variables
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def fails(status, words=None):
    return pytest.raises(ramet.Error, match=words, check=lambda error: error.status == status)


# ---- Values ----


def test_loading_options_reach_the_library(tiny_model):
    options = {"weights": "q8", "isa": "scalar", "context": 100, "threads": 2, "workers": 2, "kv": "f32", "chunk": 2}
    engine = ramet.Engine(str(tiny_model), backend="native", device="cpu", kv_memory="1.5M", **options)
    info, stats = engine.model.info, engine.stats
    assert (info.weights, info.isa, info.context, info.vocabulary, info.end_tokens) == ("q8", "scalar", 100, 384, [2])
    assert (stats.threads, stats.workers, stats.kv_memory) == (2, 2, 3 << 19)
    session = engine.session()
    session.append(range(6))
    session.logits()
    assert engine.stats.steps == 3


def test_a_wrong_loading_option_is_named(tiny_model):
    wrong = {
        "kv_memory": "lots",
        "kv_host_memory": "-1",
        "threads": -1,
        "context": 2**32,
        "weights": "q8\0",
        "kv": "f7",
    }
    for name, value in wrong.items():
        with fails("argument", f"(?i){name}"):
            ramet.Engine(tiny_model, **{name: value})
    with pytest.raises(TypeError, match="wieghts"):
        ramet.Engine(tiny_model, wieghts="q8")
    with pytest.raises(TypeError, match="weights"):
        ramet.Engine(ramet.Model(tiny_model), weights="q8")


def test_ids_may_be_any_integers(session):
    for ids in (7, 8), np.array([7, 8], np.uint8), np.arange(7, 9), iter([7, 8]), np.array([7, 0, 8])[::2]:
        session.replace(ids)
        assert session.tokens == [7, 8]
    for ids in [7.0], b"abcd", "text", [[7, 8]], 7:
        with pytest.raises(TypeError):
            session.replace(ids)
    session.replace([])
    assert (session.tokens, session.token_count) == ([], 0)


@pytest.mark.parametrize("number", [-1, -(2**32), 2**64 - 1, 2**64, 2**64 + 1])
def test_an_integer_that_c_cannot_hold_is_refused(engine, session, number):
    for call in session.rewind_by, session.rewind_to, session.fork:
        with fails("range", str(number)):
            call(number)
    for call in session.append, session.replace, session.score, engine.tokenizer.decode:
        with fails("range", str(number)):
            call([number])
    for name in "max_tokens", "seed", "top_k", "logprobs":
        with fails("argument", f"{name} is {number}"):
            session.generate(**{name: number})
    with fails("range", str(number)):
        session.generate(logit_bias={number: 1})
    assert session.tokens == PROMPT


def test_other_values_that_c_would_misread_are_refused(engine, session, tmp_path):
    position, digest = session.checkpoint()
    for status, call in [
        ("range", lambda: session.append(np.array([2**32 + 5]))),
        ("format", lambda: session.append("\ud800")),
        ("argument", lambda: session.restore((position + 2**64, digest))),
        ("argument", lambda: session.generate(temperature=float("nan"))),
        ("argument", lambda: session.generate(stop="a\0b")),
        ("argument", lambda: session.save(tmp_path / "a\0b")),
        ("argument", lambda: engine.session(salt=-1)),
    ]:
        with fails(status):
            call()
    with pytest.raises(TypeError, match="max_token"):
        session.generate(max_token=1)
    assert session.tokens == PROMPT


def test_a_turn_is_that_of_the_program(engine, ramet_cli, tiny_model):
    options = {"max_tokens": 30, "seed": 2**62 + 1, "temperature": 1.5, "top_k": 50, "top_p": 0.95, "min_p": 0.01}
    options |= {"typical_p": 0.9, "repetition_penalty": 1.2, "frequency_penalty": 0.3, "presence_penalty": -0.4}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    want = json.loads(ramet_cli("run", tiny_model, CHAT[0]["content"], "--json", "--logit-bias=2=-inf", *flags).stdout)
    session = engine.session()
    got = session.chat(CHAT, logit_bias={2: -np.inf}, **options)
    for name in "text", "token_ids", "finish_reason", "prompt_tokens", "cached_tokens":
        assert getattr(got, name) == want[name]
    assert (got.seed, got.logprobs, got.top_logprobs) == (options["seed"], None, None)
    assert session.messages == [*CHAT, {"role": "assistant", "content": got.text}]


def test_stop_is_one_string_or_several(engine, session):
    [letter] = engine.tokenizer.encode("x")
    for stop in "xxx", ["none", "xxx"]:
        result = session.generate(logit_bias={letter: 100}, stop=stop, max_tokens=9)
        assert (result.text, result.token_ids, result.finish_reason) == ("", [letter] * 3, "stop")


def test_events_results_scores_and_logits_tell_the_same(session):
    events = []
    result = session.fork().generate(max_tokens=8, seed=1, logprobs=3, ignore_end=True, on_token=events.append)
    assert [event.token for event in events] == result.token_ids
    assert "".join(event.text for event in events) == result.text
    assert [event.logprob for event in events] == result.logprobs
    assert [event.top_logprobs for event in events] == result.top_logprobs

    score = session.score(result.token_ids, logits=True)
    assert (score.logprobs, score.logits.shape, score.logits.dtype) == (result.logprobs, (9, 384), np.float32)
    assert score.is_top == (score.logits[:-1].argmax(1) == result.token_ids).tolist()
    assert [list(top) for top in result.top_logprobs] == np.argsort(-score.logits[:-1])[:, :3].tolist()
    np.testing.assert_array_equal(score.logits[0], session.logits())


def test_text_and_metadata_keep_every_byte(engine, session, tmp_path):
    text, path = "a\0é <|im_end|>", tmp_path / "a café.session"
    assert session.score(text).token_ids == engine.tokenizer.encode(text, special=False)
    session.reset()
    session.append(text, literal=True)
    session.metadata = b"\0\xff\0"
    session.save(path, kv=False)
    loaded = engine.load_session(path)
    assert (engine.tokenizer.decode(loaded.tokens), loaded.metadata) == (text, b"\0\xff\0")
    assert 2 not in loaded.tokens


def test_the_tokenizer_is_that_of_transformers(tiny_model):
    from transformers import AutoTokenizer

    theirs, text = AutoTokenizer.from_pretrained(tiny_model), CHAT[0]["content"]
    with ramet.Tokenizer(tiny_model) as ours:
        assert (ours.size, ours.template) == (len(theirs), theirs.chat_template)
        ids = ours.encode(text)
        assert (ids, ours.encode(""), ours.decode([])) == (theirs.encode(text), [], "")
        assert ours.encode(text, literal=True) == theirs.encode(text, split_special_tokens=True)
        assert ours.decode(ids, special=False) == theirs.decode(ids, skip_special_tokens=True)
        for prompt in False, True:
            rendered = theirs.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=prompt)
            assert ours.render({"messages": CHAT}, generation_prompt=prompt) == rendered
        assert ours.encode_chat(CHAT, allow_control=True) == theirs.encode(rendered) != ours.encode_chat(CHAT)
    with fails("not_found", "the tokenizer is closed"):
        ours.encode(text)


# ---- Batches ----


def test_a_batch_has_a_result_for_each_session(engine, session):
    forks, events = [session.fork(2), session.fork()], []
    np.testing.assert_array_equal(engine.logits(iter(forks)), [fork.logits() for fork in forks])
    results = engine.generate(forks, max_tokens=5, ignore_end=True, on_token=events.append)
    for choice, (fork, result) in enumerate(zip(forks, results, strict=True)):
        assert fork.tokens[-5:] == result.token_ids == [event.token for event in events if event.choice == choice]
    assert (engine.generate([]), engine.logits([]).shape) == ([], (0, 384))


def test_each_session_of_a_batch_answers_its_own_conversation(engine):
    conversations = [CHAT, [{"role": "user", "content": "Name a tree."}]]
    options = {"max_tokens": 4, "temperature": 0}
    sessions, alone = [engine.session(), engine.session()], [engine.session(), engine.session()]
    engine.chat(sessions, iter(conversations), **options)
    for session, conversation in zip(alone, conversations, strict=True):
        session.chat(conversation, **options)
    assert [session.tokens for session in sessions] == [session.tokens for session in alone]
    with fails("argument", "2 sessions, but 1 conversations"):
        engine.chat(sessions, [CHAT])


def test_the_bytes_of_the_cache_include_those_of_a_draft(tiny_model):
    def bytes_after_a_turn(**options):
        engine = ramet.Engine(tiny_model, threads=1, **options)
        session = engine.session()
        session.append(range(3, 40))
        session.generate(max_tokens=8, temperature=0, ignore_end=True)
        return engine.stats.kv_bytes

    assert bytes_after_a_turn(draft=tiny_model, draft_tokens=2) == 2 * bytes_after_a_turn()


def test_a_failed_turn_of_a_batch_loses_no_other(engine, session):
    closed = session.fork()
    closed.close()
    with pytest.raises(ramet.BatchError, match=f"turn 0 of the batch: session {closed.id} not found") as caught:
        engine.logits([closed, session])
    np.testing.assert_array_equal(caught.value.outcomes[1], session.logits())
    with fails("not_found") as caught:
        engine.generate([session, closed], max_tokens=3, **GREEDY)
    result, error = pickle.loads(pickle.dumps(caught.value)).outcomes
    assert (PROMPT + result.token_ids, error.status) == (session.tokens, ramet.Status.NOT_FOUND)
    with fails("argument", "another engine"):
        ramet.Engine(engine.model).generate([session])


# ---- Streams, callbacks and interruptions ----


def test_a_stream_yields_the_turn_and_keeps_its_result(session):
    want = session.fork().generate(max_tokens=12, **GREEDY)
    stream = session.stream(max_tokens=12, **GREEDY)
    assert (stream.result, session.tokens) == (None, PROMPT)
    assert [event.token for event in stream] == want.token_ids
    assert (stream.result.text, stream.result.finish_reason, list(stream)) == (want.text, "length", [])
    text = "".join(event.text for event in session.stream(CHAT, max_tokens=12, **GREEDY))
    assert text == session.messages[-1]["content"]


@pytest.mark.parametrize("count", [0, 1, 5])
def test_leaving_a_stream_keeps_exactly_what_it_yielded(session, count):
    seen = [event.token for event in itertools.islice(session.stream(**GREEDY), count)]
    assert session.tokens == PROMPT + seen
    with session.stream(**GREEDY) as stream:
        seen += [next(stream).token]
        with fails("busy"):
            session.logits()
    assert (session.tokens, stream.result.finish_reason, list(stream)) == (PROMPT + seen, "cancelled", [])


def test_streams_may_be_read_in_turn(session):
    one, other = (session.fork().stream(max_tokens=5, **GREEDY) for _ in range(2))
    assert [a == b for a, b in zip(one, other, strict=True)] == [True] * 5


def test_a_stream_raises_the_error_of_its_turn(session):
    with fails("argument", "top_p"):
        next(session.stream(top_p=2))


def test_a_callback_runs_on_the_calling_thread_and_may_cancel_or_raise(engine, session, tiny_model):
    threads = []
    result = session.generate(
        on_token=lambda _: threads.append(threading.current_thread()) or len(threads) < 3, **GREEDY
    )
    assert (threads, result.finish_reason) == ([threading.current_thread()] * 3, "cancelled")
    assert session.generate(on_token=lambda _: session.cancel(), **GREEDY).finish_reason == "cancelled"
    with fails("cancelled"):
        ramet.Model(tiny_model, progress=lambda _: False)

    count = session.token_count
    for call in (
        lambda: session.generate(on_token=lambda _: 1 / 0, **GREEDY),
        lambda: engine.generate([session], on_token=lambda _: 1 / 0, **GREEDY),
        lambda: ramet.Engine(tiny_model, progress=lambda _: 1 / 0),
    ):
        with pytest.raises(ZeroDivisionError):
            call()
    assert session.token_count == count + 2


@pytest.mark.parametrize(
    "call",
    [
        lambda engine, session: session.logits(),
        lambda engine, session: session.score(PROMPT),
        lambda engine, session: session.generate(),
        lambda engine, session: next(session.stream()),
        lambda engine, session: engine.generate([session]),
        lambda engine, session: engine.logits([session]),
    ],
)
def test_ctrl_c_stops_a_long_call(call):
    """Another thread sees the call run, and so shows that it does not hold the GIL."""
    length = 30_000  # Minutes of work, if nothing stops it.
    engine = ramet.Engine(models.tiny_llama(max_position_embeddings=2**15), chunk=1, threads=1, isa="scalar")
    session = engine.session()
    session.append([9] * length)

    def interrupt():
        while engine.stats.steps == 0:
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        pool.submit(interrupt)
        call(engine, session)
    assert engine.stats.computed_tokens < length == session.token_count


def test_threads_share_an_engine(tiny_model):
    engine = ramet.Engine(tiny_model, threads=2, workers=2)

    def answer(seed):
        with engine.session() as session:
            session.append(PROMPT)
            return [event.token for event in session.stream(max_tokens=20, seed=seed)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(8))) == list(map(answer, range(8)))


# ---- Lifetimes ----


@pytest.mark.parametrize("closing", [True, False], ids=["closed", "collected"])
def test_whatever_is_left_works_in_any_order_of_ending(tiny_model, closing):
    uses = {
        "model": lambda model: model.tokenizer.encode("a"),
        "engine": lambda engine: engine.session().append("a"),
        "tokenizer": lambda tokenizer: tokenizer.encode("a"),
        "session": lambda session: session.fork().score("a"),
    }
    for order in itertools.permutations(uses):
        left = {"model": ramet.Model(tiny_model, threads=1)}
        left["engine"] = ramet.Engine(left["model"])
        left |= {"tokenizer": left["engine"].tokenizer, "session": left["engine"].session()}
        left["session"].append(PROMPT)
        ended, handles = {}, [weakref.ref(left[name]._handle) for name in ("model", "engine")]
        for name in order:
            if closing:
                ended[name] = left[name]
                ended[name].close()
            del left[name]
            for kind, thing in left.items():
                uses[kind](thing)
                del thing
        assert [handle() for handle in handles] == [None, None]
        for kind, thing in ended.items():
            with fails("not_found"):
                uses[kind](thing)


def test_a_session_ends_with_its_last_reference_or_with_close(engine):
    session = engine.session()
    session.append(PROMPT)
    session.fork().generate(max_tokens=2, on_token=print)
    assert engine.stats.sessions == 1
    stream = session.stream(**GREEDY)
    next(stream)
    with session:
        session.close()
    assert (engine.stats.sessions, list(stream)) == (0, [])
    with fails("not_found", f"session {session.id} not found"):
        session.close()


def test_a_stream_in_a_cycle_is_cancelled_by_the_collector(session):
    cycle = [session.stream(**GREEDY)]
    cycle.append(cycle)
    token = next(cycle[0]).token
    del cycle
    gc.collect()
    assert session.tokens == [*PROMPT, token]


def test_the_interpreter_exits_in_the_middle_of_turns(python):
    script = """
        import threading
        engine = ramet.Engine(model, threads=2, workers=2)
        sessions = [engine.session() for _ in range(3)]
        for session in sessions:
            session.append([9])
        stream, running = sessions[0].stream(ignore_end=True), threading.Event()
        next(stream)
        options = {"ignore_end": True, "on_token": lambda _: running.set()}
        threading.Thread(target=sessions[1].generate, kwargs=options, daemon=True).start()
        running.wait()
        engine.close()
        print("done")
    """
    assert python(script) == "done\n"


# ---- What is around the library ----


def test_a_name_is_downloaded_once_and_only_as_far_as_needed(tiny_model, tmp_path, monkeypatch):
    with contextlib.closing(MockHub()) as hub:
        hub.publish({path.name: path.read_bytes() for path in tiny_model.iterdir()})
        variables = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": hub.url, "no_proxy": "127.0.0.1,localhost"}
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

        assert ramet.Tokenizer(NAME).size == 384
        assert hub.downloaded() & {"tokenizer.json", "model.safetensors"} == {"tokenizer.json"}
        assert ramet.Engine(NAME).model.info.layers == 2
        assert hub.downloaded() == {"model.safetensors"}
        ramet.Model(NAME)
        for path in Path("owner/other"), "./owner/other":
            with fails("not_found", "owner/other"):
                ramet.Model(path)
        assert hub.requests == []
        with fails("not_found", "owner/other"):
            ramet.Model("owner/other")


def test_the_wheel_of_onnx_runtime_is_found_unless_another_is_named(python, tiny_onnx):
    script = """
        import os
        try:
            print(ramet.Model(model, backend="ort").info.backend, repr(os.environ["RAMET_ORT_LIBRARY"]))
        except ramet.Error as error:
            print(error.status, "/no/such.so" in str(error))
    """
    assert python(script, tiny_onnx, RAMET_ORT_LIBRARY="") == "ort ''\n"
    assert python(script, tiny_onnx, RAMET_ORT_LIBRARY="/no/such.so") == "backend True\n"


def test_the_command_tells_the_program_where_the_wheel_of_onnx_runtime_is(python, tiny_onnx):
    script = """
        from ramet.__main__ import main
        sys.argv[1:] = ["show", model, "--backend", "ort", "--json"]
        main()
    """
    assert json.loads(python(script, tiny_onnx, RAMET_ORT_LIBRARY=""))["backend"] == "ort"


def test_the_example_prints_different_branches(python):
    assert len(set(python(str(ROOT / "examples/branches.py")).splitlines())) == 4


@pytest.mark.real
def test_pip_installs_a_package_that_runs_outside_the_checkout(tiny_model, tmp_path):
    source, site = tmp_path / "the source", tmp_path / "my site é"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".git", ".*_cache"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    shutil.rmtree(source)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True)

    assert (site / "ramet/py.typed").exists()
    assert len(run(sys.executable, ROOT / "examples/branches.py", tiny_model).splitlines()) == 4
    assert ramet.__version__ in run(site / "bin/ramet", "--version")
    assert (site / f"ramet-{ramet.__version__}.dist-info").exists()


def test_a_child_of_fork_can_use_and_close_an_engine(python):
    script = """
        import os, time
        engine = ramet.Engine(model, threads=2)
        session = engine.session()
        session.append(list(range(3, 60)))
        expected = session.generate(max_tokens=4, temperature=0).token_ids
        session.rewind_by(4)
        time.sleep(0.05)  # The helper thread falls asleep.
        if not os.fork():
            same = session.generate(max_tokens=4, temperature=0).token_ids == expected
            session.close(), engine.close()
            os._exit(0 if same else 1)
        print(os.wait()[1])
    """
    assert python(script) == "0\n"
