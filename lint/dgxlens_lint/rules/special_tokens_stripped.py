"""Gemma 4 thinks, and the tokens that mark its thought are stripped.

`skip_special_tokens` is true unless the request says otherwise, and the server can change that
default only from vLLM 0.33.0. On 0.19.0 the markers are then gone before the reasoning parser
looks for them, and the thinking arrives in `content`. Later releases keep the markers by
themselves: there, only an explicit `true` is reported, as a warning that `--strict` and the
playbook's gate reject.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._fault import Fault, replace
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
pip install vllm==0.19.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4
"""
_REQUEST = """\
{
  "model": "google/gemma-4-31B-it",
  "messages": [{"role": "user", "content": "Hello"}],
  "chat_template_kwargs": {"enable_thinking": true}%s
}
"""
FAILS = {"serve.sh": _SERVER, "request.json": _REQUEST % ""}
PASSES = {"serve.sh": _SERVER, "request.json": _REQUEST % ',\n  "skip_special_tokens": false'}


def check(setup: Setup) -> Iterator[Fault]:
    row = _matrix.configuration(setup)
    if not row or not setup.thinking.is_on or row.skip_special_tokens == "false":
        return
    setting = setup.skip_special_tokens
    at = setting.at if setting else setup.thinking.set_at or setup.server.at
    variable = setup.server.variables.get("skip_special_tokens")
    fix = f"set {variable}: false" if variable else "have clients send skip_special_tokens: false"
    edit = replace(setting.at, "false") if setting.value is True else None
    without_tools = row._replace(tool_parser="none")
    if row.reasoning_parser != "none" and (verdict := _matrix.verdict(setup, without_tools)):
        message = (
            f"{verdict.on} thinking is on and skip_special_tokens is not false, so the markers"
            " are stripped before the reasoning parser runs. The thinking will arrive in content."
        )
        yield Fault(verdict.severity, at, message, fix, edit)
    elif setting:
        message = (
            "Thinking is on and skip_special_tokens is true."
            " On vLLM 0.19.0 that strips the markers, and the thinking arrives in content."
        )
        yield Fault("warning", at, message, fix, edit)
