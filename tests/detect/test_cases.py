"""Replies rebuilt in our own words from public reports, model-labelled, and their near misses."""

import json
import random
from pathlib import Path

import pytest

from dgxlens.detect import findings_in
from dgxlens.records import Exchange
from dgxlens.wire import decode
from tests.detect.exchanges import GEMMA_CALL, call, exchange_of, kinds_in, kinds_of
from tests.wire.traffic import CHAT, request, user

CASES = sorted(Path(__file__).with_name("cases").glob("*.json"))
AFTER_A_TOOL = {"history": [("user", "Mend it"), ("assistant", ""), ("tool", "KeyError")]}
FRAMED = '{"name": "exec", "arguments": {"command": "ls"}}'
SCHEMA = {"type": "json_schema", "json_schema": {"schema": {"required": ["room"]}}}
DICE = random.Random(0)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_reported_fault_leads_its_findings_and_has_one_fix(path):
    case = json.loads(path.read_text())
    sent = json.dumps(case["request"]).encode(), case["response"].encode()
    findings = findings_in(decode(Exchange(path=CHAT, status=200), *sent))
    assert findings[0].kind == case["kind"]
    assert len({finding.cause for finding in findings}) == 1


@pytest.mark.parametrize(
    ("kinds", "content", "details"),
    [
        (["call-announced"], "Found it. Now let me open rows.py.", AFTER_A_TOOL),
        (["call-announced"], "接下来查看文件\N{FULLWIDTH COLON}", AFTER_A_TOOL),
        ([], "It is mended. Let me know if anything is missing.", AFTER_A_TOOL),
        ([], "Please send me the following:", AFTER_A_TOOL),
        ([], "Now the file:", AFTER_A_TOOL | {"calls": (call(),)}),
        ([], "Complete this line:", {}),
        (["tool-call-leaked"], f"<tools>\n{FRAMED}\n</tools>", {}),
        ([], f"```json\n{FRAMED}\n```", {"history": [("user", "Show me an example call.")]}),
        ([], f"```json\n{FRAMED}\n```", {"tools": ("read",)}),
        (["unusable-reply"], '{"seats": 8}', {"settings": {"response_format": SCHEMA}}),
        ([], '{"room": "Birch"}', {"settings": {"response_format": SCHEMA}}),
        ([], "Birch", {"settings": {"response_format": {"type": "text"}}}),
        (["unusable-reply"], "The\u2581shop\u2581opens\u2581at\u2581nine.", {}),
        ([], "Its tokens are \u0120shop \u0120opens \u0120at \u0120nine.", {}),
        ([], "", {"calls": (call(),) * 3}),
        ([], "", {"calls": tuple(call({"command": f"ls {n}"}) for n in range(20))}),
        (["truncated"], "".join(DICE.choices("ACGT", k=3000)), {"finish_reason": "length"}),
        (["truncated"], " ".join(DICE.choices("01", k=3000)), {"finish_reason": "length"}),
        (["truncated"], Path(__file__).read_text()[:1500], {"finish_reason": "length"}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_their_kin_and_their_near_misses(kinds, content, details):
    assert kinds_in(content, **details) == kinds


def test_reasoning_that_is_sent_back_or_not_asked_for_is_no_fault():
    case = json.loads(CASES[0].with_stem("reasoning-dropped").read_text())
    kept = [each | {"reasoning": "Next."} for each in case["request"]["messages"]]
    for change in ({"messages": kept}, {"chat_template_kwargs": {}}):
        sent = json.dumps(case["request"] | change).encode(), case["response"].encode()
        assert kinds_of(decode(Exchange(path=CHAT, status=200), *sent)) == []


def test_a_leak_and_its_tokens_have_one_fix():
    assert len({finding.cause for finding in findings_in(exchange_of(GEMMA_CALL))}) == 1


def test_a_model_without_a_switch_is_not_told_to_set_one():
    (finding,) = findings_in(exchange_of(model="openai/gpt-oss-120b", reasoning="I should call."))
    assert "switch" not in finding.cause.fix


@pytest.mark.parametrize(
    ("status", "said", "fix"),
    [
        (400, "This model's maximum context length is 4096 tokens.", "--max-model-len"),
        (400, "Unexpected message role.", "`system` message"),
        (404, "The model `gpt` does not exist.", "--served-model-name"),
        (404, "Not Found", "base URL"),
        (400, "temperature must be non-negative", None),
        (500, "This model's maximum context length is 4096 tokens.", None),
    ],
)
def test_a_rejected_request_gets_its_cause(status, said, fix):
    error = json.dumps({"error": {"message": said}}).encode()
    found = findings_in(decode(Exchange(path=CHAT, status=status), request(user("Hi")), error))
    assert [fix in each.cause.fix for each in found] == [True] * bool(fix)
