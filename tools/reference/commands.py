"""Every command, with its options, exit status, output and file formats."""

import argparse
from collections.abc import Iterator

from dgxlens import cli
from dgxlens.cli import flags, sources
from dgxlens.known_clients.table import MEMORY_PATTERNS
from dgxlens.records.rehearsal import Rehearsal
from dgxlens.records.replay import Replay
from dgxlens.records.speed import Load
from dgxlens.records.times import EXAMPLES
from dgxlens.records.verdict import ProbeResult, Verdict
from dgxlens.trace.turns import Turn
from dgxlens.verify import probes
from tools.reference._markdown import in_a_row, listed, paragraph, table

_OPENING = """\
# Commands

`dgxlens COMMAND --help` prints a command's description and options. [Limits](limits.md) has the
sizes, counts and times that the commands keep to.
"""
_OUTPUT = """\
## Output and exit status

A command exits 0 if all is well, 1 if it found something wrong, and 2 if it could not do its job.
Results go to standard output, and notes and errors to standard error. `--format json` prints one
record a line, unless the command says otherwise. Text is coloured only on a terminal and without
`$NO_COLOR`, and control characters from the log are spelt out, as `\\x1b`.
"""
_WHICH_LOG = """\
## Which log

With none of these options, a command asks every server that was deployed from this machine, through
SSH, and merges the answers. If one does not answer, the command names it, prints the others and
exits 2. The deployed hosts are the folders in `~/.local/state/dgxlens/hosts`; delete one to forget
a host. `$DGXLENS_STATE` names another folder in place of `~/.local/state/dgxlens`.
"""
_FILTERS = f"""\
## Filters and times

An exchange must match all filters that are given, and its time is that of its start.
A time is written as {EXAMPLES},
or in ISO 8601. Without a zone of its own it is read in that of `--tz ZONE`, or else this machine's.
"""
_IN_THE_API = {
    "log": "an [exchange](api.md#exchange), with the fields before `request`",
    "show": "an [exchange](api.md#exchange)",
    "patterns": "a [pattern](api.md#pattern)",
    "incident": "an [incident](api.md#incident), except from `report` and `actions`",
}
_RECORDS = {
    "trace": Turn,
    "replay": Replay,
    "top": Load,
    "verify": Verdict,
    "rehearse": Rehearsal,
}


def text() -> str:
    groups = [
        (task, ", ".join(f"[{name}](#{name})" for name in group))
        for task, group in cli.GROUPS.items()
    ]
    parts = [_OPENING, table(("Task", "Commands"), groups), _OUTPUT]
    parts += [_WHICH_LOG, _options(_which_log()), _FILTERS, _options(_filters())]
    for name in cli.COMMANDS:
        parts += _section(name, cli.parser_of(name))
    return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"


def _section(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    parser.prog = f"dgxlens {name}"
    yield f"{'###' if ' ' in name else '##'} {name}"
    yield from (f"    {_usage(parser)}", parser.description or "", *_from_the_code(name))
    own, also = _arguments(parser), []
    shared = {
        "the [choice of log](#which-log)": _which_log(),
        "the [filters](#filters-and-times)": _filters(),
    }
    for link, actions in shared.items():
        alike = {(action.dest, action.help) for action in actions}
        if alike <= {(one.dest, one.help) for one in own}:
            own = [one for one in own if (one.dest, one.help) not in alike]
            also.append(link)
    common = [action for action in own if action.dest in ("format", "tz")]
    also += [f"`{_spelling(action)}`" for action in common]
    yield _options([action for action in own if action.help and action not in common])
    yield from (group.description or "" for group in parser._action_groups)
    if also:
        yield f"It takes {in_a_row(also)}."
    for action, job, its_parser in _subcommands(parser):
        its_parser.description = its_parser.description or f"{job.capitalize()}."
        yield from _section(f"{name} {action}", its_parser)


def _which_log() -> list[argparse.Action]:
    sources.add_arguments(parser := argparse.ArgumentParser())
    return _arguments(parser)


def _filters() -> list[argparse.Action]:
    flags.add_arguments(parser := argparse.ArgumentParser(), grep=False)
    return [action for action in _arguments(parser) if action.dest != "tz"]


def _arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    return [
        action
        for action in parser._actions
        if not isinstance(action, argparse._HelpAction | argparse._SubParsersAction)
        and action.help != argparse.SUPPRESS
    ]


def _subcommands(
    parser: argparse.ArgumentParser,
) -> Iterator[tuple[str, str, argparse.ArgumentParser]]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                yield choice.dest, choice.help, action.choices[choice.dest]


def _usage(parser: argparse.ArgumentParser) -> str:
    """argparse's own depends on the terminal's width and on Python's version."""
    if parser.usage:
        return (parser.usage % {"prog": parser.prog}).replace("\n       ", "\n    ")
    arguments = _arguments(parser)
    words = [_spelling(each) for each in arguments if each.option_strings and each.required]
    words += ["[OPTION ...]"] * any(each.option_strings for each in arguments)
    forms = {None: "{}", "?": "[{}]", "*": "[{} ...]", "+": "{} ..."}
    positionals = [
        forms[one.nargs].format(_value(one)) for one in arguments if not one.option_strings
    ]
    return " ".join(
        [parser.prog, *positionals, *words, *["ACTION ..."] * any(_subcommands(parser))]
    )


def _options(actions: list[argparse.Action]) -> str:
    rows = [(f"`{_spelling(action)}`", (action.help or "") % vars(action)) for action in actions]
    return table(("Argument", "Meaning"), rows) if rows else ""


def _spelling(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else _value(action)
    return f"{', '.join(action.option_strings)} {value}".strip()


def _value(action: argparse.Action) -> str:
    return (
        "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    )


def _from_the_code(name: str) -> Iterator[str]:
    if name == "trace":
        names = listed(one["name"] for one in MEMORY_PATTERNS)
        yield paragraph(f"The built-in patterns are {names}.")
    if name == "verify":
        yield "A probe is named `scenario/thinking/delivery`, or `pin/NAME`."
        yield table(("Scenario", "Wants", "Thinking", "Delivery", "Weight"), _scenarios())
        yield f"In JSON a probe has {listed(ProbeResult.__struct_fields__)}."
    if link := _IN_THE_API.get(name):
        yield f"A line of its JSON is {link}."
    if record := _RECORDS.get(name):
        yield paragraph(f"A line of its JSON has {listed(record.__struct_fields__)}.")


def _scenarios() -> Iterator[tuple[str, ...]]:
    every = [probes.FIRST, probes.FIRST_WITH_TOOLS]
    every += [
        one for wave in probes.waves(probes.Target(model=""), takes_tools=True) for one in wave
    ]
    for name in dict.fromkeys(probe.scenario.name for probe in every):
        first, *_ = alike = [probe for probe in every if probe.scenario.name == name]
        _, thinking, delivery = zip(*(probe.name.split("/") for probe in alike), strict=True)
        if any(probe.is_essential for probe in alike):
            weight = "basic: must pass"
        else:
            weight = "only warns" if first.advisory else "must not fail"
        ways = (", ".join(sorted(set(each))) for each in (thinking, delivery))
        yield f"`{name}`", first.scenario.wants, *ways, weight
