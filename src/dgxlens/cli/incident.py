"""`dgxlens incident`: work one signal to its end, and keep the registry.

An incident takes one signal through seven steps: query, correlate, reason,
implement, restart, rerun and verify. It fills in all that it can see, so you
type three commands: `open`, `note` and `close`. None of them prompts.

An incident names exchanges and holds none of their text, and retention keeps
the exchanges that it needs.

In `report`, the time to detection runs from the first sighting to `open`, and
an error is alive until its last fix took effect. The first suspect was wrong if
the fault lay in another layer, or if its hypothesis was refuted and given up.
Dismissed incidents are in no figure.
"""

import argparse
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dgxlens.calling import api_key
from dgxlens.cli import flags, sources
from dgxlens.cli.flags import given_text
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.datadir.audit import newest
from dgxlens.errors import NotFound, UserError
from dgxlens.incidents.report import postmortem, registry
from dgxlens.inputs import decode_text
from dgxlens.operations import incidents
from dgxlens.operations.dispatch import ById, Nothing
from dgxlens.operations.findings import list_patterns
from dgxlens.operations.server import ActionsRequest, list_actions
from dgxlens.records import Layer, Query
from dgxlens.records.incident import (
    LONGEST_DIFF,
    Incident,
    Opening,
    Outside,
    State,
    Step,
)
from dgxlens.records.phrases import kind_named
from dgxlens.records.replay import MOST_TRIES, TRIES
from dgxlens.records.times import moment_of
from dgxlens.store.ids import split_id
from dgxlens.text import incidents as text
from dgxlens.text.terminal import as_json, note, say

_LAYERS = [layer.value for layer in Layer]
_PROOF = (
    "Prove the fix by sending the original requests to the new server process, and close the"
    " incident. The exit status is 1 if the fix is not live or is refuted, and 2 if the proof could"
    " not be tried or was too weak. `dgxlens manual wrong` lists all that the proof needs."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, job, add_flags in (
        (
            "open",
            "Open one before you change anything, and see what came before the fault",
            _open_flags,
        ),
        ("note", "Give a hypothesis, a change or a remark", _note_flags),
        ("close", "Prove the fix; exit 1 if the proof is refused", _close_flags),
        ("list", "List the incidents, the latest first", _list_flags),
        ("show", "Print one, with the artefacts of its steps", _id),
        ("export", "Print one as a Markdown post-mortem", _id),
        ("add", "Enter one that the wire did not show", _add_flags),
        ("report", "Show the time to detection, and how often the first suspect was wrong", _since),
        ("actions", "List who replayed, pinned, opened or closed what", _actions_flags),
    ):
        action = actions.add_parser(name, help=job, description=f"{job}.")
        add_flags(action)
        usual = "markdown" if name == "export" else "text"
        action.add_argument("--format", choices=(usual, "json"), default=usual)
        flags.add_zone_argument(action)
        sources.add_arguments(action)


def _open_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subject", type=given_text, metavar="SIGNAL", help="an exchange's id, a pattern or a kind"
    )
    _text(parser, "--finding", "which of the exchange's findings, if not the first", "KIND")
    _text(parser, "--agent", "follow the signal in this agent alone", "A")
    _text(parser, "--title", "the default names the kind and the agents")
    _text(parser, "--caught-by", "as alert, verify or user; the default is the wire log")
    _layer(parser, "--suspect", "the layer that you suspect first")
    parser.add_argument(
        "-n",
        "--tries",
        type=flags.number_from(0, MOST_TRIES),
        default=TRIES,
        metavar="N",
        help=f"replays, to see how often it shows before a fix ({TRIES})",
    )
    _key(parser)


def _note_flags(parser: argparse.ArgumentParser) -> None:
    _id(parser)
    parser.add_argument("text", nargs="?", type=given_text, metavar="TEXT", help="a remark")
    _text(parser, "--hypothesis", "what you take to be the cause")
    _text(parser, "--falsified-by", "what would show that it is not")
    _layer(parser, "--layer", "where that cause lies")
    _diff(parser)


