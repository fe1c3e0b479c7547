"""Sessions over HTTP: their routes, rolling back, and the folder that outlives a server and that servers share."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cli_helpers import wait_until
from servers import CHAT, COMPLETIONS, ENDLESS, HELLO, TILDES, Server

TURN = {"messages": HELLO, "max_tokens": 8, "logit_bias": TILDES}
ANSWER = {"role": "assistant", "content": "~" * 8}
MORE = {"role": "user", "content": "More"}


@pytest.fixture(scope="module")
def server(build, long_model):
    with Server(build, long_model) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "mes sessions é" / "[1]"


@pytest.fixture
def durable(build, long_model, folder):
    return lambda *flags, **options: Server(build, long_model, "--session-dir", folder, *flags, **options)


def act(server, session, action, body=None, **options):
    return server.post(f"/v1/sessions/{session}/{action}", body, **options)


def continuation(server, session):
    """Depends on every token of a session, and leaves it as it is."""
    fork = act(server, session, "fork").json["id"]
    reply = server.post(COMPLETIONS, {"prompt": " so", "append": True, "temperature": 0, "logprobs": 0}, session=fork)
    return reply.json["choices"][0]["logprobs"]["token_logprobs"]


def test_a_turn_is_the_whole_history_or_is_appended_in_every_dialect(server):
    whole, appended = server.new_session(), server.new_session()
    assert re.fullmatch("sess_[0-9a-f]{8}_[0-9a-f]{32}", whole)
    first = server.post(CHAT, TURN, session=whole)
    assert first.headers["ETag"] == '"2"'
    second = server.post(CHAT, TURN | {"messages": [*HELLO, ANSWER, MORE]}, session=whole).json
    assert second["usage"]["prompt_tokens_details"]["cached_tokens"] >= first.json["usage"]["total_tokens"] - 1
    assert second["ramet"]["session"] == {"id": whole, "revision": 3, "token_count": second["usage"]["total_tokens"]}

    server.post("/v1/responses", {"input": "Hello", "max_output_tokens": 8, "logit_bias": TILDES}, session=appended)
    server.post("/v1/messages", TURN | {"messages": [MORE], "append": True, "stream": True}, session=appended)
    assert server.session(appended) == server.session(whole) | {"id": appended}
    assert server.session(whole)["messages"] == [*HELLO, ANSWER, MORE, ANSWER]
    assert continuation(server, whole) == continuation(server, appended)


def test_going_back_and_branching(server):
    session = server.new_session()
    server.post(CHAT, TURN, session=session)
    mark, then = act(server, session, "checkpoints").json, continuation(server, session)
    length = server.post(CHAT, TURN | {"messages": [MORE], "append": True}, session=session).json["usage"][
        "total_tokens"
    ]

    fork = act(server, session, "fork", {"at": mark["position"]}).json
    assert (fork["token_count"], fork["revision"], fork["messages"]) == (mark["position"], 1, [*HELLO, ANSWER])
    assert fork["id"].split("_")[1] == session.split("_")[1], "a fork keeps the part that routers hash"
    assert continuation(server, fork["id"]) == then
    assert act(server, session, "rewind", {"by": 3}).json["token_count"] == length - 3
    assert act(server, session, "rewind", {"checkpoint": mark["id"]}).json["messages"] == [*HELLO, ANSWER]
    assert continuation(server, session) == then

    assert act(server, session, "rewind", {"to": 2}).json["token_count"] == 2
    server.post(COMPLETIONS, {"prompt": "other text " * 20, "append": True}, session=session)
    before = server.session(session)
    assert (
        "that history is gone" in act(server, session, "rewind", {"checkpoint": mark["id"]}, status=409).body.decode()
    )
    assert session in act(server, session, "rewind", {"to": 9999}, status=400).error["message"]
    act(server, session, "rewind", {"checkpoint": "ckpt_x"}, status=404)
    for wrong in {}, {"by": 1, "to": 1}, {"by": -1}, {"steps": 1}:
        act(server, session, "rewind", wrong, status=400)
    server.post(CHAT, TURN | {"n": 2}, session=session, status=400)
    server.post("/v1/sessions", {"metadata": {"a": "b"}}, status=400)  # It would not be kept.
    assert server.session(session) == before
    assert act(server, session, "reset").json["token_count"] == 0


def test_an_unknown_or_deleted_session_is_never_a_fresh_start(server):
    deleted = server.new_session()
    assert server.send("DELETE", f"/v1/sessions/{deleted}", status=204).body == b""
    for name in deleted, "sess_1", "..", "%ff":
        server.post(CHAT, TURN, session=name, status=404)
        assert server.get(f"/v1/sessions/{name}", status=404).error["code"] == "not_found"
        act(server, name, "fork", status=404)
        server.send("DELETE", f"/v1/sessions/{name}", status=404)


def test_a_stale_revision_is_refused(server):
    session = server.new_session()
    tag = server.get(f"/v1/sessions/{session}").headers["ETag"]
    server.post(CHAT, TURN, session=session, headers={"If-Match": tag})
    server.post(CHAT, TURN, session=session, headers={"If-Match": tag}, status=412)
    act(server, session, "reset", headers={"If-Match": tag}, status=412)
    server.send("DELETE", f"/v1/sessions/{session}", headers={"If-Match": "12"}, status=412)
    assert act(server, session, "reset", headers={"If-Match": "2"}).json["revision"] == 3


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prompt", ["Once", "~" * 200_000], ids=["decoding", "prefilling"])
def test_a_busy_session_refuses_changes_and_is_rolled_back_when_its_client_leaves(server, prompt, stream):
    session = server.new_session()
    server.post(CHAT, TURN, session=session)
    before = server.session(session)
    running = server.begin("POST", COMPLETIONS, ENDLESS | {"prompt": prompt, "stream": stream}, session=session)
    server.await_running(1)
    assert server.post(CHAT, TURN, session=session, status=409).error["code"] == "busy"
    assert server.post("/v1/messages", TURN, session=session, status=409).error["type"] == "conflict_error"
    act(server, session, "reset", status=409)
    server.send("DELETE", f"/v1/sessions/{session}", status=409)
    assert server.session(session) == before
    assert act(server, session, "fork").json["messages"] == before["messages"]
    running.close()
    server.post(CHAT, TURN, session=session, headers={"If-Match": str(before["revision"])})  # At once.
    server.await_running(0)


def test_an_import_replays_the_tokens_and_ignores_the_files_kv(server, ramet_cli, long_model, tmp_path):
    file = tmp_path / "with.kv"
    ramet_cli("run", long_model, "From the command line, " * 9, "--session", file, "--max-tokens", 5)
    imported = server.post("/v1/sessions/import", file.read_bytes()).json
    assert imported["messages"][0]["content"] == "From the command line, " * 9
    exported = server.get(f"/v1/sessions/{imported['id']}/export").body
    reply = server.post(COMPLETIONS, {"prompt": " so", "append": True}, session=imported["id"]).json
    assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] < 8 < imported["token_count"]

    again = server.post("/v1/sessions/import", exported).json
    assert again == imported | {"id": again["id"]}
    for damaged in b"", exported[:-9], exported[:60] + b"\xff" + exported[61:]:
        assert server.post("/v1/sessions/import", damaged, status=400).error["message"].startswith("the body")


def test_export_and_import_say_when_there_is_no_place_for_their_file(build, tiny_model, tmp_path):
    with Server(build, tiny_model, env=os.environ | {"TMPDIR": str(tmp_path / "gone")}) as server:
        exported = server.get(f"/v1/sessions/{server.new_session()}/export", status=507)
        for reply in exported, server.post("/v1/sessions/import", b"a", status=507):
            assert "No such file or directory" in reply.error["message"]


def test_without_a_folder_the_limit_is_a_refusal_and_loses_nothing(build, tiny_model):
    with Server(build, tiny_model, "--max-sessions", 2) as server:
        first, second = server.new_session(), server.new_session()
        responses = [server.post("/v1/responses", {"input": "a", "max_output_tokens": 1}).json["id"] for _ in range(3)]
        assert server.post("/v1/sessions", status=429).error["code"] == "too_many_sessions"
        act(server, first, "fork", status=429)
        server.post(CHAT, TURN, session=first)
        server.send("DELETE", f"/v1/sessions/{second}", status=204)
        server.new_session()
        assert [server.get(f"/v1/responses/{name}", status=None).status for name in responses] == [404, 200, 200]


# ---- With a folder ----


def test_turns_checkpoints_and_deletions_survive_a_kill(durable, folder):
    with durable("--max-sessions", 1) as server:  # So that memory keeps losing them, too.
        kept, deleted, cut = (server.new_session() for _ in range(3))
        server.post(CHAT, TURN, session=kept)
        mark, then = act(server, kept, "checkpoints").json, continuation(server, kept)
        response = server.post("/v1/responses", {"input": "a", "max_output_tokens": 3}).json
        server.send("DELETE", f"/v1/sessions/{deleted}", status=204)
        running = server.begin("POST", COMPLETIONS, ENDLESS, session=cut)
        server.await_running(1)
        last = server.begin("POST", CHAT, TURN | {"messages": [MORE], "append": True, "stream": True}, session=kept)
        next(line for line in last.getresponse() if b'"finish_reason":"length"' in line)
        server.kill()
        running.close()
    assert not list(folder.glob("*/kv")), "KV is not written while a session is in use"
    with durable() as server:
        assert server.session(kept)["messages"] == [*HELLO, ANSWER, MORE, ANSWER]
        assert act(server, kept, "rewind", {"checkpoint": mark["id"]}).json["revision"] == 4
        assert continuation(server, kept) == then
        assert server.session(cut)["token_count"] == 0
        server.get(f"/v1/sessions/{deleted}", status=404)
        assert server.get(f"/v1/responses/{response['id']}").json == response
        server.post("/v1/responses", {"input": "b", "previous_response_id": response["id"], "max_output_tokens": 1})


def test_a_folder_of_the_first_release_still_serves(build, tiny_model, tmp_path):
    """Release 0.1 wrote it. It is never to be written again."""
    kept = Path(__file__).with_name("format_1")
    model, folder = (
        shutil.copytree(tiny_model, tmp_path / "tiny"),
        shutil.copytree(kept / "session-dir", tmp_path / "s"),
    )
    shutil.copy(kept / "tokenizer.json", model)
    response, session = sorted(slot.stem for slot in folder.iterdir())
    later = next(folder.glob("sess_*")) / "from a later version"
    later.touch()
    with Server(build, model, tiny_model, "--session-dir", folder, "--api-key", "ann-key", key="ann-key") as server:
        assert [server.session(session)[key] for key in ("token_count", "revision")] == [26, 3]
        rewound = act(server, session, "rewind", {"checkpoint": "ckpt_25_2858bed7fd3d7fd2"}).json
        assert (rewound["token_count"], rewound["messages"]) == (25, [*HELLO, ANSWER])
        assert server.get(f"/v1/responses/{response}").json["output"][0]["content"][0]["text"] == ANSWER["content"]
        going_on = {"input": [MORE], "previous_response_id": response, "max_output_tokens": 8, "logit_bias": TILDES}
        server.post("/v1/responses", going_on, session=session)
        assert server.session(session)["messages"] == [*HELLO, ANSWER, MORE, ANSWER]
    assert later.exists()


@pytest.mark.parametrize("when", ["idle", "shutdown"])
def test_kv_is_written_so_that_the_next_server_computes_only_new_tokens(durable, folder, when):
    with durable("--session-idle", 1 if when == "idle" else 999) as server:
        session = server.new_session()
        length = server.post(COMPLETIONS, {"prompt": "~" * 300}, session=session).json["usage"]["total_tokens"]
        if when == "idle":
            wait_until(lambda: list(folder.glob("*/kv")))
            server.kill()
    with durable() as server:
        usage = server.post(COMPLETIONS, {"prompt": "!", "append": True}, session=session).json["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] == length - 1


def test_servers_share_a_folder_and_a_stale_writer_is_refused(durable, folder):
    with durable() as one, durable() as other:
        session = one.new_session()
        other.post(CHAT, TURN, session=session)
        one.post(CHAT, TURN | {"messages": [MORE], "append": True}, session=session)
        assert other.session(session)["messages"] == [*HELLO, ANSWER, MORE, ANSWER]

        long = {"input": "Once", "max_output_tokens": 3000, "logit_bias": TILDES}
        slow = one.begin("POST", "/v1/responses", long, session=session)
        one.await_running(1)
        one.process.send_signal(signal.SIGSTOP)
        won = act(other, session, "rewind", {"to": 3}).json
        one.process.send_signal(signal.SIGCONT)
        lost = one.finish(slow)
        assert (lost.status, lost.error["code"]) == (409, "stale")
        assert one.session(session) == won
        assert not list(folder.glob("resp_*")), "a turn that failed is not stored as a response"

        other.send("DELETE", f"/v1/sessions/{session}", status=204)
        one.post(CHAT, TURN, session=session, status=404)


def test_a_full_disk_fails_the_turn_and_rolls_it_back(durable, folder):
    with durable(stderr=subprocess.DEVNULL) as server:  # The limit would cut the log too.
        session = server.new_session()
        server.post(CHAT, TURN, session=session)
        before, files = server.session(session), sorted(folder.rglob("*"))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (64, resource.RLIM_INFINITY))
        message = server.post(CHAT, TURN, session=session, status=507).error["message"]
        assert "File too large" in message
        assert str(folder) not in message
        events = server.post(CHAT, TURN | {"stream": True}, session=session).events
        assert events[-1]["error"]["code"] == "storage"
        assert not any(event["choices"][0]["finish_reason"] for event in events[:-1])
        server.post("/v1/sessions", status=507)
        act(server, session, "reset", status=507)
        assert (server.session(session), sorted(folder.rglob("*"))) == (before, files)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        server.post(CHAT, TURN, session=session)


def test_the_disk_limit_drops_kv_and_then_refuses(durable, folder):
    with durable() as server:
        sessions = [server.new_session() for _ in range(3)]
        server.post(COMPLETIONS, {"prompt": "~" * 300}, session=sessions[0])
    size = next(folder.glob(f"{sessions[0]}*/kv")).stat().st_size
    limit = size * 3 // 2
    with durable("--session-disk", limit) as server:
        assert list(folder.glob(f"{sessions[0]}*/kv"))
        big = {"messages": [{"role": "user", "content": "Hello", "name": "n" * size}], "max_tokens": 1}
        server.post(CHAT, big, session=sessions[1])
        assert not list(folder.glob(f"{sessions[0]}*/kv"))
        assert "--session-disk" in server.post(CHAT, big, session=sessions[2], status=507).error["message"]
        assert sum(file.stat().st_size for file in folder.glob("*/*")) <= limit
        assert server.session(sessions[0])["token_count"] > 300
        server.send("DELETE", f"/v1/sessions/{sessions[1]}", status=204)
        server.post(CHAT, big, session=sessions[2])


def test_the_age_limit_deletes_old_sessions_and_nothing_else(durable, folder, build, tiny_model):
    with durable() as server:
        old, young = server.new_session(), server.new_session()
    (folder / "notes.d").mkdir()
    for path in [*folder.glob(f"{old}*/*"), folder / "notes.d"]:
        os.utime(path, (time.time() - 7200,) * 2)
    with durable("--session-age", 3600) as server:
        server.get(f"/v1/sessions/{old}", status=404)
        assert sorted(path.name.split(".")[0] for path in folder.iterdir()) == ["notes", young]
    with Server(build, tiny_model, "--session-age", 1) as server:
        session = server.new_session()
        wait_until(lambda: server.get(f"/v1/sessions/{session}", status=None).status == 404)


def test_neither_newer_sessions_nor_its_age_take_a_busy_one_from_memory(durable, build, long_model):
    def outlasts(server, pressure):
        session = server.new_session()
        running = server.begin("POST", COMPLETIONS, ENDLESS, session=session)
        server.await_running(1)
        pressure(server.new_session())
        assert act(server, session, "reset", status=409).error["code"] == "busy"
        running.close()

    with durable("--max-sessions", 1) as server:
        outlasts(server, server.session)
    with Server(build, long_model, "--session-age", 2) as server:
        outlasts(server, lambda name: wait_until(lambda: "error" in server.session(name, status=None)))


def test_no_server_lets_a_session_expire_during_its_turn(durable, folder):
    with durable("--session-age", 3600, "--session-idle", 1) as server:
        busy, idle = server.new_session(), server.new_session()
        running = server.begin("POST", COMPLETIONS, ENDLESS, session=busy)
        server.await_running(1)
        for session in busy, idle:
            os.utime(next(folder.glob(f"{session}*/*.session")), (time.time() - 7200,) * 2)
        wait_until(lambda: "error" in server.session(idle, status=None))
        with durable("--session-age", 3600) as other:
            other.session(busy)
        running.close()
        wait_until(lambda: "error" in server.session(busy, status=None))


def test_kv_that_a_kill_cut_short_is_removed_once_nobody_can_be_writing_it(durable, folder):
    with durable() as server:
        server.new_session()
    [slot] = folder.iterdir()
    for name in "kv.oldest", "kv.recent":
        (slot / name).write_bytes(b"RAMETSES")
    for name in "kv", "kv.oldest":
        os.utime(slot / name, (time.time() - 7200,) * 2)
    with durable():
        assert sorted(path.name for path in slot.glob("kv*")) == ["kv", "kv.recent"]


def test_a_session_that_was_copied_without_its_empty_lock_file_is_kept(durable, folder):
    with durable() as server:
        session = server.new_session()
        server.post(CHAT, TURN, session=session)
    [slot] = folder.iterdir()
    (slot / "lock").unlink()
    os.utime(slot, (time.time() - 7200,) * 2)
    with durable() as server:
        assert server.session(session)["messages"] == [*HELLO, ANSWER]


def test_a_damaged_session_is_an_error_and_can_be_deleted(durable, folder):
    with durable() as server:
        damaged, cold = server.new_session(), server.new_session()
        server.post(CHAT, TURN, session=cold)
    next(folder.glob(f"{damaged}*/*.session")).write_bytes(b"RAMETSES")
    next(folder.glob(f"{cold}*/kv")).write_bytes(b"RAMETSES")
    with durable() as server:
        assert "cannot be loaded" in server.post(CHAT, TURN, session=damaged, status=409).error["message"]
        assert server.session(cold)["messages"] == [*HELLO, ANSWER]
        server.send("DELETE", f"/v1/sessions/{damaged}", status=204)
        assert not list(folder.glob(f"{damaged}*"))
