"""A Hugging Face hub on loopback, which huggingface_hub accepts too. As on the real one, large files are redirected to
a second server, and listings come in pages."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

NAME, OLD_NAME = "owner/model", "owner/renamed"
PAGE = 4


@dataclass
class Request:
    server: str
    path: str
    headers: dict


def is_large(path):
    return path.endswith((".safetensors", ".onnx", "data"))


def git_hash(content, algorithm="sha1"):
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest()


def blob_name(path, content):
    return hashlib.sha256(content).hexdigest() if is_large(path) else git_hash(content)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for key, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(key.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        hub.requests.append(Request(self.server.role, unquote(url.path), dict(self.headers)))
        if hub.refusal:
            return self.reply(hub.refusal[0], **hub.refusal[1])
        if OLD_NAME in self.path:
            return self.reply(307, Location=self.path.replace(OLD_NAME, NAME))
        match = re.fullmatch(rf"(?:/api/models)?/{NAME}(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", url.path)
        if not match:
            return self.reply(401, X_Error_Code="RepoNotFound")
        action, revision, path = match[1] or "revision", unquote(match[2] or "main"), unquote(match[3] or "")
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.reply(404, X_Error_Code="RevisionNotFound")
        if action == "revision":
            siblings = [{"rfilename": path} for path in hub.commits[commit]]
            return self.reply(200, json.dumps({"id": NAME, "sha": commit, "siblings": siblings}).encode())
        if action == "tree":
            return self.list_files(commit, int(parse_qs(url.query).get("cursor", [0])[0]))
        return self.resolve(commit, path)

    do_HEAD = do_GET

    def list_files(self, commit, start):
        hub, entries = self.server.hub, []
        for path, content in hub.commits[commit].items():
            entry = {"type": "file", "path": path, "size": len(content), "oid": git_hash(content, hub.algorithm)}
            if is_large(path):
                entry["lfs"] = {"oid": blob_name(path, content), "size": len(content), "pointerSize": 130}
                if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
                    entry["lfs"]["oid"] = entry["xetHash"] = "*" * 64
            entries.append(entry | hub.listed_as.get(path, {}))
        link = f'<{hub.url}/api/models/{NAME}/tree/{commit}?recursive=true&cursor={{}}>; rel="{{}}"'.format
        more = {"Link": f"{link(0, 'first')}, {link(start + PAGE, 'next')}"} if start + PAGE < len(entries) else {}
        self.reply(200, json.dumps(entries[start : start + PAGE]).encode(), **more)

    def resolve(self, commit, path):
        hub, at_hub = self.server.hub, self.server.role == "hub"
        if at_hub and hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401, X_Error_Code="GatedRepo")
        if path not in hub.commits[commit]:
            return self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        content = hub.commits[commit][path]
        tag = f'"{blob_name(path, content)}"'
        if at_hub and is_large(path):
            target = f"{hub.storage_url}/{NAME}/resolve/{commit}/{quote(path)}"
            return self.reply(302, Location=target, X_Repo_Commit=commit, X_Linked_Etag=tag, X_Linked_Size=len(content))

        content = hub.served_as.get(path, content)
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and hub.serves_ranges else 0
        headers = {"Content_Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        body = content[start : hub.cut_at.get(path)]
        self.reply(
            206 if start else 200, body, Content_Length=len(content) - start, ETag=tag, X_Repo_Commit=commit, **headers
        )
        if path in hub.cut_at:
            hub.may_hang_up.wait()


class MockHub:
    """One repository, NAME. The attributes after `requests` make it misbehave."""

    def __init__(self):
        self.commits, self.refs, self.requests = {}, {}, []
        self.token = None  # Gates the files.
        self.algorithm = "sha1"  # Git's.
        self.refusal = None  # A status and headers, for every request.
        self.listed_as = {}  # By path: fields that override the listing's.
        self.served_as = {}  # By path: other content than was listed.
        self.cut_at = {}  # By path: the byte at which the transfer stops.
        self.serves_ranges = True
        self.may_hang_up = threading.Event()  # While clear, a transfer that was cut stalls instead.
        self.may_hang_up.set()
        self.servers = []
        self.url = f"http://127.0.0.1:{self.serve('hub')}"
        self.storage_url = f"http://localhost:{self.serve('storage')}"

    def serve(self, role):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub, server.role = self, role
        server.handle_error = lambda *_: None  # A client may leave in the middle of a reply.
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        self.servers.append(server)
        return server.server_port

    def close(self):
        self.may_hang_up.set()
        while self.servers:
            server = self.servers.pop()
            server.shutdown()
            server.server_close()

    def publish(self, files, revision="main"):
        commit = hashlib.new(self.algorithm, repr(files).encode()).hexdigest()
        self.commits[commit], self.refs[revision] = files, commit
        return commit

    def downloaded(self):
        """The paths whose content was asked for, since this was last called."""
        paths = {request.path.split("/", 5)[5] for request in self.requests if "/resolve/" in request.path}
        self.requests.clear()
        return paths
