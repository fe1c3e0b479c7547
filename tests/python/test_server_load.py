"""The server under load: every answer is the one that it would be alone, and nothing is left behind."""

from concurrent.futures import ThreadPoolExecutor

import models
import pytest
from cli_helpers import wait_until
from servers import CHAT, COMPLETIONS, ENDLESS, HELLO, Server
from soak import soak


def mixed_request(index):
    """Path, body, and whether it is a session's turn. Prompts share their starts, and answers outgrow them."""
    text = models.TEXT[: 20 + 25 * index]
    messages, most = [{"role": "user", "content": text}], 250 - 5 * index
    path, body = [
        (CHAT, {"messages": messages, "max_tokens": most}),
        (COMPLETIONS, {"prompt": text, "max_tokens": most, "n": 2 if index == 1 else 1}),
        ("/v1/responses", {"input": text, "max_output_tokens": most}),
        ("/v1/messages", {"messages": messages, "max_tokens": most}),
    ][index % 4]
    sampling = {"temperature": 0} if index % 3 == 0 else {"temperature": 0.9, "top_p": 0.9, "seed": index}
    return path, body | sampling | {"ignore_eos": True, "priority": index % 5, "stream": index >= 8}, index % 7 == 0


def texts_in(value):
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    if not isinstance(value, dict):
        return []
    found = [value[key] for key in ("text", "content", "delta") if isinstance(value.get(key), str)]
    return found + texts_in(list(value.values()))


def answer(server, index):
    path, body, in_session = mixed_request(index)
    reply = server.post(path, body, session=server.new_session() if in_session else None)
    return "".join(texts_in(reply.events if body["stream"] else reply.json))


@pytest.mark.parametrize("backend", ["native", "ort"])
def test_sixteen_requests_that_preempt_each_other_say_what_they_say_alone(build, tiny_model, tiny_onnx, backend):
    arguments = [tiny_model if backend == "native" else tiny_onnx, "--backend", backend, "--kv", "f32"]
    with Server(build, *arguments) as server:
        alone = [answer(server, index) for index in range(16)]
    assert len(set(alone)) == 16
    assert min(map(len, alone)) > 150
    with Server(build, *arguments, "--kv-memory", "512K") as server, ThreadPoolExecutor(16) as pool:
        together = list(pool.map(lambda index: answer(server, index), range(16)))
        assert server.metric("ramet_preemptions_total") > 0
    assert together == alone


def test_lookup_in_a_batch_changes_no_text_and_reports_what_it_accepted(build, tiny_model):
    def ask(server, index):
        few_letters = dict.fromkeys(range(70, 73), 100)  # So that the answers repeat themselves, but not for long.
        body = {"prompt": models.TEXT[: 9 + index], "max_tokens": 80, "logit_bias": few_letters, "n": 2}
        return server.post(COMPLETIONS, body | {"temperature": index % 2, "seed": index}).json

    with Server(build, tiny_model) as server:
        plain = [ask(server, index)["choices"] for index in range(6)]
    with Server(build, tiny_model, "--draft", "lookup", "--draft-tokens", 3) as server, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda index: ask(server, index), range(6)))
        assert [reply["choices"] for reply in replies] == plain
        accepted, proposed = (sum(r["ramet"][f"{kind}_tokens"] for r in replies) for kind in ("accepted", "proposed"))
        assert 0 < server.metric("ramet_accepted_tokens_total") == accepted < proposed
        assert server.metric("ramet_proposed_tokens_total") == proposed


def test_a_waiting_request_shows_in_the_metrics_and_frees_its_place_when_it_leaves(build, long_model):
    with Server(build, long_model, "--kv-memory", "64M") as server:  # For one of these prompts, and not for two.
        running = server.begin("POST", COMPLETIONS, ENDLESS | {"prompt": "~" * 100_000})
        server.await_running(1)
        waiting = server.begin("POST", COMPLETIONS, ENDLESS | {"prompt": "!" * 100_000})
        wait_until(lambda: server.metric("vllm:num_requests_waiting") == 1)
        assert 0 < server.metric("vllm:kv_cache_usage_perc") <= 1
        waiting.close()
        wait_until(lambda: server.metric("vllm:num_requests_waiting") == 0)
        too_long = server.post(COMPLETIONS, {"prompt": "~" * 250_000, "stream": True}, status=400)
        assert too_long.error["code"] == "context_length_exceeded"
        running.close()


def test_a_stream_that_is_read_late_holds_up_no_other_and_loses_nothing(build, long_model):
    asked = {"messages": HELLO, "max_tokens": 600, "n": 8, "seed": 1, "ignore_eos": True}
    asked |= {"logprobs": True, "top_logprobs": 20}  # Some 6 MB, which is more than the sockets hold.
    with Server(build, long_model) as server:
        unread = server.begin("POST", CHAT, asked | {"stream": True})
        whole = server.post(CHAT, asked | {"top_logprobs": 0}).json["choices"]
        pieces = [choice for event in server.finish(unread).events for choice in event["choices"]]
    for choice in whole:
        own = [piece["delta"].get("content", "") for piece in pieces if piece["index"] == choice["index"]]
        assert "".join(own) == choice["message"]["content"]


def test_a_short_soak_leaves_nothing_behind(build):
    _, statuses = soak(build, 600)
    assert statuses[200] > statuses[400] > statuses[499] > 0
