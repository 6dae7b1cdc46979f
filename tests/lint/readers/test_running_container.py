"""The real Docker SDK, against a stand-in for the engine's API on a socket of the test's own."""

import base64
import io
import json
import socketserver
import tarfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from dgxlens_lint import LintError, lint

CONFIG = b"reasoning-parser: gemma4\nenable-auto-tool-choice: true\ntool-call-parser: gemma4\n"
CONTAINER = {
    "Name": "/llm",
    "Config": {
        "Image": "vllm/vllm-openai:v0.19.0",
        "Entrypoint": ["vllm", "serve"],
        "Cmd": ["google/gemma-4-31B-it", "--config", "/etc/llm.yaml"],
        "Env": ["PATH=/usr/bin"],
    },
    "HostConfig": {"PortBindings": {"8000/tcp": [{"HostIp": "", "HostPort": "8000"}]}},
}


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith("/version"):
            self.reply(200, b'{"ApiVersion": "1.44"}')
        elif self.path.endswith("/containers/llm/json"):
            self.reply(200, json.dumps(CONTAINER).encode())
        elif self.path.endswith("/containers/llm/archive?path=%2Fetc%2Fllm.yaml"):
            self.reply(200, archive_of(CONFIG))
        else:
            self.reply(404, b'{"message": "not found"}')

    def reply(self, status, body):
        stat = json.dumps({"size": len(CONFIG), "mode": 0o644}).encode()
        self.send_response(status)
        self.send_header("X-Docker-Container-Path-Stat", base64.b64encode(stat).decode())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def archive_of(content):
    member, packed = tarfile.TarInfo("llm.yaml"), io.BytesIO()
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def socket_path(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("docker") / "sock"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    return path


@pytest.fixture
def engine(socket_path):
    with socketserver.UnixStreamServer(str(socket_path), Engine) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield
        server.shutdown()


def test_a_container_is_linted_with_its_image_ports_and_config_file(engine):
    assert [(one.rule, str(one.place)) for one in lint("docker:llm").findings] == [
        ("open-port-without-key", "docker:llm"),
        ("tool-calls-gated-on-reasoning", "docker:llm:/etc/llm.yaml:1:1"),
    ]


def test_a_container_that_is_not_there_is_named(engine):
    with pytest.raises(LintError, match="docker:other: there is no such container"):
        lint("docker:other")


def test_an_engine_that_is_down_is_said(socket_path):
    with pytest.raises(LintError, match="Docker cannot be reached"):
        lint("docker:llm")
