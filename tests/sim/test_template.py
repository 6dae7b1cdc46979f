"""The simulator's prompts beside those of Gemma 4's real templates."""

import itertools
import json

import jinja2
import msgspec
import pytest

from dgxlens.sim.request import Message
from dgxlens.sim.template import STYLES, render
from dgxlens.sim.tokens import CALL, RESULT, THINK, THOUGHT, THOUGHT_END, TURN, tokenize
from tests import real_vllm

ASKED = {"role": "user", "content": "How full is the disk?"}
CALL_MADE = {"id": "call_1", "function": {"name": "exec", "arguments": "{}"}}
RESULT_SENT = {"role": "tool", "tool_call_id": "call_1", "content": "50% used"}


def called(count=1, **fields):
    message = {"role": "assistant", "content": "", "tool_calls": [CALL_MADE] * count, **fields}
    return [message, *[RESULT_SENT] * count]


STEPS = [
    [ASKED],
    [{"role": "assistant", "content": "Half."}, ASKED],
    called(),
    called(2),
    called(content="Checking."),
    called(content=[{"type": "text", "text": "Checking."}]),
    called(reasoning="I should look first."),
]


def what_parsers_see(prompt):
    """From the user's first turn: its signs in order, and the last tokens."""
    tokens = tokenize(prompt[prompt.index(f"{TURN}user") :])
    signs = [token for token in tokens if token in (TURN, THOUGHT, THOUGHT_END, CALL, RESULT)]
    return THINK in prompt, signs, tokens[-1:] if tokens[-1] != "\n" else tokens[-2:]


@pytest.mark.parametrize("name", STYLES)
def test_the_control_tokens_stand_where_the_real_template_puts_them(name):
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(real_vllm.template(name).read_text())
    for *steps, thinking in itertools.product(STEPS, STEPS, (True, False)):
        messages = [ASKED, *itertools.chain(*steps)]
        as_vllm_passes_them = json.loads(json.dumps(messages).replace('"{}"', "{}"))
        real = template.render(
            messages=as_vllm_passes_them, enable_thinking=thinking, add_generation_prompt=True
        )
        ours = render(msgspec.convert(messages, list[Message]), STYLES[name], thinking=thinking)
        assert what_parsers_see(ours) == what_parsers_see(real), (ours, real)
