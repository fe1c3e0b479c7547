"""Turns with tools and grammars: what a turn's grammar allows, and a random model under it, in Python and in `run`."""

import ctypes
import itertools
import json
import math
import re
import shutil
from typing import Literal

import jsonschema
import models
import pydantic
import pytest
import ramet
import tool_helpers
from ramet import _abi, _text
from servers import Server
from test_templates import apply, load
from tool_helpers import (
    CHANNELS,
    GET,
    GRANITE,
    HERMES,
    IGNORANT,
    LLAMA,
    MISTRAL_IDS,
    MISTRAL_LIST,
    MISTRAL_NAMED,
    OPENED,
    QUESTION,
    TAGGED,
    TAGS,
    THINKER,
    brief,
    function,
    join,
    parameter,
    tool,
)

read = tool_helpers.read

STRICT = [tool("get", {"key": {"enum": ["a", "b"]}}, ["key"], strict=True)]
WRONG = TAGS.replace('"a"', '"c"')
FINAL, ANALYSIS = "<|channel|>final<|message|>", "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant"
REQUIRED, NONE, DIGITS = {"tool_choice": "required"}, {"tool_choice": "none"}, {"regex": "[0-9]+"}


@pytest.mark.parametrize(
    ("template", "options", "allowed", "refused"),
    [
        (HERMES, {"tools": STRICT}, ["", "a <b>", f"So.\n{TAGS}\n{TAGS}"], [WRONG, f"So.{TAGS}{WRONG}", "<tool_call>"]),
        (HERMES, {}, [WRONG, "<tool_call> a"], []),
        (HERMES, REQUIRED, [TAGS, f"{TAGS}\n{TAGS}"], ["", "No.", f"So.{TAGS}", TAGS.replace('"a"', "1")]),
        (HERMES, {"tool_name": "get_weather"}, [], [TAGS]),
        (HERMES, NONE, ["No."], [TAGS]),
        (GRANITE, NONE, ["No."], [f"<|tool_call|>[{GET}]", f"<tool_call>[{GET}]"]),
        (THINKER, {"tools": STRICT}, [f"<think>a{TAGS}", "<think>a</think>b"], [f"<think>a{WRONG}"]),
        (
            THINKER,
            DIGITS,
            ["12", "<think>a</think>\n\n12", TAGS, f"<think>a</think>{TAGS}"],
            ["a", "<think>1</think>a"],
        ),
        (OPENED, DIGITS | {"tools": None}, ["a</think>12"], ["12", "a</think>b"]),
        (OPENED, DIGITS | {"variables": {"enable_thinking": False}}, ["12"], ["<think>a</think>12"]),
        (LLAMA, {"tools": STRICT}, ["a {}", '{"name": "get", "parameters": {"key": "a"}}'], [' {"name": "get"}']),
        (CHANNELS, DIGITS, [f"{ANALYSIS}{FINAL}12", f"{FINAL}12"], ["12", f"{ANALYSIS}{FINAL}a"]),
        (
            TAGGED,
            {"tools": STRICT},
            [function("get", parameter("key", "a"))],
            [function("get", parameter("key", "c")), function("get")],
        ),
    ],
)
def test_what_a_turn_allows(read, template, options, allowed, refused):
    verdicts = [read(template, answer, constrain=True, **options)["allows"] for answer in allowed + refused]
    assert verdicts == [True] * len(allowed) + [False] * len(refused)


def test_a_marker_in_text_that_a_grammar_binds_is_text(read):
    assert brief(read(HERMES, f"a{TAGS}", regex="(.|\n)*")) == [("text", f"a{TAGS}")]


def test_an_object_that_a_grammar_binds_is_text_though_it_names_a_tool(read):
    for answer in '{"name": "get"}', '{"name": "get", "age": 3}', '{"id": 1, "name": "get", "parameters": {}}':
        assert brief(read(LLAMA, answer, regex=".*")) == [("text", answer)]
    assert brief(read(LLAMA, '{"name": "get", "parameters": {}}', regex="a")) == [("get", "{}")]


