"""Chat templates, against apply_chat_template of transformers."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import models
import pytest
from template_cases import LANGUAGE, VARIABLES, conversations

TEMPLATES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ramet/templates"
NO_TEMPLATES = pytest.param(None, marks=pytest.mark.skip(reason="no real templates: run scripts/fetch-templates"))
real_templates = pytest.mark.parametrize(
    "path", sorted(TEMPLATES.glob("*.jinja")) or [NO_TEMPLATES], ids=lambda path: path and path.stem
)

ALLOW_CONTROL = 4
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
CONTROL, CONTROL_ID = "<|endoftext|>", 0


@pytest.fixture(scope="module")
def render(build):
    """Renders a chat with the model in a folder, and returns the driver's reply."""
    with subprocess.Popen([build / "tests/template_driver"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:

        def ask(folder, chat, flags=0, encode=True, verbatim=False):
            request = {"model": str(folder), "chat": json.dumps(chat), "flags": flags, "encode": encode}
            driver.stdin.write(json.dumps(request | {"verbatim": verbatim}).encode() + b"\n")
            driver.stdin.flush()
            return json.loads(driver.stdout.readline())

        yield ask
    assert driver.returncode == 0


@pytest.fixture(scope="module")
def tiny_tokenizer():
    return models.cached(models.make_tokenizer, models.TEXT, models.TINY["vocab_size"], models.CHATML)


@pytest.fixture
def folder(tiny_tokenizer, tmp_path):
    """A copy of the tiny tokenizer's files, to change."""
    return shutil.copytree(tiny_tokenizer, tmp_path / "modèle 1")


def load(folder):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(folder)


def apply(tokenizer, chat, **options):
    variables = {"add_generation_prompt": True, "tokenize": False} | chat | options
    return tokenizer.apply_chat_template(variables.pop("messages"), **variables)


@pytest.fixture(scope="module")
def compare(render, tiny_tokenizer, tmp_path_factory):
    """Checks that a template gives the text that it gives in transformers, or fails as it does there."""
    oracle = load(tiny_tokenizer)
    folder = shutil.copytree(tiny_tokenizer, tmp_path_factory.mktemp("compare") / "model")

    def expect(source, chat):
        try:
            return apply(oracle, chat, chat_template=source), None
        except Exception as error:
            return None, error

    def check(source, chat):
        (folder / "chat_template.jinja").write_bytes(source.encode())
        for _ in range(2):  # A template may print the date, which may change between the two.
            reply, (text, error) = render(folder, chat, verbatim=True), expect(source, chat)
            if reply.get("text") == text or "strftime_now" not in source:
                break
        assert reply.get("text") == text, (reply.get("error"), error, source[:200], chat)
        assert text is not None or "line " in reply["error"]
        return reply

    return check


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("source", LANGUAGE, ids=range(len(LANGUAGE)))
def test_the_language_is_jinja(compare, source):
    compare(source, HELLO | VARIABLES)


def test_white_space_is_controlled_as_in_jinja(compare):
    chance = random.Random(1)
    tags = [("{%", " set a = 1 ", "%}", "+"), ("{#", " c ", "#}", "+"), ("{{", " 1 ", "}}", "")]

    def piece():
        if chance.random() < 0.65:
            return chance.choice([" ", "\t", "\n", "\n", "\r\n", "x", "\u00a0"])
        start, inside, end, plus = chance.choice(tags)
        return start + chance.choice(["", "", "-", "+"]) + inside + chance.choice(["", "", "-", plus]) + end

    for _ in range(200):
        compare("".join(piece() for _ in range(16)), HELLO)


def test_floats_print_as_in_python(compare):
    chance = random.Random(2)
    reals = [round(chance.uniform(-1, 1), chance.randint(1, 18)) * 10.0 ** chance.randint(-20, 20) for _ in range(2000)]
    compare("{{ reals }}", HELLO | {"reals": reals + [2.0**power for power in range(-1074, 1024)]})


def test_integers_past_64_bits_keep_their_digits(compare):
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in (63, 64) for step in (-1, 0, 1)]
    chat = HELLO | {"long": [*edges, 10**400, {"a": -(10**30)}, 1e30, f'\\" {10**30}']}
    compare("{{ long, long | tojson, long | select('integer') | map('int') | join, long[3] == long[4] }}", chat)
    assert "past 64 bits" in compare("{{ long[2] + 1 }}{{ raise_exception('Python would add it') }}", chat)["error"]


def test_messages_reach_the_template_as_in_transformers(compare):
    fields = [{"content": None}, {"reasoning": "a"}, {"thinking": "a", "reasoning_content": "b"}, {"x": {"y": None}}]
    chat = {"messages": [{"role": "user", **field} for field in fields], "bos_token": "mine"}
    compare("{{ messages, bos_token, add_generation_prompt }}", chat)


@real_templates
def test_a_real_template_renders_as_in_transformers(compare, path):
    for chat in conversations().values():
        compare(path.read_text(encoding="utf-8"), chat)


@real_templates
def test_a_real_template_keeps_a_control_token_in_a_message_as_text(render, folder, path):
    shutil.copy(path, folder / "chat_template.jinja")
    for chat, plain in zip(conversations(CONTROL).values(), conversations().values(), strict=True):
        reply = render(folder, chat)
        if CONTROL_ID in reply.get("ids", []):  # Some templates write that token themselves.
            assert reply["ids"].count(CONTROL_ID) == render(folder, plain)["ids"].count(CONTROL_ID)


@real_templates
@pytest.mark.slow
def test_no_limit_stops_a_real_template_at_2000_messages(render, folder, path):
    shutil.copy(path, folder / "chat_template.jinja")
    chat = conversations(" and so on" * 10)["calls"]
    system, *turn, last = chat["messages"]
    turns = [json.loads(json.dumps(each).replace("call0000", f"call{n:04}")) for n in range(400) for each in turn]
    short = render(folder, chat)
    long = render(folder, chat | {"messages": [system, *turns, last]}, encode=False)
    assert long.get("error") == short.get("error")


@pytest.mark.parametrize("name", [models.SMOL_135M, "ibm-granite/granite-3.1-1b-a400m-instruct"])
def test_ids_equal_those_of_transformers(render, name):
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        folder = Path(try_to_load_from_cache(name, file) or hf_hub_download(name, file)).parent
    oracle = load(folder)
    for extra, flags in (("", 0), (oracle.eos_token, ALLOW_CONTROL)):
        for kind, chat in conversations(extra).items():
            # Neither template writes calls, and one ignores tools. test_tools.py says what is done about that.
            is_whole = "tools" not in chat or (kind == "tools" and name != models.SMOL_135M)
            if is_whole and all(isinstance(message["content"], str) for message in chat["messages"]):
                assert render(name, chat, flags)["ids"] == apply(oracle, chat, tokenize=True)["input_ids"], kind


def edit(path, **fields):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))


