"""Alertmanager's config: `routing.yml`, with the receivers that the operator has set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import yaml

from dgxlens.monitor.alerts.ruleset import alerts_in, own_groups

TEST_ALERT = "TestMessage"
TEST_PREFIX = "test-"
DEAD_MANS_SWITCH = "dead-mans-switch"
TEMPLATE_FILE = "dgxlens.tmpl"

_TAILSCALE = r"[^/:]+\.ts\.net|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.[\d.]+|\[fd7a:115c:a1e0:.*\]"
_OPENS = rf"^https://|^http://(localhost|127\.[\d.]+|\[::1\]|{_TAILSCALE})(:\d+)?/"


@dataclass(frozen=True)
class Receiver:
    name: str
    integration: str  # slack, email or webhook
    config: dict[str, Any]  # which names the files of its secrets
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # by file name


def template() -> str:
    text = (files(__package__) / "message.tmpl").read_text("utf-8")
    return text.replace("OPENS", f"`{_OPENS}`")


def config(receivers: Sequence[Receiver]) -> dict[str, Any]:
    routing = yaml.safe_load((files(__package__) / "routing.yml").read_text("utf-8"))
    routing["route"]["routes"].insert(0, _test_route(receivers))
    switch = [one for one in receivers if one.name == DEAD_MANS_SWITCH]
    people = [one for one in receivers if one not in switch]
    return {
        "templates": [TEMPLATE_FILE],
        **routing,
        "receivers": [
            _receiver("operator", people, resolved=True),
            _receiver(DEAD_MANS_SWITCH, switch, resolved=False),
            _receiver("nobody", [], resolved=False),
            *(_receiver(TEST_PREFIX + one.name, [one], resolved=False) for one in receivers),
        ],
    }


def config_to_merge(receivers: Sequence[Receiver]) -> dict[str, Any]:
    """For an Alertmanager that serves others too, who may have a `TargetDown` of their own."""
    whole = config(receivers)
    names = [*(rule["alert"] for rule in alerts_in(own_groups())), "Budget.+", "Heartbeat.+"]
    of_a_host = [f'alertname =~ "{"|".join(names)}"', 'host != ""']
    of_no_host = [f'alertname =~ "DeadMansSwitch|TargetMissing|{TEST_ALERT}"']
    ours = [{"matchers": matchers, **whole["route"]} for matchers in (of_a_host, of_no_host)]
    return {**whole, "route": {"receiver": "nobody", "routes": ours}}


def _test_route(receivers: Sequence[Receiver]) -> dict[str, Any]:
    """Each has a twin for tests alone, so that Alertmanager's counters tell who took one."""
    return {
        "matchers": [f"alertname = {TEST_ALERT}"],
        "receiver": "nobody",
        "group_by": ["..."],
        "group_wait": "0s",
        "group_interval": "10s",  # also how long a failed delivery is tried again
        "routes": [{"receiver": TEST_PREFIX + one.name, "continue": True} for one in receivers],
    }


def _receiver(name: str, members: Sequence[Receiver], *, resolved: bool) -> dict[str, Any]:
    receiver: dict[str, Any] = {"name": name}
    for member in members:
        configs = receiver.setdefault(f"{member.integration}_configs", [])
        configs.append({**member.config, **_MESSAGE[member.integration], "send_resolved": resolved})
    return receiver


def _use(name: str) -> str:
    return f'{{{{ template "dgxlens.{name}" . }}}}'


_MESSAGE: dict[str, dict[str, Any]] = {
    "webhook": {},
    "slack": {
        "title": _use("slack.title"),
        "title_link": _use("slack.link"),
        "fallback": _use("slack.title"),
        "text": _use("slack.text"),
        "color": _use("slack.color"),
        "mrkdwn_in": ["pretext"],  # which is empty. An empty list would turn on markup everywhere.
    },
    "email": {
        "headers": {"Subject": _use("email.subject")},
        "text": _use("email.text"),
        "html": "",
    },
}
