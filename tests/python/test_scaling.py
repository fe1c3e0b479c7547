"""Two servers behind one address: HAProxy with deploy/haproxy.cfg, and Ray Serve with ramet.serve."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from cli_helpers import PATIENCE, wait_until
from servers import CHAT, COMPLETIONS, ENDLESS, HELLO, TILDES, Server

pytestmark = pytest.mark.real  # The sanitizers have nothing to add, and Ray is slow to start.

HERE = Path(__file__).resolve().parent
KEY = "ann-key"
FLAGS = ["--api-key", KEY, "--allow-host", "llm.example"]
TURN = {"messages": HELLO, "append": True, "max_tokens": 4, "temperature": 0}


class Address(Server):
    """A server or a proxy that something else has started."""

    def __init__(self, port, process=None):
        self.port, self.process, self.key, self.url = port, process, KEY, f"http://127.0.0.1:{port}"

    def is_healthy(self):
        with suppress(ConnectionError):
            return self.get("/health", status=None).status == 200


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def haproxy(build, model, folder):
    """Gives the proxy, and the servers behind it."""
    with ExitStack() as stack:
        arguments = [model, *FLAGS, "--max-body", "1M", "--session-dir", folder / "sessions"]
        servers = [stack.enter_context(Server(build, *arguments, key=KEY)) for _ in range(2)]
        front = Address(free_port())
        ports = {"RAMET_LISTEN": front.port, "RAMET_ONE": servers[0].port, "RAMET_TWO": servers[1].port}
        proxy = subprocess.Popen(
            [shutil.which("haproxy") or "/usr/sbin/haproxy", "-f", HERE.parents[1] / "deploy/haproxy.cfg"],
            env={name: f"127.0.0.1:{port}" for name, port in ports.items()},
            stderr=stack.enter_context(open(folder / "haproxy.log", "w")),
        )
        stack.callback(proxy.wait)
        stack.callback(proxy.kill)
        wait_until(front.is_healthy)
        yield front, servers


def replicas_of(cluster):
    found = []
    for process in psutil.Process(cluster.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() == "ramet":
                ports = [each.laddr.port for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
                found += [Address(port, process) for port in ports]
    return found


@contextmanager
def ray_serve(build, model, folder):
    front = Address(free_port())
    command = [sys.executable, HERE / "ray_cluster.py", folder, str(front.port), model, *FLAGS]
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as cluster:
        assert b"ready\n" in cluster.stdout
        yield front, replicas_of(cluster)
        last = replicas_of(cluster)
    wait_until(lambda: not any(is_alive(server.process) for server in last))


def turn(front, session, **options):
    return front.post(CHAT, TURN, session=session, **options)


def served_by(servers, action):
    """The servers at which an action's turns and forks arrived."""

    def counts():
        routes = CHAT, "/v1/sessions/{id}/fork"
        return [[server.metric("ramet_http_requests_total", route=route) for route in routes] for server in servers]

    before = counts()
    action()
    wait_until(lambda: counts() != before)
    return [server for server, old, new in zip(servers, before, counts(), strict=True) if new != old]


def session_at(front, servers, server):
    """A new session, with one turn, whose family belongs to that server."""
    for _ in range(40):
        session = front.new_session()
        if served_by(servers, lambda session=session: turn(front, session)) == [server]:
            return session
    pytest.fail("no family goes to this server")


