"""After a tool's result, the reply says what it will do next and stops without the call.

The agent takes that for its final answer, and quits. It shows by words such as "Now let me open"
or, in any language, by a colon at the end.
"""

import re

from dgxlens.detect.cause import Suspect
from dgxlens.detect.context import Context
from dgxlens.detect.replies import evidence_at_end, parsed_choices
from dgxlens.known_clients.context import follows_a_tool
from dgxlens.records import Cause, Exchange, Finding, Layer

KIND = "call-announced"
LAYER = Layer.MODEL
SUSPECTS = [Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser")]
USUALLY = Cause(
    summary="The model ended its turn before the call, or the tool parser swallowed the call.",
    fix="if the completion tokens are far more than the text, try another vLLM release; if not, "
    "have the agent ask once more when a reply ends so",
)

_ENDS_IN_A_COLON = re.compile(r"\w[`'\")*]{0,3}[:\N{FULLWIDTH COLON}]\Z")
_NEXT_STEP = re.compile(
    r"(?:\A|[.!]\s+|\n)(?:(?:Now|Next),? )?(?:[Ll]et me|I(?:'ll| will) now) (?:now )?"
    r"(?:check|look|read|open|run|search|inspect|fix|edit|update|write|try)\b[^\n?!]{0,120}\Z"
)
_ASKS_THE_USER = re.compile(r"(?i)[?\N{FULLWIDTH QUESTION MARK}]|\b(?:please|you|your)\b")
_LAST_WORDS = 200


def find(exchange: Exchange, _: Context) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        may_call = request.tools and request.settings.get("tool_choice") != "none"
        if not may_call or choice.calls or choice.finish_reason != "stop":
            continue
        end = choice.content.rstrip()[-_LAST_WORDS:]
        found = _ENDS_IN_A_COLON.search(end) or _NEXT_STEP.search(end)
        last_line = end.rpartition("\n")[2]
        if found and follows_a_tool(request) and not _ASKS_THE_USER.search(last_line):
            return Finding(
                kind=KIND,
                message="The reply announces its next step, and ends with no call.",
                evidence=evidence_at_end(choice, index),
            )
    return None
