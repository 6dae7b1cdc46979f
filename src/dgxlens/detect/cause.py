"""From a symptom to its likely cause, by the linter's rules."""

import re

from dgxlens.records import Cause, Exchange

_UNKNOWN = Cause(
    summary="Not known: the sidecar was not told which release and flags the server runs with.",
    fix="run `dgxlens lint` on the server's config, and give the sidecar --deployment",
)


def cause_of(exchange: Exchange, rules: tuple[str, ...]) -> Cause | None:
    return None if exchange.deployment and exchange.deployment.arguments else _UNKNOWN


def asked_to_think(exchange: Exchange) -> bool:
    kwargs = exchange.request.settings.get("chat_template_kwargs") if exchange.request else None
    if isinstance(kwargs, dict) and "enable_thinking" in kwargs:
        return bool(kwargs["enable_thinking"])
    arguments = exchange.deployment.arguments if exchange.deployment else None
    return bool(re.search(r"enable_thinking\W+true", " ".join(arguments or ())))
