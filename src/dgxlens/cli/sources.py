"""Which logs a command asks."""

import argparse
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar
from urllib.parse import urlsplit

from dgxlens.cli.text.terminal import note
from dgxlens.errors import UserError
from dgxlens.records import Exchange
from dgxlens.store import UnknownExchange
from dgxlens.web.local import LocalLog

if TYPE_CHECKING:
    from dgxlens.web.remote import RemoteLog

Source: TypeAlias = "LocalLog | RemoteLog"
_T = TypeVar("_T")


class NothingDeployed(UserError):
    pass


@dataclass
class Sources:
    logs: list[Source] = field(default_factory=list)  # those that answer
    unreached: int = 0
    missing: list[Source] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)  # each unreached: name, and why

    @property
    def exit_status(self) -> int:
        """An answer that lacks a host is printed, and is still a job not done."""
        return 2 if self.unreached else 0

    @property
    def several(self) -> bool:
        return len(self.logs) + self.unreached > 1

    def only(self, why: str) -> Source:
        if self.several:
            names = ", ".join(sorted(map(_exact_name, [*self.logs, *self.missing])))
            raise UserError(f"{why}. Choose one with --host: {names}.")
        return self.logs[0]

    @contextmanager
    def excusing(self, log: Source) -> Iterator[None]:
        """Around a question to one log. Among several, one that fails is named and left out."""
        try:
            yield
        except UserError as error:
            self.lose(log, error)

    def each(self, ask: Callable[[Source], _T]) -> list[tuple[Source, _T]]:
        """The answers of the logs that give one."""
        answers = []
        for log in self.logs:
            with self.excusing(log):
                answers.append((log, ask(log)))
        return answers

    def lose(self, log: Source, error: UserError) -> None:
        if not self.several:
            raise error
        note(f"{log.name} is missing from this answer: {error}")
        self.logs = [each for each in self.logs if each is not log]
        self.missing.append(log)
        self.failures.append((log.name, str(error)))
        self.unreached += 1
        if not self.logs:
            raise UserError("no host answered, so nothing is known of the log.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which log (default: the hosts last deployed, through SSH)")
    place = group.add_mutually_exclusive_group()
    place.add_argument(
        "--data", type=Path, metavar="DIR", help="a data folder or a backup (or $DGXLENS_DATA)"
    )
    place.add_argument("--url", help="a sidecar's admin port")
    place.add_argument("--host", metavar="NAME", help="just this host, or HOST/SERVER")
    group.add_argument(
        "--token-file", type=Path, metavar="FILE", help="the token for --url (or $DGXLENS_TOKEN)"
    )


def as_flags(args: argparse.Namespace) -> str:
    """The choice of log, for another command to make the same."""
    given = {
        "--data": args.data,
        "--url": args.url,
        "--host": args.host,
        "--token-file": args.url and args.token_file,
    }
    return shlex.join(f"{flag}={value}" for flag, value in given.items() if value)


@contextmanager
def opened(args: argparse.Namespace, *, folder_takes_token: bool = False) -> Iterator[Sources]:
    data = args.data or (None if args.host else os.environ.get("DGXLENS_DATA"))
    if args.token_file and args.url is None and not (data and folder_takes_token):
        note("warning: without --url, --token-file is not used, and this has all of your rights")
    with ExitStack() as stack:
        if args.url is not None:
            log = _remote(args.url, _checked(args.url), token_from(args.token_file))
            yield Sources([stack.enter_context(closing(log))])
        elif data:
            yield Sources([stack.enter_context(LocalLog(Path(data)))])
        else:
            yield _deployed(args.host, stack)


def find_exchange(logs: list[Source], exchange_id: str) -> tuple[Source, Exchange]:
    failure: UserError | None = None
    for log in logs:
        try:
            return log, log.exchange(exchange_id)
        except UserError as error:
            if len(logs) == 1:
                raise
            failure = failure if isinstance(error, UnknownExchange) else error
    asked = ", ".join(log.name for log in logs)
    raise failure or UnknownExchange(
        f"no exchange has the id {exchange_id!r} on {asked}. `dgxlens log` lists those kept."
    )


def _deployed(wanted: str | None, stack: ExitStack) -> Sources:
    from dgxlens.cli.fleet import HostLog, chosen_hosts, unreachable

    hosts, damaged = chosen_hosts(wanted)
    logs = [stack.enter_context(closing(HostLog(host))) for host in hosts]
    sources = Sources([*logs], unreached=len(damaged))
    for error in damaged:
        note(f"a host is missing from this answer: {error}")
        sources.failures.append(("unknown host", str(error)))
    for log, error in unreachable(logs):
        sources.lose(log, error)
    return sources


def _exact_name(log: Source) -> str:
    """A host's name alone stands for all of its servers."""
    from dgxlens.cli.fleet import HostLog

    has_siblings = isinstance(log, HostLog) and (log.host.folder / "servers").exists()
    return f"{log.name}/default" if has_siblings else log.name


def _remote(name: str, url: str, token: str) -> "RemoteLog":
    from dgxlens.web.remote import RemoteLog  # httpx is slow to import, and --data needs none

    return RemoteLog(name, url, token)


def _checked(url: str) -> str:
    whole = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(whole)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in whole or not whole.isprintable():
        raise UserError("--url must be like http://HOST:8002, with no name or password in it.")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/api/v1")).geturl()


def token_from(file: Path | None) -> str:
    try:
        given = file.read_text("utf-8-sig") if file else os.environ.get("DGXLENS_TOKEN", "")
    except (OSError, UnicodeError) as error:
        raise UserError(f"cannot read --token-file: {error}") from None
    token = given.strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise UserError(
            "--url is a sidecar's admin port, and needs a token in $DGXLENS_TOKEN or alone on one"
            " line of --token-file. A sidecar that was given none wrote read-token, operator-token"
            " and admin-token in its data folder."
        )
    return token
