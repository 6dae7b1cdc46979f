"""A sidecar's operations, through its admin port."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import quote, urlencode

import httpx
import msgspec

from dgxlens.client import SidecarClient
from dgxlens.errors import Conflict, Forbidden, NotFound, UserError
from dgxlens.operations.dispatch import PREFIX, In, Operation, Out, Right
from dgxlens.store import DamagedExchange, UnknownExchange

_ERRORS: dict[str, type[UserError]] = {
    "unknown-exchange": UnknownExchange,
    "damaged-exchange": DamagedExchange,
    "not-found": NotFound,
    "conflict": Conflict,
    "forbidden": Forbidden,
}
_ADVICE = {  # by a sign in the error's words
    "CERTIFICATE_VERIFY_FAILED": "Name the certificate's issuer in $SSL_CERT_FILE.",
    "[SSL": "The admin port speaks no TLS without --tls-cert, so use http://.",
    "": "Check that the sidecar is running, and that this is its admin port.",
}
_TIMEOUT = httpx.Timeout(60, connect=10)
_ACTION_TIMEOUT = httpx.Timeout(3600, connect=10)


class LoginCode(msgspec.Struct):
    """It logs one browser in."""

    code: str
    seconds: int


def login_link(url: str, code: str, target: str) -> str:
    return f"{url}/login?{urlencode({'code': code, 'next': target}, safe='/')}"


class HttpClient(SidecarClient):
    def __init__(self, name: str, url: str, token: str) -> None:
        self.name, self.url = name, url.rstrip("/")
        self._open({"Authorization": f"Bearer {token}"})

    def call(self, op: Operation[In, Out], request: In, *, output: Path | None = None) -> Out:
        fields = msgspec.to_builtins(op.validated(request))
        path = op.path.format(**{name: _segment(fields.pop(name)) for name in op.path_fields})
        is_action = op.needs in (Right.OPERATE, Right.ADMIN)
        options: dict[str, Any] = {"timeout": _ACTION_TIMEOUT if is_action else _TIMEOUT}
        if op.has_body:
            options["content"] = msgspec.json.encode(fields)
            options["headers"] = {"Content-Type": "application/json"}
        else:
            options["params"] = {name: value for name, value in fields.items() if value is not None}
        if output:
            with _new_file(output) as file, self._send(op.method, path, **options) as response:
                file.writelines(response.iter_bytes())
            return cast(Out, output)
        with self._send(op.method, path, **options) as response:
            return self._decoded(response, op.response)

    def login_code(self) -> LoginCode:
        with self._send("POST", f"{self.url}/login/code") as response:
            return self._decoded(response, LoginCode)

    def close(self) -> None:
        self._client.close()

    def _open(self, headers: dict[str, str], socket: str | None = None) -> None:
        """With `socket`, the URL is reached through that Unix socket."""
        # Loading the authorities for plain HTTP would cost more than the question.
        transport = httpx.HTTPTransport(uds=socket, verify=not self.url.startswith("http://"))
        self._client = httpx.Client(
            base_url=self.url + PREFIX, headers=headers, transport=transport, timeout=_TIMEOUT
        )

    @contextmanager
    def _send(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path, **options) as response:
                if response.status_code != httpx.codes.OK:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            words = str(error) or type(error).__name__
            advice = next(advice for sign, advice in _ADVICE.items() if sign in words)
            raise UserError(f"cannot reach {self.name}: {words}. {advice}") from None

    def _decoded(self, response: httpx.Response, shape: type[Out]) -> Out:
        content = response.read()
        if shape in (bytes, str):
            return cast(Out, content if shape is bytes else response.text)
        try:
            return msgspec.json.decode(content, type=shape)
        except ValueError:
            raise self._not_an_admin_port(response) from None

    def _refusal(self, response: httpx.Response) -> UserError:
        with suppress(ValueError, KeyError):
            problem = msgspec.json.decode(response.read(), type=dict[str, str])
            if problem["code"] == "unauthorized":
                return UserError(
                    f"{self.name} does not know this token. It may be another sidecar's, or have"
                    " been rotated."
                )
            if problem["code"] == "no-such-route":
                return UserError(f"{self.name} has no such route. Is it older? Deploy it again.")
            kind = _ERRORS.get(problem["code"], UserError)
            return kind(f"{self.name}: {problem['error']}")
        return self._not_an_admin_port(response)

    def _not_an_admin_port(self, response: httpx.Response) -> UserError:
        return UserError(
            f"{self.name} does not answer as an admin port (status {response.status_code})."
            " Give the address that the sidecar has as --admin, which is port 8002 by default."
        )


def _segment(value: str) -> str:
    """No name has a slash or is only dots, and either would lead to another route."""
    return quote(value.replace("/", "_"), safe="") if value.strip(".") else "_"


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """For its owner alone, and whole or not at all."""
    descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise
