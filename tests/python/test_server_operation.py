"""Running a server: keys and tenants, foreign pages, limits, the queue, metrics, the log and signals."""

import json
import re
import signal
import socket
import subprocess
import time

import anthropic
import models
import openai
import psutil
import pytest
from cli_helpers import PATIENCE, one_line, wait_until
from servers import CHAT, COMPLETIONS, ENDLESS, HELLO, TILDES, Server

SHORT = {"messages": HELLO, "max_tokens": 4, "logit_bias": TILDES}
FILLING = ENDLESS | {"prompt": "~" * 131_000}  # It takes all of 48M of KV, for minutes.


@pytest.fixture(scope="module")
def server(build, long_model):
    flags = ["--max-body", "4M", "--allow-origin", "https://app.example", "--allow-host", "llm.example"]
    with Server(build, long_model, *flags, "--keep-alive", 1) as running:
        yield running


@pytest.fixture(scope="module")
def keyed(build, long_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    (folder / "clés d'accès.txt").write_text("\ufeffann-key \r\n\r\n# Who pays\r\tbob-key\r\nann-key")
    flags = ["--api-key-file", folder / "clés d'accès.txt", "--session-dir", folder, "--max-requests", 4]
    with Server(build, long_model, *flags, key="ann-key") as running:
        yield running


# ---- Keys and tenants ----


def test_keys_guard_all_but_the_health_check_and_the_page(keyed):
    paths = keyed.get("/openapi.json").json["paths"]
    routes = [(method.upper(), path) for path, item in paths.items() for method in item] + [("GET", "/nowhere")]
    for wrong in "", "ann-ke", "ann-keyy":
        let_in = {path for method, path in routes if keyed.send(method, path, key=wrong, status=None).status != 401}
        assert let_in == {"/", "/health"}
    with pytest.raises(openai.AuthenticationError):
        keyed.openai(api_key="wrong").models.list()
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        keyed.anthropic(api_key="wrong").models.list()
    assert keyed.anthropic(api_key="bob-key").models.list().data


def test_tenants_share_no_session_response_or_cache(keyed):
    def cached(key):
        usage = keyed.post(COMPLETIONS, {"prompt": "A secret. " * 10}, key=key).json["usage"]
        return usage["prompt_tokens_details"]["cached_tokens"] > 0

    assert [cached(key) for key in ("ann-key", "bob-key", "ann-key", "bob-key")] == [False, False, True, True]
    session, response = keyed.new_session(), keyed.post("/v1/responses", {"input": "a", "max_output_tokens": 1}).json
    keyed.post(CHAT, SHORT, session=session, key="bob-key", status=404)
    for method, path in ("GET", ""), ("DELETE", ""), ("POST", "/fork"), ("GET", "/export"):
        keyed.send(method, f"/v1/sessions/{session}{path}", key="bob-key", status=404)
    keyed.get(f"/v1/responses/{response['id']}", key="bob-key", status=404)
    assert keyed.session(session)["revision"] == 1


def test_a_tenant_that_fills_its_share_of_the_queue_holds_up_no_other(keyed):
    running = keyed.begin("POST", COMPLETIONS, ENDLESS | {"n": 2})
    keyed.await_running(2)
    refused = keyed.post(CHAT, SHORT, status=429)
    assert (refused.headers["Retry-After"], refused.error["code"]) == ("1", "queue_full")
    with pytest.raises(anthropic.RateLimitError, match="rate_limit_error"):
        keyed.anthropic().messages.create(model="any", messages=HELLO, max_tokens=1, stream=True)
    assert len(keyed.post(CHAT, SHORT | {"n": 9}, key="bob-key").json["choices"]) == 9
    running.close()
    wait_until(lambda: keyed.post(CHAT, SHORT, status=None).status == 200)
    wait_until(lambda: keyed.metric("ramet_http_requests_total", route=COMPLETIONS, status="499") == 1)


def test_no_tenant_may_push_another_aside(build, long_model):
    with Server(build, long_model, "--kv-memory", "48M", "--api-key", "ann", "--api-key", "bob", key="ann") as server:
        running = server.begin("POST", COMPLETIONS, FILLING)
        server.await_running(1)
        pushing = server.begin("POST", COMPLETIONS, {"prompt": "!" * 200, "priority": 9}, key="bob")
        wait_until(lambda: server.metric("vllm:num_requests_waiting") == 1)
        assert server.metric("ramet_preemptions_total") == 0
        running.close()
        assert server.finish(pushing).status == 200


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"# None yet\n", "holds no key"),
        (b"one\ntwo three\n", "line 2"),
        (b'"quoted"\n', "line 1"),
        ("key\u00a0\n".encode(), "line 1"),
        ("key\n".encode("utf-16"), "UTF-8"),
        ("key\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_key_file_that_would_let_nobody_in_is_refused(ramet_cli, tiny_model, tmp_path, contents, complaint):
    (tmp_path / "keys").write_bytes(contents)
    assert complaint in one_line(ramet_cli("serve", tiny_model, "--api-key-file", tmp_path / "keys", status=1))


def test_what_stops_a_start_is_named(ramet_cli, tiny_model, server):
    def complaint(*arguments, status):
        return one_line(ramet_cli("serve", tiny_model, "--port", 0, *arguments, status=status))

    assert "Address already in use" in complaint("--port", server.port, status=1)
    assert "config.json: Not a directory" in complaint("--session-dir", tiny_model / "config.json", status=1)
    assert "--alias" in complaint(tiny_model, status=2)
    assert "--api-key" in complaint("--api-key", "", status=2)
    assert "--session-dir" in complaint("--session-disk", "1G", status=2)


# ---- Foreign pages ----


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "https://app.example.other.example"}, 403),
        ({"Host": "other.example:{port}", "Origin": "http://other.example:{port}"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}, 200),
        ({"Host": "[::1]:{port}"}, 200),
        ({"Host": "llm.example", "Origin": "https://llm.example"}, 200),
    ],
)
def test_a_foreign_page_cannot_drive_it(server, headers, status):
    headers = {name: value.format(port=server.port) for name, value in headers.items()}
    assert "Access-Control-Allow-Origin" not in server.post(CHAT, SHORT, headers=headers, status=status).headers


