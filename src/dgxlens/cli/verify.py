"""`dgxlens verify`: probe a server, by its URL or through its sidecar.

It sends a fixed set of plain requests, and judges the replies with the
detectors that watch the wire. It runs no tool. With no URL it goes through a
sidecar, with the deployed client settings and the pins, and records the
verdict.

- `pass` (exit 0): no probe failed, and the basic scenarios and every pin passed
  as deployed, or showed only a habit of the model.
- `fail` (exit 1): a probe failed, and failed again.
- `inconclusive` (exit 2): something that a pass needs proved nothing.
- `deferred` (exit 0): with `--give-way`, the server was never idle.

It also exits 2 with no server, a refused key, no such model, or if it misjudges
the known replies on which it first tests itself. `--format junit` suits CI.

Models sample, so a probe that goes wrong is sent again. What only a server can
do, such as a leaked or lost call or a broken stream, fails if it comes twice.
What a model can do too, such as an answer left in the reasoning, fails if it
comes nine times before two replies are sound, and otherwise only warns. No
call, poor arguments or a 429 is inconclusive. Gemma 4's habit of answering
inside an open thought after a tool's result only ever warns, if the same
request passes unstreamed.

"As deployed" means with the fields that your clients add, from the sidecar's
deployment file, `--thinking` or `--request`. A failure under another thinking
setting then only warns. If those fields are not known, it fails on a server
that offers both tools and reasoning.

A URL may be given with or without its scheme and `/v1`. Redirects are never
followed, and `$SSL_CERT_FILE` names a private issuer of certificates.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from dgxlens.calling import ModelEndpoint, api_key, read_deployment
from dgxlens.cli import sources
from dgxlens.client.ssh import NothingDeployed
from dgxlens.errors import UserError
from dgxlens.operations.server import verify_server
from dgxlens.records.verdict import ProbeResult, Reason, Result, Verdict, VerifyRequest
from dgxlens.text.terminal import BOLD, DIM, RED, YELLOW, as_json, line, note, paint, say, took
from dgxlens.verify.junit import junit
from dgxlens.verify.ruling import verify

_USUAL = VerifyRequest()
_Outcome = tuple[list[Verdict], list[tuple[str, str]]]  # and each server without one, with why

_COLUMN = 14
_STYLES = {"fail": RED, "warn": YELLOW, "inconclusive": YELLOW, "deferred": YELLOW}
_NAMED = 3  # probes, of those that show one fault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("server", nargs="?", metavar="URL", help="any OpenAI-compatible server")
    add("--format", choices=("text", "json", "junit"), default="text")
    add("--model", metavar="NAME", help="default: the one deployed, or the first chat model listed")
    add("--thinking", choices=("on", "off"), help="how your clients set the thinking switch")
    add("--strict", action="store_true", help="exit 2 if it is deferred, too")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="for one reply (default: 180, and more on a slow server)",
    )
    add("--give-way", action="store_true", help="send a probe only while the server is idle")
    add(
        "--wait",
        type=float,
        default=_USUAL.wait,
        metavar="SECONDS",
        help="how long to give way in all, before deferring (default: %(default)s)",
    )
    add(
        "--reason",
        choices=list(map(str, Reason)),
        default=_USUAL.reason,
        help="why it runs, as the verdict will record it",
    )
    add = parser.add_argument_group("with a URL").add_argument
    add("--key-file", type=Path, metavar="FILE", help="the API key (or $DGXLENS_API_KEY)")
    add("--request", metavar="JSON", help="the fields that your clients add to each request")
    add("--deployment", type=Path, metavar="FILE", help="the server's flags, as for `proxy`")
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    try:
        verdicts, failures = _verdicts(args)
    except UserError as error:
        if args.format == "junit":  # a CI shows nothing but the report
            say(junit([], [("dgxlens verify", str(error))]))
        raise
    if args.format == "junit":
        say(junit(verdicts, failures))
    elif args.format == "json":
        say("\n".join(map(as_json, verdicts)))
    else:
        say("\n\n".join(map(report, verdicts)))
    results = {verdict.result for verdict in verdicts}
    if Result.FAIL in results:
        return 1
    is_unproved = Result.INCONCLUSIVE in results or (args.strict and Result.DEFERRED in results)
    return 2 if failures or is_unproved else 0


def _verdicts(args: argparse.Namespace) -> _Outcome:
    asked = _order(args)
    try:
        return _by_sidecar(args, asked) if args.server is None else ([_by_url(args, asked)], [])
    except NothingDeployed:
        raise UserError(
            "no host is deployed from here. Name a server, as in"
            " `dgxlens verify http://localhost:8000`, or a sidecar with --data DIR or --url URL."
        ) from None


def _order(args: argparse.Namespace) -> VerifyRequest:
    given = {name: getattr(args, name) for name in VerifyRequest.__struct_fields__}
    given["thinking"] = args.thinking and args.thinking == "on"
    try:
        return msgspec.convert(given, VerifyRequest)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem, _, flag = str(error).partition(" - at `$.")
        raise UserError(f"--{flag.rstrip('`') or 'model'} is not valid. {problem}.") from None


def _by_url(args: argparse.Namespace, asked: VerifyRequest) -> Verdict:
    if args.data or args.url or args.host:
        raise UserError("give a server's URL, or --data, --url or --host for a sidecar. Not both.")
    if args.token_file:
        raise UserError("--token-file is for a sidecar's --url. A server's key goes in --key-file.")
    server = ModelEndpoint.at(args.server, key=api_key(args.key_file))
    if args.deployment:
        server = replace(server, deployment=read_deployment(args.deployment))
    return verify(server, asked, None if args.request is None else _fields(args.request))


def _fields(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"--request is not a JSON object: {error}. Give one such as"
            """ '{"skip_special_tokens": false}'."""
        ) from None


def _by_sidecar(args: argparse.Namespace, asked: VerifyRequest) -> _Outcome:
    if args.key_file or args.request or args.deployment:
        raise UserError("--key-file, --request and --deployment go with a server's URL. Give one.")
    verdicts = []
    with sources.opened(args) as fleet:
        several = fleet.several
        for sidecar in fleet.sidecars:
            try:
                verdicts.append(sidecar.call(verify_server, asked))
            except UserError as error:
                if not several:
                    raise
                note(f"{sidecar.name} could not be verified: {error}")
                fleet.failures.append((sidecar.name, str(error)))
        return verdicts, fleet.failures


def report(verdict: Verdict) -> str:
    release = f", release {verdict.release}" if verdict.release else ""
    title = f"{verdict.model or 'The server'} at {verdict.host or verdict.url}{release}"
    tested = f"Probe set {verdict.probe_set}. Self-check: {verdict.self_check} bad replies caught."
    parts = [
        [paint(line(title), BOLD), *[paint(tested, DIM)] * bool(verdict.self_check)],
        list(_grid(verdict.probes)),
        *(list(_fault(probes)) for probes in _alike(verdict.probes)),
        [paint(line(f"Not checked: {each}"), DIM) for each in verdict.unchecked],
        [
            f"{paint(verdict.result.upper(), _STYLES.get(verdict.result, BOLD))}"
            f" in {took(verdict.duration_ms)}. {line(verdict.summary)}"
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _word(probe: ProbeResult) -> str:
    return "warn" if probe.advisory and probe.result is Result.FAIL else probe.result


def _grid(probes: tuple[ProbeResult, ...]) -> Iterator[str]:
    """A row for each scenario and delivery, and a column for each setting of thinking."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for probe in probes:
        scenario, thinking, *delivery = probe.name.split("/")
        if scenario == "pin":
            rows[line(probe.name)]["deployed"] = _word(probe)
        else:
            rows[", ".join([scenario, *delivery])][thinking] = _word(probe)
    if not rows:
        return
    scenarios = [label.split(",")[0] for label in rows]
    columns = list(dict.fromkeys(thinking for cells in rows.values() for thinking in cells))
    width = max(map(len, rows)) + 2
    heads = ("as deployed" if each == "deployed" else f"thinking {each}" for each in columns)
    yield paint((" " * width + "".join(head.ljust(_COLUMN) for head in heads)).rstrip(), DIM)
    for label in sorted(rows, key=lambda label: (scenarios.index(label.split(",")[0]), label)):
        words = [rows[label].get(column, "") for column in columns]
        cells = (paint(word, _STYLES.get(word)) + " " * (_COLUMN - len(word)) for word in words)
        yield (label.ljust(width) + "".join(cells)).rstrip()


def _alike(probes: tuple[ProbeResult, ...]) -> list[list[ProbeResult]]:
    groups = defaultdict(list)
    for probe in probes:
        if probe.result is not Result.PASS:
            groups[_word(probe), probe.message].append(probe)
    return sorted(groups.values(), key=_gravity)


def _gravity(probes: list[ProbeResult]) -> tuple[int, bool]:
    as_deployed = any("/deployed" in probe.name for probe in probes)
    return list(_STYLES).index(_word(probes[0])), not as_deployed


def _fault(probes: list[ProbeResult]) -> Iterator[str]:
    first, word = probes[0], _word(probes[0])
    names = ", ".join(probe.name for probe in probes[:_NAMED])
    more = f" and {len(probes) - _NAMED} more" if len(probes) > _NAMED else ""
    yield f"{paint(word, _STYLES[word])} {line(names)}{more}"
    yield line(f"  {first.kind}: {first.message}" if first.kind else f"  {first.message}")
    for label, text in first.details():
        yield f"  {paint(f'{label}:', DIM)} {line(text)}"
