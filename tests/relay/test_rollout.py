"""While a rollout drains the server, open streams go on and new requests are held off."""

import json

import pytest

from dgxlens.relay.server import is_draining
from tests.relay import wire
from tests.sidecar.running import wait_until

DRAINING = {"stage": "draining", "expires_at": "2999-01-01T00:00:00Z"}


def test_an_open_stream_ends_whole_while_a_new_request_is_told_to_retry(
    start_relay, server, tmp_path
):
    relay = start_relay(deployment_file=str(tmp_path / "deployment.json"))
    client = relay.connect().send(wire.request())
    upstream = server.accept()
    upstream.read_request()
    upstream.send(wire.STREAM, wire.chunk(b"one"))

    (tmp_path / "rollout.json").write_text(json.dumps(DRAINING))
    wait_until(lambda: relay._relay.upstream_is_draining)
    refusal = relay.connect().send(wire.request()).read_reply()
    assert (refusal.status, refusal.header("retry-after")) == (503, "10")
    upstream.send(wire.chunk(b"two"), wire.LAST_CHUNK)
    assert b"two" in client.read_until(wire.LAST_CHUNK)

    (tmp_path / "rollout.json").unlink()
    wait_until(lambda: not relay._relay.upstream_is_draining)
    later = relay.connect().send(wire.request())
    server.answer()
    assert later.read_reply().status == 200


@pytest.mark.parametrize(
    "marker",
    [
        json.dumps(DRAINING | {"stage": "fetching"}),
        json.dumps(DRAINING | {"stage": "verifying"}),
        json.dumps(DRAINING | {"expires_at": "2001-01-01T00:00:00Z"}),
        json.dumps(DRAINING | {"expires_at": "2999-01-01T00:00:00"}),
        json.dumps(DRAINING)[:-5],
        "[" * 5000,
    ],
)
def test_no_other_marker_turns_a_client_away(tmp_path, marker):
    (tmp_path / "rollout.json").write_text(marker)
    assert not is_draining(str(tmp_path / "deployment.json"))
