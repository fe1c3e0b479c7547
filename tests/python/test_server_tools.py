"""Tools, reasoning and structured output in each dialect. Grammars make the tiny model say what a test needs."""

import json
import re
import shutil
from typing import Literal

import openai
import pydantic
import pytest
from servers import CHAT, COMPLETIONS, HELLO, TILDES, Server

# It shows all that it is given, so that a prompt tells what a dialect made of a request.
TEMPLATE = """
{%- if tools %}<tools>{{ tools | tojson }}</tools>{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }} {{ message.tool_call_id }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content }}
    {%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant {{ "\\n" }}
    {%- if enable_thinking or reasoning_effort %}<think>{% endif %}{% endif %}"""

CITY = {"city": {"type": "string", "enum": ["Zürich }"]}, "days": {"const": 30}}
ARGUMENTS = {"city": "Zürich }", "days": 30}
SCHEMA = {"type": "object", "properties": CITY, "required": list(CITY), "additionalProperties": False}
WEATHER = {"name": "weather", "description": "The forecast.", "parameters": SCHEMA, "strict": True}
CLOCK = {"name": "clock", "description": "The time.", "parameters": {"type": "object", "properties": {}}}
COMMON = {"model": "any", "extra_body": {"temperature": 0}}


def for_chat(*tools):
    return [{"type": "function", "function": tool} for tool in tools]


def for_responses(*tools):
    return [{"type": "function", "strict": False} | tool for tool in tools]


def for_anthropic(*tools):
    return [{"input_schema" if key == "parameters" else key: value for key, value in tool.items()} for tool in tools]


@pytest.fixture(scope="module")
def server(build, long_model, tmp_path_factory):
    model = shutil.copytree(long_model, tmp_path_factory.mktemp("tools") / "model")
    (model / "chat_template.jinja").write_text(TEMPLATE)
    with Server(build, model, "--context", 2048) as running:
        yield running


def token(server, text):
    return str(*server.post("/tokenize", {"text": text}).json["token_ids"])


def prompt_of(server, path, body):
    """What the model is given for a request."""
    session = server.new_session()
    limit = {"max_output_tokens" if path == "/v1/responses" else "max_tokens": 0}
    server.post(path, body | limit, session=session)
    echo = {"prompt": "", "append": True, "echo": True, "logprobs": 0, "max_tokens": 0}
    return "".join(server.post(COMPLETIONS, echo, session=session).json["choices"][0]["logprobs"]["tokens"])


