"""Words for messages and fixes, in the user's terms: a flag, a config key or a role variable."""

import json

from dgxlens_lint.knowledge import sources
from dgxlens_lint.knowledge.reported import recommended_release
from dgxlens_lint.rules._setup import DEFAULT_KWARGS, Setup

_FREE_FORM = "vllm_extra_args"


def to_set(setup: Setup, flag: str, value: str) -> str:
    variable = setup.server.variables.get(flag)
    if variable and variable != _FREE_FORM:
        return f"set {variable}: {value}"
    if setup.server.config and not setup.server.words:
        return f"set {flag.removeprefix('--')}: {value}"
    verb = "use" if setup.arguments[flag] else "add"
    return f"{verb} {flag} {value}" + (f" in {variable}" if variable else "")


def to_remove(setup: Setup, flag: str) -> str:
    variable = setup.server.variables.get(flag)
    if variable and variable != _FREE_FORM:
        return f"set {variable}: none"
    written = f"{flag} {setup.arguments.value(flag) or ''}".rstrip()
    return f"remove {written}" + (f" from {variable}" if variable else "")


def to_switch_thinking(setup: Setup, on: bool) -> str:
    kwargs = json.dumps(setup.family.template_kwargs(on) if setup.family else {})
    variables = setup.server.variables
    if setup.ignores_default_kwargs:
        on_server = to_set(setup, DEFAULT_KWARGS, f"'{kwargs}'")
        first = sources.releases_with("behaviours", "responses-take-defaults")[0]
        step = f"keep {DEFAULT_KWARGS}" if setup.arguments[DEFAULT_KWARGS] else on_server
        return f"{step} (which /v1/responses heeds from vLLM {first})"
    if setup.thinking.by_client and setup.client and setup.client.api == "responses":
        return f"have the client ask for the reasoning effort {'high' if on else 'none'}"
    if setup.thinking.by_client and setup.client not in setup.server.own_clients:
        return f"have the client send chat_template_kwargs: {kwargs}"
    if variables and (setup.thinking.by_client or variables.get(DEFAULT_KWARGS) != _FREE_FORM):
        return f"set {variables['chat_template_kwargs']}: {json.dumps(on)}"
    return to_set(setup, DEFAULT_KWARGS, f"'{kwargs}'" if setup.server.words else kwargs)


def to_move(setup: Setup, release: str | None = None) -> str:
    release = release or recommended_release()
    variable = setup.server.variables.get("release")
    return f"move {variable} to {release}" if variable else f"move to vLLM {release}"


def why_thinking(setup: Setup) -> str:
    """Whether thinking is on and who decided, as a clause."""
    thinking, family = setup.thinking, setup.family
    state = "on" if thinking.is_on else "off"
    if thinking.set_at and thinking.by_client and setup.client not in setup.server.own_clients:
        place = thinking.set_at.place
        who = f"the client at {place}" if place and place.line else "the request"
        return f"{who} turns thinking {state}"
    if setup.ignores_default_kwargs and setup.arguments[DEFAULT_KWARGS] and setup.client:
        who = f"the client at {setup.client.at.place}"
        return f"thinking is {state} for {who}, since /v1/responses ignores {DEFAULT_KWARGS} here"
    if thinking.set_at is not None or family is None:
        return f"thinking is {state}"
    if family.thinking in ("always", "never"):
        return f"thinking is always {state} for {family.title}"
    return f"thinking is {state}, the default for {family.title}"
