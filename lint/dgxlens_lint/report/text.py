"""For people: the place, the source line, what will go wrong, and the edit that mends it.

Errors come first. A finding that repeats is given once, with its places, and a long list of what
was unchecked is summed up. `whole` gives every entry.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dgxlens_lint.findings import Finding, Report, Unchecked, printable

_WIDTH = 100
_MOST_NOTES = 10
_MOST_PLACES = 20
_KINDS_OF_UNCHECKED = {
    r"a value is not known: .*may hold flags": "a word that is not known may hold flags",
    r"a value is not known": "a value is not known",
    r"the vLLM release is not known": "the vLLM release is not known; --vllm-version can name it",
    r"is not a measured release|its flags are not known": "the release is not a measured one",
    r"is of no known family": "the model is of no known family; --model can name a like one",
    r"is not in sight": "a file that it needs is not in sight",
    r"no measured vLLM has the flag": "no measured vLLM has one of its flags",
}


def render(report: Report, whole: bool = False) -> str:
    alike: dict[object, list[Finding]] = defaultdict(list)
    for one in sorted(report.findings, key=lambda one: one.severity != "error"):
        alike[one if whole else (one.severity, one.rule, one.message, one.fix)].append(one)
    blocks = ["\n".join(_lines(first, others)) for first, *others in alike.values()]
    if whole or len(report.unchecked) <= _MOST_NOTES:
        notes = [f"unchecked: {one}" for one in report.unchecked]
    else:
        notes = [*_summed_up(report.unchecked), "--verbose lists each of them."]
    notes += [
        f"waived: {one.finding.place} {one.finding.rule}: {one.reason}" for one in report.waived
    ]
    notes += [f"accepted: {one.place} {one.rule}" for one in report.accepted if whole]
    if notes:
        blocks.append("\n".join(map(printable, notes)))
    return "\n\n".join([*blocks, summary(report)]) + "\n"


def summary(report: Report) -> str:
    errors = sum(finding.severity == "error" for finding in report.findings)
    counts = f"{_count(errors, 'error')}, {_count(len(report.findings) - errors, 'warning')}"
    if report.accepted:
        counts += f", {len(report.accepted)} accepted"
    if report.unchecked:
        counts += f", {len(report.unchecked)} unchecked"
    if report.servers or report.clients:
        counts += f" in {_count(report.servers, 'server')} and {_count(report.clients, 'client')}"
    return f"{counts}."


def _lines(finding: Finding, repeats: Sequence[Finding]) -> Iterator[str]:
    yield printable(f"{finding.place} {finding.severity} {finding.rule}")
    if line := finding.source_line:
        indent = len(line) - len(line.lstrip())
        start = min(max(indent, finding.column - _WIDTH // 2), finding.column - 1)
        start = indent if len(line) - indent <= _WIDTH and indent < finding.column else start
        yield f"    {printable(line[start : start + _WIDTH])}"
        yield f"    {' ' * len(printable(line[start : finding.column - 1]))}^"
    for sentence in finding.message.replace(". ", ".\n").splitlines():
        yield f"  {sentence}"
    yield f"  fix: {finding.fix}"
    if repeats:
        yield from _places("also at ", repeats, _MOST_PLACES)


def _summed_up(unchecked: Sequence[Unchecked]) -> Iterator[str]:
    kinds: dict[str, list[Unchecked]] = defaultdict(list)
    for one in unchecked:
        common = (kind for sign, kind in _KINDS_OF_UNCHECKED.items() if re.search(sign, one.reason))
        kinds[next(common, one.reason)].append(one)
    for kind, entries in sorted(kinds.items(), key=lambda pair: -len(pair[1])):
        if len(entries) == 1:
            yield f"unchecked: {entries[0]}"
        else:
            yield f"unchecked, in {len(entries)} places: {kind}"
            yield from _places(
                "", entries, 3 if kind in _KINDS_OF_UNCHECKED.values() else _MOST_PLACES
            )


def _places(lead: str, entries: Sequence[Finding | Unchecked], most: int) -> list[str]:
    import textwrap  # Only a long report needs it.

    places = [*dict.fromkeys(f"{one.path}:{one.line}".removesuffix(":0") for one in entries)]
    more = f" and {len(places) - most} more" if len(places) > most else ""
    return textwrap.wrap(
        printable(lead + ", ".join(places[:most]) + more),
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