NAMED = [{"name": "tool_use", "template": "for tools"}, {"name": "default", "template": "usual"}]
TOKENS = "{{ bos_token, eos_token, pad_token, image_token, quote, add_bos_token }}"
MAP = {"bos_token": {"content": "<|endoftext|>", "lstrip": False}}
ADDED = {"0": {"content": "<|endoftext|>", "special": True}}


@pytest.mark.parametrize(
    ("file", "config", "special_map"),
    [
        ("the file", {"chat_template": "the config"}, None),
        (None, {"chat_template": "the config"}, None),
        (None, {"chat_template": NAMED}, None),
        (TOKENS, {"pad_token": {"__type": "AddedToken", "content": "<|im_end|>"}, "bos_token": None}, None),
        (TOKENS, {"image_token": "<|im_end|>", "extra_special_tokens": {"quote": "<|im_start|>"}}, None),
        (TOKENS, {}, MAP),
        (TOKENS, {"added_tokens_decoder": ADDED}, MAP),
        ("{{ bos_token }}a", {"add_bos_token": True, "add_eos_token": True}, None),
    ],
)
def test_files_are_read_as_in_transformers(render, folder, file, config, special_map):
    (folder / "chat_template.jinja").unlink()
    if file:
        (folder / "chat_template.jinja").write_text(file)
    edit(folder / "tokenizer_config.json", **config)
    if special_map:
        edit(folder / "special_tokens_map.json", **special_map)
    oracle = load(folder)
    for chat in (HELLO, HELLO | {"tools": []}):
        expected = {"text": apply(oracle, chat), "ids": apply(oracle, chat, tokenize=True)["input_ids"]}
        assert render(folder, chat) == expected
    assert oracle.encode("a") == oracle.encode("a", add_special_tokens=False)  # Whatever add_bos_token says.


def test_a_template_for_tools_may_have_its_own_file(render, folder):
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("for tools")
    for chat in (HELLO, HELLO | {"tools": []}):
        assert render(folder, chat)["text"] == apply(load(folder), chat)


def test_chat_template_json_comes_last(render, folder):
    (folder / "chat_template.jinja").unlink()
    edit(folder / "chat_template.json", chat_template="the last resort")
    assert render(folder, HELLO)["text"] == "the last resort"
    edit(folder / "tokenizer_config.json", chat_template="the config")
    assert render(folder / "tokenizer.json", HELLO)["text"] == "the config"


def test_files_saved_on_windows_give_the_same_text(render, folder):
    (folder / "chat_template.jinja").write_text("{% if 1 %}\n{{ eos_token }}\nb\n{% endif %}\n")
    clean = render(folder, HELLO)
    for path in folder.iterdir():
        path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert render(folder, HELLO) == clean
    assert clean["text"] == "<|im_end|>\nb\n"