def _close_flags(parser: argparse.ArgumentParser) -> None:
    parser.description = _PROOF
    _id(parser)
    _layer(parser, "--layer", "where the fault lay, if not as last noted")
    _diff(parser)
    parser.add_argument(
        "-n",
        "--tries",
        type=flags.number_from(1, MOST_TRIES),
        metavar="N",
        help=f"at least so many of each original ({TRIES}); a rare fault gets more",
    )
    _key(parser)
    flags.add_change_arguments(parser, "a fix on the client's side")
    unproven = parser.add_argument_group("without proof").add_mutually_exclusive_group()
    for flag, meaning in (
        ("--unproven", "it seems to be over; it reopens if it is not"),
        ("--dismiss", "it is no fault, or one to live with; it stays closed"),
    ):
        unproven.add_argument(flag, type=given_text, metavar="REASON", help=meaning)


def _list_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state",
        type=str.lower,
        choices=[state.value for state in State],
        help="only those in this state",
    )
    _since(parser)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("title", type=given_text, metavar="TITLE", help="what went wrong")
    parser.add_argument(
        "--began", required=True, metavar="T", help="when it began, as 3d or 2026-12-24"
    )
    parser.add_argument(
        "--detected", metavar="T", help="when it was noticed (default: its end, or now)"
    )
    parser.add_argument(
        "--ended", metavar="T", help="when it ended; without it, the incident stays open"
    )
    parser.add_argument(
        "--caught-by", required=True, type=given_text, metavar="TEXT", help="who or what noticed it"
    )
    _layer(parser, "--layer", "where the fault lay")
    _layer(parser, "--suspect", "the layer that was suspected first")
    _text(parser, "--text", "what happened")


def _actions_flags(parser: argparse.ArgumentParser) -> None:
    _text(parser, "--by", "a token's name, local:USER or ssh:USER", "NAME")
    latest = flags.number_from(1, 10_000)
    parser.add_argument("--limit", type=latest, default=50, metavar="N", help="the latest N (50)")


def _id(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=given_text, metavar="ID", help="as `incident list` gives it")


def _since(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="T", help="those detected from this time on")


def _text(parser: argparse.ArgumentParser, flag: str, purpose: str, metavar: str = "TEXT") -> None:
    parser.add_argument(flag, type=given_text, metavar=metavar, help=purpose)


def _layer(parser: argparse.ArgumentParser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=str.lower, choices=_LAYERS, help=purpose)


def _diff(parser: argparse.ArgumentParser) -> None:
    purpose = "a change that the sidecar cannot see; - is standard input"
    parser.add_argument("--diff", type=Path, metavar="FILE", help=purpose)


def _key(parser: argparse.ArgumentParser) -> None:
    purpose = "the server's API key, if the sidecar lacks it (or $DGXLENS_API_KEY)"
    parser.add_argument("--key-file", type=Path, metavar="FILE", help=purpose)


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
    flags.zone_of(args)  # a bad one is refused before anything is done
    with sources.opened(args) as fleet:
        return actions[args.action](args, fleet)


def _open(args: argparse.Namespace, fleet: Fleet) -> int:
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
    incident = _sidecar_for(fleet, opening).call(incidents.open_incident, opening)
    _print(args, incident, [text.heading(incident), *text.steps(incident.rounds[-1])])
    return 0


def _note(args: argparse.Namespace, fleet: Fleet) -> int:
    sidecar, incident = _find_incident(fleet, args.id)
    noted = incidents.NoteRequest(
        id=incident.id,
        text=args.text,
        hypothesis=args.hypothesis,
        falsified_by=args.falsified_by,
        layer=args.layer and Layer(args.layer),
        diff=_diff_in(args.diff),
    )
    incident = sidecar.call(incidents.add_note, noted)
    steps = (row for each in incident.rounds[-1:] for row in text.steps(each, Step.REASON))
    _print(args, incident, [text.heading(incident), *steps])
    return 0


def _close(args: argparse.Namespace, fleet: Fleet) -> int:
    sidecar, incident = _find_incident(fleet, args.id)
    unproven = State.UNPROVEN if args.unproven else State.DISMISSED if args.dismiss else None
    closing = incidents.CloseRequest(
        id=incident.id,
        state=unproven or State.FIXED,
        reason=args.unproven or args.dismiss,
        changes=tuple(args.changes),
        diff=_diff_in(args.diff),
        layer=args.layer and Layer(args.layer),
        tries=args.tries,
        key=api_key(args.key_file),
    )
    incident = sidecar.call(incidents.close_incident, closing)
    tried = [] if unproven else [each for each in incident.rounds if each.verify][-1:]
    steps = (row for each in tried for row in text.steps(each, Step.REASON))
    _print(args, incident, [text.heading(incident), *steps])
    if incident.state is not State.OPEN:
        return 0
    return 2 if incident.verdict and incident.verdict.unknown else 1


