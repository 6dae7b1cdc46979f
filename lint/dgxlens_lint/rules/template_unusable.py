"""The chat template is not valid Jinja, so every chat request fails.

A template that is valid, but raises or goes past the sandbox's limits on the linter's sample
conversations, is listed as unchecked instead.
"""

from collections.abc import Iterator

from dgxlens_lint.findings import Unchecked
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = "vllm serve meta-llama/Llama-3.1-8B-Instruct --chat-template chat.jinja\n"
_TEMPLATE = "{%% for message in messages %%}{{ message.content }}{%% %s %%}\n"
FAILS = {"serve.sh": _SERVER, "chat.jinja": _TEMPLATE % "endif"}
PASSES = {"serve.sh": _SERVER, "chat.jinja": _TEMPLATE % "endfor"}


def check(setup: Setup) -> Iterator[Fault | Unchecked]:
    template = setup.template
    if template and (error := template.syntax_error):
        lines_before = template.text.split("\n")[: error.lineno - 1]
        at = template.text[sum(len(line) + 1 for line in lines_before) :]
        message = f"The chat template is not valid Jinja: {error.message}"
        yield Fault("error", at, message, "mend the template")
    elif template and template.repeats_tool_calls() is None:
        reason = f"the chat template could not be rendered with tools: {template.render_error}"
        yield setup.unchecked(setup.at_template, reason)
