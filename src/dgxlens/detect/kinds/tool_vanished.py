"""A tool that this agent always offered is gone from its list. It is said once.

The tool must have been in each of the agent's requests, and in at least five. One that joined later
needs 50 in a row, and 500 are needed for an agent that picks its tools for each task.

Heartbeats, summaries and sub-agents have other tools by design, and a new conversation with none of
the usual tools is taken for another job. An agent that is known only by its client or its library
is not judged, because that may be any number of programs.
"""

from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.context import Context
from dgxlens.detect.replies import brief, evidence_at, was_served
from dgxlens.known_clients.senders import sender_of
from dgxlens.known_clients.table import CLIENTS
from dgxlens.records import AgentRule, Cause, Exchange, Finding, Layer, TurnKind

KIND = "tool-vanished"
LAYER = Layer.TOOL
SUSPECTS: list[Suspect] = []
USUALLY: Cause = OnAnyServer(
    summary="The agent's harness no longer lists it: its plugin or MCP server failed to start, a "
    "credential ran out, or a policy changed.",
    flag="tools",
    fix="read the harness's log from its last start",
)

_ALWAYS = 5  # requests in a row, for a tool that the agent began with
_ALWAYS_IF_LATER = 50  # for one that came later, or came back, and so may come and go
_ALWAYS_IF_IT_VARIES = 500
_MOST_TOOLS = 1000
_LIBRARIES = {client.name for client in CLIENTS if client.library}


def find(exchange: Exchange, context: Context) -> Finding | None:
    if not exchange.request or not was_served(exchange) or not _has_the_usual_list(exchange):
        return None
    before = context.habits.tools
    offered = dict.fromkeys(brief(tool.name) for tool in exchange.request.tools[:_MOST_TOOLS])
    if before and not exchange.parent:
        if before.keys().isdisjoint(offered):
            return None
        if offered.keys() - before.keys() and before.keys() - offered.keys():
            context.habits.tools = dict.fromkeys(offered, _ALWAYS_IF_IT_VARIES)
            return None
    needed = max(_ALWAYS_IF_LATER, *before.values()) if before else _ALWAYS
    context.habits.tools = {name: max(0, before.get(name, needed) - 1) for name in offered}
    lost = {name for name in before if not before[name] and name not in offered}
    client = sender_of(exchange).client if lost else None
    if not (gone := ", ".join(sorted(lost - client.passing_tools if client else lost))):
        return None
    return Finding(
        kind=KIND,
        message=f"The request no longer offers {brief(gone)}, which this agent always had.",
        evidence=evidence_at(gone, field="tools"),
        signature=brief(gone),
    )


def _has_the_usual_list(exchange: Exchange) -> bool:
    """An address or a library's name may stand for any number of programs."""
    if exchange.agent_rule is AgentRule.KNOWN_CLIENT and exchange.agent in _LIBRARIES:
        return False
    is_chat = exchange.turn_kind in (None, TurnKind.CHAT)  # a heartbeat or a summary has fewer
    return is_chat and exchange.agent_rule is not AgentRule.CLIENT
