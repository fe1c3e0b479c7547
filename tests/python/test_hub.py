"""Downloads, against a mock hub, with huggingface_hub as the judge of the cache's layout."""

import json
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import huggingface_hub
import models
import pytest
from cli_helpers import Terminal, one_line, wait_until
from filelock import FileLock
from gguf_files import convert
from mock_hub import NAME, OLD_NAME, MockHub, blob_name

WEIGHTS = random.Random(0).randbytes(300_000)
SMALL = {"config.json": b"{}", "tokenizer.json": b'{"a": 1}', "chat_template.jinja": b"{{ 1 }}"}
NEEDED = SMALL | {"model.safetensors": WEIGHTS}
ONNX = {"onnx/model.onnx": b"graph", "onnx/model.onnx_data": b"its data"}
FILES = NEEDED | ONNX | {"README.md": b"#", "pytorch_model.bin": b"pickle", "onnx/model_q4.onnx": b"other graph"}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "mon caché" / "hub"


@pytest.fixture
def hub(cache, monkeypatch):
    hub = MockHub()
    hub.publish(FILES)
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(cache.parent))
    monkeypatch.setenv("HF_ENDPOINT", hub.url + "/")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    yield hub
    hub.close()


@pytest.fixture
def pull(ramet_cli, hub):
    return lambda *arguments, name=NAME: Path(ramet_cli("pull", name, *arguments).stdout.rstrip("\n"))


@pytest.fixture
def failed_pull(ramet_cli, hub):
    return lambda name=NAME, **options: one_line(ramet_cli("pull", name, status=1, **options))


@pytest.fixture
def blob(cache):
    return cache / "models--owner--model/blobs" / blob_name("model.safetensors", WEIGHTS)


@pytest.fixture
def tiny_files(tiny_model):
    return {path.name: path.read_bytes() for path in tiny_model.iterdir()}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def layout(cache):
    """Each link's target and each file's content and mode. Listings are parsed, and the backup marker is left out."""
    found = {}
    for path in cache.rglob("*"):
        if path.is_symlink():
            found[path.relative_to(cache)] = os.readlink(path)
        elif path.parent.name == "trees":
            found[path.relative_to(cache)] = json.loads(path.read_text())
        elif path.suffix == ".lock":
            found[path.relative_to(cache)] = path.stat().st_mode
        elif path.is_file() and path.name != "CACHEDIR.TAG":
            found[path.relative_to(cache)] = (path.read_bytes(), path.stat().st_mode)
    return found


def their_download(hub, cache, patterns):
    return huggingface_hub.snapshot_download(
        NAME, cache_dir=cache, endpoint=hub.url, allow_patterns=patterns, token=False
    )


def test_the_cache_is_what_huggingface_hub_would_have_written(hub, pull, cache, tmp_path):
    assert contents(pull()) == NEEDED
    pull("--backend", "ort")
    their_download(hub, tmp_path / "theirs", [*NEEDED, *ONNX])
    assert layout(cache) == layout(tmp_path / "theirs")
    assert not huggingface_hub.scan_cache_dir(cache).warnings


def test_what_huggingface_hub_downloaded_is_not_downloaded_again(hub, pull, cache):
    theirs = their_download(hub, cache, ["*.safetensors", "config.json"])
    hub.downloaded()
    assert pull() == Path(theirs)
    assert hub.downloaded() == {"tokenizer.json", "chat_template.jinja"}


def test_shards_are_those_that_the_index_names(hub, pull):
    shards = {"a 1#é.safetensors": b"one", "b.safetensors": b"two"}
    index = {"weight_map": {"x": "a 1#é.safetensors", "y": "b.safetensors", "z": "b.safetensors"}}
    needed = SMALL | shards | {"model.safetensors.index.json": json.dumps(index).encode()}
    hub.publish(needed | {"consolidated.safetensors": b"again"})
    assert contents(pull()) == needed


