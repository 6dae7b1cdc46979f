"""The `alertmanager` role's variables ▶ who gets alerts. No message here repeats a secret."""

import re
from collections.abc import Iterator, Mapping
from email.utils import parseaddr
from typing import Any

from dgxlens.deploy.sidecar import one_word, pasted
from dgxlens.errors import UserError
from dgxlens.inputs import parse_url
from dgxlens.monitor.alerts.routing import DEAD_MANS_SWITCH, Receiver
from dgxlens_lint.deployment import boolean

Settings = Mapping[str, Any]  # by the variables' names, without `alertmanager_`

INSIDE = "/etc/alertmanager"  # the config's folder, as Alertmanager sees it
_SUBMISSION_PORT = 587


def receivers_in(settings: Settings) -> list[Receiver]:
    return [*_slack(settings), *_email(settings), *_webhooks(settings)]


def checked_url(value: object, variable: str) -> str:
    """Empty if it is not set."""
    if url := one_word(value, variable):
        parse_url(url, variable, login=True)
    return url


def _slack(settings: Settings) -> Iterator[Receiver]:
    if url := checked_url(settings.get("slack_url"), "alertmanager_slack_url"):
        yield Receiver(
            "slack", "slack", {"api_url_file": f"{INSIDE}/slack-url"}, {"slack-url": url}
        )


def _webhooks(settings: Settings) -> Iterator[Receiver]:
    given = {"webhook": ("webhook_url", settings.get("webhook_url"))}
    named = settings.get("webhook_urls") or {}
    if not isinstance(named, Mapping):
        raise UserError("alertmanager_webhook_urls must map names to URLs, as in {pager: URL}.")
    for name, value in named.items():
        if not re.fullmatch(r"[\w-]{1,40}", str(name), re.ASCII):
            raise UserError(
                "A name in alertmanager_webhook_urls may have up to 40 letters, digits and dashes."
            )
        given[f"webhook-{name}"] = f"webhook_urls.{name}", value
    given[DEAD_MANS_SWITCH] = "dead_mans_url", settings.get("dead_mans_url")
    for name, (variable, value) in given.items():
        if url := checked_url(value, f"alertmanager_{variable}"):
            file = f"{name}-url"
            yield Receiver(name, "webhook", {"url_file": f"{INSIDE}/{file}"}, {file: url})


def _email(settings: Settings) -> Iterator[Receiver]:
    given = settings.get("email_to") or []
    entries = given if isinstance(given, list) else str(given).split(",")
    to = [_address(entry, "email_to") for entry in entries if str(entry).strip()]
    if not to and settings.get("email_server"):
        raise UserError("alertmanager_email_server is set, and alertmanager_email_to names no one.")
    if not to:
        return
    config = {
        "to": ", ".join(to),
        "from": _address(settings.get("email_from"), "email_from"),
        "smarthost": _mail_server(settings.get("email_server")),
        "require_tls": boolean("alertmanager_email_tls", settings.get("email_tls", True)),
    }
    username, password = (_one_line(settings, key) for key in ("email_username", "email_password"))
    if bool(username) != bool(password):
        raise UserError("Set both alertmanager_email_username and _password, or neither.")
    if username:
        config |= {"auth_username": username, "auth_password_file": f"{INSIDE}/email-password"}
    yield Receiver("email", "email", config, {"email-password": password} if password else {})


def _address(value: object, key: str) -> str:
    text = str(value or "").strip()
    # Alertmanager takes an address for a template.
    plain = text.isprintable() and "{{" not in text
    if not (plain and re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1])):
        raise UserError(f"alertmanager_{key} needs an address such as ops@example.org: {text!r}.")
    return text


def _mail_server(value: object) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?", str(value or "").strip())
    if not found or not 0 < int(found[2] or _SUBMISSION_PORT) < 2**16:
        raise UserError("alertmanager_email_server must be like smtp.example.org:587.")
    return f"{found[1]}:{found[2] or _SUBMISSION_PORT}"


def _one_line(settings: Settings, key: str) -> str:
    text = pasted(settings.get(key) or "")
    if not text.isprintable():
        raise UserError(f"alertmanager_{key} must be one line.")
    return text
