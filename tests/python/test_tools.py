"""Answers told apart into reasoning, text and calls. The driver checks that every cut gives the same parts."""

import json
import random
import re

import pytest
import tool_helpers
from test_templates import apply, load
from tool_helpers import (
    CHANNELS,
    GET,
    GOT,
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
    TOOLS,
    brief,
    call,
    function,
    parameter,
    source_of,
    tool,
)

read = tool_helpers.read

ONE_CALL = 1 << 10
HARD = {"city": 'Zü}rich "😀" {[\\ \n</tool_call>\t\n', "days": [1, 2], "area": {"a": {}}, "exact": True, "count": -1.5}
CALLS = [("get_weather", HARD), ("get", {}), ("get", {"key": "12"}), ("get_weather", {"city": "", "count": 7})]
WRITERS = [HERMES, THINKER, TAGGED, OPENED, LLAMA, MISTRAL_LIST, MISTRAL_NAMED, MISTRAL_IDS, CHANNELS]
WRITERS += ["NousResearch-Hermes-3-Llama-3.1-8B-tool_use", "ibm-granite-granite-4.0", "StepFun3.5-Flash"]
WRITERS += ["NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "unsloth-mistral-Devstral-Small-2507", "Bielik-11B-v3.0-Instruct"]


@pytest.mark.parametrize("template", WRITERS)
def test_what_transformers_writes_of_an_answer_is_read_back(read, template):
    oracle = load(read.folder(template))
    thinks = template in (THINKER, OPENED, CHANNELS) or re.search("Step|Nemotron|Bielik", template)
    groups = [[each] for each in CALLS] + [CALLS] * (template not in (LLAMA, CHANNELS))
    for group in groups:
        message = {"role": "assistant", "content": "", "tool_calls": [call(*each) for each in group]}
        message |= {"reasoning_content": "Hm, <b> [so].", "thinking": "Hm, <b> [so]."} if thinks else {}
        prompt = apply(oracle, {"messages": [QUESTION], "tools": TOOLS})
        whole = apply(oracle, {"messages": [QUESTION, message], "tools": TOOLS}, add_generation_prompt=False)
        after = [text.split(QUESTION["content"])[1] for text in (prompt, whole)]
        assert after[1].startswith(after[0])
        reply = read(
            template,
            re.split(r"<\|(?:im_end|eot_id|end_of_text|call)\|>", after[1][len(after[0]) :])[0],
            tool_choice="required",
            constrain=True,
        )
        parts = [(name, text if name == "reasoning" else json.loads(text)) for name, text in brief(reply)]
        assert parts == [("reasoning", "Hm, <b> [so].")] * bool(thinks) + group
        assert reply["reason"] == "tool_calls"
        # Under a grammar the model leaves its own id out of an object.
        assert reply["allows"] == (template != MISTRAL_LIST)


ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
TO_GET = '<|channel|>commentary to=functions.get <|constrain|>json<|message|>{"key": "a"}'
CASES = [
    (HERMES, f" Look: \n{TAGS}\n\nDone. ", [("text", " Look:"), GOT, ("text", "Done. ")]),
    (HERMES, '<tool_call>{"arguments": {"key": "a"}, "name": "get"}</tool_call>', [GOT]),
    (HERMES, '<tool_call>{"name": "get", "arguments": "{\\"key\\": \\"a\\"}"}</tool_call>', [GOT]),
    (HERMES, '<tool_call>{"name":"get"}</tool_call><tool_call>{"name":"get","arguments":null}', [("get", "{}")] * 2),
    (HERMES, '<tool_call>{"id": 1, "name": "get", "parameters": {"key": "a"}, "x": ["}"]}</tool_call>', [GOT]),
    (HERMES, f"<tool_call>{GET[:-1]}\n</tool_call>\n<tool_call>{GET}{TAGS}", [GOT] * 3),
    (HERMES, '<tool_call>{"name": "get", "arguments": {"key": "a\nb"}}', [("get", '{"key": "a\\nb"}')]),
    (THINKER, "\n<think>\n Hm.\n\n</think>\n\n Yes.\n", [("reasoning", "Hm."), ("text", " Yes.\n")]),
    (THINKER, "<think>\n\n</think>\n\nSay <think>", [("text", "Say <think>")]),
    (THINKER, f"<think>Use <tool_call> so.\n{TAGS}", [("reasoning", "Use <tool_call> so."), GOT]),
    (OPENED, "Hm.\n</think>\n\nYes.", [("reasoning", "Hm."), ("text", "Yes.")]),
    (OPENED, "Hm.\n" + function("get", parameter("key", "a")), [("reasoning", "Hm."), GOT]),
    (TAGGED, function("get_weather", parameter("count", "many")), [("get_weather", '{"count": "many"}')]),
    (TAGGED, function("get", parameter("new", "[1]"), parameter("b", "NaN")), [("get", '{"new": [1], "b": "NaN"}')]),
    (TAGGED, function("get", parameter("new", "1.")), [("get", '{"new": "1."}')]),
    (LLAMA, f"Well. <|python_tag|>{GET}", [("text", "Well."), GOT]),
    (LLAMA, '\n{"type": "function", "name": "get", "parameters": {"key": "a"}}', [GOT]),
    (GRANITE, f"<|tool_call|>[{GET},\n {GET}]", [GOT, GOT]),
    (GRANITE, '<tool_call>[{"arguments": {"key": "a"}, "name": "get"}] Done', [GOT, ("text", "Done")]),
    (
        MISTRAL_NAMED,
        '[THINK]Hm.[/THINK]So[TOOL_CALLS]get[ARGS]{"key": "a"}',
        [("reasoning", "Hm."), ("text", "So"), GOT],
    ),
    (CHANNELS, f"{ANALYSIS}<|channel|>final<|message|>Yes.", [("reasoning", "Hm."), ("text", "Yes.")]),
    (CHANNELS, f"<|channel|>commentary<|message|>So<|end|><|start|>assistant{TO_GET}", [("text", "So"), GOT]),
    (IGNORANT, TAGS, [GOT]),
]


@pytest.mark.parametrize(("template", "answer", "parts"), CASES, ids=range(len(CASES)))
def test_answers_as_models_write_them(read, template, answer, parts):
    reply = read(template, answer)
    assert brief(reply) == parts
    assert reply["reason"] == ("tool_calls" if any(name.startswith("get") for name, _ in parts) else "stop")


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        (HERMES, " a < b, <tool_call> is a tag \n"),
        (HERMES, TAGS.replace("get", "got")),
        (HERMES, TAGS.replace('{"key": "a"}', "{'key': 'a'}")),
        (HERMES, TAGS.replace('{"key": "a"}', "[1]")),
        (HERMES, "<think>This model has no reasoning.</think> <tool_ca"),
        (THINKER, " \n<thin"),
        (THINKER, "No </think> here"),
        (TAGGED, function("get_")),
        (LLAMA, '{"name": "Ada", "parameters": {}}'),
        (LLAMA, f"Write {GET}"),
    ],
)
def test_what_turns_out_to_be_no_call_is_text(read, template, answer):
    reply = read(template, answer)
    assert (brief(reply), reply["reason"]) == ([("text", answer)], "stop")


