"""The fix stated for each real capture, done as it says, against the measurements of real vLLM."""

import json
import re

import pytest

from dgxlens.detect import findings_in
from dgxlens_lint import gate
from dgxlens_lint.knowledge.releases import Configuration, failures
from tests.detect.exchanges import CAPTURES, captured, deployed

PARSER = "--reasoning-parser gemma4"
LEAKS = [name for name, row in CAPTURES.items() if "leaked" in row["expected_finding"]]
UNASKED_THOUGHT, REASONING_SENT_BACK = "after_tool_ghost", "after_tool_replay"


def done_as_stated(fix, release, flags, request):
    for step in fix.removeprefix("to have thinking, ").split(" and "):
        if step == f"remove {PARSER}":
            flags = flags.replace(PARSER, "")
        elif step == f"add {PARSER}":
            flags += f" {PARSER}"
        elif step.startswith("move to vLLM "):
            release = step.split()[-1]
        elif step == "have clients send skip_special_tokens: false":
            request = request | {"skip_special_tokens": False}
        elif step.startswith("have the client send chat_template_kwargs: "):
            request = request | {"chat_template_kwargs": json.loads(step.partition(": ")[2])}
        else:
            assert re.match("(add|use) --default-chat-template-kwargs", step), step
            flags += f" {step.partition(' ')[2]}"
    return release, flags, request


@pytest.mark.parametrize("name", LEAKS)
def test_a_stated_fix_mends_that_fault_on_that_release(name):
    row = CAPTURES[name]
    exchange = captured(name, deployment=deployed(row["version"], row["flags"]))
    fixes = {each.cause.fix for each in findings_in(exchange) if each.cause.rule}
    assert fixes or name == "0.19.0-tool-choice-none"

    for fix in (way for each in fixes for way in re.split("; or, |, or ", each)):
        release, flags, request = done_as_stated(
            fix, row["version"], row["flags"], exchange.request.settings
        )
        arguments = deployed(release, flags).arguments
        report = gate.check_running(arguments, release=release, request=request)
        assert [each.rule for each in report.findings if each.severity == "error"] == [], fix

        thinks = gate.thinks(arguments, release=release, request=request)
        skips = str(request.get("skip_special_tokens", "unset")).lower()
        parser, switch = "gemma4" if PARSER in flags else "none", "request" if thinks else "false"
        failing = failures(release, Configuration(row["template"], parser, "gemma4", switch, skips))
        its_own = {UNASKED_THOUGHT} if "empty-thought" in name else set()
        its_own |= {REASONING_SENT_BACK} if "replayed" in name else set()
        assert failing.keys() <= {UNASKED_THOUGHT, REASONING_SENT_BACK} - its_own, fix
