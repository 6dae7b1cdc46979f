import json
import socket
import subprocess
import sys
import time

import pytest

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.monitor.prices import read_prices
from tests.wire import traffic

SONNET = "claude-sonnet-4-5"  # $3, $0.30 to read the cache, $3.75 or $6 to write it, $15 for output
USAGE = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 6000,
    "cache_creation_input_tokens": 3000,
    "cache_creation": {"ephemeral_1h_input_tokens": 1000},
    "output_tokens": 100,
}
LISTED = 0.003 + 0.0018 + 0.0075 + 0.006 + 0.0015
ANTHROPIC = {"upstream": "https://api.anthropic.com", "upstream_name": "claude"}
GATEWAY = {"upstream": "https://10.0.0.9", "upstream_name": "claude"}
UNKNOWN, NOT_BILLED = (None, True), (None, False)


def send(wirelog, model=SONNET, usage=USAGE, **options):
    reply = {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"}
    request = traffic.request(traffic.user("Well?"), model=model)
    response = json.dumps(reply | {"usage": usage}).encode()
    return wirelog.recorded(request, response, target="/v1/messages", **options)


def cost(exchange):
    return exchange.cost_usd and round(exchange.cost_usd, 9), exchange.unpriced


def set_prices(wirelog, text):
    DataDir(wirelog.data).prices.write(read_prices(text, "prices", ["default", "claude"]))
    wirelog.restart_recorder()


def spend(wirelog):
    """One conversation, over two days, with one turn of unknown cost."""
    session = {"agent": "ops", "headers": {"X-Session-Id": "s"}, **ANTHROPIC}
    first = send(wirelog, started_at=time.time() - 86400, **session)
    unknown = send(wirelog, "no-such-model", **session)
    send(wirelog, **session)
    send(wirelog, agent="local")
    return first, unknown


def test_a_provider_is_known_by_its_url_and_priced_offline(wirelog, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    assert send(wirelog, **ANTHROPIC).cost_usd == pytest.approx(LISTED)
    assert send(wirelog, upstream="https://api.anthropic.com").cost_usd == pytest.approx(LISTED)
    searched = USAGE | {"server_tool_use": {"web_search_requests": 2}}
    assert send(wirelog, usage=searched, **ANTHROPIC).cost_usd == pytest.approx(LISTED + 0.02)


def test_audio_and_pictures_have_prices_of_their_own(wirelog):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"audio_tokens": 900}}
    usage |= {"completion_tokens": 100, "completion_tokens_details": {"audio_tokens": 80}}
    reply = {"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}], "usage": usage}
    request = traffic.request(traffic.user("Well?"), model="gpt-audio")
    spoken = wirelog.recorded(
        request, json.dumps(reply).encode(), upstream="https://api.openai.com"
    )
    assert spoken.cost_usd == pytest.approx((100 * 2.5 + 900 * 32 + 20 * 10 + 80 * 64) / 1e6)

    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1300}
    usage["candidatesTokensDetails"] = [{"modality": "IMAGE", "tokenCount": 1290}]
    said = {"content": {"parts": [{"text": "Here."}]}, "finishReason": "STOP"}
    drawn = wirelog.recorded(
        b'{"contents": [{"parts": [{"text": "Draw."}]}]}',
        json.dumps({"candidates": [said], "usageMetadata": usage}).encode(),
        target="/v1beta/models/gemini-2.5-flash-image:generateContent",
        upstream="https://generativelanguage.googleapis.com",
    )
    assert drawn.cost_usd == pytest.approx((10 * 0.3 + 10 * 2.5 + 1290 * 30) / 1e6)


def test_a_local_model_has_no_price_whatever_its_name(wirelog):
    assert cost(send(wirelog)) == NOT_BILLED
    assert cost(send(wirelog, upstream="https://vllm.example.com")) == NOT_BILLED
    assert cost(send(wirelog, **GATEWAY)) == UNKNOWN


def test_what_cannot_be_priced_is_unknown_and_what_failed_is_not(wirelog):
    assert cost(send(wirelog, "no-such-model", **ANTHROPIC)) == UNKNOWN
    assert cost(send(wirelog, bodies=False, **ANTHROPIC)) == UNKNOWN
    assert cost(send(wirelog, usage=USAGE | {"output_tokens": 2**52}, **ANTHROPIC)) == UNKNOWN
    assert cost(send(wirelog, status=529, **ANTHROPIC)) == NOT_BILLED
    assert cost(send(wirelog, method="GET", **ANTHROPIC)) == NOT_BILLED


def test_the_operators_prices_come_first(wirelog):
    set_prices(
        wirelog,
        """
        claude:
          provider: anthropic
          models:
            new-*: {input: 1, output: 10, cache_read: 0.1, cache_write: 2, cache_write_1h: 4}
            claude-opus-*: {input: 1, output: 10}
        default: {models: {"*": {input: 0, output: 0}}}
        """,
    )
    assert cost(send(wirelog, "new-1", **GATEWAY)) == (0.0106, False)
    assert cost(send(wirelog, "claude-opus-4-1", **GATEWAY)) == (0.011, False)
    assert send(wirelog, **GATEWAY).cost_usd == pytest.approx(LISTED)
    assert cost(send(wirelog, bodies=False)) == (0, False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cloude: {}", "prices:1: there is no upstream `cloude`. Did you mean `claude`?"),
        ("claude:\n  provider: antropic", "prices:2: .* Did you mean `anthropic`?"),
        ("claude: {models: {m: {input: 3}}}", "needs `input` and `output`"),
        ("claude: {models: {m: {input: '3,5', output: 1}}}", "`input` must be the dollars"),
        ("claude: {models: {m: {input: -1, output: 1}}}", "`input` must be the dollars"),
        ("claude: {m: {input: 1, output: 1}}", "has no key `m`"),
        ("[claude]", "must be a mapping"),
    ],
)
def test_a_mistake_in_the_prices_is_refused_with_its_line(text, words):
    with pytest.raises(UserError, match=words):
        read_prices(text, "prices", ["claude"])


def test_a_recorder_of_local_traffic_never_loads_the_price_list(wirelog):
    wirelog.send()
    wirelog.send(**GATEWAY)
    wirelog.stop()
    argv = [sys.executable, "-X", "importtime", "-m", "dgxlens.recorder", "--once"]
    imported = subprocess.run([*argv, "--data", wirelog.data], capture_output=True, text=True)
    assert "dgxlens.recorder.cost" in imported.stderr
    assert "genai_prices" not in imported.stderr
    assert [entry.unpriced for entry in wirelog.entries()] == [False, True]
