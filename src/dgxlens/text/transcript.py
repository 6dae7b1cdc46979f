"""One exchange, laid out to be read: the facts, what is wrong, and what was said."""

import shlex
import shutil
import textwrap
from collections.abc import Iterator
from datetime import tzinfo

from dgxlens.records import (
    Body,
    Choice,
    Deployment,
    Exchange,
    Finding,
    Headers,
    Message,
    Request,
    phrases,
)
from dgxlens.records.speed import Cache, Circumstances, Timing
from dgxlens.text.table import outcome_style, verdict
from dgxlens.text.terminal import (
    BOLD,
    DIM,
    RED,
    as_json,
    block,
    clock,
    counted,
    line,
    paint,
    roughly,
    took,
)
from dgxlens.trace.results import calls_answered

_LABEL_WIDTH = 14
_LAST_MESSAGES = 6
_MESSAGE_LENGTH = 600
_BAR = 56  # characters
_FILLS = {"held": "_", "queue": ".", "prefill": "#", "decode": "="}


def transcript(
    exchange: Exchange, circumstances: Circumstances | None, zone: tzinfo | None, *, full: bool
) -> Iterator[str]:
    """Unless `full`, the history is cut to its end. The reply is always whole."""
    ending = paint(verdict(exchange), outcome_style(exchange.outcome))
    target = "?".join(filter(None, (exchange.path, exchange.query)))
    yield f"{paint(line(exchange.id), BOLD)}  {line(f'{exchange.method} {target}')}  {ending}"
    yield from _facts(exchange, zone)
    if exchange.timing and circumstances:
        yield from time_spent(exchange.timing, exchange.cache, circumstances)
    for finding in exchange.findings:
        yield ""
        yield paint(f"Finding {line(finding.kind)}", BOLD if finding.is_advice else f"{BOLD};{RED}")
        yield from explanation(finding, zone)
        yield from field("pattern", finding.pattern)
        yield from field("muted", finding.muted)
    for report in exchange.reports:
        yield ""
        yield paint(line(f"Reported {report.check}: {report.result}"), BOLD)
        yield from field("by", line(f"{report.reporter}, {clock(report.at, zone)}"))
        yield from field("detail", report.detail)
    yield from _heading("Request", exchange.request_body)
    yield from _headers(exchange.request_headers if full else ())
    if exchange.request:
        yield from _request(exchange.request, full)
    yield from _heading("Response", exchange.response_body)
    yield from _headers(exchange.response_headers if full else ())
    if reply := exchange.reply:
        for number, choice in enumerate(reply.choices):
            yield from field("choice", str(number) if len(reply.choices) > 1 else None)
            yield from _said(choice, "content", full=True)
            yield from field("finish", choice.finish_reason or "never")
        yield from field("error", reply.error)
        if reply.unreadable_events:
            yield from field("unreadable", counted(reply.unreadable_events, "event"))


def _facts(exchange: Exchange, zone: tzinfo | None) -> Iterator[str]:
    timing = took(exchange.duration_ms)
    if exchange.first_token_ms is not None:
        timing += f", first token after {took(exchange.first_token_ms)}"
    after = f", after {exchange.parent}" if exchange.parent else ""
    yield from field("note", exchange.note)
    yield from field("started", clock(exchange.started_at, zone))
    yield from field("took", timing)
    yield from field("agent", line(f"{exchange.agent} (named by: {exchange.agent_rule})"))
    yield from field("client", line(exchange.client))
    yield from field("conversation", exchange.conversation and exchange.conversation + after)
    yield from field("kind of turn", "probe" if exchange.probe else exchange.turn_kind)
    yield from field("server", line(f"{exchange.server} on {exchange.host}"))
    yield from field("model", line(exchange.model or ""))
    yield from field("deployment", _deployment(exchange.deployment or Deployment()))
    if usage := exchange.usage:
        counts = {
            name: getattr(usage, name) for name in ("prompt", "cached", "completion", "reasoning")
        }
        told = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n)
        yield from field("tokens", told + " (estimated)" * usage.estimated)
    if exchange.reply and (extras := exchange.reply.extras) and extras.cache_writes:
        yield from field("cache writes", counted(extras.cache_writes, "token"))
    yield from field("cost", phrases.cost(exchange))


