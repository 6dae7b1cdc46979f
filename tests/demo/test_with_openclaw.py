"""Real OpenClaw, given only what the demo says that an agent needs."""

import json

import pytest

from tests.clients import account, network
from tests.clients.openclaw import OpenClaw
from tests.demo.test_demo import demo, read_until, settings_in


@pytest.mark.slow
def test_it_answers_and_has_a_command_run(tmp_path):
    account.install("openclaw")
    with network.loopback_alone(), demo() as process:
        url, model, key, context = settings_in(read_until(process, "Ctrl-C"))
        provider = {"baseUrl": url, "apiKey": key, "api": "openai-completions"}
        provider["models"] = [{"id": model, "name": model, "contextWindow": int(context)}]
        config = {
            "models": {"providers": {"demo": provider}},
            "agents": {"defaults": {"model": {"primary": f"demo/{model}"}}, "entries": {"me": {}}},
        }
        with OpenClaw(tmp_path, {"openclaw.json": json.dumps(config)}).gateway() as openclaw:
            assert openclaw.ask("me", "Hello") == "The disk is half full."
            assert openclaw.ask("me", "Run `expr 6 + 36`.") == "Done: 42"
