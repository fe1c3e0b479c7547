"""Cases for the limits of the program and of its server."""

import contextlib
import json
import re
import subprocess

import encoders
import models
from limits import BUILD, GIB, MEMORY, MIB, Refusal, cases_of, nested, program, set_caps, write_sparse
from mock_hub import NAME, PAGE, MockHub
from servers import CHAT, COMPLETIONS, ENDLESS, HELLO, Server

program_case, case = cases_of("Program"), cases_of("Server")
STACK = 9 * MIB  # A thread's counts against the cap, although little of it is ever touched.


@program_case("Bytes in a prompt", far=64 * GIB, at=False)
def text(size, folder):
    return program("score", models.tiny_llama(), write_sparse(folder / "text", size), "--threads", 1)


def pulling(folder, files, misbehave=lambda hub: None):
    def attempt():
        hub = MockHub()
        hub.publish(files)
        misbehave(hub)
        program("pull", NAME, env={"HF_ENDPOINT": hub.url, "HF_HOME": str(folder)})()

    return attempt


@program_case("Values in a shard index", at=False)
def index_values(size, folder):
    index = f"[{','.join('0' * size)}]".encode()
    return pulling(folder, {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors.index.json": index})


@program_case("Pages", at=False)
def pages(size, folder):
    return pulling(folder, {str(i): b"" for i in range(size * PAGE)})


@program_case("Bytes in one such page", at=False)
def page_bytes(size, folder):
    return pulling(folder, {"a": b""}, lambda hub: hub.listed_as.update(a={"more": "a" * size}))


@program_case("Redirects", at=False)
def redirects(size, folder):
    """The hub sends a download back to itself, for ever."""
    files = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"weights"}
    return pulling(folder, files, lambda hub: setattr(hub, "storage_url", hub.url))


@program_case("`--streams`", far=10**30)
def streams(size, folder):
    return program("bench", "--streams", size, "--help")


@program_case("`--max-connections`", far=10**30)
def most_connections(size, folder):
    return program("serve", "--max-connections", size, "--help")


@program_case("`--max-body`", far=2**60, at=False, says="1G")
def most_body(size, folder):
    return program("serve", models.tiny_llama(), "--port", 0, "--max-body", size, timeout=60)


@program_case("Seconds", far=10**30)
def seconds(size, folder):
    flags = "--idle-timeout", "--keep-alive", "--drain-timeout"
    return program("serve", *(word for flag in flags for word in (flag, size)), "--help")


# ---- The server ----


def serving(talk, *flags, model=None, memory=MEMORY):
    """An attempt in which `talk(server)` gives the reply to judge. The server must outlive it."""
    model = model or models.tiny_llama(max_position_embeddings=1 << 18)

    def attempt():
        with Server(BUILD, model, *flags, preexec_fn=lambda: set_caps(memory)) as server:
            reply = talk(server)
        if reply is None:
            raise Refusal("Closed")
        if reply.status >= 300:
            raise Refusal(reply.status, reply.body.decode())

    return attempt


def posting(path, body, **options):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    return serving(lambda server: server.post(path, data, status=None), **options)


def chatting(**fields):
    return posting(CHAT, {"messages": HELLO, "max_tokens": 0} | fields)


def completing(**fields):
    return posting(COMPLETIONS, {"prompt": "a", "max_tokens": 0} | fields)


def with_metadata(text):
    """A field that is parsed and then ignored. The body has 2 containers and 3 values besides."""
    return f'{{"prompt": "a", "max_tokens": 0, "metadata": {{"a": {text}}}}}'


def health_or_none(server):
    with contextlib.suppress(ConnectionError):
        return server.get("/health", status=None)


@case("Connections", says="", memory=GIB)
def connections(size, folder):
    def talk(server):
        with contextlib.ExitStack() as others:
            for _ in range(size - 1):
                others.enter_context(server.connect())
            return health_or_none(server)

    return serving(talk, memory=MEMORY + size * STACK)


@case("Seconds", says="", at=False)
def idle_seconds(size, folder):
    """Waiting out the default would take too long, so that is held to the help."""
    usage = subprocess.run([BUILD / "ramet", "serve", "--help"], capture_output=True, encoding="utf-8").stdout
    assert int(re.search(r"--idle-timeout.*\((\d+)\)", usage)[1]) == size - 1

    def talk(server):
        with server.connect() as silent:
            assert silent.recv(1) == b""

    return serving(talk, "--idle-timeout", 1)


@case("Answers running", says="queue is full")
def answers_at_once(size, folder):
    def talk(server):
        busy = server.begin("POST", COMPLETIONS, ENDLESS | {"prompt": ["a"] * (size - 1), "stream": True})
        with busy.getresponse():  # It has its places by then.
            return server.post(COMPLETIONS, {"prompt": "a", "max_tokens": 0}, status=None)

    return serving(talk)


@case("A tenant's sessions", at=False)
def sessions(size, folder):
    return serving(lambda server: [server.post("/v1/sessions", status=None) for _ in range(size)][-1])


@case("Bytes in the session folder", figure=10_000, at=False, says="--session-disk")
def session_disk(size, folder):
    body = {"prompt": "~" * (size // 4), "max_tokens": 0}
    flags = "--session-dir", folder, "--session-disk", 10_000
    return serving(lambda server: server.post(COMPLETIONS, body, session=server.new_session(), status=None), *flags)


@case("Bytes of headers", at=False, says="")
def headers(size, folder):
    return serving(lambda server: server.get("/health", headers={"X": "x" * size}, status=None))


@case("Bytes in a body", far=64 * MIB)
def body_bytes(size, folder):
    return posting(COMPLETIONS, with_metadata(0).ljust(size))


@case("Levels", far=90_000)
def levels(size, folder):
    return posting(COMPLETIONS, with_metadata(nested(size - 2)))


@case("Objects and arrays", far=5_000_000)
def containers(size, folder):
    return posting(COMPLETIONS, with_metadata(f"[{','.join(['{}'] * (size - 3))}]"))


@case("Objects and arrays", far=2_000_000, at=False)
def containers_in_arguments(size, folder):
    call = {"id": "a", "function": {"name": "f", "arguments": json.dumps({"a": [{}] * (size // 128)})}}
    return chatting(messages=[{"role": "assistant", "tool_calls": [call]}, *HELLO], n=128)


@case("Values", far=8_000_000)
def values(size, folder):
    return posting(COMPLETIONS, with_metadata(f"[{','.join('0' * (size - 2))}]"))


@case("Values", at=False)
def tokens(size, folder):
    return posting("/tokenize", {"text": "~ " * (size // 2 + 1)})


@case("Bytes in a conversation", far=GIB, at=False)
def copies(size, folder):
    return chatting(messages=[HELLO[0] | {"name": "a" * (size // 128)}], n=128)


@case("`n`", far=2**62)
def choices(size, folder):
    return chatting(n=size)


@case("Answers in a request", far=500_000)
def answers(size, folder):
    return completing(prompt=["a"] * size)


@case("Inputs to embed", far=500_000)
def inputs(size, folder):
    return posting("/v1/embeddings", {"input": ["a"] * size}, model=encoders.tiny_encoder())


@case("Stop strings", far=500_000)
def stops(size, folder):
    return chatting(stop=["a"] * size)


@case("Bytes in a stop string", far=8 * MIB)
def stop_bytes(size, folder):
    return chatting(stop="a" * size)


@case("Top log-probabilities", far=2**62)
def top_logprobs(size, folder):
    return chatting(logprobs=True, top_logprobs=size)


@case("Log-probabilities", at=False)
def held_logprobs(size, folder):
    return completing(prompt="~" * (size // (128 * 21) + 2), n=128, echo=True, logprobs=20)


@case("`priority`", far=2**62)
def priority(size, folder):
    return chatting(priority=-size)


@case("Bytes in the name of a namespace", far=8 * MIB, at=False)
def namespace(size, folder):
    tools = [{"type": "namespace", "name": "n" * size, "tools": [{"type": "function", "name": "f"}]}]
    return posting("/v1/responses", {"input": "a", "tools": tools, "max_output_tokens": 0})
