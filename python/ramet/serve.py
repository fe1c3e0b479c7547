"""Replicas of `ramet serve` behind one address, on Ray Serve. It needs `pip install ramet[ray]`.

    ray.serve.run(ramet.serve.application("/models/smol", "/shared/sessions", replicas=2))

Ray's consistent hashing picks the replica. Host, Origin and keys pass unchanged, for that replica's server to check.
"""

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
from ray import serve
from ray.exceptions import RayError
from ray.serve.config import RequestRouterConfig
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from yarl import URL

from ._tools import PROGRAM, program_environment
from ._values import PathLike

__all__ = ["application"]

_ROUTER = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"
_FAMILY = re.compile(r"\b(?:sess|resp)_([0-9a-f]{8})_")
_OF_ONE_HOP = {"connection", "date", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
_OPEN_REQUESTS = 512  # For each replica: more than its server admits, so that a full one says 429 and Ray queues none.

_Headers = list[tuple[str, str]]


@dataclass
class _Call:
    method: str
    target: str
    headers: _Headers
    body: bytes


class Replica:
    """One `ramet serve` on loopback. Neither outlives the other."""

    async def __init__(self, arguments: list[str]) -> None:  # type: ignore[misc]  # Ray awaits it.
        command = [os.fspath(PROGRAM), "serve", *arguments, "--host", "127.0.0.1", "--port", "0", "--json"]
        # The signal comes when the starting thread ends, and this one runs the replica's event loop.
        self._server = await asyncio.create_subprocess_exec(
            *("setpriv", "--pdeathsig", "TERM", *command),
            env=program_environment(),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        assert self._server.stdout
        self._url = await _address_in(self._server.stdout)
        self._watcher = asyncio.create_task(_exit_after(self._server.stdout))

    async def __del__(self) -> None:
        """Ray calls this once the requests have drained. The server then saves its sessions' KV."""
        if hasattr(self, "_watcher"):
            self._watcher.cancel()
            self._server.terminate()
            await self._server.communicate()

    async def relay(self, call: _Call) -> AsyncIterator[tuple[int, _Headers] | bytes]:
        """Yields the status and headers, then the body as it comes. Cancelled, it hangs up on the server."""
        async with aiohttp.request(
            call.method,
            URL(self._url + call.target, encoded=True),
            headers=call.headers,
            data=call.body or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(),
        ) as reply:
            yield reply.status, [pair for pair in reply.headers.items() if pair[0].lower() not in _OF_ONE_HOP]
            async for piece in reply.content.iter_any():
                yield piece


async def _address_in(output: asyncio.StreamReader) -> str:
    said = b""
    async for line in output:
        if line.startswith(b'{"url"'):
            return str(json.loads(line)["url"])
        said += line
    raise RuntimeError(f"ramet serve did not start: {said.decode(errors='replace').strip()}")


async def _exit_after(output: asyncio.StreamReader) -> None:
    """Copies the server's log into the replica's. Ray routes around a dead replica sooner than around a sick one."""
    async for line in output:
        os.write(sys.stderr.fileno(), line)
    os._exit(1)


class Gateway:
    """Tells Ray a request's family. By itself Ray would hash a whole X-Session-Id, and no id that is in a path."""

    def __init__(self, replicas: Any, max_body: int) -> None:
        self._replicas = replicas
        self._max_body = max_body

    async def __call__(self, request: Request) -> Response:
        target = request.scope["raw_path"].decode() + "?" + request.scope["query_string"].decode()
        headers = [pair for pair in request.headers.items() if pair[0] not in _OF_ONE_HOP | {"content-length"}]
        call = _Call(request.method, target, headers, await self._body_of(request))
        family = _FAMILY.search(f"{target} {request.headers.get('x-session-id')}")
        pieces = self._replicas.options(stream=True, session_id=family[1] if family else "").relay.remote(call)
        try:
            status, headers = await anext(pieces)
        except (RayError, aiohttp.ClientError):
            error = {
                "message": "the replica was lost before it answered",
                "type": "server_error",
                "code": "replica_lost",
            }
            return JSONResponse({"error": error}, 502)
        return StreamingResponse(_until_left(pieces), status, dict(headers))

    async def _body_of(self, request: Request) -> bytes:
        """Stops once it is past the limit, which is enough for the server to refuse it in its own words."""
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > self._max_body:
                break
        return bytes(body)


async def _until_left(pieces: Any) -> AsyncIterator[bytes]:
    try:
        async for piece in pieces:
            yield piece
    finally:
        pieces.cancel()


def application(
    model: PathLike,
    session_dir: PathLike,
    *,
    replicas: int = 2,
    threads: int = 1,
    max_body: int = 16 << 20,
    flags: Sequence[str] = (),
) -> serve.Application:
    """What `ray.serve.run` takes. Each replica reserves `threads` of Ray's CPUs, and gives `flags` to `ramet serve`.

    Every machine must see `model` and `session_dir` at the same path.
    """
    arguments = [os.fspath(model), *flags, "--session-dir", os.fspath(session_dir)]
    arguments += ["--threads", str(threads), "--max-body", str(max_body)]
    servers = serve.deployment(Replica).options(
        num_replicas=replicas,
        ray_actor_options={"num_cpus": threads},
        max_ongoing_requests=_OPEN_REQUESTS,
        request_router_config=RequestRouterConfig(request_router_class=_ROUTER),  # type: ignore[arg-type]
    )
    gateway = serve.deployment(Gateway).options(
        ray_actor_options={"num_cpus": 0}, max_ongoing_requests=_OPEN_REQUESTS * replicas
    )
    return gateway.bind(servers.bind(arguments), max_body)
