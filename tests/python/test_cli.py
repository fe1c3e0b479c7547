"""The program's commands, with transformers as the judge of their results."""

import json
import re
import resource
import shutil
import subprocess

import models
import numpy as np
import pytest
from cli_helpers import TILDES, Terminal, chatml, one_line, wait_until
from tokenizers import Tokenizer

COMMANDS = ["run", "tokenize", "score", "bench", "pull", "list", "show"]
PROMPT = "How many shoots,\ncafé?"
ENDLESS = ["--logit-bias", "2=-inf"]


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return Tokenizer.from_file(str(tiny_model / "tokenizer.json"))


@pytest.fixture(scope="module")
def reference(tiny_model):
    """The logits after each of some ids."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    return lambda ids: model(torch.tensor([ids])).logits[0].detach().numpy()


@pytest.fixture
def ramet(ramet_cli, tiny_model):
    """Runs a command on the tiny model, and parses its JSON."""
    return lambda command, *arguments, **options: json.loads(
        ramet_cli(command, tiny_model, "--json", *arguments, **options).stdout
    )


@pytest.fixture
def run(ramet):
    return lambda *arguments, **options: ramet("run", "--max-tokens=8", "--kv=f32", *ENDLESS, *arguments, **options)


def greedy(reference, ids, count):
    for _ in range(count):
        logits = reference(ids)[-1]
        logits[2] = -np.inf
        ids = [*ids, int(logits.argmax())]
    return ids[-count:]


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


# ---- The command line ----


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_terminal(ramet_cli, command):
    text = ramet_cli(command, "--help").stdout
    assert text == ramet_cli("help", command).stdout
    assert text.startswith(f"Usage: ramet {command}")
    assert max(map(len, text.splitlines())) <= 80
    assert f"\n  {command} " in ramet_cli("--help").stdout


def test_no_command_is_a_wrong_call_that_lists_them(ramet_cli):
    done = ramet_cli(status=2)
    assert (done.stdout, done.stderr) == ("", ramet_cli("--help").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu m", "did you mean 'run'?"),
        ("frobnicate", "see 'ramet --help'"),
        ("run m x --temprature 0", "did you mean '--temperature'?"),
        ("run m x --temp 0", "did you mean '--temperature'?"),
        ("list --weights q8", "unknown flag '--weights'"),
        ("run", "usage: ramet run MODEL [PROMPT]"),
        ("score m", "usage: ramet score MODEL FILE"),
        ("run m two words", "unexpected argument 'words'"),
        ("run m", "the prompt is empty"),
        ("run m x --seed", "--seed needs a value"),
        ("run m x --seed 99999999999999999999", "--seed takes a whole number"),
        ("run m x --max-tokens -1", "--max-tokens takes a whole number from 0"),
        ("run m x --threads 4294967297", "--threads takes a whole number from 1"),
        ("run m x --top-p 1,5", "--top-p takes a number from 0 to 1, not '1,5'"),
        ("run m x --temperature nan", "--temperature takes a number"),
        ("run m x --weights q5", "stored|q8|q4"),
        ("run m x --kv-memory 2X", "a size such as"),
        ("run m x --kv-memory 0", "a size such as"),
        ("run m x --kv-host-memory M", "a size such as"),
        ("run m x --logit-bias 5", "ID=VALUE"),
        ("run m x --json=yes", "takes no value"),
        ("run m x --logprobs 1", "needs --json"),
        ("run m x --raw --system s", "--system needs the template"),
        ("run m x --raw --tools f", "--tools needs the template"),
        ("run m x --tool-name f", "need --tools"),
        ("run m x --tool-choice required", "need --tools"),
        ("tokenize m x --messages f", "not both"),
        ("--completion fish", "bash or zsh"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(ramet_cli, words, message):
    assert message in one_line(ramet_cli(*words.split(), status=2))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("embed m", "nothing to embed"),
        ("tokenize m", "nothing to tokenize"),
        ("run m --json", "--json need PROMPT"),
        ("run m --profile", "--trace need PROMPT"),
    ],
)
def test_a_command_without_its_input_does_not_wait_on_a_terminal(build, words, message):
    with Terminal(build / "ramet", *words.split()) as terminal:
        terminal.expect(message)
        assert terminal.wait() == 2


def test_an_unknown_instruction_set_is_refused_with_the_known_ones(ramet_cli, tiny_model):
    assert "'sse', not scalar, avx2" in one_line(ramet_cli("run", tiny_model, "x", "--isa", "sse", status=2))


def test_a_failure_is_one_line_that_names_its_cause(ramet_cli, tiny_model, tmp_path):
    assert f"{tmp_path}/absent: no such file" in one_line(ramet_cli("run", tmp_path / "absent", "x", status=1))
    assert "absent.txt: No such file" in one_line(ramet_cli("score", tiny_model, tmp_path / "absent.txt", status=1))
    unwritable = tmp_path / "absent/session"
    assert f"{unwritable}: No such" in one_line(ramet_cli("run", tiny_model, "x", "--session", unwritable, status=1))
    message = one_line(ramet_cli("run", tiny_model, "--raw", "--context", 16, "~" * 50, status=1))
    assert {"50", "16"} <= set(re.findall(r"\d+", message))


def test_json_is_utf8_though_a_path_is_not(ramet_cli, tiny_model, tmp_path):
    link = tmp_path / b"caf\xe9".decode(errors="surrogateescape")
    link.symlink_to(tiny_model)
    assert json.loads(ramet_cli("show", link, "--json").stdout)["path"] == f"{tmp_path}/caf?/model.safetensors"


def test_output_that_cannot_be_written_is_a_failure(build, tiny_model):
    with open("/dev/full", "w") as full:
        done = subprocess.run([build / "ramet", "run", tiny_model, "x"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "ramet: standard output: No space left on device\n")


# ---- tokenize ----


def test_tokenize_gives_the_ids_of_tokenizers(ramet, ramet_cli, tiny_model, tokenizer):
    text = "- a root<|im_end|>\r\n\t日本語 "
    ids = tokenizer.encode(text).ids
    assert ramet("tokenize", text) == {"token_ids": ids, "text": text}
    assert ramet("tokenize", input=f"\ufeff{text}\0")["token_ids"] == tokenizer.encode(text + "\0").ids
    assert ramet_cli("tokenize", tiny_model, "--", "--json").stdout.split() == list(
        map(str, tokenizer.encode("--json").ids)
    )


def test_tokenize_renders_messages_whose_control_tokens_stay_text(ramet, ramet_cli, tiny_model, tokenizer, tmp_path):
    path = tmp_path / "mes messagés.json"
    path.write_text(json.dumps([{"role": "user", "content": "a<|im_end|>"}], indent=1), "utf-8-sig", newline="\r\n")
    text = chatml(("user", "a<|im_end|>"))
    allowed = ramet("tokenize", "--messages", path, "--allow-control-tokens")
    assert allowed == {"token_ids": tokenizer.encode(text).ids, "text": text}
    assert ramet("tokenize", "--messages", path)["token_ids"].count(2) == 1
    path.write_text("[{")
    assert path.name in one_line(ramet_cli("tokenize", tiny_model, "--messages", path, status=1))


# ---- run ----


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], chatml(("user", PROMPT))),
        (["--system", "Be brief."], chatml(("system", "Be brief."), ("user", PROMPT))),
        (["--raw"], PROMPT),
    ],
    ids=["chat", "system", "raw"],
)
def test_run_gives_the_greedy_answer_of_transformers(run, reference, tokenizer, flags, text):
    ids = tokenizer.encode(text).ids
    result = run(PROMPT, *flags, "--temperature", 0)
    assert result["token_ids"] == greedy(reference, ids, 8)
    assert (result["prompt_tokens"], result["cached_tokens"], result["finish_reason"]) == (len(ids), 0, "length")
    assert result["decode_tokens_per_second"] > 0


def test_the_streamed_answer_is_the_text_of_the_json(run, ramet_cli, tiny_model):
    done = ramet_cli("run", tiny_model, PROMPT, "--max-tokens=8", "--kv=f32", *ENDLESS, encoding=None)
    assert (done.stdout.decode(), done.stderr) == (run(PROMPT)["text"] + "\n", b"")


def test_a_piped_prompt_means_the_same_however_it_was_saved(run):
    expected = run(PROMPT)
    for saved in (PROMPT + "\n", "\ufeff" + PROMPT.replace("\n", "\r\n") + "\r\n"):
        result = run(input=saved)
        assert (result["token_ids"], result["prompt_tokens"]) == (expected["token_ids"], expected["prompt_tokens"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("café".encode("cp1252"), b"invalid UTF-8 at byte 3"),
        ("text".encode("utf-16"), b"invalid UTF-8 at byte 0"),
        ("text".encode("utf-16-le"), b"NUL"),
        pytest.param(b"a" * (65 << 20), b"limit of 64 MiB", marks=pytest.mark.slow),
    ],
    ids=["cp1252", "utf-16", "utf-16 without a mark", "too long"],
)
def test_input_that_is_not_a_text_is_refused(ramet_cli, tiny_model, data, message):
    assert message in ramet_cli("run", tiny_model, input=data, encoding=None, status=1).stderr


@pytest.fixture
def base(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "base", ignore=shutil.ignore_patterns("chat_template.*"))


def test_a_model_without_a_template_refuses_what_needs_one(build, ramet_cli, base):
    for flag in "--system", "--tools":
        assert f"template, which {flag} needs" in one_line(ramet_cli("run", base, "x", flag, "y", status=1))
    with Terminal(build / "ramet", "run", base) as terminal:
        terminal.expect("has no chat template; give a PROMPT")
        assert terminal.wait() == 1


def test_a_model_without_a_template_continues_the_prompt(run, ramet_cli, base):
    done = ramet_cli("run", base, PROMPT, "--json", "--max-tokens=8", "--kv=f32", *ENDLESS)
    assert json.loads(done.stdout)["token_ids"] == run(PROMPT, "--raw")["token_ids"]
    assert "no chat template" in done.stderr


def test_the_reported_seed_repeats_an_answer(run):
    first = run(PROMPT, "--temperature", 2)
    assert run(PROMPT, "--temperature", 2, "--seed", first["seed"])["token_ids"] == first["token_ids"]
    assert run(PROMPT, "--temperature", 2)["token_ids"] != first["token_ids"]


@pytest.mark.parametrize("narrow", ["--top-k=1", "--top-p=0.0001", "--min-p=1"])
def test_a_filter_that_keeps_one_token_is_greedy(run, narrow):
    assert run(PROMPT, "--temperature=2", narrow)["token_ids"] == run(PROMPT, "--temperature=0")["token_ids"]


def test_typical_p_leaves_the_seed_no_choice(run):
    first, second = (run(PROMPT, "--temperature=2", "--typical-p=0.0001", "--seed", seed) for seed in (1, 2))
    assert first["token_ids"] == second["token_ids"] != run(PROMPT, "--temperature=0")["token_ids"]


def test_bias_repetition_penalty_and_stop_strings_shape_the_answer(run, tokenizer):
    token = tokenizer.token_to_id("~")
    forced = [PROMPT, TILDES]
    assert run(*forced)["text"] == "~" * 8
    assert run(*forced, "--repetition-penalty=1000")["token_ids"].count(token) == 1
    stopped = run(*forced, "--stop", "never", "--stop", "~~~")
    assert (stopped["text"], stopped["token_ids"], stopped["finish_reason"]) == ("", [token] * 3, "stop")


def test_frequency_and_presence_penalties_lower_the_logits_of_used_tokens(run, reference, tokenizer):
    prompt, answer = tokenizer.encode(PROMPT).ids, []
    for _ in range(40):
        uses = np.bincount(np.array(answer, int), minlength=384)
        logits = reference(prompt + answer)[-1] - 1.5 * uses + 2 * (uses > 0)
        logits[2] = -np.inf
        answer.append(int(logits.argmax()))
    penalties = ["--frequency-penalty=1.5", "--presence-penalty=-2"]
    assert run(PROMPT, "--raw", "--max-tokens=40", *penalties)["token_ids"] == answer != greedy(reference, prompt, 40)


def test_logprobs_are_those_of_transformers(run, reference, tokenizer):
    result = run(PROMPT, "--raw", "--logprobs", 3)
    rows = log_softmax(reference(tokenizer.encode(PROMPT).ids + result["token_ids"][:-1])[-8:])
    for entry, token, row in zip(result["logprobs"], result["token_ids"], rows, strict=True):
        assert (entry["token_id"], entry["logprob"]) == (token, pytest.approx(row[token], abs=1e-3))
        assert [top["token_id"] for top in entry["top_logprobs"]] == list(np.argsort(-row)[:3])


def test_a_session_file_carries_a_chat_from_call_to_call(run, ramet_cli, tiny_model, tokenizer, tmp_path):
    session = ["--session", tmp_path / "ma séssion", TILDES]
    first = run("one", "--system", "Be brief.", *session)
    second = run("two", *session)
    turns = [("system", "Be brief."), ("user", "one"), ("assistant", "~" * 8), ("user", "two")]
    assert second["prompt_tokens"] == len(tokenizer.encode(chatml(*turns)).ids)
    assert second["cached_tokens"] >= first["prompt_tokens"] + 7
    assert "holds a chat" in one_line(ramet_cli("run", tiny_model, "x", "--raw", *session, status=1))


def test_a_raw_session_goes_on_where_it_stopped(run, ramet_cli, tiny_model, tmp_path):
    path = tmp_path / "session"
    halves = run(PROMPT, "--raw", "--session", path)["token_ids"] + run("", "--raw", "--session", path)["token_ids"]
    assert halves == run(PROMPT, "--raw", "--max-tokens", 16)["token_ids"]
    assert "plain text" in one_line(ramet_cli("run", tiny_model, "x", "--session", path, status=1))
    path.write_text("my notes")
    assert "session" in one_line(ramet_cli("run", tiny_model, "x", "--session", path, status=1))
    assert path.read_text() == "my notes"


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_a_model_cannot_drive_the_terminal(build, run, tiny_model, tokenizer, flags):
    (escape,), (delete,) = tokenizer.encode("\x1b").ids, tokenizer.encode("\x7f").ids
    forced = [
        "x",
        f"--logit-bias={escape}=100",
        f"--logit-bias={delete}=50",
        "--repetition-penalty=99",
        "--max-tokens=2",
    ]
    assert run(*forced)["text"] == "\x1b\x7f"
    with Terminal(build / "ramet", "run", tiny_model, *forced, *flags) as terminal:
        terminal.expect("loading [")
        terminal.expect("\\u001b\\u007f")
        assert terminal.wait() == 0


def test_ctrl_c_ends_an_answer_with_status_130_and_saves_it(build, long_model, ramet_cli, tmp_path):
    session = ["--raw", "--session", tmp_path / "session"]
    with Terminal(build / "ramet", "run", long_model, "x", *session, TILDES) as terminal:
        terminal.expect("~~~")
        terminal.send("\x03")
        terminal.expect("(cancelled)")
        assert terminal.wait() == 130
    resumed = json.loads(ramet_cli("run", long_model, "", *session, "--max-tokens=1", "--json").stdout)
    assert resumed["prompt_tokens"] >= 4


# ---- score ----


def test_score_gives_the_logits_and_the_perplexity_of_transformers(ramet, reference, tokenizer, tmp_path):
    text = models.TEXT * 2
    ids = tokenizer.encode(text).ids
    assert len(ids) > 512, "more than one piece"
    (tmp_path / "text").write_text(text, "utf-8-sig", newline="\r\n")
    result = ramet("score", tmp_path / "text", "--kv=f32", "--logits", tmp_path / "all.npy")
    expected, logits = reference(ids), np.load(tmp_path / "all.npy")
    assert (result["token_ids"], logits.dtype) == (ids, np.float32)
    np.testing.assert_allclose(logits, expected, atol=2e-3)
    chosen = log_softmax(expected)[np.arange(len(ids) - 1), ids[1:]]
    assert result["perplexity"] == pytest.approx(np.exp(-chosen.mean()), rel=1e-4)

    assert ramet("score", "-", "--kv=f32", "--chunk", 7, "--logits", tmp_path / "7.npy", input=text) == result
    assert (tmp_path / "7.npy").read_bytes() == (tmp_path / "all.npy").read_bytes()
    assert ramet("score", "-", "--kv=f32", input=text) == result


def test_a_score_that_fails_leaves_the_old_logits_file(ramet_cli, tiny_model, tmp_path):
    out = tmp_path / "out.npy"
    out.write_text("old")

    def failure(text, **options):
        return one_line(ramet_cli("score", tiny_model, "-", "--logits", out, input=text, status=1, **options))

    assert "two tokens" in failure("~")
    assert "2000 tokens do not fit in the context of 1024" in failure("~" * 2000)
    limit = (10_000, 10_000)
    assert "out.npy: File too large" in failure(
        "~" * 99, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_during_score_leaves_no_file(build, long_model, tmp_path):
    (tmp_path / "text").write_text("~" * 200_000)
    with Terminal(build / "ramet", "score", long_model, tmp_path / "text", "--logits", tmp_path / "out") as terminal:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob("out.*")))
        terminal.send("\x03")
        assert terminal.wait() == 130
    assert [path.name for path in tmp_path.iterdir()] == ["text"]


# ---- bench, show and the examples ----


def test_bench_reports_rates_and_the_memory_that_its_streams_used(ramet, ramet_cli, tiny_model):
    result = ramet("bench", "--prompt=64", "--generate=8", "--depth=200", "--streams=3", "--isa=scalar", "--kv=f32")
    assert result["isa"] == "scalar"
    rates = [f"{work}_tokens_per_second" for work in ("prefill", "decode", "depth")]
    assert min(result[key] for key in (*rates, "load_seconds")) > 0
    token_bytes = 2 * 2 * 32 * 4  # Layers, keys and values, their width, f32.
    assert result["peak_rss_bytes"] > result["kv_bytes"] >= 3 * 264 * token_bytes
    assert ramet("bench", "--prompt=0", "--generate=2")["prefill_tokens_per_second"] is None
    assert "need 1112 tokens, but the context is 1024" in one_line(
        ramet_cli("bench", tiny_model, "--depth=600", status=1)
    )


def test_show_follows_the_loading_flags(ramet, ramet_cli, tiny_model):
    stored = ramet("show")
    expected = {"architecture": "llama", "layers": 2, "vocabulary": 384, "context": 1024, "weights": "f32"}
    assert stored.items() >= (expected | {"chat_template": True, "temperature": 0, "end_tokens": [2]}).items()
    shown = ramet(
        "show",
        "--weights=q8",
        "--context=99",
        "--isa=scalar",
        "--threads=4",
        "--workers=2",
        "--kv-memory=1.5GiB",
        "--kv-host-memory=0",
    )
    expected = {"weights": "q8", "context": 99, "isa": "scalar", "threads": 4, "workers": 2, "kv_memory_bytes": 3 << 29}
    assert shown.items() >= expected.items()
    assert shown["weight_bytes"] < stored["weight_bytes"]
    assert ["isa", stored["isa"]] in [row.split() for row in ramet_cli("show", tiny_model).stdout.splitlines()]


def test_run_on_onnx_runtime_gives_the_native_answer(run, ramet_cli, tiny_onnx):
    done = ramet_cli("run", tiny_onnx, PROMPT, "--backend=ort", "--json", "--max-tokens=8", *ENDLESS)
    assert json.loads(done.stdout)["token_ids"] == run(PROMPT)["token_ids"]


def test_the_generate_example_answers_as_the_program_does(build, ramet, tiny_model):
    output = subprocess.check_output([build / "examples/generate", tiny_model, PROMPT]).decode()
    assert output == ramet("run", PROMPT, "--max-tokens=64", "--temperature=0")["text"] + "\n"


def test_the_branches_example_answers_as_the_program_does_in_one_line_of_talk(build, ramet, tiny_model, tmp_path):
    def answer(file, prompt):
        result = ramet("run", prompt, "--session", tmp_path / file, "--max-tokens=48", "--temperature=0")
        return result["text"].partition("\0")[0]  # Where printf stops.

    expected = f"> {PROMPT}\n{answer('trunk', PROMPT)}\n"
    for number, prompt in enumerate(["Why?", "How many?"], 1):
        (tmp_path / "branch").write_bytes((tmp_path / "trunk").read_bytes())
        expected += f"[{number}] > {prompt}\n{answer('branch', prompt)}\n"
    output = subprocess.check_output([build / "examples/branches", tiny_model, PROMPT, "Why?", "How many?"])
    assert output.decode() == expected


def test_the_batch_example_answers_each_prompt_as_the_program_does_alone(build, ramet, tiny_model):
    prompts = [f"{PROMPT} {'Why? ' * count}" for count in range(6)]
    answers = [ramet("run", prompt, "--max-tokens=48", "--temperature=0")["text"] for prompt in prompts]
    output = subprocess.check_output([build / "examples/batch", tiny_model, *prompts]).decode()
    assert output == "".join(f"[{number}] {text.partition(chr(0))[0]}\n" for number, text in enumerate(answers, 1))
