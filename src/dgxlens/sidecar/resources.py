"""What a supervisor is told, and what it holds and leaves to its successor across `exec`.

The successor may be a later release, so a field of `InheritedResources` is never changed.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from dgxlens.errors import UserError
from dgxlens.records.secret import SecretDigest
from dgxlens.relay.settings import Settings
from dgxlens.sidecar.addresses import listen_on

VARIABLE = "DGXLENS_ESTATE"


@dataclass(frozen=True)
class Config:
    relay: Settings
    listen: list[str]  # HOST:PORT
    admin: list[str]
    admin_token_file: Path
    recorder_flags: list[str]
    admin_flags: list[str] = field(default_factory=list)
    otlp_flags: list[str] = field(default_factory=list)  # none: nothing is exported
    public_name: str | None = None  # the first --admin-name
    budget_file: str | None = None
    secrets: frozenset[SecretDigest] = frozenset()
    alertmanager_url: str | None = None

    @property
    def data(self) -> Path:
        return Path(self.relay.data)


class InheritedResources(Struct):
    lifeline: tuple[int, int]  # a pipe that nobody writes to: its end tells children of our death
    locks: dict[str, int] = {}  # data folder ▶ descriptor
    listen: dict[str, int] = {}  # endpoint ▶ descriptor
    admin: dict[str, int] = {}
    children: dict[int, str] = {}  # process id ▶ role

    @classmethod
    def inherited(cls) -> "InheritedResources | None":
        text = os.environ.pop(VARIABLE, None)
        if text is None:
            return None
        resources = msgspec.json.decode(text, type=cls)
        for descriptor in resources._descriptors():
            os.set_inheritable(descriptor, False)
        return resources

    def acquire(self, config: Config) -> None:
        """Hold just what `config` needs, keeping what is held already."""
        held = [*self.locks.values(), *self.listen.values(), *self.admin.values()]
        data = str(config.data)
        self.locks = {data: self.locks.get(data) or _lock(config.data)}
        self.listen = {e: self.listen.get(e) or listen_on(e).detach() for e in config.listen}
        self.admin = {e: self.admin.get(e) or listen_on(e).detach() for e in config.admin}
        for descriptor in set(held) - set(self._descriptors()):
            os.close(descriptor)

    @contextmanager
    def passed_on(self) -> Iterator[dict[str, str]]:
        """The environment for a program that is to inherit this."""
        with inheritable(self._descriptors()):
            yield {**os.environ, VARIABLE: msgspec.json.encode(self).decode()}

    def _descriptors(self) -> list[int]:
        return [*self.lifeline, *self.locks.values(), *self.listen.values(), *self.admin.values()]


@contextmanager
def inheritable(descriptors: list[int]) -> Iterator[None]:
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    try:
        yield
    finally:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)


def _lock(data: Path) -> int:
    descriptor = os.open(data, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"another sidecar is using {data}. Give this one its own --data, or send that one "
            "SIGHUP to redeploy it."
        ) from None
    return descriptor