def test_onnx_is_taken_for_onnx_runtime_or_where_there_is_nothing_else(hub, pull):
    graph = pull("--backend", "ort")
    assert (graph.name, contents(graph.parents[1])) == ("model.onnx", SMALL | ONNX)
    package = {"genai_config.json": b"{}", "tokenizer.json": b"[]", "phi.onnx": b"g", "phi.onnx.data": b"d"}
    package |= {"mtp.onnx": b"head", "mtp.onnx.data": b"its data"}
    hub.publish({f"{device}/int4/{name}": data for device in ("cuda", "cpu") for name, data in package.items()})
    graph = pull()
    assert contents(graph.parents[2]) == {f"cpu/int4/{name}": data for name, data in package.items()}


def test_a_name_chooses_among_onnx_files(hub, pull, failed_pull):
    graph = pull(name=f"{NAME}:q4")
    assert contents(graph.parents[1]) == SMALL | {"onnx/model_q4.onnx": b"other graph"}
    assert "no ONNX or GGUF file is named 'q8'; the names are model, q4" in failed_pull(f"{NAME}:q8")


PARTS = {f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf": bytes(part) for part in (1, 2)}
GGUF = PARTS | {"m-Q4_K_M.gguf": b"usual", "m-Q4_K_S.gguf": b"smaller", "mmproj-Q8_0.gguf": b"eyes", "README.md": b"#"}


def test_a_repository_of_gguf_files_alone(hub, pull, failed_pull, ramet_cli):
    hub.publish(GGUF)
    assert contents(pull(name=f"{NAME}@main:q8_0").parents[1]) == PARTS
    assert pull().name == "m-Q4_K_M.gguf"
    assert hub.downloaded() == {*PARTS, "m-Q4_K_M.gguf"}
    assert "the names are Q8_0, Q4_K_M, Q4_K_S" in failed_pull(f"{NAME}:Q4_K")
    assert "needs weights in ONNX form" in one_line(ramet_cli("pull", NAME, "--backend", "ort", status=1))
    listed = json.loads(ramet_cli("list", "--json").stdout)["models"]
    assert [(entry["name"], entry["format"], entry["size_bytes"]) for entry in listed] == [
        (f"{NAME}:Q8_0", "gguf", 3),
        (f"{NAME}:Q4_K_M", "gguf", 5),
    ]


def test_a_gguf_model_runs_by_its_name(hub, ramet_cli, build, tiny_model, tmp_path):
    hub.publish(GGUF | {"m-F32.gguf": convert(tiny_model).write(tmp_path / "m.gguf").read_bytes()})
    for command in (["tokenize", "a root"], ["run", "a root", "--max-tokens", 4]):
        wanted = ramet_cli(command[0], tiny_model, *command[1:]).stdout
        assert ramet_cli(command[0], f"{NAME}:F32", *command[1:]).stdout == wanted
    assert hub.downloaded() == {"m-F32.gguf"}
    names = f"{NAME}:f32\n{NAME}:Q8_0\n"
    answers = subprocess.check_output([build / "tests/package_driver"], input=names, text=True).splitlines()
    assert json.loads(answers[0])["path"].endswith("m-F32.gguf")
    assert "is not in the cache, and 'ramet pull' downloads it" in json.loads(answers[1])["error"]


EMBEDDER = ["modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"]


@pytest.mark.parametrize(
    "needed",
    [
        NEEDED | dict.fromkeys(EMBEDDER, b"{}"),
        {"adapter_config.json": b"{}", "adapter_model.safetensors": WEIGHTS, "tokenizer_config.json": b"[]"},
        {"config.json": b"{}", "draft_to_target.json": b"[]", "model.safetensors": WEIGHTS},
    ],
    ids=["embedder", "adapter", "draft head"],
)
def test_other_kinds_of_repository(hub, pull, needed):
    hub.publish(
        needed | {"README.md": b"#", "checkpoint-9/config.json": b"{ }", "checkpoint-9/model.safetensors": b"x"}
    )
    assert contents(pull()) == needed


def test_pull_moves_to_a_newer_revision_only_once_it_is_whole(hub, pull, failed_pull, cache):
    old = pull()
    commit = hub.publish(FILES | {"config.json": b"{ }"})
    hub.cut_at["config.json"] = 0
    failed_pull()
    assert (cache / "models--owner--model/refs/main").read_text() == old.name
    hub.cut_at.clear()
    hub.downloaded()
    assert pull().name == commit == (cache / "models--owner--model/refs/main").read_text()
    assert hub.downloaded() == {"config.json"}


def test_list_names_each_revision(hub, pull, ramet_cli, cache):
    assert json.loads(ramet_cli("list", "--json").stdout) == {"models": []}
    commit = hub.publish(SMALL | ONNX, "refs/pr/1")
    pull()
    pull(name=f"{NAME}@refs/pr/1")
    assert huggingface_hub.try_to_load_from_cache(NAME, "onnx/model.onnx", cache, "refs/pr/1")
    listed = json.loads(ramet_cli("list", "--json").stdout)["models"]
    assert {entry["name"]: (entry["format"], entry["size_bytes"]) for entry in listed} == {
        NAME: ("safetensors", sum(map(len, NEEDED.values()))),
        f"{NAME}@{commit}": ("onnx", sum(map(len, (SMALL | ONNX).values()))),
    }
    assert [NAME, "300.0", "kB", "safetensors"] in [row.split() for row in ramet_cli("list").stdout.splitlines()]


def test_pull_repairs_a_damaged_file(pull, blob):
    pull()
    blob.write_bytes(WEIGHTS[::-1])
    assert contents(pull()) == NEEDED


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_cut_transfer_is_reported_and_then_resumed(hub, pull, failed_pull, blob, serves_ranges):
    hub.cut_at["model.safetensors"], hub.serves_ranges = 100_000, serves_ranges
    assert "model.safetensors: the transfer was cut" in failed_pull()
    assert not blob.exists()
    hub.cut_at.clear()
    assert contents(pull()) == NEEDED
    assert hub.requests[-1].headers["Range"] == "bytes=100000-"


@pytest.mark.parametrize("left", [b"junk", WEIGHTS + b"more"], ids=["wrong", "too long"])
def test_a_damaged_partial_file_is_started_again(pull, blob, left):
    blob.parent.mkdir(parents=True)
    blob.with_suffix(".incomplete").write_bytes(left)
    assert contents(pull()) == NEEDED


def test_ctrl_c_stops_a_download_that_shows_its_progress(hub, build, blob):
    hub.cut_at["model.safetensors"] = 150_000
    hub.may_hang_up.clear()
    with Terminal(build / "ramet", "pull", NAME) as terminal:
        terminal.expect("50% of 300.0 kB")
        terminal.send("\x03")
        assert terminal.wait() == 130
    assert blob.with_suffix(".incomplete").read_bytes() == WEIGHTS[:150_000]


@pytest.mark.parametrize(
    ("path", "served", "cause"),
    [
        ("model.safetensors", WEIGHTS[::-1], "does not match the hub's hash"),
        ("config.json", b"[]", "does not match the hub's hash"),
        ("config.json", b"{} and more", "more than 2 bytes"),
    ],
    ids=["large", "small", "too long"],
)
def test_wrong_content_is_refused_and_not_kept(hub, failed_pull, cache, path, served, cause):
    hub.served_as[path] = served
    message = failed_pull()
    assert path in message
    assert cause in message
    assert not [name for name in contents(cache / "models--owner--model") if blob_name(path, FILES[path]) in name]
    assert not list(cache.rglob(path))


def test_a_full_disk_leaves_no_part_of_the_file(failed_pull, blob):
    message = failed_pull(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert "model.safetensors: cannot write" in message
    assert "File too large" in message
    assert not list(blob.parent.glob(blob.name + "*"))


def test_what_the_hub_lacks_is_named(hub, failed_pull, cache):
    assert "owner/other: not found" in failed_pull("owner/other")
    assert "no such revision" in failed_pull(f"{NAME}@v9")
    hub.publish(SMALL | {"pytorch_model.bin": b"pickle"})
    assert "no weights in safetensors, ONNX or GGUF" in failed_pull()
    hub.publish({"model.safetensors": WEIGHTS})
    assert "no tokenizer.json" in failed_pull()
    hub.close()
    assert f"cannot reach {hub.url}" in failed_pull()
    assert not cache.exists()


@pytest.mark.parametrize("source", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME"])
def test_a_gated_repository_needs_the_token_which_no_other_host_sees(
    hub, pull, failed_pull, cache, monkeypatch, source
):
    hub.token = "hf_example"
    assert "config.json: the repository is gated" in failed_pull()
    monkeypatch.setenv("HOME", str(cache.parents[1]))
    if source.endswith("TOKEN"):
        monkeypatch.setenv(source, hub.token)
    else:
        name = "token" if source == "HF_HOME" else "another"
        monkeypatch.setenv(source, f"~/{cache.parent.name}/{name}".removesuffix("/token"))
        (cache.parent / name).write_bytes(f"\ufeff{hub.token}\r\n".encode())
    assert contents(pull(name=OLD_NAME)) == NEEDED
    assert [request.headers.get("Authorization") for request in hub.requests if request.server == "storage"] == [None]
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes")
    assert "the repository is gated" in failed_pull()


def test_a_listing_that_was_masked_hinders_neither_what_is_there_nor_a_later_token(
    hub, ramet_cli, cache, tiny_files, monkeypatch
):
    hub.publish(tiny_files)
    snapshot = Path(their_download(hub, cache, ["*"]))
    next(cache.glob("*/trees/*")).unlink()
    hub.token = "hf_example"
    ramet_cli("show", NAME)
    (snapshot / "model.safetensors").unlink()
    assert "model.safetensors: the repository is gated" in one_line(ramet_cli("show", NAME, status=1))
    monkeypatch.setenv("HF_TOKEN", hub.token)
    ramet_cli("show", NAME)


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (401, {"X_Error_Message": "Invalid credentials in Authorization header"}, "does not know the token"),
        (401, {"X_Error_Message": "Invalid username or password."}, "not found"),
        (403, {"X_Error_Message": "Access to this resource is disabled."}, "403: Access to this resource is disabled"),
        (429, {"RateLimit": '"api";r=0;t=55'}, "try again in 55 s"),
        (429, {"Retry_After": 7}, "try again in 7 s"),
        (503, {}, "HTTP 503"),
    ],
    ids=str,
)
def test_the_hubs_reason_for_a_refusal_is_passed_on(hub, failed_pull, status, headers, cause):
    hub.refusal = status, headers
    assert cause in failed_pull()


def test_a_repository_that_git_hashes_with_sha256(hub, ramet_cli, tiny_files):
    hub.algorithm = "sha256"
    commit = hub.publish(tiny_files)
    ramet_cli("show", NAME)
    hub.downloaded()
    for name in (NAME, f"{NAME}@{commit}"):
        assert commit in ramet_cli("show", name, "--json").stdout
    assert not hub.requests


def test_a_cache_without_links(hub, pull, cache, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_SYMLINKS", "1")
    assert contents(pull()) == NEEDED
    assert not [path for path in cache.rglob("*") if path.is_symlink() or path.parent.name == "blobs"]
    hub.downloaded()
    pull()
    assert not hub.downloaded()


def test_hidden_files_are_no_models(hub, pull):
    hub.publish({"m.gguf": b"model", "._m.gguf": b"its attributes", ".cache/m.gguf": b"another"})
    assert contents(pull().parent) == {"m.gguf": b"model"}


def test_an_index_is_measured_before_it_is_parsed(hub, failed_pull):
    hub.publish(SMALL | {"model.safetensors.index.json": b"[" + b"{}," * 400_000 + b"0]"})
    assert "index.json has 400001 objects and arrays; the limit is" in failed_pull()


@pytest.mark.parametrize("fault", ["path", "hash", "commit"])
def test_names_from_the_hub_stay_inside_the_cache(hub, failed_pull, tmp_path, fault):
    outside = "../../../../outside"
    if fault == "path":
        index = json.dumps({"weight_map": {"x": outside}}).encode()
        hub.publish(SMALL | {"model.safetensors.index.json": index, outside: b"x"})
    elif fault == "hash":
        hub.listed_as["config.json"] = {"oid": outside}
    else:
        hub.commits[outside], hub.refs["main"] = FILES, outside
    assert {"path": "not a safe name", "hash": "no valid hash", "commit": "no valid commit"}[fault] in failed_pull()
    assert not list(tmp_path.rglob("outside*"))


@pytest.mark.parametrize(
    "name", ["model", "a/b/c", "a--b/c", "../model", "owner/..", f"{NAME}@../../x", f"{NAME}@", f"{NAME}:"]
)
def test_a_malformed_name_is_a_wrong_call(hub, ramet_cli, name):
    assert "not a name" in one_line(ramet_cli("pull", name, status=2))
    assert not hub.requests


@pytest.mark.parametrize("ending", ["released", "interrupted"])
def test_a_download_waits_for_the_lock_that_huggingface_hub_takes(hub, build, cache, blob, tmp_path, ending):
    log = tmp_path / "log"
    with FileLock(cache / ".locks/models--owner--model" / f"{blob.name}.lock") as lock, log.open("w") as stream:
        process = subprocess.Popen([build / "ramet", "pull", NAME], stdout=stream, stderr=stream)
        wait_until(lambda: "waiting for another download of model.safetensors" in log.read_text())
        blob.write_bytes(WEIGHTS)
        if ending == "released":
            lock.release()
        else:
            wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
        assert process.wait(60) == {"released": 0, "interrupted": 130}[ending]
    assert "model.safetensors" not in hub.downloaded()


def test_a_command_downloads_what_it_needs_once(hub, ramet_cli, tiny_model, tiny_files):
    hub.publish(tiny_files)
    assert ramet_cli("tokenize", NAME, "a root").stdout == ramet_cli("tokenize", tiny_model, "a root").stdout
    assert hub.downloaded() == tiny_files.keys() - {"model.safetensors"}
    run = ["a root", "--max-tokens", 4]
    assert ramet_cli("run", NAME, *run).stdout == ramet_cli("run", tiny_model, *run).stdout
    assert hub.downloaded() == {"model.safetensors"}
    ramet_cli("run", NAME, *run)
    assert not hub.requests


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_mode_makes_no_request(hub, ramet_cli, tiny_files, monkeypatch, variable):
    hub.publish(tiny_files)
    ids = ramet_cli("tokenize", NAME, "a root").stdout
    hub.downloaded()
    monkeypatch.setenv(variable, "1")
    assert ramet_cli("tokenize", NAME, "a root").stdout == ids
    assert "model.safetensors: missing or cut, and HF_HUB_OFFLINE" in one_line(ramet_cli("show", NAME, status=1))
    assert "HF_HUB_OFFLINE" in one_line(ramet_cli("show", "owner/other", status=1))
    assert not hub.requests


def test_a_snapshot_without_a_listing_is_completed_or_else_used_as_it_is(hub, ramet_cli, cache, tiny_files):
    hub.publish(tiny_files)
    snapshot = Path(their_download(hub, cache, ["tokenizer.json"]))
    (listing,) = cache.glob("*/trees/*")
    listing.unlink()
    ramet_cli("show", NAME)
    assert contents(snapshot) == tiny_files
    listing.unlink()
    hub.close()
    ramet_cli("show", NAME)


@pytest.mark.real
def test_the_real_hub_gives_the_same_tokenizer_as_it_gives_huggingface_hub(ramet_cli, smol_135m, tmp_path):
    fresh = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    ids = ramet_cli("tokenize", models.SMOL_135M, "Hello there", env=fresh).stdout
    assert ids == ramet_cli("tokenize", smol_135m, "Hello there").stdout
    ours = huggingface_hub.try_to_load_from_cache(models.SMOL_135M, "tokenizer.json", tmp_path)
    assert Path(ours).read_bytes() == (smol_135m / "tokenizer.json").read_bytes()
