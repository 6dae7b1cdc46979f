"""The client's config has a thinking setting that the client never sends.

Each client takes request fields from a few places only. OpenClaw ignores `params` under
`models.providers`, and a bare `skip_special_tokens`; an agent's `extra_body` replaces its model's
whole. Hermes Agent takes `extra_body` only from a provider's entry, and Codex from nowhere. This is
an error when the model then does the opposite of what was asked, unless another setting replaced
this one, which may be meant.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules._switch import wish

_SERVER = """\
vllm serve Qwen/Qwen3.5-27B --served-model-name qwen --reasoning-parser qwen3 \\
  --enable-auto-tool-choice --tool-call-parser qwen3_coder --enable-prefix-caching
"""
_MODEL = """\
model:
  provider: custom
  default: qwen
  base_url: http://localhost:8000/v1
"""
_PROVIDER = """\
custom_providers:
- name: dgx
  base_url: http://localhost:8000/v1
"""
_BODY = "  extra_body: {chat_template_kwargs: {enable_thinking: false}}\n"
FAILS = {"serve.sh": _SERVER, "config.yaml": _MODEL + _BODY}
PASSES = {"serve.sh": _SERVER, "config.yaml": _MODEL + _PROVIDER + _BODY}

_KWARGS = "chat_template_kwargs"
_SKIP = "skip_special_tokens"


def check(setup: Setup) -> Iterator[Fault]:
    switches = {"enable_thinking", *(setup.family.switches if setup.family else ())}
    for fields, why, fix, is_overridden in setup.client.unsent if setup.client else ():
        if _SKIP in fields and _SKIP not in setup.request and setup.thinking.is_on is not False:
            yield Fault("warning", fields.key(_SKIP), f"{why}, so {_SKIP} is not sent.", fix)
        for holder in (fields[_KWARGS], fields):
            for key in switches:
                wanted = wish(holder[key])
                if wanted is None or key in setup.request[_KWARGS] or key in setup.request:
                    continue
                is_thwarted = setup.thinking.is_on is (not wanted)
                effect = f" Thinking stays {'off' if wanted else 'on'}." if is_thwarted else ""
                yield Fault(
                    error_if(is_thwarted and not is_overridden),
                    holder.key(key),
                    f"{why}, so {key} is not sent.{effect}",
                    fix if holder is not fields else f"{fix}, inside {_KWARGS}",
                )
