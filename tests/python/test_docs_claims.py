"""Small things that the manual promises, and that the tests of no larger subject show."""

import ctypes
import json
import os
import re
import shutil
import socket
import ssl
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import HTTPServer
from pathlib import Path

import docs_world
import grammars
import heads
import jsonschema
import mock_hub
import pydantic
import pytest
import ramet
from cli_helpers import PATIENCE, Terminal
from test_templates import TEMPLATES
from tokenizers import Tokenizer
from tool_helpers import QUESTION, TOOLS

pytestmark = pytest.mark.slow


# ---- docs/c.md ----


@pytest.mark.parametrize(("name", "file"), [("cuda", "emulated/libramet_cuda.so"), ("webgpu", "libramet_webgpu.so")])
def test_a_plug_in_refuses_a_library_of_another_version(build, name, file):
    if not (build / file).exists():
        pytest.skip(f"the device {name} is not available here")
    code = """import ctypes as c, sys
message, plug_in = c.create_string_buffer(4096), c.CDLL(sys.argv[1])
print(plug_in.ramet_device_plugin_open(b"0.0.0", c.byref(c.c_void_p()), message) != 0, message.value.decode())"""
    printed = subprocess.check_output([sys.executable, "-c", code, build / file], text=True)
    assert re.fullmatch(rf"True .* is of Ramet {ramet.__version__}, not 0.0.0\n", printed)


# ---- docs/sessions.md ----


def xxh3(data, seed):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))


def read_sections(data):
    """A reader of format 1 that knows only what the manual says."""
    assert struct.unpack_from("<8sQ", data) == (b"RAMETSES", 1)
    sections, start, checksum = {}, 16, 0
    while start < len(data):
        tag, size = struct.unpack_from("<8sQ", data, start)
        end = start + 16 + size + -size % 8
        checksum = xxh3(data[start:end], checksum)
        assert data[start + 16 + size : end + 8] == bytes(-size % 8) + struct.pack("<Q", checksum)
        sections[tag.decode().rstrip()], start = data[start + 16 : start + 16 + size], end + 8
    return sections


def test_a_session_file_is_private_and_laid_out_as_described(tiny_model, tmp_path):
    session = ramet.Engine(tiny_model).session()
    prompt = session.chat([{"role": "user", "content": "Hi"}], max_tokens=3).prompt_tokens
    session.metadata = b"mine"
    session.logits()
    session.save(tmp_path / "file")
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600

    sections, count = read_sections((tmp_path / "file").read_bytes()), session.token_count
    assert list(sections) == ["tokens", "messages", "metadata", "kv pages", "the end"]
    tokenizer, fingerprint = Tokenizer.from_file(str(tiny_model / "tokenizer.json")), 0
    for token in range(tokenizer.get_vocab_size()):
        fingerprint = xxh3(tokenizer.id_to_token(token).encode(), fingerprint + token)
    assert list(struct.unpack(f"<Q{count}i", sections["tokens"])) == [fingerprint, *session.tokens]
    number, *edges = struct.unpack_from("<5Q", sections["messages"])
    assert (number, sorted(edges), edges[-1]) == (2, edges, count)
    assert edges[1] <= prompt
    assert json.loads(sections["messages"][40:]) == session.messages
    assert (sections["metadata"], sections["the end"]) == (b"mine", b"")
    assert struct.unpack_from("<8xQ", sections["kv pages"]) == (count,)


