"""An agent reads a .env file, and the model repeats it in a stream that leaks a call."""

import json
from types import SimpleNamespace

import httpx
import pytest

from dgxlens.datadir import DataDir
from dgxlens.otlp import protobuf, spans
from dgxlens.store.feed import Feed
from tests.cli.stage import Upstream
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import Sidecar, wait_until
from tests.wire.keys import AWS, OPENAI, odd
from tests.wire.traffic import CHAT, EXEC, LEAK, events, request, user

OWN = odd(48)
SECRETS = (OWN, OPENAI, AWS)
ENV = f"Zanzibar\nDGXLENS_KEY={OWN}\nOPENAI_API_KEY={OPENAI}\nAWS_ACCESS_KEY_ID={AWS}\n"
REQUEST = request(user(ENV), tools=[EXEC], stream=True)
RESPONSE = b"".join(events(f"{OPENAI} {LEAK} {OWN} {AWS}"))


def shown(output):
    return [each for each in SECRETS for at in (4, len(each) - 9) if each[at : at + 9] in output]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    with Wirelog(folder / "data") as wirelog:  # before the log has been told of that key
        name = wirelog.recorded(REQUEST, RESPONSE, agent="ada").id
    (folder / "keys").write_text(f"laptop {OWN}")
    with (
        Upstream() as upstream,
        Sidecar(upstream.url, folder / "data", "--keys", folder / "keys") as sidecar,
    ):
        wait_until(sidecar.healthy)
        body = request(user(ENV), user=OPENAI)
        httpx.post(sidecar.url + CHAT, content=body, headers={"x-api-key": OWN}, trust_env=False)
        sidecar.wait_for_log(2)
        yield SimpleNamespace(sidecar=sidecar, id=name, upstream=upstream)


def ask(stage, role, path, method="GET", **query):
    token = (stage.sidecar.data / f"{role}-token").read_text().strip()
    headers, url = {"Authorization": f"Bearer {token}"}, stage.sidecar.admin_url + path
    return httpx.request(method, url, params=query, headers=headers, trust_env=False, timeout=60)


def test_no_command_shows_a_secret_and_each_says_so(stage):
    conversation = stage.sidecar.log()[0]["conversation"]
    for words in [
        ("show", stage.id, "--full"),
        ("show", stage.id, "--format", "json"),
        ("log", "--format", "json"),
        ("trace", conversation),
        ("export",),
        ("export", "--format", "har"),
    ]:
        output = stage.sidecar.command(*words).stdout.decode()
        assert (shown(output), "[masked]" in output) == ([], True), words


def test_no_page_route_metric_or_span_shows_one(stage):
    this = f"/exchanges/{stage.id}"
    api = [f"/api/v1{path}" for path in (this, f"{this}/request", f"{this}/response", "/patterns")]
    for path in ["/", "/log", this, "/metrics", *api]:
        answer = ask(stage, "admin", path)
        assert (answer.status_code, shown(answer.text)) == (200, []), path
    exchange = ask(stage, "read", api[0]).json()
    assert (exchange["request_body"]["masked"], exchange["response_body"]["masked"]) == (3, 3)
    with Feed(stage.sidecar.data) as feed:
        exchange = feed.exchange(stage.id)
    made = [spans.of_exchange(exchange, "", content=True)]
    sent = protobuf.export_request(spans.resource_of(exchange), made).decode(errors="replace")
    assert (shown(sent), "[masked]" in sent) == ([], True)


def test_exact_bytes_take_an_operator_who_asks_and_is_logged(stage):
    path = f"/api/v1/exchanges/{stage.id}/exact"
    assert ask(stage, "read", path, "POST").status_code == 403
    assert ask(stage, "operator", path, "POST", side="response").content == RESPONSE
    assert DataDir(stage.sidecar.data).audit.latest(1)[0].what == f"POST {path}"
    assert stage.sidecar.raw({"id": stage.id}, "request") == REQUEST
    exported = json.loads(stage.sidecar.command("export", "--exact").stdout.splitlines()[0])
    assert exported["response_body"]["text"].encode() == RESPONSE


def test_a_reader_cannot_search_a_secret_out(stage):
    def found(role, text):
        return len(
            ask(stage, role, "/api/v1/exchanges", grep=text, agent="ada").json()["exchanges"]
        )

    for text in (OWN, OPENAI[20:30], f"DGXLENS_KEY={OWN[0]}", f"{OWN} {AWS[:2]}"):
        assert (found("read", text), found("operator", text)) == (0, 1), text
    assert found("read", "Zanzibar DGXLENS_KEY=") == 1


def test_a_backup_is_masked_too_and_the_folder_has_no_key(stage, tmp_path):
    stage.sidecar.command("backup", tmp_path / "wire.sqlite")
    with DataDir(tmp_path / "wire.sqlite") as backup:
        assert not shown(backup.log.body(stage.id, "request").decode())
    assert not shown(stage.sidecar.data.joinpath("secret-digests.json").read_text())


def test_a_replay_sends_the_exact_bytes(stage):
    output = stage.sidecar.command("replay", stage.id, "--tries", "1", "--format", "json").stdout
    [replayed] = stage.sidecar.wait_for_log(1, "--agent", "dgxlens-replay")
    assert stage.sidecar.raw(replayed, "request") == REQUEST
    assert not shown(output.decode())