def test_ordinary_tokens_that_spell_a_control_token_are_text(read):
    spelled = read.encode(GRANITE, "<|tool") + read.encode(GRANITE, f"_call|>[{GET}]")
    assert brief(read(GRANITE, spelled)) == [("text", f"<|tool_call|>[{GET}]")]
    assert brief(read(GRANITE, "a<|tool_call|> b<|im_start|>")) == [("text", "a b")]


def test_without_tools_or_with_the_choice_none_there_are_no_calls(read):
    assert brief(read(HERMES, TAGS, tools=None)) == brief(read(HERMES, TAGS, tool_choice="none")) == [("text", TAGS)]


def test_a_prompt_that_closes_the_reasoning_leaves_none(read):
    answer = "<think>a</think>b"
    assert brief(read(OPENED, answer, variables={"enable_thinking": False})) == [("text", answer)]


@pytest.mark.parametrize(
    ("template", "start", "shown"),
    [
        (HERMES, '<tool_call>\n{"name": "get", "arguments": {"key": "long', '{"key": "long'),
        (TAGGED, "<tool_call>\n<function=get>\n<parameter=key>\nlong", '{"key": "long'),
        (MISTRAL_NAMED, '[TOOL_CALLS]get[ARGS]{"key": 12', '{"key": 12'),
        (LLAMA, '{"answer', '{"answer'),
        (LLAMA, '{"answer": 1', '{"answer": 1'),
        (THINKER, "<think>Hm", "Hm"),
    ],
)
def test_text_and_arguments_stream_as_they_come(read, template, start, shown):
    early = "".join(piece["text"] for pieces in read(template, start)["pieces"][:-1] for piece in pieces)
    assert early == ("" if start == '{"answer' else shown)


@pytest.mark.parametrize(
    ("template", "answer"),
    [(HERMES, TAGS), (TAGGED, function("get", parameter("key", "a"))), (GRANITE, f"<|tool_call|>[{GET}]")],
)
def test_a_call_that_is_cut_off_is_a_length_stop_and_is_not_recorded(read, template, answer):
    ids, cut_calls = read.encode(template, answer), 0
    for count in range(len(ids)):
        reply = read(template, ids[:count])
        calls = [text for name, text in brief(reply) if name == "get"]
        whole = calls == [GOT[1]]
        cut_calls += bool(calls) and not whole
        assert reply["reason"] == ("tool_calls" if whole else "length" if calls else "stop")
        assert ("tool_calls" in json.loads(reply["messages"])[0]) == whole
        assert read(template, ids[:count], ran_out=True)["reason"] == "length"
    assert cut_calls > 3


