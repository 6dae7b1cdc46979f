"""The thinking rules, held against every cell that was measured on vLLM's own front end."""

import csv
import gzip
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

from dgxlens_lint import gate
from tests import real_vllm

ORDINARY = {"plain", "plain_with_tools", "tool_call", "after_tool_answer", "after_tool_call"}
ORDINARY |= {"after_tool_text"}
SETTINGS = ("reasoning_parser", "tool_parser", "thinking", "skip_special_tokens")
INCIDENT = ("gemma4", "gemma4", "unset", "unset")


@cache
def matrix():
    """Release -> configuration -> template -> the scenarios that fail."""
    failing = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
    with gzip.open(Path(__file__).parents[1] / "matrix.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            for release in row["versions"].split():
                scenarios = failing[release][tuple(map(row.get, SETTINGS))][row["template"]]
                scenarios.update([] if row["outcome"] == "ok" else [row["scenario"]])
    return failing


def lint(release, configuration, *extra, has_client=True, model="google/gemma-4-31B-it"):
    reasoning_parser, tool_parser, thinking, skip = configuration
    argv = ["vllm", "serve", model, *extra]
    request = {} if skip == "unset" else {"skip_special_tokens": skip == "true"}
    if reasoning_parser != "none":
        argv += ["--reasoning-parser", reasoning_parser]
    if tool_parser != "none":
        argv += ["--enable-auto-tool-choice", "--tool-call-parser", tool_parser]
    if thinking == "server":
        argv += ["--default-chat-template-kwargs", '{"enable_thinking": true}']
    elif thinking != "unset":
        request["chat_template_kwargs"] = {"enable_thinking": thinking == "request"}
    report = gate.check_running(argv, release=release, request=request if has_client else None)
    return [finding for finding in report.findings if finding.rule != "release-breaks-model"]


def severities(findings):
    return {finding.severity for finding in findings}


def misbehaves(templates):
    return all(templates[name] & ORDINARY for name in ("spring", "july"))


@pytest.mark.parametrize("release", matrix())
def test_what_misbehaves_is_an_error_what_is_at_risk_a_warning_and_nothing_else_is(release):
    assert len(matrix()[release]) == 48
    for configuration, templates in matrix()[release].items():
        findings = lint(release, configuration)
        reasoning_parser, _, thinking, skip = configuration
        thinks = thinking in ("server", "request")
        is_inconsistent = skip == "true" if thinks else reasoning_parser != "none"
        is_at_risk = bool(templates["spring"] | templates["july"])
        assert ("error" in severities(findings)) == misbehaves(templates), configuration
        assert bool(findings) == (is_at_risk or is_inconsistent), configuration
        assert any(map(gate.rejects, findings)) == (misbehaves(templates) or is_inconsistent)


@pytest.mark.parametrize("style", matrix()["0.19.0"][INCIDENT])
@pytest.mark.parametrize("release", ["0.19.0", "0.21.0", "0.23.0", "0.24.0", "0.26.0", "0.35.0"])
def test_with_the_template_in_sight_its_own_cells_decide(release, style):
    template = real_vllm.template(style).read_text()
    for configuration, templates in matrix()[release].items():
        findings = lint(release, configuration, "--chat-template", template)
        is_error = "error" in severities(findings)
        assert is_error == bool(templates[style] & ORDINARY), configuration


@pytest.mark.parametrize("release", ["0.19.0", "0.23.0", "0.24.0", "0.26.0"])
def test_a_small_model_is_judged_by_the_templates_that_it_comes_with(release):
    for configuration, templates in matrix()[release].items():
        findings = lint(release, configuration, model="google/gemma-4-E4B-it")
        is_error = all(templates[name] & ORDINARY for name in ("bare", "bare-july"))
        assert ("error" in severities(findings)) == is_error, configuration


def test_with_the_release_unknown_what_misbehaves_on_any_is_an_error():
    for configuration in matrix()["0.19.0"]:
        on_any = any(misbehaves(one[configuration]) for one in matrix().values())
        assert ("error" in severities(lint(None, configuration))) == on_any, configuration


@pytest.mark.parametrize(
    ("release", "is_error"), [("0.19.0", True), ("0.31.0", False), (None, False)]
)
def test_an_unseen_client_must_keep_special_tokens_only_on_a_release_known_to_need_it(
    release, is_error
):
    findings = lint(release, ("gemma4", "none", "server", "unset"), has_client=False)
    assert ("error" in severities(findings)) == is_error


@pytest.mark.parametrize(
    ("release", "severity"),
    [("latest", "warning"), ("0.99.0", "warning"), ("0.21.1rc1", "error"), ("0.28.1", "warning")],
)
def test_a_release_that_was_not_measured_is_judged_as_its_neighbours(release, severity):
    assert severities(lint(release, INCIDENT)) == {severity}


def test_a_client_that_sends_its_reasoning_back_turns_the_risk_into_an_error():
    argv = [
        "m",
        "--reasoning-parser",
        "gemma4",
        "--enable-auto-tool-choice",
        "--tool-call-parser",
        "gemma4",
    ]
    argv += ["--chat-template", real_vllm.template("spring").read_text()]
    request = {"chat_template_kwargs": {"enable_thinking": True}, "skip_special_tokens": False}
    replayed = [{"role": "assistant", "reasoning": "First I look.", "tool_calls": [{}]}]
    assert gate.check_running(argv, release="0.19.0", request=request).passes()
    assert not gate.check_running(
        argv, release="0.19.0", request=request | {"messages": replayed}
    ).passes()
