"""`dgxlens alert`: try the receivers, or print the rules for a Prometheus of one's own.

`test` exits 0 if every receiver took the message, 1 if one did not, and 2 if
that is not known or Alertmanager could not be reached.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dgxlens.errors import UserError
from dgxlens.inputs import parse_url
from dgxlens.text.terminal import RED, as_json, line, note, paint, say

if TYPE_CHECKING:
    from dgxlens.deploy.hosts import DeployedHost
    from dgxlens.monitor.alerts.trial import Trial

_LONGEST_WAIT = 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    job = "Send a real message, and say whether each receiver took it"
    test = actions.add_parser("test", help=job, description=f"{job}.")
    place = test.add_mutually_exclusive_group()
    place.add_argument("--host", metavar="NAME", help="just this host's Alertmanager")
    place.add_argument("--url", help="an Alertmanager of your own, such as http://HOST:9093")
    test.add_argument(
        "--severity",
        choices=("warning", "critical"),
        default="warning",
        help="the message's severity, by which it is routed",
    )
    test.add_argument(
        "--timeout", type=_seconds, default=60, metavar="S", help="wait this long (default: 60)"
    )
    test.add_argument("--format", choices=("text", "json"), default="text")

    job = "Print the alert rules, as one file for Prometheus"
    rules = actions.add_parser("rules", help=job, description=f"{job}.")
    rules.add_argument(
        "--budget", type=Path, metavar="FILE", help="the error budget (default: the shipped one)"
    )


def run(args: argparse.Namespace) -> int:
    return _test(args) if args.action == "test" else _print_rules(args.budget)


def _print_rules(budget: Path | None) -> int:
    from dgxlens.monitor.alerts import ruleset

    text = ruleset.as_file([*ruleset.own_groups(), *ruleset.budget_groups(budget)])
    sys.stdout.buffer.write(text.removeprefix(ruleset.HEADER).encode())
    return 0


def _test(args: argparse.Namespace) -> int:
    status = 0
    for place in _deployed(args.host) if args.url is None else [args.url]:
        try:
            trial = _tried(place, args.severity, args.timeout)
        except UserError as error:
            note(f"dgxlens alert: {error}")
            status = 2
        else:
            say(as_json(trial) if args.format == "json" else "\n".join(_lines(trial)))
            status = max(status, _status_of(trial))
    return status


def _tried(place: "str | DeployedHost", severity: Any, timeout: float) -> "Trial":
    """On a GPU host no login reaches Alertmanager, so a sidecar there sends the message."""
    import httpx

    from dgxlens.client.ssh import SshClient
    from dgxlens.deploy.hosts import deployed_hosts
    from dgxlens.monitor.alerts.trial import send_test
    from dgxlens.operations.alerts import TestMessage, send_test_message

    beside = [] if isinstance(place, str) else [h for h in deployed_hosts() if h.host == place.name]
    if beside:
        with SshClient(beside[0]) as sidecar:
            sidecar.connect(prompting=True)
            return sidecar.call(send_test_message, TestMessage(severity, timeout))
    with _way_to(place) as (name, url, socket):
        transport = httpx.HTTPTransport(uds=socket)
        with httpx.Client(base_url=url, transport=transport, timeout=15) as client:
            return send_test(name, client, severity=severity, timeout=timeout)


def _status_of(trial: "Trial") -> int:
    results = {one.result for one in trial.deliveries}
    return 0 if trial.passed else 2 if "unknown" in results and "failed" not in results else 1


def _deployed(wanted: str | None) -> list["DeployedHost"]:
    from dgxlens.deploy.hosts import deployed_alertmanagers

    known = deployed_alertmanagers()
    if chosen := [host for host in known if wanted in (None, host.name)]:
        return chosen
    raise UserError(
        f"{wanted} runs no Alertmanager. These do: {', '.join(host.name for host in known)}."
        if known
        else "no Alertmanager is deployed from here. Run `dgxlens deploy`, or give --url."
    )


@contextmanager
def _way_to(place: "str | DeployedHost") -> Iterator[tuple[str, str, str | None]]:
    """Its name, its URL, and the socket of a tunnel if it needs one."""
    if isinstance(place, str):
        url = parse_url(place, "--url", "http://HOST:9093", bare=True)
        yield url.netloc, url.geturl(), None
    else:
        with place.admin_tunnel() as socket:
            yield place.name, place.admin_url, socket


def _lines(trial: "Trial") -> Iterator[str]:
    yield line(f"{trial.alertmanager}:")
    width = max((len(one.receiver) for one in trial.deliveries), default=0)
    for one in trial.deliveries:
        kind = "" if one.receiver.startswith(one.integration) else f" ({one.integration})"
        result = paint(one.result, None if one.result == "taken" else RED)
        detail = f": {one.detail}" if one.detail else ""
        yield f"  {line(one.receiver):{width}}  {result}{line(detail + kind)}"
    yield from (f"  {text}" for text in trial.notes)
    if any(one.result != "taken" for one in trial.deliveries):
        yield "  Alertmanager's log has the error: journalctl -u dgxlens-alertmanager -n 20"


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _LONGEST_WAIT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a number of seconds, up to {_LONGEST_WAIT}")
