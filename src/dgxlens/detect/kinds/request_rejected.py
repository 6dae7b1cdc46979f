"""The server answered a request for a reply with a 4xx whose cause is known."""

import re

from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.context import Context
from dgxlens.detect.replies import evidence_at
from dgxlens.records import Cause, Exchange, Finding, Layer, Outcome

KIND = "request-rejected"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(summary="The request does not suit the server.")

_BY_MESSAGE = {
    "it is longer than the context": (
        r"maximum (?:context|model) length|max_model_len|prompt is too long|context.length.exc",
        OnAnyServer(
            summary="The prompt and the tokens asked for do not fit the server's context.",
            flag="--max-model-len",
            rule="context-above-server",
            fix="give the client the server's context limit, so that it compacts in time, or raise "
            "--max-model-len",
            fix_elsewhere="give the client the model's context limit, so that it compacts in time",
        ),
    ),
    "of a message's role": (
        r"(?i)(?:unexpected|unknown|invalid|unsupported) (?:message )?role|roles must alternate"
        r"|system (?:role|message) (?:must|not)|'role'\)",
        OnAnyServer(
            summary="The server or its chat template does not take that role in that place.",
            flag="messages",
            fix="have the client send its instructions as one `system` message, at the start",
        ),
    ),
    "it names another model": (
        r"(?i)\bmodel\b.{0,300} does not exist",
        OnAnyServer(
            summary="The server has no model of that name.",
            flag="model",
            rule="model-not-served",
            fix="send a name from the server's /v1/models, or add this one to --served-model-name",
            fix_elsewhere="send a name from the provider's list of models",
        ),
    ),
}
_WRONG_PATH = OnAnyServer(
    summary="The client's base URL lacks /v1 or has it twice, or this release lacks that API.",
    rule="base-url-wrong",
    fix="end the base URL in /v1 for OpenAI's APIs, and leave that out for Anthropic's",
)
_LONGEST_READ = 2000


def find(exchange: Exchange, _: Context) -> Finding | None:
    is_rejected = 400 <= (exchange.status or 0) < 500 and exchange.outcome is not Outcome.REFUSED
    if not is_rejected or exchange.request is None:
        return None
    said = ((exchange.reply and exchange.reply.error) or "")[:_LONGEST_READ]
    known = ((why, cause) for why, (words, cause) in _BY_MESSAGE.items() if re.search(words, said))
    no_route = exchange.status == 404 and said.lower() in ("", "not found")
    why, cause = next(known, ("of its path", _WRONG_PATH if no_route else None))
    if cause is None:
        return None
    return Finding(
        kind=KIND,
        message=f"The server rejected the request because {why}.",
        evidence=evidence_at(said or exchange.path, field="error" if said else "path"),
        cause=cause,
        signature=why,
    )
