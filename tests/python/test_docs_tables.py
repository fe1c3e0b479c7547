"""The manual's lists of fields, commands, options and keywords, held against the product."""

import inspect
import json
import re
from contextlib import closing
from subprocess import PIPE, Popen

import encoders
import models
import pytest
import ramet
from docs_pages import PAGES, ROOT
from mock_hub import NAME, MockHub
from servers import Server
from test_chat_terminal import Chat

pytestmark = pytest.mark.slow


def table(page, heading):
    """The rows of the table whose header starts so, with each cell as its pieces of inline code."""
    lines = re.search(rf"(?m)^\| {re.escape(heading)}.*\n.*\n((?:\|.*\n)+)", PAGES[page].text)[1].splitlines()
    return [[re.findall("`(.+?)`", cell) for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


@pytest.fixture
def hub(tiny_model, tmp_path, monkeypatch):
    with closing(MockHub()) as hub:
        hub.publish({file.name: file.read_bytes() for file in tiny_model.iterdir()})
        for name, value in {"HF_HUB_CACHE": tmp_path, "HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": 0}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.mark.usefixtures("hub")
def test_each_command_prints_the_fields_that_are_listed(ramet_cli, build, tiny_model, tmp_path):
    (tmp_path / "text").write_text(models.TEXT)
    arguments = {
        "run": [tiny_model, "Hi", "--max-tokens=2", "--logprobs=1"],
        "embed": [encoders.tiny_encoder(), "Hi"],
        "tokenize": [tiny_model, "Hi"],
        "score": [tiny_model, tmp_path / "text"],
        "bench": [tiny_model, "--prompt=4", "--generate=4", "--depth=4"],
        "show": [tiny_model],
        "pull": [NAME],
        "list": [],
        "cache": ["--weight-cache", tmp_path / "weights"],
    }
    for (usage,), _, fields in table("cli", "Command"):
        command = usage.split()[0]
        if command == "serve":
            with Popen([build / "ramet", "serve", tiny_model, "--json", "--port=0"], stdout=PIPE) as server:
                printed = server.stdout.readline()
                server.terminate()
        else:
            printed = ramet_cli(command, *arguments[command], "--json").stdout
        assert f"Usage: ramet {usage}" in ramet_cli(command, "--help").stdout
        assert set(fields) - json.loads(printed).keys() == set(), command


def test_the_chat_has_the_commands_that_are_listed(build, tiny_model):
    with Chat(build, tiny_model) as chat:
        offered = re.findall(r"/[a-z]+", chat.say("/help"))
    listed = [usage.split()[0] for usages, _ in table("cli", "In the chat") for usage in usages]
    assert set(listed) == set(offered)


def test_python_has_the_options_that_are_listed_and_no_others():
    generating = {name for names, _ in table("python", "Options of generating") for name in names}
    assert generating == ramet.GenerateOptions.__annotations__.keys()
    classes = {usage.partition("(")[0]: set(names) for usages, names in table("python", "Class") for usage in usages}
    assert ramet.ModelOptions.__annotations__.keys() <= classes["Model"]
    assert inspect.signature(ramet.Engine).parameters.keys() - {"options"} <= classes["Engine"]


def test_python_has_the_classes_and_calls_that_are_listed(tiny_model):
    engine = ramet.Engine(tiny_model)
    objects = {"engine": engine, "session": engine.session(), "model": engine.model, "tokenizer": engine.tokenizer}
    options = ramet.ModelOptions.__annotations__.keys() | inspect.signature(ramet.Engine).parameters.keys()
    for usages, names in table("python", "Class"):
        for name in (usage.partition("(")[0] for usage in usages):
            instance = objects.get(name.lower(), getattr(ramet, name))
            assert {each for each in names if each.isidentifier()} - options - set(dir(instance)) == set(), name
    for usage in (usage for usages, _ in table("python", "Call") for usage in usages):
        owner, method = re.match(r"(\w+)\.(\w+)", usage).groups()
        parameters = inspect.signature(getattr(objects[owner], method)).parameters
        for keyword, default in re.findall(r"(\w+)=(\w+)", usage):
            assert repr(parameters[keyword].default) == default, usage


def test_a_sampling_option_has_one_name_everywhere(ramet_cli, build, tiny_model):
    names = [name for (name,), *_ in table("generation", "Option | Range")]
    record, flags = (ROOT / "tests/python/interface.txt").read_text(), ramet_cli("run", "--help").stdout
    for name in names:
        assert f"field ramet_generate_options.{name}:" in record
        assert name in ramet.GenerateOptions.__annotations__
        assert f"  --{name.replace('_', '-')} " in flags
    with Server(build, tiny_model) as server:  # It refuses a field that it does not know.
        server.post("/v1/completions", dict.fromkeys(names, 1) | {"logit_bias": {"5": 1}, "prompt": "Hi"})


def test_every_keyword_and_format_of_a_schema_that_is_listed_is_known(tiny_model):
    tokenizer = ramet.Tokenizer(tiny_model)
    values = {"type": "string", "pattern": "a", "format": "date", "$ref": "#/$defs/a", "not: {}": {}}
    values |= dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems", "enum"], ({},)) | {"required": ["a"]}
    for keyword in (keyword for _, keywords in table("generation", "For | Keywords") for keyword in keywords):
        value = values.get(keyword, 1 if re.search("^(min|max|exclusive|multiple)", keyword) else {})
        schema = {"properties": {"a": {keyword.partition(":")[0]: value}}, "$defs": {"a": {}}}
        ramet.Grammar(tokenizer, schema=schema | {"title": "", "description": "", "default": 1, "x-any": 1})

    formats = re.findall(
        "`(.+?)`", re.search(r"(?s)`format` is one of(.*?)Another format", PAGES["generation"].text)[1]
    )
    known = re.findall(r'(?m)^    \{"([\w-]+)",', (ROOT / "src/text/grammar/formats.c").read_text())
    assert sorted(formats) == sorted(known)


def test_the_readmes_speeds_are_those_of_the_benchmark():
    def span(work):
        rows = re.findall(rf"(?m)^\| {work} .*tokens/s \|(?:[^|]*\|){{4}} ([\d.]+) \(", PAGES["performance"].text)
        return f"{min(map(float, rows)):.1f} to {max(map(float, rows)):.1f} times"

    assert f"prefill is {span('Prefill')} and decoding {span('Decode,?')}" in " ".join(PAGES["README"].text.split())