def test_schemas_that_are_only_advice_share_one_limit_of_work(read):
    endless = {"key": {"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(30)]}}
    tools = [tool("endless", endless), tool("get", {"key": {"enum": ["a"]}})]
    verdicts = [read(HERMES, WRONG, tools=each, constrain=True, **REQUIRED)["allows"] for each in (tools[1:], tools)]
    assert verdicts == [False, True]


@pytest.mark.parametrize(("template", "answer"), [(HERMES, TAGS), (TAGGED, function("get", parameter("key", "a")))])
def test_only_a_strict_tools_schema_is_ever_refused(read, template, answer):
    for key in {"unevaluatedItems": {"not": {"$ref": "nowhere"}}}, {"$ref": "#/nowhere"}, False:
        loose, strict = (tool("get", {"key": key}, ["key"], strict=each) for each in (False, True))
        assert read(template, answer, tools=[loose], constrain=True, **REQUIRED)["allows"]
        assert "the tool 'get'" in read(template, tools=[strict], constrain=True)["error"]


@pytest.fixture(scope="module")
def model_with(read, tiny_model, tmp_path_factory):
    """The tiny random model, with the markers and any template."""

    def make(template):
        folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("model") / "tiny")
        models.edit_json(folder / "config.json", max_position_embeddings=8192)
        return shutil.copytree(read.folder(template), folder, dirs_exist_ok=True)

    return make


class Place(pydantic.BaseModel, extra="forbid"):
    floor: int = pydantic.Field(ge=-3, le=40)
    side: Literal["left", 'ri"ght']


class Order(pydantic.BaseModel, extra="forbid"):
    place: Place
    code: str = pydantic.Field(pattern="^[0-9]{2}$")
    size: Literal["1", "true"]
    urgent: bool | None = None


ORDERS = [
    {
        "type": "function",
        "function": {"name": name, "description": "", "parameters": kind.model_json_schema(), "strict": True},
    }
    for name, kind in [("go", Place), ("go_order", Order)]
]


def eager(read, template, *markers):
    """A bias that makes a random model write these tokens soon, and end its turn."""
    return {2: 12} | {read.encode(template, marker)[0]: 12 for marker in markers}


@pytest.mark.parametrize(
    "template", [IGNORANT, OPENED, TAGGED, LLAMA, GRANITE, MISTRAL_LIST, MISTRAL_IDS, MISTRAL_NAMED, CHANNELS]
)
def test_a_random_model_makes_valid_calls_and_goes_on_from_their_results(read, model_with, template):
    bias = eager(read, template, "<tool_call>", "[TOOL_CALLS]", "<|end|>", "]", "}")
    with ramet.Engine(model_with(template), threads=1) as engine, engine.session() as session:
        for seed in range(4):
            choice = {"tool_name": "go_order"} if seed % 2 else {"tool_choice": "required", "one_call": seed == 2}
            options = {"tools": ORDERS, "temperature": 1, "logit_bias": bias | {2: 30}, "seed": seed} | choice
            stream = session.stream([QUESTION], max_tokens=1500, **options)
            pieces = [vars(piece) for event in stream for piece in event.parts]
            result = stream.result
            assert (result.finish_reason, result.text) == ("tool_calls", "")
            assert join(pieces) == [vars(part) | {"whole": False} for part in result.parts]
            for _, name, arguments in result.tool_calls:
                assert name == choice.get("tool_name", name)
                jsonschema.validate(arguments, ORDERS[name == "go_order"]["function"]["parameters"])
        assert session.chat([QUESTION], **options).parts == result.parts

        messages = session.messages
        assert [(each["id"], json.loads(each["function"]["arguments"])) for each in messages[1]["tool_calls"]] == [
            (id, arguments) for id, _, arguments in result.tool_calls
        ]
        messages.append({"role": "tool", "tool_call_id": result.tool_calls[0].id, "content": "Done"})
        again = session.chat(messages, **options)
        assert again.tool_calls[0].id != result.tool_calls[0].id
        cut = session.chat([QUESTION], max_tokens=len(result.token_ids) - 8, **options)
        assert (cut.finish_reason, cut.tool_calls, cut.parts[-1].name) == ("length", [], "go_order")


def test_reasoning_stays_free_and_the_text_follows_the_grammar(read, model_with):
    with ramet.Engine(model_with(OPENED), threads=1) as engine:
        bias = {read.encode(OPENED, "</think>")[0]: 4}
        results = engine.chat(
            [engine.session() for _ in range(4)], [[QUESTION]] * 4, schema=Place, seed=1, temperature=1, logit_bias=bias
        )
        assert len({result.reasoning for result in results}) > 2
        for result in results:
            Place.model_validate_json(result.text)
            assert result.reasoning_tokens == result.token_ids.index(*bias) + 1

        session = engine.session()
        session.append("<think>")
        result = session.generate(choices=["a</think>b"])
        assert ([part.text for part in result.parts], result.reasoning) == (["a</think>b"], "")


def test_each_kind_of_grammar_in_python(tiny_model):
    with ramet.Engine(tiny_model, threads=1) as engine, engine.session() as session:

        def text(**options):
            return session.chat([QUESTION], seed=3, temperature=1, **options).text

        schema = Place.model_json_schema()
        compiled = ramet.Grammar(engine.tokenizer, schema=Place)
        assert text(schema=Place) == text(schema=schema) == text(schema=json.dumps(schema)) == text(grammar=compiled)
        Place.model_validate_json(text(grammar=compiled))
        assert re.fullmatch("é[0-9]{3}", text(regex="é[0-9]{3}"))
        assert text(choices=["yes", "no"], json=False) in ("yes", "no")
        assert text(grammar='root ::= "(" root ")" | "x"').strip("()") == "x"
        json.loads(text(json=True, logit_bias={2: 30} | dict.fromkeys(engine.tokenizer.encode('"]}'), 10)))

        stream = session.stream([QUESTION], grammar=compiled)
        compiled.close()
        Place.model_validate_json("".join(event.text for event in stream))
        for wrong in {"regex": "a", "json": True}, {"choices": "ab"}, {"json": schema}:
            with pytest.raises(TypeError):
                text(**wrong)
        with pytest.raises(ramet.Error, match="is closed"):
            text(grammar=compiled)


def test_the_prompts_scores_the_stop_string_and_the_priority_in_python(tiny_model):
    with ramet.Engine(tiny_model, threads=1) as engine, engine.session() as session:
        session.append([5])
        expected = session.score([60, 70]).logprobs
        session.append([60, 70])
        result = session.generate(logprobs=2, score_prompt=True, priority=-3, choices=["a, b"], stop=["x", ", "])
        assert math.isnan(result.prompt_logprobs[0])
        assert result.prompt_logprobs[1:] == expected
        assert [len(each) for each in result.prompt_top_logprobs] == [0, 2, 2]
        assert (result.text, result.stop) == ("a", ", ")
        with pytest.raises(ramet.Error, match="priority"):
            session.generate(priority=2**31)
        with pytest.raises(TypeError, match="chat"):
            session.generate(tools=ORDERS)


def test_an_answer_goes_on_with_the_last_message_in_python(tiny_model):
    messages = [QUESTION, {"role": "assistant", "content": "It is"}]
    oracle = load(tiny_model)
    prompt = apply(oracle, {"messages": messages}, add_generation_prompt=False, continue_final_message=True)
    with ramet.Engine(tiny_model, threads=1) as engine, engine.session() as session:
        assert engine.tokenizer.render(messages, continue_last=True) == prompt
        assert engine.tokenizer.encode_chat(messages, continue_last=True) == oracle.encode(prompt)
        result = session.chat(messages, continue_last=True, choices=[" 21 °C 😀"])
        assert (result.text, result.prompt_tokens) == (" 21 °C 😀", len(oracle.encode(prompt)))
        assert session.messages == [QUESTION, {"role": "assistant", "content": "It is 21 °C 😀"}]

        pieces = [engine.tokenizer.piece(id) for id in oracle.encode(" the ☃")]
        assert (b"".join(pieces), pieces[-1]) == (" the ☃".encode(), b"\x83")


def saved_on_windows(path, text):
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def test_run_takes_each_kind_of_grammar(ramet_cli, tiny_model, tmp_path):
    def text(*flags):
        return ramet_cli("run", tiny_model, "Hi", "--threads", 1, "--seed", 1, *flags).stdout.removesuffix("\n")

    Place.model_validate_json(
        text("--schema", saved_on_windows(tmp_path / "é 1", json.dumps(Place.model_json_schema(), indent=1)))
    )
    assert text("--grammar", saved_on_windows(tmp_path / "g", 'root ::= a a\na ::= "x"\n')) == "xx"
    assert re.fullmatch("[0-9]{3}", text("--regex", "[0-9]{3}", "--raw"))
    assert text("--choice", 'a"', "--choice", "b") in ('a"', "b")
    json.loads(
        text("--any-json", "--logit-bias", f"{ramet.Tokenizer(tiny_model).encode('7')[0]}=30", "--logit-bias", "2=60")
    )
    assert "only one of" in ramet_cli("run", tiny_model, "Hi", "--any-json", "--regex", "a", status=2).stderr
    assert str(tmp_path / "g") in ramet_cli("run", tiny_model, "Hi", "--schema", tmp_path / "g", status=1).stderr


def test_run_shows_reasoning_and_calls(ramet_cli, read, model_with, tmp_path):
    tools = saved_on_windows(tmp_path / "tools", json.dumps(ORDERS, indent=1))
    command = ["run", model_with(OPENED), "Hi", "--threads", 1, "--seed", 1, "--temperature", 1, "--tools", tools]
    command += ["--tool-name", "go", "--logit-bias", f"{read.encode(OPENED, '</think>')[0]}=3"]
    report, plain = json.loads(ramet_cli(*command, "--json").stdout), ramet_cli(*command, encoding=None)
    assert (report["finish_reason"], report["tool_calls"]) == ("tool_calls", [json.loads(plain.stdout)])
    assert report["reasoning"] + "\n\n" == plain.stderr.decode() != "\n\n"
    Place.model_validate(report["tool_calls"][0]["arguments"])
    tools.write_text("{}")
    assert "not a JSON array" in ramet_cli(*command, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "whole"), [('{"a":1.5}', True), ('{"a":1.}', False), ('{"a":' + "[" * 70 + "]" * 70 + "}", False)]
)
def test_python_the_program_and_the_server_agree_on_which_calls_are_whole(
    build, ramet_cli, long_model, tmp_path, arguments, whole
):
    model = shutil.copytree(long_model, tmp_path / "model")
    tool_helpers.use_template(model, HERMES)
    token, tools = tool_helpers.token_for_a_call(model, arguments), [tool("get", {})]
    options = {"max_tokens": 1, "logit_bias": {token: 100}}
    calls = [json.loads(arguments)] if whole else []

    with ramet.Engine(model, threads=1) as engine:
        session = engine.session()
        result = session.chat([QUESTION], tools=tools, **options)
        assert [(part.text, part.whole) for part in result.parts] == [(arguments, whole)]
        assert [call.arguments for call in result.tool_calls] == calls
        assert ("tool_calls" in session.messages[-1]) == whole

    (tmp_path / "tools").write_text(json.dumps(tools))
    flags = "--tools", tmp_path / "tools", "--max-tokens", 1, "--logit-bias", f"{token}=100", "--json"
    report = json.loads(ramet_cli("run", model, "Hi", *flags).stdout)
    assert [call["arguments"] for call in report["tool_calls"]] == calls

    with Server(build, model) as server:
        body = {"messages": [QUESTION], "tools": [{"name": "get", "input_schema": {"type": "object"}}]}
        reply = server.post("/v1/messages", body | options).json
    assert [block["input"] for block in reply["content"]] == (calls or [{}])


