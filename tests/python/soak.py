"""A seeded mix of good, abandoned, slowly read and malformed requests, after which a server must be as it was.

python tests/python/soak.py --build build/asan --requests 10000
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import psutil
from cli_helpers import wait_until
from servers import CHAT, COMPLETIONS, Server

CLIENTS = 8
WORDS = models.TEXT.split()
JUNK = [None, True, -1, 1e300, 2**64, "", "\0", "é" * 99, [], [[]], [None], {}, {"type": 3}, [{"type": "text"}]]
TOOL = {"name": "look", "parameters": {"type": "object", "properties": {"far": {"type": "boolean"}}}}
EXTRAS = [{}, {}, {}, {"priority": 3}, {"regex": "[a-c]{2,9}"}, {"schema": TOOL["parameters"]}, {"choices": ["a", "b"]}]


def some_request(rng):
    text = " ".join(rng.choices(WORDS, k=rng.randint(1, 25)))
    messages, most = [{"role": "user", "content": [{"type": "text", "text": text}]}], rng.randint(0, 24)
    tool = {"name": "look", "input_schema": TOOL["parameters"]}
    path, body = rng.choice(
        [
            (CHAT, {"messages": messages, "max_tokens": most, "n": rng.randint(1, 2), "logprobs": True}),
            (CHAT, {"messages": messages, "max_tokens": most, "tools": [{"type": "function", "function": TOOL}]}),
            (COMPLETIONS, {"prompt": [text, "and"], "max_tokens": most, "echo": True, "logprobs": 1, "stop": ["e "]}),
            ("/v1/responses", {"input": messages, "max_output_tokens": most, "tools": [{"type": "function"} | TOOL]}),
            ("/v1/messages", {"messages": messages, "max_tokens": most}),
            (
                "/v1/messages",
                {"messages": messages, "max_tokens": most, "tools": [tool], "tool_choice": {"type": "any"}},
            ),
        ]
    )
    return path, body | {"stream": rng.random() < 0.5, "seed": rng.randrange(99)} | rng.choice(EXTRAS)


def spoil(value, rng):
    """The same JSON, with one value somewhere in it replaced."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(JUNK)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = spoil(value[key], rng)
    return copy


def ask(server, rng):
    reply = server.post(*some_request(rng))
    assert not any(event.get("error") for event in reply.events), reply.body


def leave(server, rng):
    body = {"prompt": "Once", "max_tokens": 900, "ignore_eos": True, "stream": rng.random() < 0.5}
    connection = server.begin("POST", COMPLETIONS, body)
    time.sleep(rng.random() / 200)
    connection.close()


def read_slowly(server, rng):
    path, body = some_request(rng)
    connection = server.begin("POST", path, body | {"stream": True})
    response = connection.getresponse()
    assert response.status == 200
    for _ in range(rng.randint(1, 8)):
        response.read(100)
        time.sleep(0.002)
    connection.close()


def send_wrong_types(server, rng):
    path, body = some_request(rng)
    assert server.post(path, json.dumps(spoil(body, rng)), status=None).status in (200, 400)


def send_wrong_bytes(server, rng):
    path, body = some_request(rng)
    text = json.dumps(body).encode()
    at = rng.randrange(len(text))
    if rng.random() < 0.3:
        server.begin("POST", path, text[:at], headers={"Content-Length": str(len(text))}).close()
    else:
        assert server.post(path, text[:at] + rng.randbytes(2) + text[at + 2 :], status=None).status in (200, 400)


def use_session(server, rng):
    """Six requests."""
    session = server.new_session()
    turn = {"messages": [{"role": "user", "content": rng.choice(WORDS)}], "append": True}
    server.begin("POST", CHAT, turn | {"max_tokens": 900, "ignore_eos": True, "priority": -1}, session=session).close()
    while (status := server.post(CHAT, turn | {"max_tokens": 5}, session=session, status=None).status) == 409:
        pass  # The request that was abandoned may arrive second.
    assert status in (200, 400)
    fork = server.post(f"/v1/sessions/{session}/fork").json["id"]
    for name in session, fork:
        while server.send("DELETE", f"/v1/sessions/{name}", status=None).status == 409:
            pass


KINDS = {ask: 40, leave: 12, read_slowly: 10, send_wrong_types: 22, send_wrong_bytes: 14, use_session: 2}
KEPT_RESPONSES = 8


def run_round(server, seeds):
    def one(seed):
        rng = random.Random(seed)
        rng.choices(list(KINDS), KINDS.values())[0](server, rng)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(one, seeds))
    wait_until(lambda: server.metric("ramet_sessions") <= KEPT_RESPONSES and not server.metric("ramet_kv_held_bytes"))


def soak(build, requests):
    """Gives the resident megabytes after each fifth of the requests, and how many got each status."""
    flags = ["--kv-memory", "512K", "--max-sessions", KEPT_RESPONSES]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(build, models.tiny_llama(), *flags, "--session-dir", folder) as server,
    ):
        process, memory = psutil.Process(server.process.pid), []
        sanitized = any("asan" in mapping.path for mapping in process.memory_maps())
        descriptors, threads = process.num_fds(), process.num_threads()
        for fifth in range(5):
            run_round(server, range(fifth, requests, 5))
            wait_until(lambda: (process.num_fds(), process.num_threads()) == (descriptors, threads))
            memory.append(round(process.memory_info().rss / 1e6, 1))
        statuses = Counter(line["status"] for line in server.log if line["route"] != "/metrics")
    assert max(statuses) < 500, statuses
    assert statuses.total() >= requests
    # AddressSanitizer grows by itself, and reports any leak when the server ends.
    assert sanitized or memory[-1] < 1.25 * memory[1], memory
    return memory, statuses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--requests", type=int, default=10_000)
    print(*soak(**vars(parser.parse_args())))
