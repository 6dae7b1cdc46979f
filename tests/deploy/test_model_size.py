"""The `dgxlens_model_size` module, against files and a stand-in for the Hub on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.deploy.test_roles import module

model_size = module("vllm/library/dgxlens_model_size.py")

FILES = {
    "config.json": 1,
    "model-00001-of-00002.safetensors": 3000,
    "model-00002-of-00002.safetensors": 2000,
    "consolidated.safetensors": 5000,
    "pytorch_model.bin": 5000,
    "original/model.safetensors": 5000,
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.path == "/api/models/org/model/revision/refs%2Fpr%2F1?blobs=true"
        self.send_response(200 if is_known and self.headers["Authorization"] == "Bearer t" else 401)
        self.end_headers()
        siblings = [{"rfilename": name, "size": size} for name, size in FILES.items()]
        self.wfile.write(json.dumps({"siblings": siblings}).encode())


def test_a_folder_counts_the_one_format_that_vllm_reads(tmp_path):
    assert model_size.on_the_host(tmp_path) is None
    (tmp_path / "original").mkdir()
    for name, size in FILES.items():
        (tmp_path / name).write_bytes(bytes(size))
    assert model_size.on_the_host(tmp_path) == 5000 / 1e9


@pytest.mark.parametrize(
    ("model", "token", "size"),
    [("org/model", "t", 5000 / 1e9), ("org/model", "", None), ("a/b", "t", None)],
)
def test_so_does_the_hubs_listing_and_a_refusal_is_no_size(monkeypatch, model, token, size):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}/"
        assert model_size.on_the_hub(url, model, "refs/pr/1", token) == size