def check_the_relay(front):
    chunks = front.openai().chat.completions.create(
        model="any", messages=HELLO, max_tokens=5, logit_bias=TILDES, stream=True
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "~" * 5
    assert "default-src 'none'" in front.get("/").headers["Content-Security-Policy"]

    session = front.new_session()
    revision = turn(front, session).headers["ETag"]
    turn(front, session, headers={"If-Match": revision})
    turn(front, session, headers={"If-Match": revision}, status=412)
    copy = front.post("/v1/sessions/import", front.get(f"/v1/sessions/{session}/export").body).json
    assert copy["messages"] == front.session(session)["messages"]
    front.send("DELETE", f"/v1/sessions/{session}", status=204)
    front.get(f"/v1/sessions/{session}", status=404)


def check_the_guards(front):
    def refusal(status, **options):
        return front.get("/v1/models", status=status, **options).error["code"]

    assert refusal(401, key="") == refusal(401, key="wrong") == "invalid_api_key"
    assert refusal(403, headers={"Host": "other.example"}) == "foreign_host"
    assert refusal(403, headers={"Origin": "https://other.example"}) == "foreign_origin"
    front.get("/v1/models", headers={"Origin": front.url})
    front.get("/v1/models", headers={"Host": "llm.example", "Origin": "https://llm.example"})


def check_that_a_client_may_leave(front, servers):
    def running():
        return sum(server.metric("vllm:num_requests_running") for server in servers)

    for stream in True, False:
        connection = front.begin("POST", COMPLETIONS, ENDLESS | {"stream": stream})
        wait_until(lambda: running() == 1)
        if stream:
            with connection.getresponse() as reply:
                assert b"~" in reply.readline()  # Long before its end.
        connection.close()
        wait_until(lambda: running() == 0)
    wait_until(lambda: sum(server.metric("ramet_http_requests_total", status="499") for server in servers) == 2)


def check_that_a_family_stays_together(front, servers):
    for server in servers:
        session = session_at(front, servers, server)

        def branch_out(session=session):
            for _ in range(6):
                fork = front.post(f"/v1/sessions/{session}/fork").json["id"]
                assert turn(front, fork).json["usage"]["prompt_tokens_details"]["cached_tokens"] > 0

        assert served_by(servers, branch_out) == [server]


def check_that_a_session_outlives(front, servers, server, kill):
    """Its next turn is the one that a fork made before the kill."""
    session = session_at(front, servers, server)
    expected = turn(front, front.post(f"/v1/sessions/{session}/fork").json["id"]).json
    kill()
    wait_until(lambda: front.get(f"/v1/sessions/{session}", status=None).status == 200)
    after = turn(front, session).json
    assert (after["choices"], after["usage"]["total_tokens"]) == (
        expected["choices"],
        expected["usage"]["total_tokens"],
    )
    assert len(front.session(session)["messages"]) == 4
    return session


def check_all_that_kills_nothing(front, servers):
    check_the_relay(front)
    check_the_guards(front)
    check_that_a_client_may_leave(front, servers)
    check_that_a_family_stays_together(front, servers)


def check_that_no_log_has(session, folder):
    logs = [file.read_text(errors="replace") for file in folder.rglob("*") if file.suffix in (".log", ".out", ".err")]
    assert any("POST" in log for log in logs)
    assert not any(session.split("_")[2] in log for log in logs)


def test_haproxy(build, long_model, tmp_path):
    with haproxy(build, long_model, tmp_path) as (front, servers):
        check_all_that_kills_nothing(front, servers)
        session = check_that_a_session_outlives(front, servers, servers[0], servers[0].kill)
    check_that_no_log_has(session, tmp_path)


def test_haproxy_fails_no_request_while_a_server_drains(build, long_model, tmp_path):
    with haproxy(build, long_model, tmp_path) as (front, servers):
        leaving = servers[0]
        session = session_at(front, servers, leaving)
        open_request = leaving.begin("POST", COMPLETIONS, ENDLESS)
        leaving.await_running(1)
        leaving.process.terminate()
        wait_until(lambda: leaving.get("/health", status=None).status == 503)
        assert served_by(servers[1:], lambda: turn(front, session)) == servers[1:]
        wait_until(lambda: "ramet/one is DOWN" in (tmp_path / "haproxy.log").read_text())
        open_request.close()
        assert leaving.process.wait(PATIENCE) == 0


def check_that_a_replica_ends_with_its_server(front, server, session):
    """The turn that was running there is lost whole."""
    replica, before = server.process.parent(), front.session(session)
    connection = front.begin("POST", COMPLETIONS, ENDLESS, session=session)
    server.await_running(1)
    server.process.kill()
    reply = front.finish(connection)
    assert (reply.status, reply.error["code"]) == (502, "replica_lost")
    wait_until(lambda: not is_alive(replica))
    wait_until(lambda: front.get(f"/v1/sessions/{session}", status=None).status == 200)
    assert front.session(session) == before


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*"))


def test_ray_serve(build, long_model):
    """One test, since each of pytest's workers would start a Ray of its own. Its sockets need a short path."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ray_serve(build, long_model, folder) as (front, servers):
            check_all_that_kills_nothing(front, servers)
            front.post(CHAT, b" " * (2 << 20), status=413)

            first, second = servers
            other = session_at(front, servers, second)
            session = check_that_a_session_outlives(front, servers, first, first.process.parent().kill)
            wait_until(lambda: not is_alive(first.process))
            check_that_a_replica_ends_with_its_server(front, second, other)

            turn(front, front.new_session())
            without_kv = bytes_in(folder / "sessions")
        assert bytes_in(folder / "sessions") > without_kv
        check_that_no_log_has(session, folder)


def test_a_replica_that_cannot_start_says_why(build):
    code = "import asyncio, ramet.serve as s; asyncio.run(s.Replica.__init__(object.__new__(s.Replica), ['/no model']))"
    done = subprocess.run([sys.executable, "-c", code], cwd=build / "python", capture_output=True, text=True)
    assert re.search("RuntimeError: ramet serve did not start: .*/no model", done.stderr), done.stderr
