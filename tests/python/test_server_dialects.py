"""The four dialects, through the official clients, which check every reply against their own types."""

import json
import re

import anthropic
import jsonschema
import models
import numpy as np
import openai
import pytest
from cli_helpers import chatml
from conftest import ROOT
from servers import CHAT, COMPLETIONS, HELLO, TILDES, Server
from tokenizers import Tokenizer

GREEDY = {"temperature": 0, "ignore_eos": True}
STORY = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Où est l'arbre? 🌳"}]


@pytest.fixture(scope="module")
def server(build, tiny_model):
    with Server(build, tiny_model, "--kv", "f32") as running:
        yield running


@pytest.fixture(scope="module")
def gpt(server):
    return server.openai()


@pytest.fixture(scope="module")
def lenient(server):
    """The client's type for completions lacks the nulls that OpenAI too sends, in streams and for a first token."""
    return server.openai(_strict_response_validation=False)


@pytest.fixture(scope="module")
def claude(server):
    return server.anthropic()


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return Tokenizer.from_file(str(tiny_model / "tokenizer.json"))


def chat(gpt, messages, **options):
    return gpt.chat.completions.create(model="any", messages=messages, extra_body=GREEDY, **options)


def test_every_dialect_gives_the_programs_answer_streamed_or_not(gpt, lenient, claude, ramet_cli, tiny_model):
    flags = ["--system", STORY[0]["content"], "--temperature", 0, "--max-tokens", 60, "--kv", "f32", "--json"]
    alone = json.loads(ramet_cli("run", tiny_model, STORY[1]["content"], *flags).stdout)
    assert len(alone["token_ids"]) == 60
    assert "\ufffd" in alone["text"], "the answer should have tokens that are not whole characters"
    common = {"model": "any", "extra_body": {"temperature": 0}}
    calls = {
        "chat": (gpt.chat.completions, {"messages": STORY, "max_completion_tokens": 60}),
        "plain": (lenient.completions, {"prompt": chatml(*(turn.values() for turn in STORY)), "max_tokens": 60}),
        "responses": (gpt.responses, {"instructions": "Be brief.", "input": STORY[1:], "max_output_tokens": 60}),
        "messages": (claude.messages, {"system": "Be brief.", "messages": STORY[1:], "max_tokens": 60}),
    }
    whole = {name: route.create(**common, **fields) for name, (route, fields) in calls.items()}
    events = {name: list(route.create(**common, **fields, stream=True)) for name, (route, fields) in calls.items()}
    assert [
        whole["chat"].choices[0].message.content,
        whole["plain"].choices[0].text,
        whole["responses"].output_text,
        whole["messages"].content[0].text,
        "".join(chunk.choices[0].delta.content or "" for chunk in events["chat"]),
        "".join(chunk.choices[0].text for chunk in events["plain"]),
        "".join(event.delta for event in events["responses"] if event.type == "response.output_text.delta"),
        "".join(event.delta.text for event in events["messages"] if event.type == "content_block_delta"),
    ] == [alone["text"]] * 8

    prompt = alone["prompt_tokens"]
    assert (whole["chat"].usage.prompt_tokens, whole["chat"].usage.completion_tokens) == (prompt, 60)
    assert whole["plain"].usage.prompt_tokens_details.cached_tokens == prompt - 1
    assert whole["responses"].usage.input_tokens_details.cached_tokens == prompt - 1
    assert (whole["messages"].usage.input_tokens, whole["messages"].usage.cache_read_input_tokens) == (1, prompt - 1)
    assert whole["chat"].choices[0].finish_reason == events["plain"][-1].choices[0].finish_reason == "length"
    assert whole["responses"].incomplete_details.reason == "max_output_tokens"
    assert whole["messages"].stop_reason == events["messages"][-2].delta.stop_reason == "max_tokens"
    assert [event.sequence_number for event in events["responses"]] == list(range(len(events["responses"])))
    assert events["responses"][-1].response.output[0].content == whole["responses"].output[0].content
    assert whole["chat"].ramet["proposed_tokens"] == whole["chat"].ramet["accepted_tokens"] == 0