def time_spent(timing: Timing, cache: Cache | None, circumstances: Circumstances) -> Iterator[str]:
    spent = phrases.phases(timing)
    whole = sum(spent.values()) or 1
    bar = "".join(_FILLS[name] * round(_BAR * ms / whole) for name, ms in spent.items())
    legend = (f"{_FILLS[name]} {name} {took(ms)}" for name, ms in spent.items())
    yield ""
    yield f"{paint('Time', BOLD)} {paint(phrases.source(timing), DIM)}"
    yield from field("spent", f"[{bar}]\n{'  '.join(legend)}")
    yield from field("beside it", line(phrases.company(circumstances.beside)))
    yield from field("cache", f"{cache.cause}. {phrases.reuse(cache)}" if cache else None)
    if cache and (found := circumstances.difference):
        yield from field(
            "first change", line(f"{found.where}, line {found.line}, since {cache.against}")
        )
        yield from field("before", line(shortened(found.before)) or "(nothing)")
        yield from field("after", line(shortened(found.after)) or "(nothing)")


def _deployment(deployment: Deployment) -> str:
    release = f"vLLM {deployment.release}" if deployment.release else deployment.image
    command = shlex.join(deployment.arguments) if deployment.arguments else deployment.model
    return ": ".join(filter(None, (release, command)))


def explanation(finding: Finding, zone: tzinfo | None) -> Iterator[str]:
    yield from field("what", finding.message)
    if evidence := finding.evidence:
        yield from field("evidence", line(evidence.text))
        yield from field("place", f"{evidence.field}, from character {evidence.offset}")
    yield from field("layer", finding.layer)
    if cause := finding.cause:
        yield from field("likely cause", cause.summary)
        yield from field("flag", cause.flag)
        yield from field("lint rule", cause.rule)
        yield from field("fix", cause.fix)
    if onset := finding.onset:
        after = roughly(onset.first_seen - onset.deployed_at)
        yield from field(
            "onset", f"first seen {after} after the deploy of {clock(onset.deployed_at, zone)}"
        )


def _heading(title: str, body: Body) -> Iterator[str]:
    yield ""
    yield f"{paint(title, BOLD)} {paint(counted(body.size, 'byte'), DIM)}"
    yield from field("not whole", body.omitted)
    yield from field("not decoded", body.undecoded and f"{body.undecoded}; --raw has the bytes")


def _headers(headers: Headers) -> Iterator[str]:
    yield from field("headers", "\n".join(line(f"{name}: {value}") for name, value in headers))


def _request(request: Request, full: bool) -> Iterator[str]:
    settings = {"stream": True, **request.settings} if request.stream else request.settings
    listed = " ".join(f"{line(name)}={as_json(value)}" for name, value in settings.items())
    yield from field("settings", listed if full else shortened(listed))
    yield from field("tools", line(", ".join(tool.name for tool in request.tools)))
    hidden = 0 if full else max(0, len(request.messages) - _LAST_MESSAGES)
    if hidden:
        yield from field("...", f"{counted(hidden, 'earlier message')}, which --full shows")
    answered = calls_answered(request.messages)
    for index, message in enumerate(request.messages[hidden:], hidden):
        if index in answered:
            asker, number = answered[index]
            call = request.messages[asker].calls[number]
            yield from field("result of", shortened(f"{call.name} {call.arguments}"))
        yield from field("name", message.name)
        yield from _said(
            message, "tool error" if message.is_error else message.role or "message", full
        )


def _said(said: Message | Choice, label: str, full: bool) -> Iterator[str]:
    parts = [("reasoning", said.reasoning), (label, said.content)]
    parts += [("attachment", attached.text) for attached in said.attachments]
    parts += [("call", f"{call.name} {call.arguments}") for call in said.calls]
    if not any(text for _, text in parts):
        parts = [(label, "(empty)")]
    for name, text in parts:
        yield from field(name, text if full else shortened(text))


def shortened(text: str) -> str:
    more = len(text) - _MESSAGE_LENGTH
    return f"{text[:_MESSAGE_LENGTH]} [{more:,} more characters]" if more > 50 else text


def field(label: str, text: str | None) -> Iterator[str]:
    """Every line of the text is indented, so none can pass for a label or a heading."""
    margin = paint(f"  {line(label)[: _LABEL_WIDTH - 1]:<{_LABEL_WIDTH}}", DIM)
    width = max(40, shutil.get_terminal_size().columns - _LABEL_WIDTH - 2)
    for paragraph in block(text).split("\n") if text else ():
        for row in _wrapped(paragraph, width):
            yield margin + row
            margin = " " * (_LABEL_WIDTH + 2)


def _wrapped(paragraph: str, width: int) -> list[str]:
    rows = textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False)
    return rows or [""]