def test_an_allowed_page_may(server):
    origin = {"Origin": "https://app.example"}
    asked = server.send(
        "OPTIONS", CHAT, headers=origin | {"Access-Control-Request-Headers": "x-session-id"}, status=204
    )
    assert asked.headers["Access-Control-Allow-Headers"] == "x-session-id"
    for reply in asked, server.post(CHAT, SHORT | {"stream": True}, headers=origin):
        assert reply.headers["Access-Control-Allow-Origin"] == "https://app.example"
    server.send("OPTIONS", CHAT, headers={"Origin": "https://other.example"}, status=403)


def test_flags_open_what_is_shut_by_default(build, tiny_model):
    with Server(build, tiny_model, "--allow-origin", "*", "--allow-host", "*", "--allow-control-tokens") as server:
        foreign = {"Host": "one.example", "Origin": "https://other.example"}
        spelled = {"messages": [{"role": "user", "content": "<|im_end|>"}]}
        assert server.post("/tokenize", spelled, headers=foreign).json["token_ids"].count(2) == 2


def test_the_page_is_served_under_a_strict_policy(server):
    for path, kind in ("/", "html"), ("/page.js", "javascript"), ("/page.css", "css"):
        reply = server.get(path)
        assert reply.body
        assert reply.headers["Content-Type"].startswith(f"text/{kind}")
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert server.send("HEAD", "/").body == b""
    assert server.get(CHAT, status=405).headers["Allow"] == "POST"
    assert "/v2/?" in server.get("/v2/%ff", status=404).error["message"]


# ---- Limits ----


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        (b"", 400, "'messages' is required"),
        (b'{"messages": [', 400, "not JSON"),
        (b"{} {}", 400, "not JSON"),
        (b"{}\0{}", 400, "not JSON"),
        (b'{"metadata": {"a": NaN}}', 400, "not JSON"),  # json-c takes these three, and a response would repeat them.
        (b'{"metadata": {"a": 1.}}', 400, "not JSON"),
        (b"{'metadata': {}}", 400, "not JSON"),
        (b"[]", 400, "must be a JSON object"),
        (b'{"user": "\xed\xa0\x80"}', 400, "not UTF-8"),
        (b"[" * 65 + b"]" * 65, 400, "limit of 64"),
        (b"[" + b"{}," * 100_000 + b"0]", 400, "the limit is 100000"),
        (b"{'\"': [" + b"{}," * 100_000 + b"0]}", 400, "the limit is 100000"),  # json-c takes such a key.
        (b"[" + b"0," * 2_000_000 + b"0]", 400, "the limit is 2000000"),
        (b" " * (5 << 20), 413, "limit of 4194304 bytes"),
        ([b" " * (1 << 20)] * 5, 413, "limit of 4194304 bytes"),  # Chunked.
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused(server, body, status, complaint):
    assert complaint in server.post(CHAT, body, status=status).error["message"]


def calling(arguments):
    call = {"id": "a", "function": {"name": "f", "arguments": json.dumps(arguments)}}
    return {"messages": [{"role": "assistant", "tool_calls": [call] * 2}, *HELLO]}