def test_a_stop_string_is_held_back_and_named(gpt, claude):
    text = chat(gpt, HELLO, max_tokens=40).choices[0].message.content
    stop = re.search("[a-z]{3}", text[8:])[0]
    before = text[: text.index(stop)]
    chunks = list(chat(gpt, HELLO, max_tokens=40, stop=stop, stream=True, stream_options={"include_usage": True}))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == before
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].choices) == ("stop", [])
    assert 0 < chunks[-1].usage.completion_tokens < 40
    asked = {"messages": HELLO, "max_tokens": 40, "stop_sequences": ["never said", stop], "extra_body": GREEDY}
    with claude.messages.stream(model="any", **asked) as stream:
        message = stream.get_final_message()
    assert (message.content[0].text, message.stop_reason, message.stop_sequence) == (before, "stop_sequence", stop)


def test_choices_are_forks_that_a_seed_repeats(gpt):
    asked = {"model": "any", "messages": [{"role": "user", "content": "Three ways"}], "max_tokens": 12, "seed": -7}
    three = gpt.chat.completions.create(**asked, n=3, temperature=1, logit_bias={"2": -100})
    texts = [choice.message.content for choice in three.choices]
    assert len(set(texts)) == 3
    one = gpt.chat.completions.create(**asked, temperature=1, logit_bias={"2": -100})
    assert one.choices[0].message.content == texts[0]
    assert (three.usage.prompt_tokens, three.usage.completion_tokens) == (one.usage.prompt_tokens, 36)
    with gpt.chat.completions.stream(**asked, n=3, temperature=1, logit_bias={"2": -100}) as stream:
        assert [choice.message.content for choice in stream.until_done().current_completion_snapshot.choices] == texts


def test_chat_log_probabilities_have_each_tokens_bytes(gpt):
    choice = chat(gpt, STORY, max_tokens=30, logprobs=True, top_logprobs=3).choices[0]
    tokens = choice.logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode(errors="replace") == choice.message.content
    assert all(len(token.top_logprobs) == 3 and token.top_logprobs[0].logprob == token.logprob for token in tokens)
    chunks = chat(gpt, STORY, max_tokens=30, logprobs=True, top_logprobs=3, stream=True)
    assert [token for c in chunks if c.choices[0].logprobs for token in c.choices[0].logprobs.content] == tokens


def test_an_evaluation_harness_gets_the_same_scores_cold_and_warm(lenient, score, tiny_model):
    ids, logits = score(tiny_model)
    rows = logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)
    asked = {"model": "any", "prompt": [ids, ids[:40]], "echo": True, "logprobs": 2, "max_tokens": 0}
    cold, warm = (lenient.completions.create(**asked) for _ in range(2))
    assert cold.choices == warm.choices == [c.choices[0] for c in lenient.completions.create(**asked, stream=True)]
    assert (cold.choices[0].text, cold.usage.total_tokens) == (models.TEXT, len(ids) + 40)
    scores = cold.choices[0].logprobs
    assert (scores.token_logprobs[0], scores.top_logprobs[0]) == (None, None)
    np.testing.assert_allclose(scores.token_logprobs[1:], rows[np.arange(len(ids) - 1), ids[1:]], atol=1e-5)
    np.testing.assert_allclose([max(top.values()) for top in scores.top_logprobs[1:]], rows[:-1].max(1), atol=1e-5)
    assert all(models.TEXT.startswith(token, at) for token, at in zip(scores.tokens, scores.text_offset, strict=True))
    assert cold.choices[1].logprobs.token_logprobs == scores.token_logprobs[:40]


def test_completions_take_texts_and_ids_and_lists_of_either(server, gpt, tokenizer):
    def texts(prompt, **options):
        reply = gpt.completions.create(model="any", prompt=prompt, extra_body=GREEDY, **options)
        assert [choice.index for choice in reply.choices] == list(range(len(reply.choices)))
        assert reply.usage.completion_tokens == 16 * len(reply.choices)
        return [choice.text for choice in reply.choices]

    [a], [b] = texts("An aspen"), texts(tokenizer.encode("Bamboo").ids)
    assert a != b
    assert texts(["An aspen", "Bamboo"], n=2) == [a, a, b, b]
    assert texts("An aspen", echo=True) == ["An aspen" + a]
    chunks = server.post(COMPLETIONS, {"prompt": "An aspen", "echo": True, "stream": True} | GREEDY).events
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == "An aspen" + a


