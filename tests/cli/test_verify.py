import json
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from dgxlens.cli import main
from tests.verify.servers import ANSWER, Said, Silence, Status, after_tool, serving, where

KEY = "sk-0123456789"
HOSTILE = Said("\x1b[2J]]></x>\x00é<|im_end|>")


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.delenv("DGXLENS_API_KEY", raising=False)

    def run(*words):
        status = main(["verify", *map(str, words)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("prefix", "ending"),
    [("/v1", ""), ("/v1", "/v1/"), ("/v1", "/v1/chat/completions"), ("/api/v4", "/api/v4")],
)
def test_it_finds_the_api_and_the_model_from_any_form_of_the_url(run, prefix, ending):
    models = [{"id": "embed-b"}, {"id": "a", "max_model_len": 512}]
    with serving(prefix=prefix, models=models) as server:
        status, printed = run(server.url.removeprefix("http://") + ending)
    assert (status, "PASS" in printed, "other models (--model): embed-b." in printed) == (
        0,
        True,
        True,
    )
    assert {(body["model"], body["max_tokens"]) for body in server.bodies} == {("a", 256)}


@pytest.mark.parametrize(
    ("model", "switches"),
    [
        ("deepseek-ai/DeepSeek-V3.1", [{"thinking": True}, {"thinking": False}]),
        ("MiniMaxAI/MiniMax-M3", [{"thinking_mode": "enabled"}, {"thinking_mode": "disabled"}]),
        ("mistralai/Mistral-Small-4-119B-2603", ["high", "none"]),
        ("meta-llama/Llama-3.3-70B-Instruct", []),
    ],
)
def test_each_family_gets_its_own_switch_beside_the_clients_fields(run, model, switches):
    with serving(models=[{"id": "default", "root": model}]) as server:
        run(server.url, "--request", '{"top_k": 20}')
    sent = (
        body.get("chat_template_kwargs", body.get("reasoning_effort")) for body in server.bodies
    )
    assert set(map(str, filter(None, sent))) == set(map(str, switches))
    assert {body["top_k"] for body in server.bodies} == {20}


def test_the_key_comes_from_a_file_or_the_environment_and_is_never_shown(
    run, tmp_path, monkeypatch
):
    (tmp_path / "key").write_bytes(f"\ufeff# ours\r\n\r\n{KEY}\r\n".encode())
    with serving(lambda _: Status(500, f"bad key {KEY}"), key=KEY) as server:
        without = run(server.url)
        from_file = run(server.url, "--key-file", tmp_path / "key")
        monkeypatch.setenv("DGXLENS_API_KEY", KEY)
        from_environment = run(server.url, "--format", "json")
    assert (without[0], "wants an API key" in without[1]) == (2, True)
    for status, printed in (from_file, from_environment):
        assert (status, "bad key ***" in printed, KEY in printed) == (1, True, False)


def test_a_models_words_stay_text_in_every_format(run):
    with serving(where(after_tool, HOSTILE)) as server:
        text, as_json, as_xml = (run(server.url, "--format", f) for f in ("text", "json", "junit"))
    assert (text[0], as_json[0], as_xml[0]) == (1, 1, 1)
    assert "\x1b" not in text[1] + as_json[1] + as_xml[1]
    failed = [each for each in json.loads(as_json[1])["probes"] if each["result"] == "fail"]
    suite = ElementTree.fromstring(as_xml[1]).find("testsuite")
    counted = [each["name"] for each in failed if not each["advisory"]]
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == counted
    assert int(suite.get("failures")) == len(counted) > 0
    assert int(suite.get("skipped")) == len(suite.findall("testcase[skipped]")) == 3


def test_a_verify_that_proved_nothing_does_not_exit_0(run):
    with serving(lambda _: Said(ANSWER)) as server:
        (status, printed), (strictly, _) = run(server.url), run(server.url, "--strict")
    assert (status, strictly, "INCONCLUSIVE" in printed) == (2, 2, True)


def test_it_sends_nothing_to_a_server_that_stays_busy(run):
    with serving(running=lambda: 2) as server:
        status, printed = run(server.url, "--give-way", "--wait", "0.1", "--format", "json")
        strictly, _ = run(server.url, "--give-way", "--wait", "0.1", "--strict")
    assert (status, strictly, json.loads(printed)["result"]) == (0, 2, "deferred")
    assert server.bodies == []


def test_it_waits_for_a_lull(run):
    load = [0, 0, 1, 0, 1]
    with serving(running=lambda: load.pop() if load else 0) as server:
        status, printed = run(server.url, "--give-way", "--format", "json")
    assert (status, json.loads(printed)["result"], load) == (0, "pass", [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ftp://localhost"], "must be a URL"),
        ([""], "must be a URL"),
        (["http://me:secret@localhost"], "no name or password"),
        (["URL", "--request", "[1]"], "not a JSON object"),
        (["URL", "--request", '{"stream": true}'], "set stream themselves"),
        (["URL", "--timeout", "nan"], "--timeout is not valid"),
        (["URL", "--key-file", "/no/such/file"], "cannot read /no/such"),
        (["URL", "--deployment", "/no/such/file"], "cannot read /no/such"),
        (["URL", "--data", "."], "Not both"),
        (["URL", "--token-file", "key"], "goes in --key-file"),
        ([], "Name a server"),
        (["URL/elsewhere"], "lists no model (status 404)"),
        (["URL/moved"], "redirects to '/login'"),
        (["URL/endless"], "does not end"),
        (["TLS"], "use http://"),
        (["URL/elsewhere", "--model", "m"], "has no chat completions"),
        (["--request", "{}"], "go with a server's URL"),
    ],
)
def test_what_stops_it_is_one_line_and_exit_2(run, words, message):
    with serving() as server:
        secure = server.url.replace("http", "https")
        status, printed = run(*(w.replace("URL", server.url).replace("TLS", secure) for w in words))
    assert (status, printed.count("\n"), "secret" in printed) == (2, 1, False)
    assert message in printed


def test_a_server_that_is_not_there_is_no_verdict(run):
    with serving() as server:
        pass
    status, printed = run(server.url)
    assert (status, "cannot reach" in printed) == (2, True)


@pytest.mark.parametrize(
    ("reply", "model", "status"),
    [
        (Status(400, "unknown model"), "hose-model", 2),
        (Status(400, "bad template"), "house-model", 1),
        (Status(200, "hello"), "hose-model", 2),
        (Status(307), "house-model", 2),
        (Status(402), "house-model", 2),
    ],
)
def test_a_mistake_of_the_users_is_no_fault_of_the_servers(run, reply, model, status):
    with serving(lambda _: reply) as server:
        assert run(server.url, "--model", model)[0] == status


def test_ctrl_c_does_not_wait_for_the_replies():
    asked = threading.Event()
    hangs = where(lambda body: after_tool(body) and not asked.set(), Silence())
    with serving(hangs) as server:
        command = [sys.executable, "-m", "dgxlens", "verify", server.url, "--timeout", "3600"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert asked.wait(120)
                process.send_signal(signal.SIGINT)
                errors = process.communicate(timeout=120)[1]
            finally:
                process.kill()
    assert (process.returncode, "Traceback" in errors) == (130, False)


def test_a_server_that_is_down_is_an_error_case_in_junit(capsys, closed_url):
    assert main(["verify", closed_url, "--format", "junit"]) == 2
    report, complaint = capsys.readouterr()
    [error] = ElementTree.fromstring(report).findall("testsuite[@errors='1']/testcase/error")
    assert complaint == f"dgxlens verify: {error.get('message')}\n"
