"""`dgxlens incident`: work one signal to its end, and keep the registry."""

import argparse
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from dgxlens.cli.proving import incidents as text
from dgxlens.cli.proving.desk import Desk, of_each
from dgxlens.cli.proving.incident_flags import add_arguments
from dgxlens.cli.proving.locating import desk_for, find_incident
from dgxlens.cli.reading import filters, sources
from dgxlens.cli.reading.sources import Sources
from dgxlens.cli.reading.terminal import as_json, note, say
from dgxlens.errors import UserError
from dgxlens.prove.calling import api_key
from dgxlens.prove.incidents.postmortem import postmortem
from dgxlens.prove.incidents.registry import registry
from dgxlens.recorder.actions import newest
from dgxlens.records import Layer
from dgxlens.records.incident import (
    LONGEST_DIFF,
    Closing,
    Incident,
    Note,
    Opening,
    Outside,
    State,
    Step,
)
from dgxlens.records.moments import moment_of

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    actions = {
        "open": _open,
        "note": _note,
        "close": _close,
        "list": _list,
        "show": _show,
        "export": _export,
        "add": _add,
        "report": _report,
        "actions": _actions,
    }
    filters.zone_of(args)  # a bad one is refused before anything is done
    with sources.opened(args) as opened:
        return actions[args.action](args, opened)


def _open(args: argparse.Namespace, opened: Sources) -> int:
    opening = Opening(
        subject=args.subject,
        finding=args.finding,
        agent=args.agent,
        title=args.title,
        suspect=args.suspect and Layer(args.suspect),
        caught_by=args.caught_by,
        tries=args.tries,
        key=api_key(args.key_file),
    )
    incident = desk_for(opened, opening).open(opening)
    _print(args, incident, [text.heading(incident), *text.steps(incident.rounds[-1])])
    return 0


def _note(args: argparse.Namespace, opened: Sources) -> int:
    desk, incident = find_incident(opened, args.id)
    noted = Note(
        text=args.text,
        hypothesis=args.hypothesis,
        falsified_by=args.falsified_by,
        layer=args.layer and Layer(args.layer),
        diff=_diff_in(args.diff),
    )
    incident = desk.note(incident.id, noted)
    steps = (row for each in incident.rounds[-1:] for row in text.steps(each, Step.REASON))
    _print(args, incident, [text.heading(incident), *steps])
    return 0


def _close(args: argparse.Namespace, opened: Sources) -> int:
    desk, incident = find_incident(opened, args.id)
    unproven = State.UNPROVEN if args.unproven else State.DISMISSED if args.dismiss else None
    closing = Closing(
        state=unproven or State.FIXED,
        reason=args.unproven or args.dismiss,
        changes=tuple(args.changes),
        diff=_diff_in(args.diff),
        layer=args.layer and Layer(args.layer),
        tries=args.tries,
        key=api_key(args.key_file),
    )
    incident = desk.close(incident.id, closing)
    tried = [] if unproven else [each for each in incident.rounds if each.verify][-1:]
    steps = (row for each in tried for row in text.steps(each, Step.REASON))
    _print(args, incident, [text.heading(incident), *steps])
    if incident.state is not State.OPEN:
        return 0
    return 2 if incident.verdict and incident.verdict.unknown else 1


def _show(args: argparse.Namespace, opened: Sources) -> int:
    _, incident = find_incident(opened, args.id)
    _print(args, incident, text.whole(incident, filters.zone_of(args)))
    return 0


def _export(args: argparse.Namespace, opened: Sources) -> int:
    _, incident = find_incident(opened, args.id)
    say(as_json(incident) if args.format == "json" else postmortem(incident).rstrip())
    return 0


def _add(args: argparse.Namespace, opened: Sources) -> int:
    desk = Desk(opened.only("each host keeps its own registry"))
    now, zone = datetime.now(UTC), filters.zone_of(args)
    outside = Outside(
        title=args.title,
        began_at=moment_of(args.began, now, zone),
        detected_at=(args.detected and moment_of(args.detected, now, zone)) or None,
        ended_at=(args.ended and moment_of(args.ended, now, zone)) or None,
        caught_by=args.caught_by,
        layer=args.layer and Layer(args.layer),
        first_suspect=args.suspect and Layer(args.suspect),
        text=args.text,
    )
    incident = desk.enter(outside)
    _print(args, incident, text.whole(incident, zone))
    return 0


def _list(args: argparse.Namespace, opened: Sources) -> int:
    every, status = _every(args, opened)
    chosen = [each for each in every if args.state in (None, each.state)]
    if not chosen:
        note(f"no incident is {args.state}" if args.state else "there is no incident")
    elif args.format == "json":
        _say(map(as_json, chosen))
    else:
        _say(text.table(chosen, filters.zone_of(args)))
    return status


def _report(args: argparse.Namespace, opened: Sources) -> int:
    every, status = _every(args, opened)
    if args.format == "json":
        say(as_json(registry(every)))
    elif every:
        _say(text.report(registry(every)))
    else:
        note("there is no incident")
    return status


def _actions(args: argparse.Namespace, opened: Sources) -> int:
    every = chain(*of_each(opened, lambda desk: desk.actions(args.limit, args.by)))
    latest = newest(every, args.limit)[::-1]
    if not latest:
        note("the action log has nothing of that kind" if args.by else "the action log is empty")
    elif args.format == "json":
        _say(map(as_json, latest))
    else:
        _say(text.actions(latest, filters.zone_of(args)))
    return opened.exit_status


def _every(args: argparse.Namespace, opened: Sources) -> tuple[list[Incident], int]:
    """Those of all the hosts, and the exit status: 2 if any is missing."""
    since = args.since and moment_of(args.since, datetime.now(UTC), filters.zone_of(args))
    listings = of_each(opened, Desk.incidents)
    every = [each for listing in listings for each in listing.incidents]
    problems = [problem for listing in listings for problem in listing.unread]
    problems += [f"{each.id}: {each.warning}" for each in every if each.warning]
    for problem in problems:
        note(f"warning: {problem}")
    every.sort(key=lambda each: each.detected_at, reverse=True)
    chosen = [each for each in every if not since or each.detected_at >= since]
    return chosen, 2 if problems else opened.exit_status


def _diff_in(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            diff = file.read(4 * LONGEST_DIFF + 1).decode("utf-8-sig", "replace")
    except OSError as error:
        raise UserError(f"cannot read --diff {path}: {error.strerror}.") from None
    if not diff.strip() or len(diff) > LONGEST_DIFF:
        raise UserError(f"--diff {path} is empty, or has more than {LONGEST_DIFF:,} characters.")
    return diff.replace("\r\n", "\n")


def _print(args: argparse.Namespace, incident: Incident, rows: Iterable[str]) -> None:
    _say([as_json(incident)] if args.format == "json" else rows)
    if incident.warning:
        note(f"warning: {incident.warning}")
    if args.format == "text" and (advice := text.advice(incident, sources.as_flags(args))):
        note(advice)


def _say(rows: Iterable[str]) -> None:
    for row in rows:
        say(row)