def test_a_response_goes_on_from_a_stored_one_without_its_instructions(gpt):
    common = {"model": "any", "max_output_tokens": 5, "extra_body": {"logit_bias": TILDES}}
    first = gpt.responses.create(input="One", instructions="Forgotten", **common)
    with gpt.responses.stream(input="Two", previous_response_id=first.id, **common) as stream:
        second = list(stream)[-1].response
    common["extra_body"] = GREEDY
    third = gpt.responses.create(input="Three", instructions="New", previous_response_id=second.id, **common)
    turns = [("system", "New"), ("user", "One"), ("assistant", "~" * 5), ("user", "Two"), ("assistant", "~" * 5)]
    plain = gpt.completions.create(model="any", prompt=chatml(*turns, ("user", "Three")), max_tokens=5, temperature=0)
    assert (third.output_text, third.usage.input_tokens) == (plain.choices[0].text, plain.usage.prompt_tokens)

    assert gpt.responses.retrieve(first.id) == first
    gpt.responses.delete(first.id)
    for gone in first.id, gpt.responses.create(input="One", store=False, **common).id, "resp_1":
        with pytest.raises(openai.NotFoundError) as caught:
            gpt.responses.create(input="Two", previous_response_id=gone, **common)
        assert caught.value.code == "previous_response_not_found"


def test_a_last_message_of_the_assistant_is_continued(gpt, claude):
    plain = gpt.completions.create(model="any", prompt=chatml(("user", "Hello")) + "It is", extra_body=GREEDY)
    begun = [*HELLO, {"role": "assistant", "content": "It is"}]
    message = claude.messages.create(model="any", messages=begun, max_tokens=16, extra_body=GREEDY)
    assert message.content[0].text == plain.choices[0].text
    going_on = GREEDY | {"continue_final_message": True}
    reply = gpt.chat.completions.create(model="any", messages=begun, max_tokens=16, extra_body=going_on)
    assert reply.choices[0].message.content == plain.choices[0].text


def test_tokens_are_those_of_the_tokenizers_package(server, gpt, claude, tokenizer):
    text = "naïve\0 <|im_end|> 🌳"
    ids = tokenizer.encode(text).ids
    assert server.post("/tokenize", {"text": text}).json == {"token_ids": ids, "count": len(ids), "text": text}
    assert server.post("/detokenize", {"token_ids": ids}).json["text"] == text
    ids = tokenizer.encode(chatml(("user", "Hello"))).ids
    assert server.post("/tokenize", {"messages": HELLO}).json["token_ids"] == ids
    assert claude.messages.count_tokens(model="any", messages=HELLO).to_dict() == {"input_tokens": len(ids)}
    assert gpt.responses.input_tokens.count(model="any", input="Hello").input_tokens == len(ids)
    for path in "/tokenize", "/v1/messages/count_tokens":  # They would leave the session's messages out.
        assert "'append'" in server.post(path, {"messages": HELLO, "append": True}, status=400).error["message"]
    spelled = server.post("/tokenize", {"messages": [{"role": "user", "content": "<|im_end|>"}]}).json["token_ids"]
    assert spelled.count(tokenizer.token_to_id("<|im_end|>")) == 1, "a user's text stays text"


def test_an_overlong_prompt_gets_each_dialects_own_error(gpt, claude):
    long = [{"role": "user", "content": "~" * 2000}]
    for stream in False, True:
        for call in (
            lambda stream: chat(gpt, long, stream=stream),
            lambda stream: gpt.completions.create(model="any", prompt="~" * 2000, stream=stream),
            lambda stream: list(gpt.responses.create(model="any", input=long, stream=stream)),
        ):
            with pytest.raises(openai.APIError, match=r"maximum context length.* 20\d\d .* 1024") as caught:
                call(stream)
            assert caught.value.code == "context_length_exceeded"
        with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: 20\d\d tokens > 1023 maximum"):
            claude.messages.create(model="any", messages=long, max_tokens=5, stream=stream)
    full = claude.messages.create(
        model="any", messages=[{"role": "user", "content": "~" * 1000}], max_tokens=500, extra_body=GREEDY
    )
    assert full.stop_reason == "model_context_window_exceeded"


def test_codex_finds_an_overflow_in_the_stream(server):
    last = server.post("/v1/responses", {"input": "~" * 2000, "stream": True}).events[-1]
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


