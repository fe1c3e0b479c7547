"""The kinds of work whose growth bench/growth.py measures.

Each gets a size and an empty folder, sets up, and yields the function to measure; with the process to watch, if that
is a server.
"""

import importlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import growth_inputs as inputs
import models
import numpy as np
import ramet
import ramet.tensor as rt
from common import RAMET

# The tests' own helpers, which have no types.
gguf_files, onnx_graphs, servers, tool_helpers = map(
    importlib.import_module, ["gguf_files", "onnx_graphs", "servers", "tool_helpers"]
)

Run = Callable[[], object]
Work = Iterator[Run | tuple[Run, int]]
Maker = Callable[[int, Path], Work]
KINDS: dict[str, tuple[int, Maker]] = {}

TILDE = 96
REPEATS = 100  # Of a call that is too quick to time alone.


def kind(name: str, usual_size: int) -> Callable[[Maker], Maker]:
    def add(maker: Maker) -> Maker:
        KINDS[name] = usual_size, maker
        return maker

    return add


def real_tokenizer() -> ramet.Tokenizer:
    return ramet.Tokenizer(models.snapshot(models.SMOL_135M))


def engine_for(folder: Path, window: int = 64, template: str | None = None) -> ramet.Engine:
    """With a window, attention costs the same for every token, and so hides nothing else."""
    inputs.write_checkpoint(folder, window=window)
    if template:
        tool_helpers.use_template(folder, template)
    return ramet.Engine(folder, threads=1)


def filled(engine: ramet.Engine, tokens: int, salt: int = 0) -> ramet.Session:
    session = engine.session(salt=salt)
    session.append([TILDE] * tokens)
    session.logits()
    return session


# ---- Text ----


@kind("Bytes of text to tokenize", 100_000)
def text(size: int, folder: Path) -> Work:
    yield partial(real_tokenizer().encode, inputs.prose(size))


@kind("Bytes in one word", 100_000)
def word(size: int, folder: Path) -> Work:
    yield partial(real_tokenizer().encode, "".join(filter(str.isalpha, inputs.prose(2 * size)))[:size])


@kind("Tokens in a tokenizer's file", 50_000)
def vocabulary(size: int, folder: Path) -> Work:
    yield partial(ramet.Tokenizer, inputs.write_tokenizer(folder, tokens=size))


@kind("Added tokens in it", 6_000)
def added_tokens(size: int, folder: Path) -> Work:
    yield partial(ramet.Tokenizer, inputs.write_tokenizer(folder, added=size))


@kind("Messages of an agent, to render and tokenize", 200)
def messages(size: int, folder: Path) -> Work:
    yield partial(engine_for(folder, template=tool_helpers.THINKER).tokenizer.encode_chat, inputs.agent_messages(size))


@kind("Strict tools, to start a turn", 50)
def tools(size: int, folder: Path) -> Work:
    engine_for(folder, template=tool_helpers.HERMES)
    template = folder / "chat_template.jinja"  # The prompt gets only their names, or its prefill would hide the rest.
    template.write_text(template.read_text().replace("tool | tojson", "tool.function.name"))
    session = ramet.Engine(folder, threads=1).session()
    yield partial(session.chat, servers.HELLO, tools=inputs.tools(size, strict=True), max_tokens=0)


@kind("Properties of a schema, to compile", 500)
def schema(size: int, folder: Path) -> Work:
    yield partial(ramet.Grammar, ramet.Tokenizer(models.tiny_llama()), schema=json.dumps(inputs.schema(size)))


@kind("Optional properties, to compile and answer", 200)
def optional_properties(size: int, folder: Path) -> Work:
    schema = json.dumps(inputs.schema(size, required=False))
    yield partial(filled(engine_for(folder), 1).generate, schema=schema, max_tokens=100, temperature=0)


@kind("Alternatives of a regex, to compile and answer", 1000)
def regex(size: int, folder: Path) -> Work:
    pattern = f"(({'|'.join(inputs.words(size))}) ){{10}}"
    yield partial(filled(engine_for(folder), 1).generate, regex=pattern, max_tokens=100, seed=0)


