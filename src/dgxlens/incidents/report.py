"""Incidents for their readers: the registry's figures, labelled lines, and the post-mortem.

Every view shares the lines. In the post-mortem, whatever people and agents wrote stays plain text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, timedelta, tzinfo
from itertools import pairwise
from statistics import median

from dgxlens.records.incident import (
    Artefact,
    Correlation,
    Figures,
    Hypothesis,
    Implementation,
    Incident,
    Registry,
    Rerun,
    Restart,
    Round,
    Sightings,
    Spread,
    State,
    Step,
    Verification,
)
from dgxlens.records.phrases import UNSEEN, clock, roughly

Line = tuple[str, str]

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=\bwww)\.|@")
_CONTROLS = re.compile(f"[\x00-\x08\x0b-\x1f{UNSEEN}]")
_STATES = {
    State.OPEN: "Open.",
    State.FIXED: "Fixed, on proof.",
    State.UNPROVEN: "Closed without proof.",
    State.DISMISSED: "Dismissed.",
}


def registry(incidents: Sequence[Incident]) -> Registry:
    faults = [each for each in incidents if each.state is not State.DISMISSED]
    states = Counter(each.state for each in incidents)
    return Registry(
        states={state: states[state] for state in State},
        reopened=sum(bool(each.reopened) for each in faults),
        overall=_figures("all", faults),
        by_layer=_grouped(faults, lambda each: each.layer or "not known"),
        by_catcher=_grouped(faults, lambda each: " ".join(each.caught_by.lower().split())),
    )


def time_to_detection(incident: Incident) -> timedelta:
    return max(timedelta(), incident.detected_at - incident.began_at)


def time_alive(incident: Incident) -> timedelta | None:
    """None while it lasts."""
    return max(timedelta(), incident.ended_at - incident.began_at) if incident.ended_at else None


def _grouped(incidents: Sequence[Incident], key: Callable[[Incident], str]) -> tuple[Figures, ...]:
    groups = defaultdict(list)
    for incident in incidents:
        groups[str(key(incident))].append(incident)
    figures = (_figures(name, group) for name, group in groups.items())
    return tuple(sorted(figures, key=lambda each: (-each.incidents, each.name)))


def _figures(name: str, incidents: Sequence[Incident]) -> Figures:
    wrong = [each.first_suspect_wrong for each in incidents]
    return Figures(
        name=name,
        incidents=len(incidents),
        time_to_detection=_spread(map(time_to_detection, incidents)),
        time_alive=_spread(map(time_alive, incidents)),
        first_suspect_known=len(wrong) - wrong.count(None),
        first_suspect_wrong=wrong.count(True),
    )


def _spread(lengths: Iterable[timedelta | None]) -> Spread | None:
    seconds = [length.total_seconds() for length in lengths if length is not None]
    if not seconds:
        return None
    return Spread(count=len(seconds), median=median(seconds), longest=max(seconds))


def facts(incident: Incident, zone: tzinfo | None = UTC) -> list[Line]:
    signal, lived = incident.signal, time_alive(incident)
    verdicts = {None: "", True: ", which was wrong", False: ", which was right"}
    hidden = roughly(time_to_detection(incident))
    lines = {
        "signal": signal and (signal.pattern or signal.kind),
        "only for": signal and signal.agent,
        "host": incident.host,
        "layer": incident.layer,
        "first suspect": incident.first_suspect
        and incident.first_suspect + verdicts[incident.first_suspect_wrong],
        "caught by": incident.caught_by,
        "began": clock(incident.began_at, zone),
        "detected": f"{clock(incident.detected_at, zone)}, after {hidden}",
        "ended": incident.ended_at
        and lived is not None
        and f"{clock(incident.ended_at, zone)}, after {roughly(lived)}",
        "reopened": incident.reopened,
    }
    return [(label, str(text)) for label, text in lines.items() if text]


def details(artefact: Artefact) -> list[Line]:
    """All but its summary. A text may have several lines."""
    return [(label, text) for label, text in _details(artefact) if text]


def steps(taken: Round, before: Round | None = None) -> Iterator[tuple[int, Step, str, list[Line]]]:
    """Each that was taken: number, name, summary, details. What `before` said is left out."""
    for number, step in enumerate(Step, 1):
        if artefact := getattr(taken, step):
            told, earlier = (artefact.summary, details(artefact)), getattr(before, step, None)
            is_repeated = earlier and told == (earlier.summary, details(earlier))
            yield (
                (number, step, "As in the round before.", [])
                if is_repeated
                else (number, step, *told)
            )


def rounds(incident: Incident) -> Iterator[tuple[str, Round, Round]]:
    """Each that has begun: its title, itself, and the one before."""
    begun = [each for each in incident.rounds if each != Round()]
    for number, (before, each) in enumerate(pairwise([Round(), *begun]), 1):
        verdict = "" if not each.verify else ": proven" if each.verify.proven else ": refused"
        if each.verify and each.verify.proven and each is not incident.rounds[-1]:
            verdict += ", and it came back"
        yield f"Round {number}{verdict}", each, before


def _beyond(summary: str, changes: Sequence[str]) -> str:
    whole = "\n".join(changes)
    return "" if whole in summary else whole


def _details(artefact: Artefact) -> Iterator[tuple[str, str | None]]:
    match artefact:
        case Sightings(rate=rate):
            yield "agents", ", ".join(artefact.agents)
            yield "rate", f"{rate.seen:,} of {rate.of:,} {rate.among}"
            yield "originals", ", ".join(artefact.originals)
            yield "replayed", artefact.reproduced.summary if artefact.reproduced else None
        case Correlation():
            yield "likely cause", artefact.cause
            yield "fix", artefact.fix
            yield "changes", _beyond(artefact.summary, artefact.changes_before)
        case Hypothesis():
            yield "layer", artefact.layer
            yield "falsified by", artefact.falsified_by
            yield "from", artefact.by
        case Implementation():
            yield "diff", artefact.diff
            yield "noted diff", artefact.noted
        case Restart():
            yield "release", artefact.process.release
        case Rerun():
            yield "originals", ", ".join(artefact.originals)
            yield "replies", ", ".join(artefact.replies)
        case Verification():
            yield "odds", artefact.odds.summary if artefact.odds else None
            yield from (("note", note) for note in artefact.notes)


def postmortem(incident: Incident) -> str:
    return "\n".join(_lines(incident)) + "\n"


def _lines(incident: Incident) -> Iterator[str]:
    yield f"# {_inline(incident.title)}"
    yield ""
    yield f"Incident {_inline(incident.id)}. {_STATES[incident.state]}"
    yield from ("", "| | |", "|---|---|")
    yield from (f"| {label.capitalize()} | {_inline(text)} |" for label, text in facts(incident))
    yield from ("", "## Timeline", "", "| Time | Who | What |", "|---|---|---|")
    for event in incident.events:
        what = f"{event.what.capitalize()}: {event.text}" if event.text else event.what.capitalize()
        yield f"| {clock(event.at, UTC)} | {_inline(event.by)} | {_cell(what)} |"
    for title, taken, before in rounds(incident):
        yield from ("", f"## {title}")
        for number, step, summary, lines in steps(taken, before):
            yield from ("", f"**{number}. {step.capitalize()}.** {_inline(summary)}")
            yield from _bullets(lines)


def _bullets(lines: list[Line]) -> Iterator[str]:
    blocks = [(label, text) for label, text in lines if "\n" in text or label.endswith("diff")]
    if plain := [line for line in lines if line not in blocks]:
        yield ""
        yield from (f"- {label.capitalize()}: {_inline(text)}" for label, text in plain)
    for _, text in blocks:
        yield from ("", _fenced(text))


def _cell(text: str) -> str:
    return "<br>".join(map(_inline, text.splitlines()))


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _visible(" ".join(text.split())))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}diff\n{_visible(text)}\n{fence}"


def _visible(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
