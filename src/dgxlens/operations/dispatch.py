"""What an operation is, and the one way to run it: authorize, validate, audit, run."""

import getpass
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, StrEnum
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast, get_type_hints
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, astuple

from dgxlens.datadir import DataDir
from dgxlens.errors import Forbidden, UserError
from dgxlens.records.unquoted import unquoted
from dgxlens.store import StoreError

PREFIX = "/api/v1"
USER_HEADER = "X-Dgxlens-User"  # who is using the admin token, through SSH

In = TypeVar("In", bound=Struct)
Out = TypeVar("Out")

# Any other text in a body may be a prompt or a key, and stays out of the action log.
_NAMING = ("exchange", "subject", "name", "finding", "agent", "sent_to")


class Right(StrEnum):
    SCRAPE = "scrape"  # reading /metrics and /scrape/JOB
    REPORT = "report"  # sending heartbeats and reports
    WATCH = "watch"  # seeing findings and figures, without what they quote
    READ = "read"  # the page and all queries, and so every prompt
    OPERATE = "operate"  # replays, verify, incidents, mutes and pauses
    ADMIN = "admin"  # erasing, rescanning, checking, backing up and restoring


HOLDERS = {
    Right.SCRAPE: "a token of any kind, and an API key is none",
    Right.REPORT: "one of the relay's API keys, or an operator's token",
    Right.WATCH: "a token that can watch or read",
    Right.READ: "a token that can read",
    Right.OPERATE: "an operator's token",
    Right.ADMIN: "the admin token",
}


@dataclass(frozen=True)
class Caller:
    name: str
    rights: frozenset[Right]
    token: str | None = None  # the name of the token or key shown; None if they have the folder
    output: Path | None = None  # where their transport takes a result that is a file
    is_waiting: Callable[[], bool] = lambda: True  # long work asks, where their transport can tell

    @classmethod
    def local(cls) -> Self:
        """Whoever runs this process. The folder's permissions are their only limit."""
        return cls(f"local:{user_name()}", frozenset(Right))

    def may(self, right: Right) -> bool:
        return right in self.rights

    def require(self, right: Right) -> None:
        if not self.may(right):
            raise Forbidden(f"`{self.name}` may not do this. It needs {HOLDERS[right]}.")


class Nothing(Struct, frozen=True):
    """The request of an operation that takes none."""


class ById(Struct, frozen=True):
    id: str


@dataclass(frozen=True, eq=False)
class Operation(Generic[In, Out]):
    name: str
    summary: str
    method: str
    path: str  # what follows /api/v1; each {name} in it is a field of the request
    needs: Right
    request: type[In]
    response: type[Out]  # a record; or bytes, text or a file's Path, with their `media_type`
    run: Callable[[DataDir, Caller, In], Out]
    has_body: bool  # the request's other fields travel as JSON, and not in the query
    media_type: str
    on_backup: bool
    audited: bool
    unless: Callable[[Caller, In], bool] | None
    failed_if: Callable[[Out], bool]

    @property
    def path_fields(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    def described(self, fields: Mapping[str, object]) -> str:
        """As the action log has it, whichever way it was called."""
        return f"{self.method} {PREFIX}{self.path.format_map(fields)}"

    def validated(self, given: In | Mapping[str, object]) -> In:
        """By way of JSON, so that a record made in this process is held to the API's limits."""
        try:
            request = msgspec.json.decode(msgspec.json.encode(given), type=self.request)
        except (ValueError, OverflowError, RecursionError) as error:
            problem, _, field = str(error).partition(" - at `$.")
            what = f"`{field}" if field else "the request"
            raise UserError(f"{what} is not valid. {problem}.") from None
        _check_times(request)
        return request


def operation(
    route: str,
    needs: Right,
    *,
    in_query: bool = False,
    media_type: str = "application/json",
    on_backup: bool | None = None,
    audited: bool | None = None,
    unless: Callable[[Caller, Any], bool] | None = None,
    failed_if: Callable[[Any], bool] = lambda _: False,
) -> Callable[[Callable[[DataDir, Caller, In], Out]], Operation[In, Out]]:
    """The function gives the name, the summary, and the types of request and response.

    A POST has a body, but for one that is `in_query`. By default a GET works `on_backup`, and what
    needs an operator or the admin is `audited`; `unless` spares single calls of it. One whose
    result may say that it did not do what was asked tells the action log by `failed_if`.
    """
    method, path = route.split()

    def declare(run: Callable[[DataDir, Caller, In], Out]) -> Operation[In, Out]:
        *_, request, response = get_type_hints(run).values()
        return Operation(
            name=run.__name__,
            summary=(run.__doc__ or "").partition("\n")[0].removesuffix("."),
            method=method,
            path=path,
            needs=needs,
            request=request,
            response=response,
            run=run,
            has_body=method == "POST" and not in_query,
            media_type=media_type,
            on_backup=method == "GET" if on_backup is None else on_backup,
            audited=needs in (Right.OPERATE, Right.ADMIN) if audited is None else audited,
            unless=unless,
            failed_if=failed_if,
        )

    return declare


def dispatch(
    op: Operation[In, Out], data: DataDir, caller: Caller, given: In | Mapping[str, object]
) -> Out:
    authorize(op, data, caller, given if isinstance(given, Mapping) else asdict(given))
    request = op.validated(given)
    if not op.on_backup and data.is_backup:
        raise UserError(
            f"{data.path} is a backup, of which only the exchanges can be read in place."
            " Give the sidecar's data folder, or first `dgxlens restore` it to a new one."
        )
    try:
        if not op.audited or (op.unless and op.unless(caller, request)):
            result = op.run(data, caller, request)
            is_watcher = op.needs is Right.WATCH and not caller.may(Right.READ)
            return cast(Out, unquoted(result)) if is_watcher else result
        what = op.described(asdict(request))
        with data.audit.around(caller.name, caller.token, what, _detail(op, request)) as ending:
            result = op.run(data, caller, request)
            ending.has_failed = op.failed_if(result)
            return result
    except StoreError as error:
        if error.problem == "store-damaged":
            data.report_damage()
        raise


def authorize(
    op: Operation[Any, Any], data: DataDir, caller: Caller, fields: Mapping[str, object]
) -> None:
    """A transport may call this early, before it spends anything on a request."""
    if not caller.may(op.needs) and (op.audited or op.method != "GET"):
        audit_refusal(data, caller, op.described(dict.fromkeys(op.path_fields) | dict(fields)))
    caller.require(op.needs)


def audit_refusal(data: DataDir, caller: Caller, what: str) -> None:
    """Nothing of a refused request is kept but its route."""
    data.audit.refused(caller.name, caller.token, what)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user has no name
        return str(os.getuid())


def _detail(op: Operation[In, Any], request: In) -> str:
    """A query without the text that it seeks, or the ids, names and numbers of a body."""
    given = {
        name: "withheld" if name == "grep" else value
        for name, value in asdict(request).items()
        if value and name not in op.path_fields
    }
    if not op.has_body:
        return urlencode(msgspec.to_builtins(given))
    return " ".join(
        f"{name}={value}"
        for name, value in given.items()
        if name in _NAMING or isinstance(value, int | float | Enum)
    )


def _check_times(request: Struct) -> None:
    for moment in (value for value in astuple(request) if isinstance(value, datetime)):
        try:
            usable = moment.tzinfo is not None and bool(moment.astimezone(UTC))
        except OverflowError:
            usable = False
        if not usable:
            raise UserError("write a time with its zone, such as 2026-01-31T09:00:00Z.")