def _show(args: argparse.Namespace, fleet: Fleet) -> int:
    _, incident = _find_incident(fleet, args.id)
    _print(args, incident, text.whole(incident, flags.zone_of(args)))
    return 0


def _export(args: argparse.Namespace, fleet: Fleet) -> int:
    _, incident = _find_incident(fleet, args.id)
    say(as_json(incident) if args.format == "json" else postmortem(incident).rstrip())
    return 0


def _add(args: argparse.Namespace, fleet: Fleet) -> int:
    sidecar = fleet.only("each host keeps its own registry")
    now, zone = datetime.now(UTC), flags.zone_of(args)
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
    incident = sidecar.call(incidents.enter_incident, outside)
    _print(args, incident, text.whole(incident, zone))
    return 0


def _list(args: argparse.Namespace, fleet: Fleet) -> int:
    every, status = _every(args, fleet)
    chosen = [each for each in every if args.state in (None, each.state)]
    if not chosen:
        note(f"no incident is {args.state}" if args.state else "there is no incident")
    elif args.format == "json":
        _say(map(as_json, chosen))
    else:
        _say(text.table(chosen, flags.zone_of(args)))
    return status


def _report(args: argparse.Namespace, fleet: Fleet) -> int:
    every, status = _every(args, fleet)
    if args.format == "json":
        say(as_json(registry(every)))
    elif every:
        _say(text.figures(registry(every)))
    else:
        note("there is no incident")
    return status


def _actions(args: argparse.Namespace, fleet: Fleet) -> int:
    answers = fleet.call(list_actions, ActionsRequest(args.by, args.limit))
    every = [action for _, listed in answers for action in listed.actions]
    latest = newest(every, args.limit)[::-1]
    if not latest:
        note("the action log has nothing of that kind" if args.by else "the action log is empty")
    elif args.format == "json":
        _say(map(as_json, latest))
    else:
        _say(text.actions(latest, flags.zone_of(args)))
    return fleet.exit_status


def _every(args: argparse.Namespace, fleet: Fleet) -> tuple[list[Incident], int]:
    """Those of all the hosts, and the exit status: 2 if any is missing."""
    since = args.since and moment_of(args.since, datetime.now(UTC), flags.zone_of(args))
    listings = [listed for _, listed in fleet.call(incidents.list_incidents, Nothing())]
    every = [each for listing in listings for each in listing.incidents]
    problems = [problem for listing in listings for problem in listing.unread]
    problems += [f"{each.id}: {each.warning}" for each in every if each.warning]
    for problem in problems:
        note(f"warning: {problem}")
    every.sort(key=lambda each: each.detected_at, reverse=True)
    chosen = [each for each in every if not since or each.detected_at >= since]
    return chosen, 2 if problems else fleet.exit_status


def _diff_in(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            diff = decode_text(file.read(4 * LONGEST_DIFF + 4)).encode(errors="replace").decode()
    except OSError as error:
        raise UserError(f"cannot read --diff {path}: {error.strerror}.") from None
    except ValueError:
        raise UserError(f"--diff {path} is not text. Save it as UTF-8.") from None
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


def _sidecar_for(fleet: Fleet, opening: Opening) -> SidecarClient:
    """The one that has the exchange, or the only one that has seen the signal."""
    subject, agent = kind_named(opening.subject.strip()), opening.agent
    if len(fleet.sidecars) == 1:
        return fleet.sidecars[0]
    if split_id(subject):
        return fleet.find_exchange(subject)[0]
    asked = (Query(pattern=subject, agent=agent), Query(finding=subject, agent=agent))
    answers = [answer for query in asked for answer in fleet.call(list_patterns, query)]
    having = list(dict.fromkeys(sidecar for sidecar, found in answers if found.patterns))
    if len(having) > 1:
        names = ", ".join(sidecar.name for sidecar in having)
        raise UserError(f"a fix is proven on one server, and {names} all show this. Add --host.")
    return (having or fleet.sidecars)[0]


def _find_incident(fleet: Fleet, incident_id: str) -> tuple[SidecarClient, Incident]:
    for sidecar in fleet.sidecars:
        with fleet.excusing(sidecar), suppress(NotFound):
            return sidecar, sidecar.call(incidents.get_incident, ById(incident_id.strip()))
    where = " on the hosts that answered" * bool(fleet.failures)
    raise NotFound(
        f"there is no incident {incident_id[:80]!r}{where}. `dgxlens incident list` has them."
    )
