"""A request offers tools, and its `response_format` leaves the model no way to call one.

vLLM holds the whole answer to the format, so with `tool_choice` at `auto` the model can only write
that JSON. From vLLM 0.31.0 a call is allowed beside the format where a tool is `strict`. This is a
warning, since the answers still look right.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge import sources
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name llama \\
  --enable-auto-tool-choice --tool-call-parser llama3_json
"""
_REQUEST = """\
{
  "model": "llama",
  "messages": [{"role": "user", "content": "How many orders are open?"}],
  "tools": [{"type": "function", "function": {"name": "count_orders"}}]%s
}
"""
FAILS = {
    "serve.sh": _SERVER,
    "request.json": _REQUEST % ',\n  "response_format": {"type": "json_object"}',
}
PASSES = {"serve.sh": _SERVER, "request.json": _REQUEST % ""}


def check(setup: Setup) -> Iterator[Fault]:
    request = setup.request
    if request["response_format"]["type"].text not in ("json_object", "json_schema"):
        return
    is_auto = request["tool_choice"].value in (None, "auto")
    if not (setup.client and setup.client.sends_tools and is_auto):
        return
    if setup.family and setup.family.name == "gpt-oss":
        return  # Its format binds only the channel of the final answer.
    is_strict = setup.arguments["--tool-strict-level"] or any(
        tool["function"]["strict"].value is True for tool in request["tools"]
    )
    if is_strict and sources.has(setup.release, "behaviours", "formats-allow-tools") is not False:
        return
    yield Fault(
        "warning",
        request.key("response_format"),
        "This response_format binds the whole answer, so the model cannot call the tools that it"
        " is offered. It will answer without them.",
        "send response_format only in a last request that offers no tools",
    )
