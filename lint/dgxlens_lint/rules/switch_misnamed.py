"""The thinking switch is set under a name that this model's template does not read.

Gemma 4, Qwen and GLM read `enable_thinking`; DeepSeek V3.1 and Kimi read `thinking`; MiniMax M3
reads `thinking_mode`; some models have no switch. An unknown key is ignored in silence. This is an
error when the model then does the opposite of what was asked, and a warning otherwise.
"""

import json
from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules._switch import is_switch, wish

_SCRIPT = """\
vllm serve deepseek-ai/DeepSeek-V3.1 --reasoning-parser deepseek_v3 \\
  --default-chat-template-kwargs '{"%s": true}'
"""
FAILS = _SCRIPT % "enable_thinking"
PASSES = _SCRIPT % "thinking"


def check(setup: Setup) -> Iterator[Fault]:
    family = setup.family
    if not family or not (family.switch or family.thinking):
        return
    for kwargs in setup.template_kwargs():
        if any(key in kwargs for key in family.switches):
            continue
        for key, node in kwargs.items():
            wanted = wish(node)
            if (
                not is_switch(key)
                or wanted is None
                or (setup.template and key in setup.template.text)
            ):
                continue
            is_thwarted = setup.thinking.is_on is (not wanted)
            effect = f" Thinking stays {'off' if wanted else 'on'}." if is_thwarted else ""
            if family.switch:
                right = family.template_kwargs(wanted)
                yield Fault(
                    error_if(is_thwarted and not setup.has_custom_template),
                    key,
                    f"{family.title} does not read {key}: its switch is {family.switch}.{effect}",
                    f"write {json.dumps(right)[1:-1]}",
                    replace(key, family.switch) if right[family.switch] == node.value else None,
                )
            elif is_thwarted:
                by_effort = family.effort_is_the_switch
                yield Fault(
                    error_if(by_effort),
                    key,
                    f"The template of {family.title} has no thinking switch to set.{effect}",
                    "send reasoning_effort: high or none" if by_effort else f"remove {key}",
                )