def test_a_named_tool_is_called_in_every_dialect_streamed_or_not(server):
    gpt, claude = server.openai(), server.anthropic()
    asked = {"messages": HELLO, "tools": for_chat(CLOCK, WEATHER), "parallel_tool_calls": False, **COMMON}
    asked["tool_choice"] = {"type": "function", "function": {"name": "weather"}}
    whole = gpt.chat.completions.create(**asked, seed=1).choices[0]
    [call] = whole.message.tool_calls
    assert (whole.finish_reason, whole.message.content) == ("tool_calls", None)
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", ARGUMENTS)
    chunks = list(gpt.chat.completions.create(**asked, seed=1, stream=True))
    first, *rest = (piece for chunk in chunks for piece in chunk.choices[0].delta.tool_calls or [])
    assert (first.id, first.function.name, {piece.id for piece in rest}) == (call.id, "weather", {None})
    assert "".join(piece.function.arguments for piece in [first, *rest]) == call.function.arguments

    asked = {"input": "Hello", "tools": for_responses(CLOCK, WEATHER), "parallel_tool_calls": False, **COMMON}
    asked["tool_choice"] = {"type": "function", "name": "weather"}
    with gpt.responses.stream(**asked) as stream:
        *pieces, done = (event for event in stream if event.type.startswith("response.function_call_arguments"))
        responses = [stream.get_final_response(), gpt.responses.create(**asked)]
    assert "".join(piece.delta for piece in pieces) == done.arguments == call.function.arguments
    assert done.name == "weather"
    for [item] in (response.output for response in responses):
        assert (item.type, item.name, item.arguments) == ("function_call", "weather", call.function.arguments)

    asked = {"messages": HELLO, "tools": for_anthropic(CLOCK, WEATHER), "max_tokens": 999, **COMMON}
    asked["tool_choice"] = {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
    with claude.messages.stream(**asked) as stream:
        messages = [stream.get_final_message(), claude.messages.create(**asked)]
    for message in messages:
        [block] = message.content
        assert (message.stop_reason, block.name, block.input) == ("tool_use", "weather", ARGUMENTS)


def test_integers_past_64_bits_keep_their_digits(server):
    arguments = {"least": -9223372036854776000, "most": 18446744073709552000, "quoted": f"'\" {10**30}"}
    schema = {"type": "object", "default": arguments}
    call = {"type": "tool_use", "id": "a", "name": "clock", "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Noon"}
    messages = [*HELLO, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    body = {"messages": messages, "tools": for_anthropic(CLOCK | {"parameters": schema})}
    assert prompt_of(server, "/v1/messages", body).count(json.dumps(arguments)) == 2


def test_several_calls_are_kept_apart_and_one_that_is_cut_off_is_a_length_stop(server):
    gpt, claude = server.openai(), server.anthropic()
    common = {"model": "any", "extra_body": {"temperature": 0, "logit_bias": {"2": -100}, "seed": 1}}
    asked = {"messages": HELLO, "tools": for_chat(WEATHER), "tool_choice": "required", **common}
    one = gpt.chat.completions.create(**asked, parallel_tool_calls=False).usage.completion_tokens
    for most in range(2 * one, 4 * one, 5):  # Until the limit falls within the third call's arguments.
        choice = gpt.chat.completions.create(**asked, max_tokens=most).choices[0]
        if len(choice.message.tool_calls) == 3:
            break
    calls = [(call.id, call.function.arguments) for call in choice.message.tool_calls]
    assert (choice.finish_reason, len(dict(calls))) == ("length", 3)
    assert [json.loads(arguments) for _, arguments in calls[:2]] == [ARGUMENTS] * 2
    with gpt.chat.completions.stream(**asked | {"tools": for_chat(WEATHER | {"strict": False})}, max_tokens=most) as s:
        assert len(s.until_done().current_completion_snapshot.choices[0].message.tool_calls) == 3

    asked = {"input": "Hello", "tools": for_responses(WEATHER), "tool_choice": "required", **common}
    events = list(gpt.responses.create(**asked, max_output_tokens=most, stream=True))
    output = events[-1].response.output
    assert [event.item for event in events if event.type == "response.output_item.done"] == output
    assert [(item.call_id, item.arguments) for item in output] == calls
    assert [item.status for item in output] == ["completed", "completed", "incomplete"]
    going_on = {"input": "Go on", "previous_response_id": events[-1].response.id}
    assert prompt_of(server, "/v1/responses", going_on).count("<tool_call>") == 2, "the half of a call is not history"

    asked = {"messages": HELLO, "tools": for_anthropic(WEATHER), "tool_choice": {"type": "any"}, **common}
    message = claude.messages.create(**asked, max_tokens=most)
    assert (message.stop_reason, [block.input for block in message.content]) == ("max_tokens", [*[ARGUMENTS] * 2, {}])


def test_reasoning_comes_apart_from_the_answer(server):
    gpt, claude = server.openai(), server.anthropic()
    common = {"model": "any", "extra_body": {"logit_bias": TILDES}}
    reply = gpt.chat.completions.create(messages=HELLO, reasoning_effort="low", max_tokens=5, **common)
    assert (reply.choices[0].message.reasoning_content, reply.choices[0].message.content) == ("~" * 5, "")
    assert reply.usage.completion_tokens_details.reasoning_tokens == 5
    chunks = gpt.chat.completions.create(messages=HELLO, reasoning_effort="low", max_tokens=5, stream=True, **common)
    assert "".join(getattr(chunk.choices[0].delta, "reasoning_content", "") for chunk in chunks) == "~" * 5
    with gpt.responses.stream(input="Hello", reasoning={"effort": "low"}, max_output_tokens=5, **common) as stream:
        events = list(stream)
    assert "".join(event.delta for event in events if event.type == "response.reasoning_text.delta") == "~" * 5
    assert events[-1].response.output[0].content[0].text == "~" * 5
    for thinking, kind in ("adaptive", "thinking"), ("disabled", "text"):
        with claude.messages.stream(messages=HELLO, thinking={"type": thinking}, max_tokens=5, **common) as stream:
            message = stream.get_final_message()
        assert [getattr(block, kind) for block in message.content] == ["~" * 5]
        assert message.usage.output_tokens_details.thinking_tokens == (5 if kind == "thinking" else 0)


def test_what_coding_agents_send_makes_one_prompt_in_every_dialect(server):
    """The shapes are those of Codex's and Claude Code's requests."""
    arguments = {"city": "Oslo", "days": 3}
    calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": text}} for name, text in
             [("weather", json.dumps(arguments)), ("clock", "{}")]]  # fmt: skip
    chat = [
        {"role": "developer", "content": "You code.\nBe brief."},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "reasoning_content": "Hm.", "content": "Looking.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "weather", "content": "Rain"},
        {"role": "tool", "tool_call_id": "clock", "content": "Noon"},
        {"role": "user", "content": "Go on"},
    ]
    expected = prompt_of(
        server, CHAT, {"messages": chat, "tools": for_chat(WEATHER, CLOCK), "reasoning_effort": "high"}
    )
    assert '<think>Hm.</think>Looking.<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"' in expected
    assert "tool weather\nRain<|im_end|>\n<|im_start|>tool clock\nNoon" in expected

    def item(role, text):
        kind = "output_text" if role == "assistant" else "input_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    codex = {
        "instructions": "You code.",
        "input": [
            item("developer", "Be brief."),
            item("user", "Hello"),
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
            item("assistant", "Looking.") | {"phase": "commentary"},
            *({"type": "function_call", "call_id": call["id"]} | call["function"] for call in calls),
            {"type": "function_call_output", "call_id": "weather", "output": "Rain"},
            {"type": "function_call_output", "call_id": "clock", "output": [{"type": "input_text", "text": "Noon"}]},
            item("user", "Go on"),
        ],
        "tools": [*for_responses(WEATHER, CLOCK), {"type": "web_search", "external_web_access": False}],
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "text": {"verbosity": "low"},
        "client_metadata": {"thread": "1"},
    } | {"tool_choice": "auto", "parallel_tool_calls": False, "store": False, "stream": True, "prompt_cache_key": "1"}
    assert prompt_of(server, "/v1/responses", codex) == expected

    def text(words):
        return {"type": "text", "text": words, "cache_control": {"type": "ephemeral"}}

    turn = [{"type": "thinking", "thinking": "Hm.", "signature": ""}, text("Looking.")]
    turn += [{"type": "tool_use", "id": "weather", "name": "weather", "input": arguments}]
    turn += [{"type": "tool_use", "id": "clock", "name": "clock", "input": {}}]
    results = [{"type": "tool_result", "tool_use_id": "weather", "content": "Rain", "is_error": False}]
    results += [{"type": "tool_result", "tool_use_id": "clock", "content": [text("Noon")]}, text("Go on")]
    claude_code = {
        "system": [text("x-anthropic-billing-header: cch=1;"), text("You code."), text("Be brief.")],
        "messages": [*HELLO, {"role": "assistant", "content": turn}, {"role": "user", "content": results}],
        "tools": for_anthropic(WEATHER, CLOCK),
        "thinking": {"type": "enabled", "budget_tokens": 31999},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    } | {"metadata": {"user_id": "1"}, "output_config": {"effort": "high"}, "stream": True}
    assert prompt_of(server, "/v1/messages?beta=true", claude_code) == expected

    calls[0]["function"]["arguments"] = '{"city": '
    assert "arguments" in server.post(CHAT, {"messages": chat}, status=400).error["message"]


