"""What the probes ask. To change a request is to change what a pass means: raise `VERSION`.

The tool is offered and never run.
"""

from typing import Any, Literal, NamedTuple

VERSION = 2

Json = dict[str, Any]


class Scenario(NamedTuple):
    name: str
    fields: Json  # of the request
    wants: Literal["answer", "json", "call", "two calls"]

    @property
    def offers_tools(self) -> bool:
        return "tools" in self.fields

    @property
    def forces_its_reply(self) -> bool:
        return self.wants == "json" or self.fields.get("tool_choice") not in (None, "none")


_TOOL = {
    "name": "exec",
    "description": "Run one shell command on the server, and return its output.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The command line."}},
        "required": ["command"],
    },
}
DISK_SCHEMA = {
    "type": "object",
    "properties": {
        "percent_used": {"type": "integer"},
        "state": {"type": "string", "enum": ["fine", "full"]},
    },
    "required": ["percent_used", "state"],
    "additionalProperties": False,
}
_DISK = "A disk of 80 GB holds 40 GB."
_QUESTION = f"{_DISK} How full is it? Answer in one short sentence."
_TASK = "Run `df -h /data`, and tell me in one short sentence how full the disk is."
_TWO_STEPS = "First run `df -h /data`. When you have its result, run `uptime`. Then sum up both."
_DF = "Filesystem Size Used Avail Use% Mounted on\n/dev/sda1 80G 40G 40G 50% /data"
# Some faults show only when several prompts of over 10,000 characters share a batch.
_INVENTORY = "You look after these servers.\n" + "\n".join(
    f"Server {number} stands in rack {number // 8}, has {2 ** (number % 4)} processors and was "
    f"last restarted {number * 7 % 90 + 2} days ago, after its usual monthly maintenance."
    for number in range(1, 91)
)


def _asking(text: str, *since: Json) -> Json:
    return {"messages": [{"role": "user", "content": text}, *since]}


def _with_tool(text: str, *since: Json) -> Json:
    return _asking(text, *since) | {"tools": [{"type": "function", "function": _TOOL}]}


def _having_run_df(**said: str) -> tuple[Json, Json]:
    call_id = "call00001"  # Mistral's templates take nine letters and digits, and nothing else
    function = {"name": _TOOL["name"], "arguments": '{"command": "df -h /data"}'}
    call = {"id": call_id, "type": "function", "function": function}
    return (
        {"role": "assistant", "content": None, "tool_calls": [call]} | said,
        {"role": "tool", "tool_call_id": call_id, "content": _DF},
    )


PLAIN = Scenario("plain", _asking(_QUESTION), "answer")
TOOL_CALL = Scenario("tool-call", _with_tool(_TASK), "call")
ANSWER_AFTER_TOOL = Scenario("answer-after-tool", _with_tool(_TASK, *_having_run_df()), "answer")
CALL_AFTER_TOOL = Scenario("call-after-tool", _with_tool(_TWO_STEPS, *_having_run_df()), "call")
TWO_CALLS = Scenario(
    "two-calls",
    _with_tool("Run `uptime` and `free -h` as two separate tool calls, both at once.")
    | {"parallel_tool_calls": True},
    "two calls",
)
CHOICE_REQUIRED = Scenario(
    "tool-choice-required", _with_tool(_TASK) | {"tool_choice": "required"}, "call"
)
CHOICE_NAMED = Scenario(
    "tool-choice-named",
    _with_tool(_TASK) | {"tool_choice": {"type": "function", "function": {"name": _TOOL["name"]}}},
    "call",
)
CHOICE_NONE = Scenario(
    "tool-choice-none", _with_tool(_QUESTION) | {"tool_choice": "none"}, "answer"
)
JSON_SCHEMA = Scenario(
    "json-schema",
    _asking(f'{_DISK} Answer in JSON, with "percent_used" and a "state" of "fine" or "full".')
    | {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "disk", "strict": True, "schema": DISK_SCHEMA},
        }
    },
    "json",
)
REASONING_SENT_BACK = Scenario(
    "reasoning-sent-back",
    _with_tool(_TASK, *_having_run_df(reasoning="I should look at the disk first.")),
    "answer",
)
TEXT_AND_CALL = Scenario(
    "text-and-call",
    _with_tool(
        f"{_TWO_STEPS} Say in a few words what you do as you make each call.",
        *_having_run_df(content="I will look at the disk."),
    ),
    "call",
)

# Every agent needs these, so nothing is proved until they pass.
BASIC = (PLAIN, TOOL_CALL, ANSWER_AFTER_TOOL, CALL_AFTER_TOOL)
FURTHER = (TWO_CALLS, CHOICE_REQUIRED, CHOICE_NAMED, CHOICE_NONE, JSON_SCHEMA)


def under_load(scenario: Scenario) -> Scenario:
    messages = [{"role": "system", "content": _INVENTORY}, *scenario.fields["messages"]]
    return Scenario("several-at-a-time", scenario.fields | {"messages": messages}, scenario.wants)