def test_the_default_budget_is_a_third_of_the_memory_after_the_weights(tiny_model):
    files = map(Path, ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"])
    limits = [int(file.read_text()) for file in files if file.exists() and file.read_text().strip().isdigit()]
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"), *limits])
    engine = ramet.Engine(tiny_model)
    assert engine.stats.kv_memory == (memory - engine.model.info.weight_bytes) // 3


@pytest.mark.parametrize(("tokens", "steps"), [(128, 1), (129, 2)])
def test_a_step_has_128_tokens_by_default(tiny_model, tokens, steps):
    engine = ramet.Engine(tiny_model)
    session = engine.session()
    session.append([5] * tokens)
    session.logits()
    assert engine.stats.steps == steps


def test_the_idle_session_that_was_used_longest_ago_loses_its_last_pages_first(tiny_model):
    one_page = ramet.Engine(tiny_model)
    one_page.session().chat([QUESTION], max_tokens=1)
    engine = ramet.Engine(tiny_model, kv_memory=7 * one_page.stats.kv_bytes)
    first, second, third = (engine.session() for _ in range(3))

    def computed(session, more=()):
        before = engine.stats.computed_tokens
        session.append(more)
        session.logits()
        return engine.stats.computed_tokens - before

    assert [computed(first, [5] * 90), computed(second, [6] * 90), computed(first)] == [90, 90, 1]
    assert [computed(third, [7] * 60), computed(first), computed(second)] == [60, 1, 90 - 64]


def test_a_files_kv_is_used_with_a_draft_model_but_only_with_the_same_head(tmp_path):
    def computed_after_loading(saving, loading):
        session = ramet.Engine(heads.llama(), draft=saving).session()
        session.append(range(3, 83))
        session.logits()
        session.save(tmp_path / "file")
        engine = ramet.Engine(heads.llama(), draft=loading)
        engine.load_session(tmp_path / "file").logits()
        return engine.stats.computed_tokens

    head, other = heads.eagle("usual"), heads.eagle("speculators")
    pairs = (heads.llama(), None), (head, head), (head, other), (head, None)
    assert [computed_after_loading(*pair) for pair in pairs] == [1, 1, 80, 80]


# ---- docs/generation.md ----


@pytest.fixture(scope="module")
def driver(build, tiny_model):
    with grammars.Driver(build, tiny_model) as driver:
        yield driver


def test_additional_items_follow_a_list_of_items(driver):
    schema = {"type": "array", "items": [{"type": "string"}], "additionalItems": {"type": "integer"}}
    values = [[], ["a"], [1], ["a", 1, 2], ["a", "b"]]
    valid = [json.dumps(value) for value in values if jsonschema.Draft7Validator(schema).is_valid(value)]
    assert driver.accepted("schema", schema, [json.dumps(value) for value in values]) == valid


@pytest.mark.parametrize("kind", ["IPvAnyAddress", "UUID1", "UUID3", "UUID4", "UUID5", "UUID7"])
def test_pydantic_reads_the_formats_that_it_names(driver, kind):
    adapter = pydantic.TypeAdapter(getattr(pydantic, kind))
    assert len({adapter.validate_json(text) for text in driver.walks("schema", adapter.json_schema(), range(20))}) > 5


def test_values_are_spelled_only_as_described(driver):
    def check(schema, allowed, refused):
        assert driver.accepted("schema", schema, [*allowed, *refused]) == allowed

    check({}, [" [ 1 ]", f"[\n{' ' * 128}1]", "[\n\t1]"], ["[  1]", f"[\n{' ' * 129}1]", "[\n\n1]", "[1 ,2]", "[1] "])
    check({"properties": {"b": {}, "a": {}}}, ['{"b":1,"a":1,"c":1}'], ['{"a":1,"b":1}', '{"c":1,"a":1}'])
    check({"type": "integer"}, ["10"], ["10.0", "1e1"])
    check({"type": "number", "minimum": 1}, ["1.5e100"], ["15e1", "1e0001"])
    check({"type": "number", "multipleOf": 0.01}, ["0.07"], ["7e-2"])
    check({"type": "string", "format": "time"}, ['"12:00:00Z"', '"12:00:00+01:00"'], ['"12:00:00"'])
    check({"type": "string", "pattern": "^a.$"}, ['"a\\""', '"a\\u00e9"'], ['"\\u0061b"'])


def test_gbnf_refuses_a_negated_token(driver):
    with pytest.raises(grammars.Refusal, match=r"^unsupported"):
        driver.ask("gbnf", "root ::= !<[5]>")


@pytest.mark.parametrize("template", ["google-gemma-4-31B-it", "deepseek-ai-DeepSeek-V3.2"])
def test_a_template_with_another_style_of_calls_renders_tools_and_cannot_call_them(template, tmp_path):
    model = shutil.copytree(docs_world.decoder(), tmp_path / "model")
    shutil.copy(TEMPLATES / f"{template}.jinja", model / "chat_template.jinja")
    session = ramet.Engine(model).session()
    assert session.chat([QUESTION], tools=TOOLS, tool_choice="none", max_tokens=1).token_ids
    with pytest.raises(ramet.Error) as refusal:
        session.chat([QUESTION], tools=TOOLS, max_tokens=1)
    assert refusal.value.status == "unsupported"


def test_a_draft_guesses_without_the_adapter_and_changes_no_token(tmp_path):
    docs_world.write_adapter(tmp_path / "adapter")

    def answer(**options):
        engine = ramet.Engine(docs_world.decoder(), **options)
        session = engine.session(adapter=ramet.Adapter(engine.model, tmp_path / "adapter"))
        session.append("A grove")
        return session.generate(max_tokens=40, ignore_end=True)

    drafted = answer(draft=docs_world.decoder(), draft_tokens=3)  # With the adapter, it would always be right.
    assert drafted.token_ids == answer().token_ids
    assert drafted.accepted_tokens < drafted.proposed_tokens


def test_the_draft_of_a_quantised_model_is_quantised(tiny_model):
    session = ramet.Engine(tiny_model, weights="q4", draft=tiny_model, draft_tokens=3).session()
    session.append("A grove")
    result = session.generate(max_tokens=81, ignore_end=True)
    assert result.accepted_tokens == result.proposed_tokens > 40  # In floats it would sometimes differ.


def test_a_draft_model_takes_a_share_of_the_budget(tiny_model):
    def longest_answer(**options):
        session = ramet.Engine(tiny_model, kv_memory="128K", **options).session()
        session.append("A grove")
        return len(session.generate(ignore_end=True).token_ids)

    assert longest_answer(draft=tiny_model) == pytest.approx(longest_answer() / 2, abs=32)


def test_the_layers_in_eagle_config_count_outputs(tiny_model, tmp_path):
    head = shutil.copytree(heads.eagle("usual"), tmp_path / "head")
    config, layers = json.loads((head / "config.json").read_text()), {"eagle_aux_hidden_state_layer_ids": [0, 1, 20]}
    for more, layer in (layers, 20), ({"eagle_config": layers}, 21):
        (head / "config.json").write_text(json.dumps(config | more))
        with pytest.raises(ramet.Error, match=f"layer {layer}, but"):
            ramet.Model(heads.llama(), draft=head)


# ---- docs/cli.md ----


def test_the_chat_reads_editrc(build, tiny_model, tmp_path):
    (tmp_path / ".editrc").write_text('bind -s ^X "/exit\\r"\n')
    with Terminal("env", "-u", "EDITRC", f"HOME={tmp_path}", build / "ramet", "run", tiny_model) as chat:
        chat.expect("> ")
        chat.await_keys()
        chat.send("\x18")
        assert chat.wait() == 0


@pytest.fixture
def pull(ramet_cli, tmp_path):
    """With nothing in the environment but what a test gives."""
    return lambda status, **given: ramet_cli("pull", mock_hub.NAME, status=status, env={"HF_HOME": tmp_path} | given)


def test_a_download_goes_through_the_proxy(pull):
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        proxy.settimeout(PATIENCE)
        address = f"127.0.0.1:{proxy.getsockname()[1]}"  # It is the hub too, so that nothing else can be reached.
        failed = pool.submit(pull, 1, https_proxy=f"http://{address}", HF_ENDPOINT=f"https://{address}")
        with proxy.accept()[0] as connection:
            request = connection.recv(1024)
        proxy.close()
        failed.result()
    assert request.startswith(f"CONNECT {address} ".encode())


def test_a_download_trusts_the_certificates_that_are_named(pull, tiny_model, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub = mock_hub.MockHub()
    hub.publish({file.name: file.read_bytes() for file in tiny_model.iterdir()})
    server = HTTPServer(("127.0.0.1", 0), mock_hub.Handler)
    server.socket, server.hub, server.role = context.wrap_socket(server.socket, server_side=True), hub, "storage"
    hub.url = f"https://127.0.0.1:{server.server_port}"
    hub.servers.append(server)
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    try:
        assert "certificate" in pull(1, HF_ENDPOINT=hub.url).stderr
        pull(0, HF_ENDPOINT=hub.url, SSL_CERT_FILE=certificate)
    finally:
        hub.close()