@pytest.mark.parametrize("failure", [{"is_error": True}, {"status": "failed"}])
def test_the_model_is_told_that_a_tool_failed(server, failure):
    results = [{"type": "tool_result", "tool_use_id": "a"} | failure | text for text in ({"content": "No sky"}, {})]
    prompt = prompt_of(server, "/v1/messages", {"messages": [{"role": "user", "content": results}]})
    assert prompt.startswith("<|im_start|>tool a\nError:\nNo sky<|im_end|>\n<|im_start|>tool a\nError:<|im_end|>")


def test_what_lies_deep_in_a_request_reaches_the_prompt(server):
    assert "I cannot" in prompt_of(server, CHAT, {"messages": [{"role": "assistant", "refusal": "I cannot"}, *HELLO]})
    variables = {"chat_template_kwargs": {"enable_thinking": True}}
    assert prompt_of(server, CHAT, {"messages": HELLO} | variables).endswith("<think>")
    tools = for_anthropic(WEATHER | {"input_examples": [{"city": "Oslo"}], "allowed_callers": ["direct"]})
    assert '"examples": [{"city": "Oslo"}]' in prompt_of(server, "/v1/messages", {"messages": HELLO, "tools": tools})
    old, new = ({"role": "system", "content": text, "clear_at": "next_user_message"} for text in ("Old", "New"))
    effort = {"role": "system", "output_config": {"effort": "low"}}
    messages = [*HELLO, old, {"role": "assistant", "content": "Hi"}, *HELLO, new, effort]
    prompt = prompt_of(server, "/v1/messages", {"messages": messages})
    assert ("Old" in prompt, "New" in prompt, prompt.endswith("<think>")) == (False, True, True)


