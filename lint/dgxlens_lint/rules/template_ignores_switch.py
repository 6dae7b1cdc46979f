"""The thinking switch is set, and the chat template does not read it.

The linter renders the template that `--chat-template` names with thinking on and off, in Jinja's
sandbox. If the two prompts are the same, the switch does nothing. That is an error when it was set
to change the model's default, and a warning otherwise.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._advice import to_remove
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
vllm serve Qwen/Qwen3-32B --reasoning-parser qwen3 --chat-template chat.jinja \\
  --default-chat-template-kwargs '{"enable_thinking": false}'
"""
_TEMPLATE = """\
{% for message in messages %}
<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}
<|im_start|>assistant
"""
_SWITCH = "{% if enable_thinking is false %}<think></think>{% endif %}\n"
FAILS = {"serve.sh": _SERVER, "chat.jinja": _TEMPLATE}
PASSES = {"serve.sh": _SERVER, "chat.jinja": _TEMPLATE + _SWITCH}


def check(setup: Setup) -> Iterator[Fault]:
    family, template, thinking = setup.family, setup.template, setup.thinking
    if (
        family
        and family.switch
        and template
        and thinking.set_at
        and template.heeds(family) is False
    ):
        yield Fault(
            error_if(thinking.is_on is not family.thinks_by_default),
            setup.at_template,
            f"This chat template gives the same prompt whatever {family.switch} is, so the"
            f" setting at {thinking.set_at.place} does not turn thinking on or off.",
            f"{to_remove(setup, '--chat-template')}, or have the template read {family.switch}",
        )
