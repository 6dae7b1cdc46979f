"""What the measured matrix says of a setup that serves Gemma 4.

A configuration *misbehaves* if an ordinary conversation fails under every template that the model
may have. It is *at risk* if that depends on the template, the model's mood or the client.
"""

import re
from typing import NamedTuple

from dgxlens_lint.findings import Severity
from dgxlens_lint.knowledge.releases import Configuration, failures, in_spans
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Text

_FAMILY = "gemma-4"
_SMALL_MODEL = re.compile(r"(?<![a-z0-9])e[24]b(?![a-z0-9])", re.IGNORECASE)
_UNASKED_THOUGHT = "after_tool_ghost"
_REASONING_SENT_BACK = "after_tool_replay"


class MatrixResult(NamedTuple):
    severity: Severity
    on: str
    """The releases that it is true of, as the start of a sentence."""
    failures: dict[str, str]
    """The scenarios behind it, each with its faults."""

    def shows(self, fault: str) -> bool:
        return any(fault in faults for faults in self.failures.values())


def configuration(setup: Setup) -> Configuration | None:
    """The setup's row in the matrix, if it has one."""
    reasoning, thinking = setup.parser("reasoning"), setup.thinking
    if not setup.family or setup.family.name != _FAMILY or thinking.is_on is None:
        return None
    if reasoning is None and not setup.sees_every_flag:
        if not thinking.is_on:
            return None
        reasoning = Text("gemma4")  # The best case: without it, thinking leaks on every release.
    if reasoning not in ("gemma4", None):
        return None
    if thinking.is_on:
        switch = "request" if thinking.by_client else "server"
    else:
        switch = "unset" if thinking.set_at is None else "false"
    has_tools = setup.parser("tool") == "gemma4"
    return Configuration(
        "", reasoning or "none", "gemma4" if has_tools else "none", switch, _skip(setup)
    )


def verdict(setup: Setup, row: Configuration) -> MatrixResult | None:
    """The worst that happens on any release that the setup may run."""
    templates = _templates(setup)
    excused = {_UNASKED_THOUGHT} | (set() if _sends_reasoning(setup) else {_REASONING_SENT_BACK})
    certain: dict[str, dict[str, str]] = {}
    at_risk = None
    for release in setup.release.stand_ins("thinking"):
        each = [failures(release, row._replace(template=template)) for template in templates]
        if all(failed.keys() - excused for failed in each):
            certain[release] = {s: f for s, f in each[0].items() if s not in excused}
        elif any(each) and setup.release.name:
            merged = {s: f for failed in each for s, f in failed.items()}
            at_risk = MatrixResult("warning", _on(setup, [release]), merged)
    if not certain:
        return at_risk
    first = next(iter(certain.values()))
    alike = [release for release, failed in certain.items() if _faults(failed) >= _faults(first)]
    return MatrixResult("error", _on(setup, alike), first)


def _on(setup: Setup, releases: list[str]) -> str:
    if not setup.release.name:
        return f"These files name no release, and on vLLM {in_spans('thinking', releases)}"
    return f"On vLLM {releases[0]}" + ", the nearest measured," * (
        releases[0] != setup.release.name
    )


def _faults(failed: dict[str, str]) -> set[str]:
    return {fault for faults in failed.values() for fault in faults.split("+")}


def fails_with_thinking_on(setup: Setup) -> bool:
    """Whether a fix that leaves the reasoning parser and thinking on also needs another release."""
    row = configuration(setup)
    switch = "request" if setup.thinking.by_client else "server"
    return bool(row and verdict(setup, row._replace(reasoning_parser="gemma4", thinking=switch)))


def with_thinking_off(setup: Setup) -> MatrixResult | None:
    """The verdict on the reasoning parser with thinking off, if that is what the setup has."""
    row = configuration(setup)
    return verdict(setup, row) if row and is_parsing_nothing(setup) else None


def is_parsing_nothing(setup: Setup) -> bool:
    row = configuration(setup)
    return row is not None and row.reasoning_parser == "gemma4" and not setup.thinking.is_on


def _templates(setup: Setup) -> list[str]:
    """The one in sight, or else the revisions that come with the model."""
    if style := setup.template and setup.template.gemma_style(bool(setup.thinking.is_on)):
        return [style]
    is_small = any(map(_SMALL_MODEL.search, setup.model_names))
    has_its_own = setup.arguments.value("--chat-template") is None
    return ["bare", "bare-july"] if is_small and has_its_own else ["spring", "july"]


def _skip(setup: Setup) -> str:
    setting = setup.skip_special_tokens
    if setting:
        return "true" if str(setting.value).lower() == "true" else "false"
    # A client that is not in sight gets the benefit of the doubt, unless the release is known.
    return "unset" if setup.client or setup.release.name else "false"


def _sends_reasoning(setup: Setup) -> bool:
    return any(one["reasoning"] and one["tool_calls"] for one in setup.request["messages"])
