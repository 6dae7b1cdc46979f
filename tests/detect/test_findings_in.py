import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from dgxlens import detect, manual
from dgxlens.detect import findings_in
from dgxlens.detect.kinds import reasoning_leaked, tool_call_leaked
from dgxlens.records import Choice, Exchange, Finding, Reply
from dgxlens_lint.knowledge import families
from tests.detect.exchanges import GEMMA_CALL, GEMMA_THOUGHT, LEAKS, exchange_of

MARKERS = sorted({m for family in families() for role in family.markers[:3] for m in role})


@given(st.lists(st.sampled_from([*MARKERS, *' \n`{}["<:', "exec", "call:"]) | st.text(max_size=3)))
def test_evidence_is_always_the_text_at_its_offset(pieces):
    text = "".join(pieces)
    for finding in findings_in(exchange_of(text, model="main")):
        if finding.evidence.field != "content":
            continue
        assert finding.evidence.text
        assert text.startswith(finding.evidence.text, finding.evidence.offset)


def test_the_evidence_names_the_choice():
    choices = (Choice(content="Fine."), Choice(content=GEMMA_CALL), Choice(content=GEMMA_CALL))
    (finding,) = findings_in(replace(exchange_of(), reply=Reply(choices=choices)), kinds=LEAKS)
    assert finding.evidence.choice == 1


def test_an_exchange_that_was_not_decoded_has_no_findings():
    assert findings_in(Exchange(path="/health", status=200)) == []


@pytest.mark.parametrize(("path", "found"), [("/v1/chat/completions", 1), ("/v1/completions", 0)])
def test_a_reply_is_judged_even_if_its_request_was_not_kept(path, found):
    assert (
        len(findings_in(Exchange(path=path, reply=exchange_of(GEMMA_CALL).reply), kinds=LEAKS))
        == found
    )


class History(tuple):
    def __iter__(self):
        raise AssertionError("the whole history was read")

    __reversed__ = __iter__


@pytest.mark.parametrize("reply", ["The disk is half full.", GEMMA_CALL, GEMMA_THOUGHT])
def test_a_clean_reply_or_a_plain_leak_costs_no_reading_of_the_history(reply):
    exchange = exchange_of(reply, history=[("tool", "50% used")])
    unreadable = replace(exchange.request, messages=History(exchange.request.messages))
    assert findings_in(replace(exchange, request=unreadable)) == findings_in(exchange)


def fail(*_):
    raise RuntimeError("broken")


def test_a_detector_that_raises_costs_only_its_own_finding(monkeypatch):
    monkeypatch.setattr(tool_call_leaked, "find", fail)
    exchange, errors = exchange_of(GEMMA_THOUGHT + GEMMA_CALL), []
    findings = findings_in(exchange, lambda kind, error: errors.append((kind, str(error))))
    assert [finding.kind for finding in findings] == [reasoning_leaked.KIND, "control-token-leaked"]
    assert errors == [("tool-call-leaked", "broken")]
    with pytest.raises(RuntimeError):
        findings_in(exchange)


def test_a_finding_outlives_a_failure_to_name_its_cause(monkeypatch):
    monkeypatch.setattr(detect, "cause_of", fail)
    errors = []
    (finding,) = findings_in(
        exchange_of(GEMMA_CALL, stream=False), lambda kind, _: errors.append(kind), kinds=LEAKS
    )
    assert (finding.cause, errors) == (None, ["tool-call-leaked"])


def test_the_manual_says_rightly_which_kinds_make_a_reply_wrong():
    page = manual.find("reference/findings").text
    listed = re.findall(r"^\| \[([a-z-]+)\]\S* \| (yes|no) \|", page, re.MULTILINE)
    assert sorted(kind for kind, _ in listed) == sorted(detect.KINDS)
    for kind, spoils in listed:
        assert detect.spoil_the_reply([Finding(kind=kind)]) == (spoils == "yes")