@kind("Rules of a GBNF grammar, to compile", 1000)
def rules(size: int, folder: Path) -> Work:
    yield partial(ramet.Grammar, ramet.Tokenizer(models.tiny_llama()), grammar=inputs.gbnf(size))


@kind("Stop strings", 400)
def stops(size: int, folder: Path) -> Work:
    yield partial(filled(engine_for(folder), 1).generate, stop=inputs.words(size), max_tokens=10, temperature=0)


# ---- Models ----


@kind("Layers of a checkpoint", 100)
def layers(size: int, folder: Path) -> Work:
    yield partial(ramet.Engine, inputs.write_checkpoint(folder, layers=size), threads=1)


@kind("Tensors of a checkpoint, 300 to a shard", 3000)
def tensors(size: int, folder: Path) -> Work:
    yield partial(ramet.Engine, inputs.write_checkpoint(folder, 10, size // 30, shards=size // 300), threads=1)


@kind("Layers of a GGUF file", 100)
def gguf_layers(size: int, folder: Path) -> Work:
    model = gguf_files.convert(models.tiny_llama())
    first = {name: tensor for name, tensor in model.tensors.items() if name.startswith("blk.0.")}
    model.tensors |= {name.replace("0", str(i), 1): first[name] for i in range(size) for name in first}
    model.metadata[".block_count"] = size
    yield partial(ramet.Engine, model.write(folder / "model.gguf"), threads=1)


@kind("Layers of an ONNX file", 100)
def onnx_layers(size: int, folder: Path) -> Work:
    graph, width = onnx_graphs.Graph(), inputs.WIDTH
    x = graph.embed(width)
    for _ in range(size):
        normed = graph.RMSNormalization(x, graph.normal(width))
        q, k, v = (graph.project(normed, width, width) for _ in range(3))
        x = graph.Add(x, graph.project(graph.attention(q, k, v, head_size=8, kv_num_heads=4), width, width))
    yield partial(ramet.Engine, graph.save(graph.project(x, width), folder / "model"), threads=1)


# ---- Tensors ----


@kind("Operands of an einsum", 100)
def einsum(size: int, folder: Path) -> Work:
    with rt.Runtime(threads=1).exec():
        matrix = rt.asarray(np.eye(4, dtype=np.float32))
        yield partial(rt.einsum, *(part for i in range(size) for part in (matrix, [i, i + 1])))


@kind("Ops on a tape, for `backward`", 5000)
def tape(size: int, folder: Path) -> Work:
    with rt.Runtime(threads=1).exec():
        x = y = rt.track(rt.ones(16))
        for _ in range(size // 2):
            y = rt.sin(y) + x
        yield partial(rt.backward, rt.sum(y))


# ---- Sessions ----


@kind("Tokens to prefill, with full attention", 2000)
def prefill(size: int, folder: Path) -> Work:
    yield partial(filled, engine_for(folder, window=0), size)


@kind("Tokens to prefill, with a window", 10_000)
def windowed_prefill(size: int, folder: Path) -> Work:
    yield partial(filled, engine_for(folder), size)


@kind("Tokens to append one by one", 10_000)
def append(size: int, folder: Path) -> Work:
    session = engine_for(folder).session()

    def run() -> None:
        for _ in range(size):
            session.append([TILDE])

    yield run


@kind("Tokens in a session, to rewind and go on", 10_000)
def rewind(size: int, folder: Path) -> Work:
    session = filled(engine_for(folder), size)

    def run() -> None:
        for i in range(REPEATS):
            session.rewind_by(10)
            session.append([i] * 10)
            session.logits()

    yield run


@kind("Tokens in a session, to fork and go on", 10_000)
def fork(size: int, folder: Path) -> Work:
    session = filled(engine_for(folder), size)

    def run() -> None:
        for i in range(REPEATS):
            with session.fork() as branch:
                branch.append([i])
                branch.logits()

    yield run


@kind("Tokens in a session, to save", 4000)
def save(size: int, folder: Path) -> Work:
    yield partial(filled(engine_for(folder, window=0), size).save, folder / "session")


@kind("Tokens in a session, to load", 4000)
def load(size: int, folder: Path) -> Work:
    filled(engine_for(folder, window=0), size).save(folder / "session")
    engine = ramet.Engine(folder, threads=1)
    yield lambda: engine.load_session(folder / "session").logits()


@kind("Sessions of 100 tokens", 500)
def sessions(size: int, folder: Path) -> Work:
    engine = engine_for(folder)
    yield lambda: [filled(engine, 100, salt) for salt in range(size)]


@kind("Sessions that take each other's memory", 500)
def evictions(size: int, folder: Path) -> Work:
    engine = ramet.Engine(inputs.write_checkpoint(folder), threads=1, kv_memory=size * 8192)
    yield lambda: [filled(engine, 100, salt) for salt in range(size)]


def checkpointing(folder: Path, tokens: int, checkpoints: int) -> Run:
    session = engine_for(folder).session()
    session.append([TILDE] * tokens)

    def run() -> None:
        for mark in [session.checkpoint() for _ in range(checkpoints)]:
            session.restore(mark)

    return run


@kind("Tokens in a session, to take and restore checkpoints", 10_000)
def checkpointed_tokens(size: int, folder: Path) -> Work:
    yield checkpointing(folder, size, REPEATS)


@kind("Checkpoints", 1000)
def checkpoints(size: int, folder: Path) -> Work:
    yield checkpointing(folder, 10_000, size)


@kind("Turns in a batch", 100)
def batch(size: int, folder: Path) -> Work:
    engine = engine_for(folder)
    root = filled(engine, 100)
    yield partial(engine.generate, [root.fork() for _ in range(size)], max_tokens=32, ignore_end=True, seed=0)


# ---- Answers ----


def answering(size: int, session: ramet.Session, **options: Any) -> Run:
    def run() -> None:
        options.update(max_tokens=size, temperature=0, logit_bias={TILDE: 100})
        result = session.chat(servers.HELLO, **options)
        assert len(result.token_ids) == size

    return run


@kind("Generated tokens, with stop strings", 5000)
def stopped(size: int, folder: Path) -> Work:
    yield answering(size, engine_for(folder).session(), stop=["~" * 50 + "!", "END"])


@kind("Generated tokens, with a penalty", 2000)
def penalized(size: int, folder: Path) -> Work:
    yield answering(size, engine_for(folder).session(), repetition_penalty=1.1)


@kind("Generated tokens, with a grammar", 5000)
def constrained(size: int, folder: Path) -> Work:
    yield answering(size, engine_for(folder).session(), schema={"type": "string", "maxLength": 10**6})


@kind("Generated tokens, in a tool call", 5000)
def called(size: int, folder: Path) -> Work:
    tool = tool_helpers.tool("write", {"text": {"type": "string"}}, ["text"], strict=True)
    yield answering(size, engine_for(folder, template=tool_helpers.HERMES).session(), tools=[tool], tool_name="write")


# ---- The server ----


@contextmanager
def serving(folder: Path, *flags: object) -> Iterator[Any]:
    tool_helpers.use_template(inputs.write_checkpoint(folder, window=64), tool_helpers.THINKER)
    with servers.Server(RAMET.parent, folder, *flags) as server:
        yield server


@kind("Messages in a request's body, to count its tokens", 200)
def body(size: int, folder: Path) -> Work:
    messages = []
    for i in range(size // 2):
        call = {"type": "tool_use", "id": f"call_{i}", "name": "read", "input": {"path": inputs.prose(40)}}
        result = {"type": "tool_result", "tool_use_id": f"call_{i}", "content": inputs.prose(1000)}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    with serving(folder) as server:
        request = {"messages": servers.HELLO + messages}
        yield partial(server.post, "/v1/messages/count_tokens", request), server.process.pid


@kind("Tokens in a streamed reply", 2000)
def stream(size: int, folder: Path) -> Work:
    request = {"input": "Hello", "max_output_tokens": size, "stream": True, "logit_bias": {TILDE: 100}}
    with serving(folder) as server:
        yield partial(server.post, "/v1/responses", request), server.process.pid


@kind("Sessions stored in a folder", 110)
def stored_sessions(size: int, folder: Path) -> Work:
    with serving(folder, "--session-dir", folder / "sessions") as server:

        def run() -> None:
            for name in [server.new_session() for _ in range(size)]:
                server.post(servers.COMPLETIONS, {"prompt": "Hello", "max_tokens": 0}, session=name)

        yield run, server.process.pid