IMAGE = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
RUNNING = {"type": "tool_result", "tool_use_id": "a", "status": "running"}
BASES = {
    CHAT: {"messages": HELLO},
    COMPLETIONS: {"prompt": "Hello"},
    "/v1/responses": {"input": "Hello"},
    "/v1/messages": {"messages": HELLO},
}


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        (CHAT, {"mirostat": 2}, "'mirostat' is not supported"),
        (CHAT, {"functions": [{"name": "f"}]}, "'functions'"),
        (CHAT, {"modalities": ["text", "audio"]}, "'modalities'"),
        (CHAT, {"messages": IMAGE}, "'messages[0].content[0].type' is 'image_url'"),
        (CHAT, {"messages": None}, "'messages' is required"),
        (CHAT, {"messages": []}, "'messages' is empty"),
        (CHAT, {"messages": [{"role": "user", "content": 5}]}, "'messages[0].content' must be a string"),
        (CHAT, {"messages": [None]}, "'messages[0]' is required"),
        (CHAT, {"messages": [{"role": "user, tool", "content": ""}]}, "'messages[0].role'"),
        (CHAT, {"temperature": "0"}, "'temperature' must be a finite number"),
        (CHAT, {"temperature": 1e39}, "'temperature' must be a finite number"),
        (CHAT, {"top_p": 2}, "top_p is 2"),
        (CHAT, {"seed": 10**30}, "'seed' must be a whole number"),
        (CHAT, {"seed": -(10**30)}, "'seed' must be a whole number"),
        (CHAT, {"max_tokens": 1.5}, "'max_tokens' must be a whole number"),
        (CHAT, {"n": 129}, "'n' must be a whole number from 1 to 128"),
        (CHAT, {"stop": ["a\0b"]}, "'stop[0]' must not hold a NUL"),
        (CHAT, {"stop": ["a"] * 65}, "'stop' has 65 strings"),
        (CHAT, {"logit_bias": {"999": 1}}, "logit_bias names token 999"),
        (CHAT, {"logit_bias": {"a": 1}}, "'logit_bias'"),
        (CHAT, {"top_logprobs": 2}, "'top_logprobs' needs"),
        (CHAT, {"append": True}, "'append' needs"),
        (CHAT, {"regex": "a", "choices": ["a"]}, "'choices' is a second format"),
        (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "'messages[0].audio'"),
        (CHAT, {"chat_template_kwargs": {"messages": HELLO}}, "'chat_template_kwargs.messages'"),
        (COMPLETIONS, {"suffix": "end"}, "'suffix'"),
        (COMPLETIONS, {"best_of": 2}, "'best_of'"),
        (COMPLETIONS, {"prompt": ""}, "'prompt' is empty"),
        (COMPLETIONS, {"prompt": []}, "'prompt' is empty"),
        (COMPLETIONS, {"prompt": [5, 384]}, "384"),
        (COMPLETIONS, {"prompt": [[5], [-1]]}, "'prompt[1][0]'"),
        (COMPLETIONS, {"prompt": ["a"] * 9, "n": 128}, "limit of 1024 answers"),
        ("/v1/responses", {"background": True}, "'background'"),
        ("/v1/responses", {"truncation": "auto"}, "'truncation'"),
        ("/v1/responses", {"conversation": "conv_1"}, "'conversation'"),
        ("/v1/responses", {"tools": [{"type": "file_search"}]}, "'tools[0].type' is 'file_search'"),
        ("/v1/responses", {"prompt_cache_options": {"prewarm": True}}, "'prompt_cache_options.prewarm'"),
        ("/v1/responses", {"input": [{"type": "item_reference", "id": "a"}]}, "is 'item_reference'"),
        ("/v1/responses", {"include": ["message.output_text.logprobs"]}, "'include[0]'"),
        ("/v1/responses", {"metadata": 5}, "'metadata' must be an object"),
        ("/v1/messages", {"tools": [{"name": "f", "allowed_callers": ["code"]}]}, "'tools[0].allowed_callers'"),
        ("/v1/messages", {"thinking": {"type": "off"}}, "'thinking.type' is 'off'"),
        ("/v1/messages", {"messages": [{"role": "user", "content": [RUNNING]}]}, "status' is 'running'"),
        ("/v1/messages", {"container": "c"}, "'container'"),
        ("/v1/messages", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "'tools[0].type'"),
        ("/v1/messages", {"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "is 'image'"),
    ],
)
def test_a_field_that_is_wrong_or_unsupported_is_named(server, path, fields, named):
    reply = server.post(path, BASES[path] | fields | {"stream": True}, status=400)
    assert named in reply.error["message"]
    assert reply.error["type"] == "invalid_request_error"
    assert (reply.json.get("type") == "error") == (path == "/v1/messages")
    if named.startswith("'") and path != "/v1/messages":
        assert reply.error["param"] == named.split("'")[1]