def test_what_the_manual_calls_ignored_leaves_the_prompt_as_it_is(server):
    def prompts(advised):
        def advice(**fields):
            return fields if advised else {}

        chat = {"messages": HELLO} | advice(prediction={"type": "content", "content": "a"}, store=True)
        chat |= advice(response_format={"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}})
        tools = for_responses(CLOCK | advice(defer_loading=True, output_schema=SCHEMA))
        tools.append({"type": "custom", "name": "patch"} | advice(format={"type": "grammar", "definition": "a"}))
        hosted = [{"type": kind} for kind in ("web_search", "image_generation", "tool_search") if advised]
        space = {"type": "namespace", "name": "n", "tools": tools} | advice(description="Words")
        response = {"input": "a", "tools": [space, *hosted]} | advice(reasoning={"context": "all_turns"})
        message = {"messages": HELLO, "thinking": {"type": "enabled"} | advice(budget_tokens=1, display="omitted")}
        asked = {CHAT: chat, "/v1/responses": response, "/v1/messages": message}
        return [prompt_of(server, path, body) for path, body in asked.items()]

    assert prompts(True) == prompts(False)


def test_responses_has_namespaces_and_tools_that_take_free_text(server):
    gpt = server.openai()
    space = {"type": "namespace", "name": "sky", "description": "", "tools": for_responses(WEATHER)}
    common = {"model": "any", "tool_choice": "required", "parallel_tool_calls": False}
    no_thought = {
        "temperature": 0,
        "logit_bias": {token(server, "t"): 30, token(server, "o"): 30},
    }  # So "<t" goes on as "<tool_call>".
    first = gpt.responses.create(input="Hello", tools=[space], extra_body=no_thought, **common)
    [call] = first.output
    assert (call.namespace, call.name, json.loads(call.arguments)) == ("sky", "weather", ARGUMENTS)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
    stored = prompt_of(server, "/v1/responses", {"input": [result], "previous_response_id": first.id})
    assert '{"name": "sky__weather", "arguments": {"city"' in stored
    assert stored == prompt_of(server, "/v1/responses", {"input": [*HELLO, call.model_dump(), result]})

    liked = {token(server, "t"): 30, token(server, "o"): 30, token(server, "~"): 70, token(server, '"'): 100}
    bias = {"temperature": 0, "logit_bias": liked, "repetition_penalty": 2}  # The prompt has quotes, and no tilde.
    tools = [{"type": "custom", "name": "patch"}]
    with gpt.responses.stream(input="Hello", tools=tools, max_output_tokens=200, extra_body=bias, **common) as stream:
        delta, done = (event for event in stream if event.type.startswith("response.custom_tool_call_input"))
        [call] = stream.get_final_response().output
    assert delta.delta == done.input == "~"
    assert (call.type, call.name, call.input) == ("custom_tool_call", "patch", "~")
    assert '{"input": "~"}' in prompt_of(server, "/v1/responses", {"input": [*HELLO, call.model_dump(), *HELLO]})


class Tree(pydantic.BaseModel):
    kind: Literal["aspen", "oak"]
    alive: bool


def test_the_clients_parse_answers_that_follow_their_schema(server):
    gpt, claude = server.openai(), server.anthropic()
    trees = [
        gpt.chat.completions.parse(messages=HELLO, response_format=Tree, **COMMON).choices[0].message.parsed,
        gpt.responses.parse(input="Hello", text_format=Tree, **COMMON).output_parsed,
        claude.messages.parse(messages=HELLO, output_format=Tree, max_tokens=999, **COMMON).parsed_output,
    ]
    assert isinstance(trees[0], Tree)
    assert trees == [trees[0]] * 3
    closing = {token(server, "}"): 100}
    anything = gpt.chat.completions.create(
        messages=HELLO, response_format={"type": "json_object"}, logit_bias=closing, **COMMON
    )
    assert json.loads(anything.choices[0].message.content) == {}
    unenforceable = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"$dynamicRef": "#a"}}}
    with pytest.raises(openai.BadRequestError, match="dynamicRef"):
        gpt.chat.completions.create(messages=HELLO, response_format=unenforceable, stream=True, **COMMON)


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"regex": "[0-9]{3}-é"}, "[0-9]{3}-é"),
        ({"choices": ["oui", "non/peut-être"]}, "oui|non/peut-être"),
        ({"grammar": 'root ::= "(" [ab] ")"'}, r"\([ab]\)"),
        ({"schema": {"type": "integer", "minimum": 10, "maximum": 19}}, " ?1[0-9]"),
    ],
)
def test_every_dialect_takes_every_kind_of_grammar(server, fields, pattern):
    gpt, common = server.openai(), {"model": "any", "extra_body": fields}
    for text in (
        gpt.chat.completions.create(messages=HELLO, **common).choices[0].message.content,
        gpt.completions.create(prompt="Hello", max_tokens=99, **common).choices[0].text,
        gpt.responses.create(input="Hello", **common).output_text,
        server.anthropic().messages.create(messages=HELLO, max_tokens=99, **common).content[0].text,
    ):
        assert re.fullmatch(pattern, text)


