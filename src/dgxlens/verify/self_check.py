"""Known-bad replies, which the judging must fail before a server's replies are put to it.

They take the same way as a live reply, from the bytes on. A check that has gone blind would pass
every server, and nothing else would tell.
"""

from typing import NamedTuple

import msgspec

from dgxlens.calling import judged
from dgxlens.errors import UserError
from dgxlens.records import Exchange
from dgxlens.records.verdict import Result
from dgxlens.verify import scenarios
from dgxlens.verify.attribution import Conduct
from dgxlens.verify.judging import judge
from dgxlens.verify.probes import Probe, Target
from dgxlens.verify.scenarios import Json, Scenario


class _Known(NamedTuple):
    kind: str | None  # the finding that must fail it; None for a sound reply, which must pass
    scenario: Scenario
    message: Json
    finish_reason: str | None = "stop"


def _calling(arguments: str) -> Json:
    function = {"name": "exec", "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}


_ANSWER = "It is half full."
_CALL, _PLAIN = scenarios.TOOL_CALL, scenarios.PLAIN
KNOWN = (
    _Known(None, _PLAIN, {"content": _ANSWER, "reasoning": "40 of 80."}),
    _Known(None, _CALL, _calling('{"command": "df"}'), "tool_calls"),
    _Known(
        "tool-call-leaked",
        scenarios.CALL_AFTER_TOOL,
        {"content": '<|tool_call>call:exec{command:<|"|>uptime<|"|>}<tool_call|>'},
    ),
    _Known("tool-call-leaked", _CALL, {"content": "call:exec{command:df}"}),
    _Known("tool-call-lost", _CALL, {"content": ""}, "tool_calls"),
    _Known("malformed-tool-call", _CALL, _calling('{"command": "<|\\"df'), "tool_calls"),
    _Known("tool-choice-ignored", scenarios.CHOICE_NAMED, {"content": _ANSWER}),
    _Known("reasoning-leaked", _PLAIN, {"content": f"<think>40 of 80.</think>{_ANSWER}"}),
    _Known("reasoning-leaked", _PLAIN, {"content": f"thought\nIt holds 40 of 80.{_ANSWER}"}),
    _Known("control-token-leaked", _PLAIN, {"content": f"{_ANSWER}<turn|>"}),
    _Known("answer-in-reasoning", _PLAIN, {"reasoning": _ANSWER}),
    _Known("empty-answer", _PLAIN, {"content": ""}),
    _Known("token-flood", _PLAIN, {"content": "!" * 1000}, "length"),
    _Known("schema-ignored", scenarios.JSON_SCHEMA, {"content": _ANSWER}),
    _Known("stream-broken", _PLAIN, {"content": _ANSWER}, None),
)


def check_the_judging() -> int:
    """Returns the number of known-bad replies, all of which it failed."""
    target = Target(model="known")
    for known in KNOWN:
        for streamed in (True, False) if known.finish_reason else (True,):
            probe = Probe(known.scenario, streamed=streamed)
            reply = _reply(known, streamed=streamed)
            exchange = judged(
                Exchange(path=target.path, status=200), probe.bodies(target)[0], reply
            )
            found = judge(probe, exchange, Conduct(calls_by_choice=True)).judged
            if (found.result, found.kind) != (
                Result.FAIL if known.kind else Result.PASS,
                known.kind,
            ):
                raise UserError(
                    f"the self-check failed: a reply with {known.kind or 'no fault'} was judged"
                    f" {found.result} ({found.kind or 'no finding'}). No verdict could be trusted."
                    " Reinstall dgxlens."
                )
    return sum(known.kind is not None for known in KNOWN)


def _reply(known: _Known, *, streamed: bool) -> bytes:
    choice = {"delta" if streamed else "message": known.message}
    body = msgspec.json.encode({"choices": [choice | {"finish_reason": known.finish_reason}]})
    return b"data: %s\n\ndata: [DONE]\n\n" % body if streamed else body
