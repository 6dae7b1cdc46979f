"""What the linter knows of an exchange: its family, whether it thinks, and a finding's cause.

The linter is asked once for each deployment and set of request settings, not once an exchange.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from dgxlens.records import Cause, Deployment, Exchange
from dgxlens_lint import gate
from dgxlens_lint.findings import Report
from dgxlens_lint.knowledge import Family, family_of

_LINTED_SETTINGS = ("chat_template_kwargs", "skip_special_tokens", "reasoning_effort")
_LONGEST_SETTING = 2000
_REMEMBERED = 256

_DEPLOYMENT_UNKNOWN = Cause(
    summary="Not known, because the sidecar was not told which flags the server runs with.",
    fix="run `dgxlens lint` on the server's config, and give the sidecar --deployment",
)


class Suspect(NamedTuple):
    """A lint rule that can explain a kind of finding, and the flag or request field to blame."""

    rule: str
    flag: str
    streamed: bool | None = None  # set if it explains only streams, or only whole replies
    says: str = ""  # what the rule's message must hold, for a rule that covers several flags


class _Setup(NamedTuple):
    deployment: Deployment
    settings: bytes  # JSON, which can be hashed


def cause_of(exchange: Exchange, suspects: Sequence[Suspect]) -> Cause:
    setup = _setup_of(exchange)
    if not setup.deployment.arguments:
        return _DEPLOYMENT_UNKNOWN
    report = _lint(setup)
    streamed = bool(exchange.reply and exchange.reply.streamed)
    for suspect in suspects:
        if suspect.streamed not in (None, streamed):
            continue
        for found in report.findings:
            if found.rule == suspect.rule and suspect.says in found.message:
                return Cause(
                    summary=found.message, flag=suspect.flag, rule=found.rule, fix=found.fix
                )
    unchecked = "".join(f" Not checked: {each.reason}" for each in report.unchecked[:1])
    return Cause(
        summary="Not known. No lint rule explains it from the server's flags and this request's "
        f"settings, so suspect the chat template or the model.{unchecked}"
    )


def family_serving(exchange: Exchange) -> Family | None:
    return _family_of(_model_of(exchange))


def asked_to_think(exchange: Exchange) -> bool:
    """Whether the request, the server's flags or the model's habit turn thinking on."""
    return _thinks(_setup_of(exchange), _model_of(exchange))


def _model_of(exchange: Exchange) -> str:
    if exchange.deployment and exchange.deployment.model:
        return exchange.deployment.model
    return exchange.request.model[-_LONGEST_SETTING:] if exchange.request else ""


def _setup_of(exchange: Exchange) -> _Setup:
    sent = exchange.request.settings if exchange.request else {}
    settings = {
        name: sent[name]
        for name in _LINTED_SETTINGS
        if name in sent and len(msgspec.json.encode(sent[name])) <= _LONGEST_SETTING
    }
    return _Setup(exchange.deployment or Deployment(), msgspec.json.encode(settings))


_family_of = lru_cache(maxsize=_REMEMBERED)(family_of)


@lru_cache(maxsize=_REMEMBERED)
def _lint(setup: _Setup) -> Report:
    return gate.check_running(setup.deployment.arguments or (), **_circumstances(setup))


@lru_cache(maxsize=_REMEMBERED)
def _thinks(setup: _Setup, model: str) -> bool:
    arguments = setup.deployment.arguments or (model,)
    return bool(gate.thinks(arguments, **_circumstances(setup)))


def _circumstances(setup: _Setup) -> dict[str, Any]:
    return {
        "image": setup.deployment.image,
        "release": setup.deployment.release,
        "request": msgspec.json.decode(setup.settings),
    }
