"""The thinking switch has a value that the template does not read as it was meant.

The string `"false"` is not false: it turns thinking on. It comes of quoting the value, or of
Python's `False` after a dotted flag, which is not JSON and so stays a string. A string that happens
to have the effect that was meant is a warning.
"""

import json
from collections.abc import Iterator

from dgxlens_lint.findings import Edit
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Text

_SCRIPT = """\
vllm serve Qwen/Qwen3-14B --reasoning-parser qwen3 \\
  --default-chat-template-kwargs.enable_thinking %s
"""
FAILS = _SCRIPT % "False"
PASSES = _SCRIPT % "false"

_MEANS_OFF = ("false", "no", "off", "0", "disabled", "none")


def check(setup: Setup) -> Iterator[Fault]:
    family = setup.family
    keys = family.switches if family else ("enable_thinking",)
    on, off = (family.switch_on, family.switch_off) if family else ((True,), (False,))
    for kwargs in setup.template_kwargs():
        if isinstance(kwargs.value, str) and kwargs.at.is_known:
            message = (
                "The template's keyword arguments are one string here, and vLLM wants an object."
            )
            yield Fault("error", kwargs.at, message, "remove the quotes around the JSON")
        for key in keys:
            switch = kwargs[key]
            if not switch or switch.text is None or not switch.at.is_known:
                continue
            if any(isinstance(switch.value, type(one)) and switch.value == one for one in on + off):
                continue
            means_off = switch.at.lower() in _MEANS_OFF
            right = json.dumps((off if means_off else on)[0])
            is_string = isinstance(switch.value, str)
            wanted = "a boolean" if on == (True,) else f"one of {', '.join(map(str, on + off))}"
            found = f'the string "{switch.at}"' if is_string else switch.at
            is_harmful = means_off and (is_string or on != (True,))
            yield Fault(
                error_if(is_harmful),
                switch.at,
                f"{key} is {found}, and should be {wanted}."
                + (" The model will think all the same." if is_harmful else ""),
                f"write {right}" + (", in lower case and without quotes" if on == (True,) else ""),
                _unquoted(switch.at, right) if on == (True,) else None,
            )


def _unquoted(value: Text, replacement: str) -> Edit | None:
    edit = replace(value, replacement)
    if not (edit and value.source):
        return None
    before, after = value.source.content[: edit.start], value.source.content[edit.end :]
    for quote in ('\\"', '"', "'"):
        if before.endswith(quote) and after.startswith(quote):
            return edit._replace(start=edit.start - len(quote), end=edit.end + len(quote))
    return edit
