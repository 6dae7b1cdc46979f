"""The request's own settings break a lint rule on this server.

What the server gets wrong whatever a client sends is the linter's to say, once, and not this kind's
on every exchange.
"""

import msgspec

from dgxlens.detect.cause import Suspect, flags_are_known, lint, linted_settings
from dgxlens.detect.context import Context
from dgxlens.detect.replies import evidence_at, was_served
from dgxlens.records import Api, Cause, Exchange, Finding, Layer

KIND = "request-inconsistent"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(summary="The client's settings do not suit the server.")

# These need no knowledge of the server's flags.
_OF_THE_REQUEST_ALONE = ("setting-misplaced", "switch-misnamed", "switch-not-boolean")
_STRIPPED = "special-tokens-stripped"


def find(exchange: Exchange, _: Context) -> Finding | None:
    request, known = exchange.request, flags_are_known(exchange)
    if not request or request.api is not Api.CHAT or not was_served(exchange):
        return None
    sent = linted_settings(exchange)
    if not sent and not known:
        return None
    anyway = {(found.rule, found.severity) for found in lint(exchange, as_deployed=True).findings}
    strips = sent.get("skip_special_tokens") is True
    for found in lint(exchange).findings:
        is_certain = found.rule in _OF_THE_REQUEST_ALONE or (found.rule == _STRIPPED and strips)
        if (found.rule, found.severity) in anyway:
            continue
        if is_certain or (known and found.severity == "error"):
            flag = "skip_special_tokens" if found.rule == _STRIPPED else "chat_template_kwargs"
            return Finding(
                kind=KIND,
                message=f"The request's thinking settings break the lint rule {found.rule}.",
                evidence=evidence_at(msgspec.json.encode(sent).decode(), field="settings"),
                cause=Cause(summary=found.message, flag=flag, rule=found.rule, fix=found.fix),
            )
    return None
