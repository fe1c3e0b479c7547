"""A `ramet serve` process for a test, and ways to talk to it below the official clients."""

import http.client
import json
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from urllib.parse import urlsplit

from cli_helpers import PATIENCE, wait_until
from prometheus_client.parser import text_string_to_metric_families

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
HELLO = [{"role": "user", "content": "Hello"}]
TILDES = {"96": 100}  # A bias that makes the tiny model say nothing but "~".
ENDLESS = {"prompt": "Once", "max_tokens": 200_000, "logit_bias": TILDES}  # For the long model.


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]

    @property
    def events(self):
        lines = self.body.decode().split("\n")
        return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


class Server:
    """As a context manager it checks that the server ends well, and so that the sanitizers found nothing."""

    def __init__(self, build, *arguments, key=None, **options):
        self.key = key
        self.errors = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [build / "ramet", "serve", "--port", 0, "--threads", 1, "--json", *arguments]
        options.setdefault("stderr", self.errors)
        self.process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, **options)
        ready = self.process.stdout.readline()
        assert ready, self.log_text
        self.url = json.loads(ready)["url"]
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.kill()
            print(self.log_text[-4000:])
        elif self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log_text[-4000:]
        self.process.stdout.close()
        self.errors.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log_text(self):
        with open(self.errors.name, errors="replace") as file:
            return file.read()

    @property
    def log(self):
        return [json.loads(line) for line in self.log_text.split("\n")[:-1]]

    def openai(self, **options):
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", **self.client_options() | options)

    def anthropic(self, **options):
        import anthropic

        return anthropic.Anthropic(base_url=self.url, **self.client_options() | options)

    def client_options(self):
        """The clients then check each reply against their own types."""
        return {"api_key": self.key or "none", "max_retries": 0, "_strict_response_validation": True}

    def begin(self, method, path, body=None, session=None, key=None, headers=None):
        """Sends a request, and gives the connection without waiting for the reply."""
        headers = dict(headers or {})
        if session:
            headers["X-Session-Id"] = session
        if key or (self.key and key is None):
            headers["Authorization"] = f"Bearer {key or self.key}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        return connection

    @staticmethod
    def finish(connection):
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def send(self, method, path, body=None, status=200, **options):
        reply = self.finish(self.begin(method, path, body, **options))
        assert status in (None, reply.status), reply.body
        return reply

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.send("POST", path, body, **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def new_session(self, **options):
        return self.post("/v1/sessions", **options).json["id"]

    def session(self, name, **options):
        return self.get(f"/v1/sessions/{name}", **options).json

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        assert samples or labels, name
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def await_running(self, count):
        wait_until(lambda: self.metric("vllm:num_requests_running") == count)
