"""What the linter knows of an exchange: its family, whether it thinks, and a finding's cause.

The linter is asked once for each deployment and set of request settings, not once an exchange.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dgxlens.records import Cause, Deployment, Exchange
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens_lint import gate
from dgxlens_lint.findings import Report
from dgxlens_lint.knowledge import Family, family_of

_LINTED_SETTINGS = {"chat_template_kwargs", "skip_special_tokens", "reasoning_effort"}
_LINTED_SETTINGS |= {"chatTemplateKwargs", "extra_body", "enable_thinking"}  # a misplaced switch
_LONGEST_SETTING = 2000
_REMEMBERED = 256


class OnAnyServer(Cause, frozen=True, kw_only=True):
    """A cause that the client can mend. Any other is for the one who runs vLLM."""

    fix_elsewhere: str | None = None  # if `fix` also speaks of vLLM


class Suspect(NamedTuple):
    """A lint rule that can explain a kind of finding, and the flag or request field to blame."""

    rule: str
    flag: str
    streamed: bool | None = None  # set if it explains only streams, or only whole replies
    says: str = ""  # what the rule's message must hold, for a rule that covers several flags


class _Setup(Struct, frozen=True):
    arguments: tuple[str, ...]
    image: str | None
    release: str | None
    settings: bytes  # JSON, which can be hashed


def cause_of(exchange: Exchange, suspects: Sequence[Suspect], usually: Cause) -> Cause:
    """The first suspect that the linter confirms, or else the usual cause, marked as a guess."""
    if not suspects or exchange.upstream != DEFAULT_UPSTREAM:
        return usually
    if not flags_are_known(exchange):
        return unconfirmed(usually)
    report = lint(exchange)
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
    return _guess(usually, f"no lint rule explains it from the server's flags.{unchecked}")


def for_its_upstream(cause: Cause, upstream: str) -> Cause:
    """A further upstream is someone else's server, so no flag, lint rule or word on vLLM holds."""
    if upstream == DEFAULT_UPSTREAM:
        return Cause(summary=cause.summary, flag=cause.flag, rule=cause.rule, fix=cause.fix)
    if isinstance(cause, OnAnyServer):
        return Cause(summary=cause.summary, fix=cause.fix_elsewhere or cause.fix)
    return Cause(
        summary=f"It comes from {upstream}, which dgxlens cannot see into.",
        fix=f"replay it to see whether it repeats, and look in the manual of {upstream}",
    )


def unconfirmed(cause: Cause) -> Cause:
    return _guess(cause, "dgxlens was not told which flags the server runs with (--deployment).")


def _guess(usually: Cause, doubt: str) -> Cause:
    return replace(usually, summary=f"{usually.summary} This is a guess: {doubt}")


def flags_are_known(exchange: Exchange) -> bool:
    return bool(exchange.deployment and exchange.deployment.arguments)


def linted_settings(exchange: Exchange) -> dict[str, Any]:
    """Those of the request's settings that bear on thinking."""
    return _linted(exchange.request.settings if exchange.request else {})


def lint(exchange: Exchange, *, as_deployed: bool = False) -> Report:
    """With `as_deployed`, of the request that the deploy meant clients to send."""
    return _lint(_setup_of(exchange, as_deployed))


def thinks(exchange: Exchange, *, as_deployed: bool = False) -> bool | None:
    """Whether the request, the server's flags or the model's habit turn thinking on."""
    return _thinks(_setup_of(exchange, as_deployed))


def family_serving(exchange: Exchange) -> Family | None:
    return _family_of(_model_of(exchange))


def _model_of(exchange: Exchange) -> str:
    if exchange.deployment and exchange.deployment.model:
        return exchange.deployment.model
    return exchange.request.model[-_LONGEST_SETTING:] if exchange.request else ""


def _linted(sent: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: sent[name]
        for name in sorted(_LINTED_SETTINGS.intersection(sent))
        if len(msgspec.json.encode(sent[name])) <= _LONGEST_SETTING
    }


def _setup_of(exchange: Exchange, as_deployed: bool) -> _Setup:
    live = exchange.deployment or Deployment()
    settings = _linted(live.request or {}) if as_deployed else linted_settings(exchange)
    arguments = live.arguments or (_model_of(exchange).lstrip("-"),)
    return _Setup(arguments, live.image, live.release, msgspec.json.encode(settings))


_family_of = lru_cache(maxsize=_REMEMBERED)(family_of)


@lru_cache(maxsize=_REMEMBERED)
def _lint(setup: _Setup) -> Report:
    return gate.check_running(setup.arguments, **_circumstances(setup))


@lru_cache(maxsize=_REMEMBERED)
def _thinks(setup: _Setup) -> bool | None:
    return gate.thinks(setup.arguments, **_circumstances(setup))


def _circumstances(setup: _Setup) -> dict[str, Any]:
    request = msgspec.json.decode(setup.settings)
    return {"image": setup.image, "release": setup.release, "request": request}
