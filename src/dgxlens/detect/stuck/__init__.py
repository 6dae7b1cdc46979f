"""The stuck monitor: a conversation that keeps to one theme and learns nothing. It needs no model.

A **ToolAttempt** is one thing that the agent tried, and a **Result** is what came back in the next
request. Together they are a **Step**. Each turn gets a **TurnVerdict**: progress, no sign either
way, or some degree of circling. A conversation's **Course** is its latest turns with their
verdicts, and the **Monitor** keeps the course of every live conversation.

    words      text as words, less what changes by itself
    attempts   a reply ▶ its attempts, and how alike two of them are
    results    a tool's answer ▶ its kind, and what is new in it
    turns      a request's messages ▶ the steps that it completes
    items      tells work through a list from another try at the same thing
    verdicts   a turn and the steps before it ▶ a verdict; the thresholds
    course     verdicts ▶ stuck or not, since when, at what cost
    compactions  finds a client that compacts after every turn
    report     a stuck course ▶ its finding
    monitor    exchanges ▶ findings, in bounded memory and across restarts
"""

from dgxlens.detect.stuck.monitor import Monitor
from dgxlens.detect.stuck.report import KIND

__all__ = ["KIND", "Monitor"]
