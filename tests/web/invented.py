"""Traffic whose every name is new, and the bound that the manual states for the series."""

import re
from pathlib import Path

from tests.wire import traffic

_MANUAL = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
STATED = int(re.search(r"at most \*\*([0-9,]+) series", _MANUAL)[1].replace(",", ""))


def inventions(count, tools_each=1):
    """Each as its agent, its request and its reply, which calls offered and made-up tools."""
    for number in range(count):
        names = [f"tool-{number}-{each}" for each in range(tools_each)]
        tools = [{"type": "function", "function": {"name": name}} for name in names]
        calls = [
            {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
            for name in [*names, f"made-up-{number}"]
        ]
        request = traffic.request(traffic.user("Go"), tools=tools, model=f"model-{number % 50}")
        yield f"agent-{number}", request, traffic.whole({"role": "assistant", "tool_calls": calls})
