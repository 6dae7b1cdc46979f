"""Every finding on the wire, with its likely causes, and the outcomes of an exchange."""

from collections.abc import Iterator
from types import ModuleType

from dgxlens import detect
from dgxlens.detect import stuck
from dgxlens.records import Cause, Outcome
from dgxlens.records.finding import CACHE_MISSED
from dgxlens.speed import advice
from tools.reference._markdown import in_a_row, page, paragraph, table
from tools.reference._records import members

_OPENING = """
# Findings

The sidecar judges every reply of the chat, responses, messages and Gemini APIs, with its chunks
joined. A finding is one thing that it saw wrong, and an exchange has at most one of each kind.
`dgxlens show ID` prints the evidence, the likely cause and the fix, and `dgxlens manual KIND`
prints a section of this page.

To find the cause, the linter judges the flags that were live together with the request's settings.
If no lint rule explains the finding, the cause is the usual one for its kind, and says that it is a
guess. A finding that only follows from another comes after it and has the same fix.

A flood or a stall is listed and raises its alert while the stream is still open. When the exchange
ends, it is judged again and takes that entry's place under the same id.
"""
_OUTCOMES = """
A reply keeps the status that the server gave it. Its outcome says what became of it. An exchange
that failed, was abandoned or was interrupted keeps that outcome, whatever is found in it.
"""
_NEVER = """
## What does not count

- A marker does not count in a code block, in backticks or double quotes, in a quoted line, in the
  strings of a JSON reply, or where a word would stand, as in "wraps it in `<think>` tags".
- A request with a limit of five tokens or fewer is a probe, and a `/v1/completions` reply is meant
  to be raw. Both can only flood, stall, break off or be unusable.
- The markers of every known model family are looked for, whatever the served name. Of other
  families, only the special tokens are seen.
"""


def text() -> str:
    kinds = {kind.KIND: kind for kind in (*detect.DETECTORS, *detect.OBSERVERS)}
    kinds |= {stuck.KIND: stuck.report, CACHE_MISSED: advice}
    rows = [
        (f"[{name}](#{name})", "yes" if kind in detect.DETECTORS else "no", _summary(kind))
        for name, kind in kinds.items()
    ]
    return page(
        _OPENING,
        table(("Kind", "Makes the outcome `wrong`", "What was seen"), rows),
        "## Outcomes",
        _OUTCOMES,
        members(Outcome),
        _NEVER,
        *(block for name in detect.KINDS for block in _section(name, kinds[name])),
    )


def _summary(kind: ModuleType) -> str:
    return kind.__doc__.splitlines()[0]


def _section(name: str, kind: ModuleType) -> Iterator[str]:
    yield f"## {name}"
    yield kind.__doc__
    causes = [cause for cause in dict.fromkeys(_causes_in(vars(kind))) if cause.fix]
    yield "The likely causes, and what to do:" if len(causes) > 1 else "The likely cause:"
    fixes = (f"- {one.summary} **Fix:** {one.fix}." for one in causes)
    yield "\n".join(paragraph(fix, indent="  ") for fix in fixes)
    if rules := sorted({suspect.rule for suspect in getattr(kind, "SUSPECTS", ())}):
        links = in_a_row([f"[{rule}](../rules/{rule}.md)" for rule in rules])
        yield paragraph(f"`dgxlens lint` can find the cause beforehand: see {links}.")


def _causes_in(value: object) -> Iterator[Cause]:
    if isinstance(value, Cause):
        yield value
    elif isinstance(value, dict | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _causes_in(each)