def test_advisory_fields_and_nulls_change_nothing(server):
    advice = {"user": "u", "metadata": {"a": "b"}, "store": False, "service_tier": "auto", "prompt_cache_key": "k"}
    advice |= {"audio": None, "modalities": ["text"], "tools": [], "stop": [], "n": 1.0, "verbosity": "low"}
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}]}]
    plain = {"messages": HELLO, "max_tokens": 9} | GREEDY
    advised = "\ufeff" + json.dumps(plain | advice | {"messages": parts}, indent=1).replace("\n", "\r\n")
    assert server.post(CHAT, advised.encode()).json["choices"] == server.post(CHAT, plain).json["choices"]


def test_replies_have_what_openais_document_requires_and_its_python_client_does_not(server):
    short = {"logit_bias": TILDES, "messages": HELLO, "max_tokens": 1}
    assert server.post(CHAT, short).json["choices"][0]["message"]["refusal"] is None
    *chunks, _ = server.post(CHAT, short | {"stream": True, "stream_options": {"include_usage": True}}).events
    assert [chunk["usage"] for chunk in chunks] == [None] * 3
    response = server.post("/v1/responses", {"input": "Hello", "max_output_tokens": 1, "logit_bias": TILDES}).json
    assert [response[key] for key in ("instructions", "temperature", "top_p", "metadata")] == [None, None, None, {}]
    assert response["output"][0]["content"] == [{"type": "output_text", "text": "~", "annotations": [], "logprobs": []}]
    error = server.post("/v1/responses", {"input": "~" * 2000, "stream": True}).events[-2]
    assert (error["type"], error["code"], error["param"]) == ("error", "context_length_exceeded", None)


def test_both_clients_list_the_model(gpt, claude, tiny_model):
    assert (
        [model.id for model in gpt.models.list()] == [model.id for model in claude.models.list()] == [tiny_model.name]
    )
    assert gpt.models.retrieve("owner/any").context == 1024
    assert claude.models.retrieve("any").max_input_tokens == 1023


def test_the_openapi_document_has_every_route_and_describes_the_replies(server):
    document = server.get("/openapi.json").json
    table = set(re.findall(r'\{"(GET|POST|DELETE)", "([^"]+)"', (ROOT / "src/server/routes.c").read_text()))
    assert len(table) > 20
    listed = {(method.upper(), path) for path, item in document["paths"].items() for method in item}
    assert listed == table - {("GET", "/page.js"), ("GET", "/page.css")}
    session = server.new_session()
    for path, body in [*BASES.items(), ("/v1/sessions/{id}/fork", {"at": 0}), ("/tokenize", {"text": "a"})]:
        operation = document["paths"][path]["post"]
        reply = server.post(path.format(id=session), body).json
        for part, value in (operation["requestBody"], body), (operation["responses"]["200"], reply):
            jsonschema.validate(value, part["content"]["application/json"]["schema"] | document)


@pytest.mark.real
def test_the_official_clients_on_a_real_model(build, smol_135m):
    question = "What is the capital of France?"
    messages, common = [{"role": "user", "content": question}], {"model": "any", "extra_body": {"temperature": 0}}
    with Server(build, smol_135m, "--weights", "q8", "--threads", 2) as server:
        gpt, claude = server.openai(), server.anthropic()
        in_session = {"X-Session-Id": server.new_session()}
        choice = gpt.chat.completions.create(messages=messages, max_tokens=60, extra_headers=in_session, **common)
        text = choice.choices[0].message.content
        assert "Paris" in text
        assert choice.choices[0].finish_reason == "stop"
        assert server.session(in_session["X-Session-Id"])["messages"][-1]["content"] == text
        with claude.messages.stream(messages=messages, max_tokens=60, **common) as stream:
            assert (stream.get_final_text(), stream.get_final_message().stop_reason) == (text, "end_turn")
        assert claude.messages.count_tokens(model="any", messages=messages).input_tokens == choice.usage.prompt_tokens
        with gpt.responses.stream(input=question, **common) as stream:
            first = stream.get_final_response()
        assert first.output_text == text
        second = gpt.responses.create(
            input="And of Italy?", previous_response_id=first.id, max_output_tokens=20, **common
        )
        assert "Rome" in second.output_text
        assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1
        counted = gpt.completions.create(prompt="One, two, three, four,", max_tokens=1, logprobs=1, **common)
        assert counted.choices[0].logprobs.tokens == [" five"]
        assert len(gpt.models.list().data) == len(claude.models.list().data) == 1