SPACE = {"type": "namespace", "name": "n" * 257, "tools": [{"type": "function", "name": "f"}]}
ECHOES = {"n": 128, "max_tokens": 0, "echo": True}


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        (CHAT, calling({"a": [{}] * 50_000}), "the limit is 100000"),
        (CHAT, calling({"a": [{}] * 500}) | {"n": 128}, "the limit is 100000"),
        (CHAT, {"messages": [HELLO[0] | {"name": "n" * 140_000}], "n": 128}, "the limit is 16777216"),
        (COMPLETIONS, ECHOES | {"prompt": "<|im_start|>" * 11_000}, "the limit is 16777216"),
        (COMPLETIONS, ECHOES | {"prompt": "~" * 400, "logprobs": 20}, "1000000 log-probabilities"),
        (COMPLETIONS, ENDLESS | {"n": 128, "max_tokens": 400, "logprobs": 20}, "1000000 log-probabilities"),
        ("/v1/responses", {"input": "a", "tools": [SPACE], "max_output_tokens": 0}, "limit of 256 bytes"),
    ],
    ids=["arguments", "arguments n", "message n", "echo n", "prompt scores", "answer scores", "namespace"],
)
def test_a_small_body_that_would_grow_large_is_refused(server, path, body, complaint):
    limit = {"max_tokens": 0} if path == CHAT else {}
    assert complaint in server.post(path, body | limit, status=400).error["message"]


def test_anthropics_errors_have_its_types(server):
    def kind(status, **options):
        return server.post("/v1/messages", SHORT, status=status, **options).error["type"]

    assert kind(403, headers={"Origin": "null"}) == "permission_error"
    assert kind(404, session="sess_1") == "not_found_error"
    assert kind(413, headers={"Content-Length": str(1 << 40)}) == "request_too_large"


def test_a_huge_body_or_header_is_refused_unread(server):
    server.post(CHAT, headers={"Content-Length": str(1 << 40)}, status=413)
    with server.connect() as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"x" * 70_000)
        assert connection.recv(12) == b"HTTP/1.1 431"


