"""A flag's value should be JSON and is not, so the server does not start.

The file usually holds good JSON, and quoting spoils it on the way: a shell or Compose takes the
double quotes off, or single quotes stay on because no shell reads a list's items. The message shows
the value as vLLM receives it. A dotted key needs no quotes: `--flag.key=value`. In a Spark
launcher's recipe, JSON needs its braces doubled.
"""

import json
import re
from collections.abc import Iterator

from dgxlens_lint.arguments import Given, strict_json
from dgxlens_lint.findings import without_secrets
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Text

_SCRIPT = """\
vllm serve Qwen/Qwen3-32B --reasoning-parser qwen3 \\
  --default-chat-template-kwargs %s
"""
FAILS = _SCRIPT % '{"enable_thinking":false}'
PASSES = _SCRIPT % """'{"enable_thinking":false}'"""


def check(setup: Setup) -> Iterator[Fault]:
    if (brace := setup.server.undoubled_brace) is not None:
        message = "The launcher takes the braces of this JSON for a parameter, and stops."
        yield Fault("error", brace, message, "double the braces: {{ and }}")
    for given, value in broken_values(setup):
        edit = None
        if value[:1] == value[-1:] == "'" and strict_json(value[1:-1]):
            fix = "remove the single quotes: no shell takes them off here"
            edit = replace(value, value[1:-1])
        elif (lowered := re.sub(r"\b(True|False)\b", lambda m: m[0].lower(), value)) != value:
            fix = "write true and false in lower case, and keys in double quotes"
            edit = replace(value, lowered) if strict_json(Text(lowered)) else None
        else:
            fix = (
                f"quote it so that its double quotes survive, or write {given.flag.name}.KEY=VALUE"
            )
        # Early releases took key=value for some of these.
        is_certain = setup.is_modern or value.startswith(("{", "'", '"'))
        shown = without_secrets(value[:120]) or "an empty value"
        message = f"{given.flag.name} receives {shown}, which is not JSON. vLLM will not start."
        yield Fault(error_if(is_certain), value, message, fix, edit)


def broken_values(setup: Setup) -> Iterator[tuple[Given, Text]]:
    for given in setup.arguments.uses:
        for value in given.values:
            is_braced = re.fullmatch(r"[\s']*\{.*\}[\s']*", value, re.DOTALL)
            is_json = given.flag.takes == "JSON" or (
                given.flag.takes == "text or JSON" and is_braced
            )
            if is_json and value.is_known and value not in given.flag.also:
                try:
                    json.loads(value)
                except (ValueError, RecursionError):
                    yield given, value
