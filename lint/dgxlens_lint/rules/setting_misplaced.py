"""A thinking setting is in a place where vLLM ignores it.

The switch belongs inside `chat_template_kwargs`, and `skip_special_tokens` at the top of the
request. `extra_body` is a word of the OpenAI SDKs, which merge it into the request: vLLM ignores a
field of that name. A server takes `skip_special_tokens` only in `--override-generation-config`, and
only from 0.33.0. This is an error when the model then does the opposite of what was asked.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import DEFAULT_KWARGS, GENERATION_CONFIG, Setup
from dgxlens_lint.rules._switch import wish
from dgxlens_lint.syntax.tree import Node

_SERVER = "vllm serve Qwen/Qwen3.5-27B --reasoning-parser qwen3\n"
_REQUEST = """\
{
  "model": "Qwen/Qwen3.5-27B",
  "messages": [{"role": "user", "content": "Hello"}],
  %s
}
"""
FAILS = {"serve.sh": _SERVER, "request.json": _REQUEST % '"enable_thinking": false'}
PASSES = {
    "serve.sh": _SERVER,
    "request.json": _REQUEST % '"chat_template_kwargs": {"enable_thinking": false}',
}

_SKIP = "skip_special_tokens"
_KWARGS = "chat_template_kwargs"


def check(setup: Setup) -> Iterator[Fault]:
    request, generation = setup.request, setup.arguments.tree(GENERATION_CONFIG)
    in_kwargs, on_server = f"move it into {_KWARGS}", f"move it to {DEFAULT_KWARGS}"
    to_the_top = "move the fields of extra_body to the top of the request"
    wrapped = request["extra_body"]
    requested, by_default = setup.template_kwargs()
    for holder, where, fix in (
        (request, "at the top of a request", in_kwargs),
        (request["chatTemplateKwargs"], "in chatTemplateKwargs", in_kwargs),
        (wrapped, "in extra_body", f"{to_the_top}, and the switch into {_KWARGS}"),
        (wrapped[_KWARGS], "in extra_body", to_the_top),
        (requested[_KWARGS], f"in a second {_KWARGS}", "remove one level"),
        (generation, f"in {GENERATION_CONFIG}", on_server),
        (generation[_KWARGS], f"in {GENERATION_CONFIG}", on_server),
        (by_default[_KWARGS], f"in a second {_KWARGS}", "remove one level"),
    ):
        yield from _ignored_switches(setup, holder, where, fix)
    ignored = [(requested, f"in {_KWARGS}"), (by_default, f"in {DEFAULT_KWARGS}")]
    ignored.append((wrapped, "in extra_body"))
    if setup.release.does("server-sets-skip") is False:
        ignored.append((generation, f"in {GENERATION_CONFIG} before 0.33.0"))
    for holder, where in ignored:
        if _SKIP in holder and _SKIP not in request:
            message = f"vLLM ignores {_SKIP} {where}."
            yield Fault("warning", holder.key(_SKIP), message, "send it at the top of each request")


def _ignored_switches(setup: Setup, holder: Node, where: str, fix: str) -> Iterator[Fault]:
    thinking = setup.thinking
    for key in {"enable_thinking", *(setup.family.switches if setup.family else ())}:
        wanted = wish(holder[key])
        if wanted is None or (thinking.set_at and thinking.is_on is wanted):
            continue
        is_thwarted = thinking.is_on is (not wanted)
        is_vllm = not setup.client or setup.client.is_for_vllm
        yield Fault(
            error_if(is_vllm and (is_thwarted or thinking.is_on is None)),
            holder.key(key),
            f"vLLM ignores {key} {where}."
            + (f" Thinking stays {'off' if wanted else 'on'}." if is_thwarted else ""),
            fix,
        )
