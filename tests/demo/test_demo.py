import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import openai
import pytest

from dgxlens.cli import main
from dgxlens.demo import StoryBroke, agents, story
from dgxlens.demo.configs import FIXED
from dgxlens.demo.shell import excerpt
from dgxlens.demo.stage import Stage
from tests.programs import program


def left_in(folder):
    """The files in a folder, and the processes that work there."""
    left = list(folder.iterdir())
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            left += [link] * os.readlink(link).startswith(str(folder))
    return left


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the demo keeps its folder. Nothing may be left there at the end."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield tmp_path
    assert left_in(tmp_path) == []


@contextlib.contextmanager
def demo(*flags):
    argv = [sys.executable, "-m", "dgxlens", "demo", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, **pipes, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(process, text):
    printed = ""
    while text not in printed:
        line = process.stdout.readline()
        assert line, printed + process.stderr.read()
        printed += line
    return printed


def settings_in(printed):
    """What the demo says that an agent needs."""
    labels = ("base URL", "model", "API key", "context")
    return [re.search(rf"(?m)^ *{label}  +(\S+)$", printed)[1] for label in labels]


def test_it_tells_the_whole_story_in_80_columns(scratch, monkeypatch):
    monkeypatch.setenv("DGXLENS_API_KEY", "for-another-sidecar")
    with demo("--once") as process:
        printed, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    beats = [
        "simulated",
        "$ dgxlens lint",
        "error tool-calls-gated-on-reasoning",
        "$ dgxlens proxy",
        "<|tool_call>call:exec{",
        "200 wrong",
        "tool-call-leaked",
        "$ dgxlens verify",
        "FAIL",
        "$ dgxlens incident open",
        "present in 5 of 5",
        "40 messages",
        "3 messages",
        "+ pip install vllm==0.23.0",
        "$ dgxlens incident close",
        "still there",
        "+ pip install vllm==0.31.0",
        "pin/ops-leak",
        "PASS",
        "$ dgxlens incident close",
        " fixed ",
        "absent in 5 of 5",
        "runs   du -sh *",
        "The leak is gone",
        "$ dgxlens top",
        "The time is 09:02.",
        "keep this line the same",
        "One changing line",
        "research runs   cite 7        $0.06",
        "this agent is paused",
        "the agent research is paused by the budget",
        "+   --max-model-len 4096",
        "PASS",
        "$ dgxlens rehearse",
        "status: 400",
        "WORSE",
        "Not rehearsed: research",
        "-   --max-model-len 4096",
    ]
    rest = printed
    for beat in beats:
        assert beat in rest, printed
        rest = rest.partition(beat)[2]
    assert [line for line in printed.splitlines() if len(line) > 80] == []
    assert "\x1b" not in printed


@pytest.fixture
def on_the_path(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


VIEWS = {  # by the links that lead there from Home
    (): ["ops", "git push", "sync-inventory", "1 pause", "cache-missed"],
    ("/agents",): ["Cost by day", "$0.16", "What would make it faster", "The time is 09:03."],
    ("/agents", "/exchanges/"): ["Where the time went", "prompt-changed", "The first change"],
    ("/conversations/",): ["Circling began", "cached"],
    ("/pauses",): ["research", "dollars for the day"],
    ("/rehearsals", "/rehearsals/"): ["Rehearsal: worse", "stock", "was not rehearsed"],
    ("/incidents", "/incidents/"): ["Proven", "Round 1"],
}


def missing_from_the_views(browser, home):
    missing = []
    for links, texts in VIEWS.items():
        page = home
        for start in links:
            path = re.search(f'href="({start}[^"]*)"', page.text)[1]
            page = browser.get(home.url.join(path))
        missing += [(links, text) for text in texts if text not in page.text]
    return missing


@pytest.mark.slow
def test_with_prometheus_the_alert_fires_and_all_that_it_invites_works(on_the_path, scratch):
    (on_the_path / "prometheus").symlink_to(program("prometheus"))
    with demo() as process:
        printed = read_until(process, "Ctrl-C")
        assert len(left_in(scratch)) > 2, "the folder and its processes should be in sight"
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            home = browser.get(re.search(r"http\S+/login\S+", printed)[0])
            assert missing_from_the_views(browser, home) == []
            rules = browser.get(re.search(r"(http\S+)/alerts", printed)[1] + "/api/v1/rules")
        url, model, key, context = settings_in(printed)
        with openai.OpenAI(
            base_url=url, api_key=key, http_client=httpx.Client(trust_env=False)
        ) as own:
            (served,) = own.models.list()
            parts = [{"type": "text", "text": "Hello"}]
            reply = own.chat.completions.create(
                model=model,
                messages=[{"role": "user", "content": parts}],
                max_completion_tokens=8192,
            )
        commands = printed.partition("another terminal:")[2].partition("Ctrl-C")[0]
        environment = os.environ | {"no_proxy": "*", "BROWSER": "true"}
        tried = subprocess.run(
            ["sh", "-ec", commands], env=environment, capture_output=True, text=True
        )
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 0
    assert "FIRING LeakOnTheWire: tool-call-leaked in a reply to ops" in printed
    assert {"dgxlens-replies", "dgxlens-budget-burn"} <= {
        group["name"] for group in rules.json()["data"]["groups"]
    }
    assert (home.status_code, home.url.path) == (200, "/")
    assert home.text.count("incident fixed") == 2  # the leak, and the tokens that came with it
    assert (served.id, served.max_model_len) == (model, int(context))
    assert reply.choices[0].message.content == "The disk is half full."
    assert (tried.returncode, "rules exceeded" in tried.stdout) == (1, True), tried.stderr
    assert '"content":"The disk is half full."' in tried.stdout
    assert "Finding tool-call-leaked" in tried.stdout


def test_it_goes_on_without_a_prometheus_that_will_not_start(on_the_path, scratch):
    (on_the_path / "prometheus").write_text("#!/bin/sh\necho unknown field >&2; exit 2\n")
    (on_the_path / "prometheus").chmod(0o755)
    with demo() as process:
        printed = read_until(process, "3. Three agents")
    assert "goes on without: unknown field" in " ".join(printed.split())


def test_an_excerpt_keeps_a_line_with_its_wrapping_and_without_its_details():
    text = "  1 query       one\n                two\n    agents      ops\n                more\n"
    assert excerpt(text, ["1 query"]) == "  1 query       one\n                two"


@pytest.mark.parametrize(
    ("number", "moment"),
    [(signal.SIGINT, "$ dgxlens proxy"), (signal.SIGTERM, "3. "), (signal.SIGHUP, "$ python")],
)
def test_a_signal_in_mid_story_leaves_nothing_behind(scratch, number, moment):
    with demo() as process:
        read_until(process, moment)
        os.killpg(process.pid, number)
        printed, errors = process.communicate()
    reached_the_end_first = "Ctrl-C" in printed
    assert errors == ""
    assert process.returncode == 128 + number or reached_the_end_first


def test_a_reader_that_leaves_leaves_nothing_behind(scratch):
    with demo("--once") as process:
        read_until(process, "$ dgxlens proxy")
        process.stdout.close()
        assert process.stderr.read() == ""


def test_it_fails_if_the_linter_accepts_the_incident(scratch, monkeypatch, capsys):
    monkeypatch.setattr(story, "INCIDENT", FIXED)
    assert main(["demo", "--once"]) == 2
    assert "`dgxlens lint --strict serve.sh` ended unexpectedly with 0" in capsys.readouterr().err


def test_it_fails_if_nothing_leaks(scratch, monkeypatch, capsys):
    monkeypatch.setattr(story, "AGENTS", agents.AGENTS[:2])
    assert main(["demo", "--once"]) == 2
    assert "Expected that one agent gets a tool call as text" in capsys.readouterr().err


def test_a_service_that_dies_is_reported_with_its_last_words(scratch):
    with Stage(80) as stage:
        stage.start(["python", "-c", "raise SystemExit('no port')"])
        with pytest.raises(StoryBroke, match="with 1:\nno port"):
            stage.wait_for_a_signal()
