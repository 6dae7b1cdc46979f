"""A request as a command that is safe to paste into a shell, and to publish in a bug report."""

import json
import shlex
from contextlib import suppress

import httpx

from dgxlens import __version__
from dgxlens.calling import ModelClient, ModelEndpoint
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.records.own import REPLAY
from dgxlens.replay.redaction import public_arguments, without_credentials
from dgxlens.replay.stored import Readable, StoredRequest
from dgxlens.wire.documents import Object


def curl_for(log: Readable, exchange_id: str) -> str:
    request = StoredRequest.read(log, exchange_id, exact=False)
    return curl_command(request, without_credentials(request.document()))


def curl_command(request: StoredRequest, document: Object) -> str:
    """The body is ASCII and goes by standard input, so neither locale nor size can spoil it.

    No line of indented JSON can be the word that ends it.
    """
    plain = request.with_document(document).headers.items()
    headers = [f"{name}: {value}" for name, value in plain if not name.startswith("X-Dgxlens")]
    lines = [
        f'curl -sS -N -g "${{SERVER:-http://localhost:8000}}"{shlex.quote(request.path)}',
        '-H "Authorization: Bearer ${API_KEY:-EMPTY}"',
        *(f"-H {shlex.quote(each)}" for each in headers),
        "--data-binary @- <<'JSON'",
    ]
    body = json.dumps(document, indent=2).replace("\x7f", r"\u007f")
    return " \\\n  ".join(lines) + f"\n{body}\nJSON\n"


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