def test_a_schema_or_a_tool_may_hold_infinity_and_a_message_may_not(model_with):
    class Range(pydantic.BaseModel):
        end: float = math.inf

    tools = [{"type": "function", "function": {"name": "get", "parameters": Range.model_json_schema()}}]
    with ramet.Engine(model_with(HERMES), threads=1) as engine:
        session = engine.session()
        assert session.chat([QUESTION], tools=tools, schema=Range, max_tokens=1).prompt_tokens > 0
        assert '"default": Infinity' in engine.tokenizer.decode(session.tokens)
        with pytest.raises(ramet.Error, match=r"messages\[0\] holds Infinity, which is not JSON"):
            session.chat([QUESTION | {"weight": math.inf}])


def test_messages_take_every_number_of_json_and_give_back_nothing_else():
    taken = 0
    for number in ("".join(bytes) for size in range(1, 6) for bytes in itertools.product("-01.e", repeat=size)):
        text, messages = f'[{{"a":{number}}}]'.encode(), ctypes.c_void_p()
        if _abi.lib.ramet_messages_parse(text, len(text), ctypes.byref(messages), None):
            with pytest.raises(json.JSONDecodeError):
                json.loads(text)
            continue
        assert _text.read_messages(messages) == [{"a": float(number)}], number
        _abi.lib.ramet_messages_free(messages)
        taken += 1
    assert taken > 100


@pytest.mark.real
def test_a_real_model_without_tools_of_its_own_makes_a_required_call(smol_135m):
    tools = [tool("weather", {"city": {"type": "string", "maxLength": 20}}, ["city"], strict=True)]
    tools[0]["function"]["parameters"]["additionalProperties"] = False
    with ramet.Engine(smol_135m) as engine:
        question = {"role": "user", "content": "What is the weather in Paris?"}
        result = engine.session().chat([question], tools=tools, tool_name="weather", temperature=0, max_tokens=80)
    assert [call[1:] for call in result.tool_calls] == [("weather", {"city": "Paris"})]
