"""The alerts that an Alertmanager holds, as troubles."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from dgxlens.errors import UserError
from dgxlens.records.health import Concern, Topic

# What is silenced, or held back by its cause, is no news.
PATH = "/api/v2/alerts?silenced=false&inhibited=false"
UNFED = (
    "Alertmanager hears nothing from Prometheus, as is usual just after either has started,"
    " or DeadMansSwitch is silenced."
)
_SECONDS = 3


class Alert(Struct):
    labels: dict[str, str]
    annotations: dict[str, str] = {}


def alerts_at(url: str) -> list[Alert]:
    import httpx  # slow to import, and most sidecars have no Alertmanager

    asked, verify = url.rstrip("/") + PATH, url.startswith("https")
    try:
        answer = httpx.get(asked, timeout=_SECONDS, trust_env=False, verify=verify)
    except httpx.HTTPError as error:
        raise UserError(f"Alertmanager does not answer: {error or type(error).__name__}") from None
    if not answer.is_success:
        raise UserError(f"Alertmanager answers with status {answer.status_code}")
    return alerts_in(answer.content)


def alerts_in(answer: bytes | str) -> list[Alert]:
    try:
        return msgspec.json.decode(answer, type=list[Alert])
    except ValueError:
        raise UserError("what answers is not an Alertmanager") from None


def is_fed(alerts: list[Alert]) -> bool:
    """An Alertmanager to which no Prometheus speaks is quiet too."""
    return any(alert.labels.get("alertname") == "DeadMansSwitch" for alert in alerts)


def as_troubles(alerts: list[Alert], host: str | None = None) -> Iterator[Concern]:
    """The critical ones first. Tests are left out, and with a `host` those about another."""
    for alert in sorted(alerts, key=_in_order):
        name, severity = alert.labels.get("alertname", ""), alert.labels.get("severity", "")
        is_elsewhere = host is not None and alert.labels.get("host", host) != host
        if severity != "none" and name != "TestMessage" and not is_elsewhere:
            said = (alert.annotations.get(part, "").strip() for part in ("summary", "description"))
            title = f"{severity} alert {name} is firing".lstrip()
            yield Concern(topic=Topic.ALERTS, title=title, detail=". ".join(filter(None, said)))


def _in_order(alert: Alert) -> tuple[bool, list[tuple[str, str]]]:
    return alert.labels.get("severity") != "critical", sorted(alert.labels.items())