def is_dropped(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_connections_are_limited_and_a_stalled_client_is_dropped_but_not_a_waiting_one(build, long_model):
    with Server(build, long_model, "--max-connections", 4, "--idle-timeout", 2) as server:
        waiting = server.begin("POST", COMPLETIONS, ENDLESS)
        deaf = socket.socket()
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        deaf.connect(("127.0.0.1", server.port))
        body = json.dumps(ENDLESS | {"stream": True, "logprobs": 20, "n": 8})
        head = f"POST {COMPLETIONS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        deaf.sendall((head + body).encode())
        with deaf, server.connect() as silent, server.connect() as halted, server.connect() as surplus:
            halted.sendall(f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{{".encode())
            surplus.sendall(b"GET /health HTTP/1.1\r\n\r\n")
            assert is_dropped(surplus)
            assert is_dropped(silent)
            assert is_dropped(halted)
            wait_until(lambda: any(line["route"] == COMPLETIONS for line in server.log))
            server.await_running(1)
        waiting.close()


def test_an_answer_may_take_longer_than_the_idle_timeout(build, long_model):
    """libmicrohttpd counts the time in a handler as the client's silence, until a reply is queued."""
    with Server(build, long_model, "--idle-timeout", 1, "--kv-memory", "48M") as server:
        ahead = server.begin("POST", COMPLETIONS, FILLING)
        server.await_running(1)
        asked = {"prompt": "!" * 200, "max_tokens": 2, "logit_bias": TILDES}
        whole, streamed = (server.begin("POST", COMPLETIONS, asked | {"stream": stream}) for stream in (False, True))
        time.sleep(1.5)
        assert server.metric("vllm:num_requests_waiting") == 2
        ahead.close()
        assert server.finish(whole).json["choices"][0]["text"] == "~~"
        assert server.finish(streamed).body.endswith(b"data: [DONE]\n\n")


def test_streams_get_keep_alives_during_a_long_prefill(server):
    long = {"messages": [{"role": "user", "content": "~" * 200_000}], "stream": True}
    asked = [
        (CHAT, long, b": keep-alive\n"),
        ("/v1/messages", long, b"event: ping\n"),
        ("/v1/responses", {"input": long["messages"], "stream": True}, b"event: keepalive\n"),
    ]
    connections = [server.begin("POST", path, body) for path, body, _ in asked]
    for connection, (_, _, ping) in zip(connections, asked, strict=True):
        assert ping in connection.getresponse()
    server.post(CHAT, SHORT)  # Which they do not freeze.
    for connection in connections:
        connection.close()
    server.await_running(0)


# ---- Watching it, and ending it ----


def test_metrics_and_the_log_count_requests_and_hold_no_secret(build, tiny_model):
    with Server(build, tiny_model, "--api-key", "secret-key", "--alias", 'a "b"\\', key="secret-key") as server:
        session = server.new_session()
        asked = SHORT | {"messages": [{"role": "user", "content": "secret words"}]}
        prompt = server.post(CHAT, asked, session=session).json["usage"]["prompt_tokens"]
        server.post(CHAT, asked, session=session)
        server.post(CHAT, {"messages": [{"role": "secret"}]}, status=400)
        server.session(session)
        server.get("/secret%0Aline", status=404)
        wait_until(lambda: len(server.log) == 6)
        assert "secret" not in server.log_text
        assert session not in server.log_text
        assert sorted(line["status"] for line in server.log) == [200, 200, 200, 200, 400, 404]
        assert sorted(line["cached_tokens"] for line in server.log if "model" in line) == [0, prompt - 1]

        assert server.metric("ramet_http_requests_total", route=CHAT, status="200") == 2
        assert server.metric("ramet_prompt_tokens_total", model_name='a "b"\\') == 2 * prompt
        assert server.metric("ramet_generated_tokens_total") == 8
        assert server.metric("ramet_first_token_seconds_count") == 2
        assert server.metric("ramet_next_token_seconds_bucket", le="300") == 6
        assert server.metric("vllm:num_requests_waiting") == server.metric("vllm:kv_cache_usage_perc") == 0
        assert server.metric("ramet_kv_held_bytes") > 0


def test_without_json_the_address_and_the_log_are_plain_lines(build, tiny_model):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([build / "ramet", "serve", tiny_model, "--port", "0"], **pipes) as process:
        try:
            url = re.fullmatch("listening on (.*)\n", process.stdout.readline())[1]
            openai.OpenAI(base_url=f"{url}/v1", api_key="none").models.list()
            line = process.stderr.readline()
        finally:
            process.terminate()
    assert re.fullmatch(r'time="[-\d]+T[:\d]+Z" method="GET" route="/v1/models" status=200 milliseconds=\d+\n', line)


def test_an_idle_server_never_wakes(server):
    def switches():
        return sum(psutil.Process(thread.id).num_ctx_switches().voluntary for thread in process.threads())

    def stays_asleep():
        try:
            before = switches(), process.cpu_times()
            time.sleep(0.5)
            return (switches(), process.cpu_times()) == before
        except psutil.NoSuchProcess:  # A connection's thread was still ending.
            return False

    process = psutil.Process(server.process.pid)
    server.post(CHAT, SHORT)
    wait_until(stays_asleep)


def test_several_models_are_chosen_by_name(build, tiny_model, tmp_path):
    other = models.tiny_llama(seed=1)
    asked = {"prompt": "Once", "temperature": 0}
    with Server(build, other) as server:
        alone = server.post(COMPLETIONS, asked).json["choices"]
    arguments = [tiny_model, other, "--alias", "one", "--alias", "owner/other", "--session-dir", tmp_path]
    with Server(build, *arguments) as server:
        assert [model.id for model in server.openai().models.list()] == ["one", "owner/other"]
        assert server.post(COMPLETIONS, asked | {"model": "owner/other"}).json["choices"] == alone
        assert server.post(COMPLETIONS, asked).json["choices"] != alone
        assert server.post(COMPLETIONS, asked | {"model": "third"}, status=404).error["param"] == "model"
        session = server.post("/v1/sessions", {"model": "owner/other"}).json["id"]
    with Server(build, *arguments) as server:
        assert server.post(COMPLETIONS, asked, session=session).json["choices"] == alone
        server.post(COMPLETIONS, asked | {"model": "one"}, session=session, status=400)


def test_sigterm_lets_answers_finish_and_refuses_new_ones(build, long_model):
    with Server(build, long_model, "--drain-timeout", 600) as server:
        finishing = server.begin("POST", COMPLETIONS, ENDLESS | {"max_tokens": 3000})
        endless = server.begin("POST", COMPLETIONS, ENDLESS)
        server.await_running(2)
        server.process.terminate()
        wait_until(lambda: server.get("/health", status=None).status == 503)
        assert server.post(CHAT, SHORT, status=503).error["code"] == "draining"
        assert server.finish(finishing).json["choices"][0]["text"] == "~" * 3000
        server.await_running(1)
        endless.close()
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(("seconds", "signals", "status"), [(0, [signal.SIGTERM], 0), (600, [signal.SIGINT] * 2, 130)])
def test_a_drain_ends_at_its_timeout_or_a_second_signal(build, long_model, seconds, signals, status):
    with Server(build, long_model, "--drain-timeout", seconds) as server:
        running = [server.begin("POST", COMPLETIONS, ENDLESS | {"stream": stream}) for stream in (False, True)]
        server.await_running(2)
        for number in signals:
            server.process.send_signal(number)
            wait_until(lambda: "draining" in server.log_text)
        assert server.process.wait(PATIENCE) == status
        for connection in running:
            connection.close()
