"""A request as a command that is safe to paste: as it was sent, or fit for a bug report."""

import json
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

import httpx

from dgxlens import __version__
from dgxlens.calling import ModelClient, ModelEndpoint
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.records.own import REPLAY
from dgxlens.replay.redaction import public_arguments, redactions, without_credentials
from dgxlens.replay.stored import StoredRequest
from dgxlens.wire.documents import Object

_NOT_PLAIN = re.compile(rb"[^ -\[\]-~]")  # all but printable ASCII, and the backslash


class Published(NamedTuple):
    command: str
    redacted: list[str]  # the fields in which it is not the request


def as_sent(request: StoredRequest) -> str:
    """The very bytes, spelt in ASCII. `printf` is built in, so that no size is too large for it."""
    spelt = _NOT_PLAIN.sub(
        lambda it: rb"\\" if it[0] == b"\\" else rb"\0%03o" % it[0][0], request.body
    )
    return f"printf %b {shlex.quote(spelt.decode())} |\n{_curl(request)}\n"


def for_publishing(request: StoredRequest, key: str | None = None) -> Published:
    sent = request.document()
    public = without_credentials(sent, key)
    return Published(curl_command(request, public), list(redactions(sent, public)))


def curl_command(request: StoredRequest, document: Object) -> str:
    """The body is ASCII and goes by standard input, so neither locale nor size can spoil it.

    No line of indented JSON can be the word that ends it.
    """
    body = json.dumps(document, indent=2).replace("\x7f", r"\u007f")
    return f"{_curl(request.with_document(document))} <<'JSON'\n{body}\nJSON\n"


def _curl(request: StoredRequest) -> str:
    sent = {"Content-Type": "application/json"} | request.headers
    headers = [f"{name}: {value}" for name, value in sent.items() if "X-Dgxlens" not in name]
    lines = [
        f'curl -sS -N -g "${{SERVER:-http://localhost:8000}}"{shlex.quote(request.path)}',
        '-H "Authorization: Bearer ${API_KEY:-EMPTY}"',
        *(f"-H {shlex.quote(each)}" for each in headers),
        "--data-binary @-",
    ]
    return " \\\n  ".join(lines)


def release_of(server: ModelEndpoint) -> str | None:
    """As the running server gives it."""
    with ModelClient(server, REPLAY, 10) as caller, suppress(UserError, ValueError):
        response = caller.get("/version")
        match response.json() if response.status_code == httpx.codes.OK else None:
            case {"version": str(version)}:
                return version[:80]
    return None


def versions_of(server: ModelEndpoint, document: Object) -> dict[str, str]:
    deployed = server.deployment or Deployment()
    arguments = public_arguments(deployed.arguments or ())
    versions = {
        "vllm": release_of(server) or deployed.release or "not known",
        "image": deployed.image,
        "model": deployed.model or document.get("model"),
        "command": shlex.join(["vllm", "serve", *arguments]) if arguments else None,
        "dgxlens": __version__,
    }
    return {name: str(value) for name, value in versions.items() if value}
