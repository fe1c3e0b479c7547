"""Conversations as clients send them, against what transformers renders of the form that templates expect."""

import json
import re

import pytest
import ramet
import tool_helpers
from test_templates import apply, load
from tool_helpers import (
    CHANNELS,
    GRANITE,
    HERMES,
    IGNORANT,
    LLAMA,
    MISTRAL_IDS,
    MISTRAL_LIST,
    QUESTION,
    TAGGED,
    TOOLS,
    call,
    tool,
)

read = tool_helpers.read

ARGUMENTS = {"city": 'Zü"rich', "days": [1, 2], "count": 1.5}


def history(arguments, content=None, id="abcdefghi", result="21"):
    asked = {"role": "assistant", "content": content, "tool_calls": [call("get_weather", arguments, id)]}
    return [QUESTION, asked, {"role": "tool", "tool_call_id": id, "content": result}]


def expected(read, template, messages, tools=TOOLS):
    text = apply(load(read.folder(template)), {"messages": messages, "tools": tools})
    return without_date(text)


def rendered(read, template, messages, **options):
    return without_date(read(template, messages=messages, **options)["prompt"])


def without_date(text):
    return re.sub(r"(Current date|Today's Date): [^\n.]*", "", text)


@pytest.mark.parametrize("template", [HERMES, TAGGED, LLAMA, MISTRAL_LIST, MISTRAL_IDS, CHANNELS])
def test_the_form_of_openai_renders_as_the_form_of_transformers(read, template):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    given = history(json.dumps(ARGUMENTS), result=parts)
    given += [{"role": "assistant", "content": parts, "tool_calls": []}, {"role": "user", "content": parts}]
    plain = history(ARGUMENTS, "", result="a\nb")
    plain += [{"role": "assistant", "content": "a\nb"}, {"role": "user", "content": "a\nb"}]
    assert rendered(read, template, given) == expected(read, template, plain)
    for empty in "", None:
        assert rendered(read, template, history(empty)) == expected(read, template, history({}, ""))


@pytest.mark.parametrize("template", [CHANNELS, MISTRAL_LIST, "NousResearch-Hermes-3-Llama-3.1-8B-tool_use"])
def test_a_template_that_needs_whole_definitions_gets_them(read, template):
    whole = {"name": "now", "description": "", "parameters": {"type": "object", "properties": {}}}
    text = expected(read, template, [QUESTION], [{"type": "function", "function": whole}])
    for bare in {"name": "now"}, {"name": "now", "description": None, "parameters": None}:
        for given in bare, {"type": "function", "function": bare}:
            assert rendered(read, template, [QUESTION], tools=[given]) == text


def test_another_gets_them_as_they_are(read):
    tools = [{"name": "now"}]
    assert rendered(read, HERMES, [QUESTION], tools=tools) == expected(read, HERMES, [QUESTION], tools)


@pytest.mark.parametrize("arguments", ['{"city": ', "[1]", "null", 3, "{} x"])
def test_malformed_arguments_are_refused_by_their_place(read, arguments):
    reply = read(HERMES, messages=history(arguments))
    assert reply["status"] == "argument"
    assert reply["error"].startswith("messages[1].tool_calls[0]: ")


def test_a_template_that_takes_only_lists_gets_them(read):
    part = {"type": "text", "text": "Hallo", "source_lang_code": "de", "target_lang_code": "en"}
    messages, template = [{"role": "user", "content": [part]}], "google-translategemma-4b-it"
    assert rendered(read, template, messages, tools=None) == expected(read, template, messages, None)


def test_ids_of_other_models_become_nine_characters_and_still_match(read):
    text = rendered(read, MISTRAL_IDS, history("{}", id="toolu_01A09q90qw90lq917835lq9"))
    assert re.search(r"\[CALL_ID](\w{9})\[ARGS].*\[TOOL_RESULTS]\1\[", text)


def test_a_second_call_is_not_dropped_by_a_template_that_writes_one(read):
    messages = history("{}")
    messages[1]["tool_calls"] *= 2
    assert "messages[1] has 2 calls" in read(CHANNELS, messages=messages)["error"]


def test_calls_that_a_template_would_drop_are_written_in_its_style(read):
    plain = history(ARGUMENTS)
    written = json.dumps([{"name": "get_weather", "arguments": ARGUMENTS}], ensure_ascii=False)
    plain[1] = {"role": "assistant", "content": f"<|tool_call|>{written}"}
    assert rendered(read, GRANITE, history(json.dumps(ARGUMENTS))) == expected(read, GRANITE, plain)


@pytest.mark.parametrize("template", [IGNORANT, "google-gemma-2-2b-it", "microsoft-Phi-3.5-mini-instruct"])
def test_a_template_without_tools_is_taught_them_in_ordinary_messages(read, template):
    messages = history(ARGUMENTS, "Wait.")
    text = rendered(read, template, [*messages, messages[2], {"role": "user", "content": "And?"}])
    lesson = re.search("You can call.*tags\\.", text, re.S)[0]
    assert all(json.dumps(each) in lesson for each in TOOLS)
    written = json.dumps({"name": "get_weather", "arguments": ARGUMENTS}, ensure_ascii=False)
    result = "<tool_response>\n21\n</tool_response>"
    plain = [
        {"role": "user", "content": f"{lesson}\n\n{QUESTION['content']}"},
        {"role": "assistant", "content": f"Wait.\n<tool_call>\n{written}\n</tool_call>"},
        {"role": "user", "content": f"{result}\n{result}\n\nAnd?"},
    ]
    assert text == expected(read, template, plain, None)


def test_the_lesson_follows_a_system_message(read):
    text = rendered(read, IGNORANT, [{"role": "system", "content": "Be brief."}, QUESTION])
    assert text.startswith("<|im_start|>system\nBe brief.\n\nYou can call")


@pytest.mark.parametrize("template", [IGNORANT, GRANITE, MISTRAL_LIST])
def test_the_users_text_in_tools_calls_and_results_stays_text(read, template):
    def controls(text):
        chat = {"messages": history(json.dumps({text: text}), text, result=text), "tools": [tool("f", {text: {}})]}
        ids = ramet.Tokenizer(read.folder(template)).encode_chat(chat)
        return [ids.count(*read.encode(template, marker)) for marker in markers]

    markers = ["<|im_end|>", "<|tool_call|>", "[TOOL_CALLS]"]
    assert controls("".join(markers)) == controls("a")
    assert controls("a")[1] == 2 * (template == GRANITE)  # In its instructions, and before the call.