def test_the_cache_of_grammars_never_gives_the_wrong_one(server):
    for number in [*range(40), *reversed(range(40))]:
        assert server.post(COMPLETIONS, {"prompt": "a", "regex": str(number)}).json["choices"][0]["text"] == str(number)


@pytest.mark.real
def test_a_tool_round_trip_in_three_dialects_on_a_real_model(build, smol_135m):
    city = {"type": "string", "enum": ["Paris", "Rome", "Oslo"]}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"], "additionalProperties": False}
    tool = {"name": "get_weather", "description": "The weather in a city.", "parameters": parameters, "strict": True}
    question, weather = [{"role": "user", "content": "What is the weather in Rome?"}], "It is 23 degrees in Rome."
    with Server(build, smol_135m, "--weights", "q8", "--threads", 2) as server:
        gpt, claude = server.openai(), server.anthropic()

        common = {"tools": for_chat(tool), "max_tokens": 60, "parallel_tool_calls": False, **COMMON}
        said = gpt.chat.completions.create(messages=question, tool_choice="required", **common).choices[0].message
        assert json.loads(said.tool_calls[0].function.arguments) == {"city": "Rome"}
        result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": weather}
        last = gpt.chat.completions.create(messages=[*question, said, result], tool_choice="none", **common)
        text = last.choices[0].message.content
        assert "23" in text

        common = {"tools": for_responses(tool), "max_output_tokens": 60, "parallel_tool_calls": False, **COMMON}
        said = gpt.responses.create(input=question, tool_choice="required", **common)
        assert json.loads(said.output[0].arguments) == {"city": "Rome"}
        result = {"type": "function_call_output", "call_id": said.output[0].call_id, "output": weather}
        last = gpt.responses.create(input=[result], previous_response_id=said.id, tool_choice="none", **common)
        assert last.output_text == text

        common = {"tools": for_anthropic(tool), "max_tokens": 60, **COMMON}
        one_call = {"type": "any", "disable_parallel_tool_use": True}
        said = claude.messages.create(messages=question, tool_choice=one_call, **common)
        assert said.content[0].input == {"city": "Rome"}
        result = {"type": "tool_result", "tool_use_id": said.content[0].id, "content": weather}
        history = [*question, {"role": "assistant", "content": said.content}, {"role": "user", "content": [result]}]
        assert claude.messages.create(messages=history, tool_choice={"type": "none"}, **common).content[0].text == text
