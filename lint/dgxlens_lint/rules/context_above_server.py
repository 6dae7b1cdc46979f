"""The client believes in a longer context than the server takes.

A client compacts its history shortly before its own limit. If `--max-model-len` is lower, a long
session gets status 400 first. Where their configs name no limit, OpenClaw assumes 200,000 tokens
and Codex 272,000. This is a warning, since short sessions work.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name llama --max-model-len 32768 \\
  --enable-auto-tool-choice --tool-call-parser llama3_json
"""
_CLIENT = """\
{"provider": {"dgx": {
  "options": {"baseURL": "http://localhost:8000/v1"},
  "models": {"llama": {"limit": {"context": %d, "output": 4096}}}
}}}
"""
FAILS = {"serve.sh": _SERVER, "opencode.json": _CLIENT % 131072}
PASSES = {"serve.sh": _SERVER, "opencode.json": _CLIENT % 32768}


def check(setup: Setup) -> Iterator[Fault]:
    if not (setup.client and (context := setup.client.context)):
        return
    least, most = setup.client.least_context, setup.max_model_len
    if most and context.tokens > most and context.tokens >= least:
        lower = f"set {context.setting} to {most}, or " if most >= least else ""
        belief = "has" if context.at else f"has no {context.setting}, and so assumes"
        yield Fault(
            "warning",
            context.at or setup.client.at,
            f"This client {belief} a context of {context.tokens:,} tokens, and the server at"
            f" {setup.server.at.place} takes {most:,}. A long session will get status 400 before"
            " the client compacts it.",
            f"{lower}raise --max-model-len" + ("" if lower else f" to {context.tokens}"),
            basis=f"{context.tokens} against {most}",
        )