def test_arguments_that_break_down_are_not_offered_as_a_call(read):
    for arguments in '{"key": 1,}', '{"key": NaN}', '{"key": 1.}', '{"key": -.5}', '{"key": "a"</tool_call>':
        assert read(HERMES, f'<tool_call>{{"name": "get", "arguments": {arguments}}}')["reason"] == "length"


def test_one_call_ends_the_answer(read):
    for options in {"flags": ONE_CALL}, {"tool_name": "get"}:
        reply = read(HERMES, TAGS * 2, **options)
        assert (brief(reply), reply["reason"]) == ([GOT], "tool_calls")
        assert len(reply["pieces"]) < len(read.encode(HERMES, TAGS))


def test_a_stop_string_ends_only_the_text(read):
    reply = read(THINKER, f"<think>key</think>k{TAGS}ey, a key, and more", stop="key")
    assert brief(reply) == [("reasoning", "key"), ("text", "k"), GOT, ("text", "ey, a ")]
    assert reply["stop"] == "key"


def test_ids_repeat_for_a_request_and_differ_within_a_conversation(read):
    def ids(template=HERMES, answer=TAGS * 2, **options):
        return [part["id"] for part in read(template, answer, **options)["parts"]]

    def after(id):  # This template does not print ids, so the prompts are equal.
        return [
            QUESTION,
            {"role": "assistant", "tool_calls": [call("get", "{}", id)]},
            {"role": "tool", "content": "1"},
        ]

    assert ids() == ids()
    others = ids() + ids(seed=1) + ids(messages=after("a")) + ids(messages=after("b"))
    assert len(set(others)) == 8
    assert all(re.fullmatch("call_[A-Za-z0-9]{11}", each) for each in others)
    assert re.fullmatch("[A-Za-z0-9]{9}", *ids(MISTRAL_LIST, f"[TOOL_CALLS][{GET}]"))


def test_the_answer_is_recorded_as_a_message(read):
    reply = read(THINKER, f"<think>Hm.</think>So.{TAGS}")
    calls = [call(*GOT, reply["parts"][2]["id"])]
    expected = {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": calls}
    assert json.loads(reply["messages"]) == [expected]


@pytest.mark.parametrize(
    "template", [THINKER, OPENED, LLAMA, GRANITE, MISTRAL_LIST, MISTRAL_IDS, MISTRAL_NAMED, CHANNELS]
)
def test_damaged_answers_are_read_alike_however_they_are_cut(read, template):
    chance = random.Random(source_of(read.folder(template)))
    answers = [answer for _, answer, _ in CASES] + ['[TOOL_CALLS]get[CALL_ID]a[ARGS]{"a": 1}', f"[TOOL_CALLS][{GET},"]
    for _ in range(60):
        ids = read.encode(template, "".join(chance.choices(answers, k=4)))
        for _ in range(chance.randrange(4)):
            ids[chance.randrange(len(ids))] = chance.choice(ids)
        reply = read(template, ids[: chance.randrange(len(ids) // 2, len(ids) + 1)])
        calls = [json.loads(part["text"]) for part in reply["parts"] if part["name"] and reply["reason"] != "length"]
        assert bool(calls) == (reply["reason"] == "tool_calls")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tool_choice": "any"}, "tool_choice is 'any'"),
        ({"tool_choice": "required", "tools": None}, "there are no tools"),
        ({"tool_name": "put"}, "'put', but there is no such tool"),
        ({"tool_name": "get", "tool_choice": "none"}, "tool_name requires a call"),
        ({"tools": TOOLS * 2}, "tools[2]: an earlier tool is named 'get'"),
        ({"tools": [{"type": "function"}]}, "tools[0]: it has no name"),
        ({"tools": [tool('a"b', {})]}, "the name 'a\"b'"),
        ({"tools": [tool("a", {}, strict="yes")]}, '"strict" must be'),
    ],
)
def test_a_wrong_choice_or_tool_is_named(read, options, words):
    reply = read(HERMES, **options)
    assert reply["status"] == "argument"
    assert words in reply["error"]


def test_a_style_that_cannot_be_read_is_an_error(read):
    assert read("GLM-4.6")["status"] == "unsupported"
    assert brief(read("GLM-4.6", "<think>a</think>b", tool_choice="none")) == [("reasoning", "a"), ("text", "b")]


def test_any_allocation_may_fail(read):
    history = [QUESTION, {"role": "assistant", "tool_calls": [call("get", "{}")]}, {"role": "tool", "content": "1"}]
    for template, answer in (IGNORANT, f"a{TAGS}b"), (OPENED, "a" + function("get", parameter("n", "1"))):
        reply = read(template, answer, messages=history, faults=True, tool_name="get", constrain=True)
        assert (reply["reason"], reply["faults"] > 20) == ("tool_calls", True)
