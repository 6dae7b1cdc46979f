"""The server has a tool parser, and its chat template leaves tools out of the prompt.

The linter renders the template that `--chat-template` names with a tool and a past call, in Jinja's
sandbox. A model that is not shown the tools never calls one, and a model that is not shown its own
calls repeats them.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._advice import to_remove
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
vllm serve Qwen/Qwen3-4B-Instruct-2507 --chat-template chat.jinja \\
  --enable-auto-tool-choice --tool-call-parser hermes
"""
FAILS = {
    "serve.sh": _SERVER,
    "chat.jinja": "{% for message in messages %}{{ message.content }}{% endfor %}\n",
}
PASSES = {
    "serve.sh": _SERVER,
    "chat.jinja": """\
{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{% for message in messages %}{{ message.content }}
{% for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}
{% endfor %}
""",
}


def check(setup: Setup) -> Iterator[Fault]:
    template = setup.template
    if not (template and setup.parser("tool")):
        return
    fix = f"{to_remove(setup, '--chat-template')}, or use a template that is made for tool calls"
    if template.offers_tools() is False:
        message = "This chat template leaves the request's tools out, so the model never sees them."
        yield Fault("error", setup.at_template, message, fix)
    elif template.repeats_tool_calls() is False:
        message = (
            "This chat template drops earlier tool calls, so the model cannot see what it did."
        )
        yield Fault("error", setup.at_template, message, fix)
