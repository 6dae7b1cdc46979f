"""How vLLM's gemma4 parsers differ from release to release, as measured."""

from dataclasses import dataclass

from dgxlens.sim import NotModelled


@dataclass(frozen=True)
class Quirks:
    calls_wait_for_thought: bool = False
    """In a stream, the tool parser sees nothing until a thought has ended."""

    earlier_thought_counts: bool = False
    """A thought that ended in an earlier turn is taken for the end of this turn's."""

    misses_open_thought: bool = False
    """In a stream, a thought that the prompt opened is taken for content."""

    reasoning_parser_keeps_tokens: bool = True
    """The reasoning parser turns `skip_special_tokens` off."""

    effort_sets_thinking: bool = False
    """A request's `reasoning_effort` sets the thinking switch, if the request does not."""

    tool_parser_restores_tokens: bool = False
    """The tool parser puts skipped tokens back, though not all and not in their places."""


_MEASURED = {
    "0.19.0": Quirks(
        calls_wait_for_thought=True,
        earlier_thought_counts=True,
        misses_open_thought=True,
        reasoning_parser_keeps_tokens=False,
    ),
    "0.19.1 0.20.0 0.20.1 0.20.2 0.21.0": Quirks(misses_open_thought=True),
    "0.22.0 0.22.1 0.23.0": Quirks(
        calls_wait_for_thought=True, misses_open_thought=True, effort_sets_thinking=True
    ),
    "0.30.0 0.31.0 0.32.0 0.33.0 0.34.0 0.35.0": Quirks(
        effort_sets_thinking=True, tool_parser_restores_tokens=True
    ),
}
RELEASES = {release: quirks for names, quirks in _MEASURED.items() for release in names.split()}


def quirks_of(release: str) -> Quirks:
    if release not in RELEASES:
        raise NotModelled(f"vLLM {release} is not modelled. Use one of {', '.join(RELEASES)}.")
    return RELEASES[release]
