"""One sidecar's replays, pins and incidents. Its data folder and its API answer alike."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from dgxlens.cli.sources import Source, Sources
from dgxlens.datadir.audit import Action, latest, local_user, logged
from dgxlens.errors import UserError
from dgxlens.incidents import book
from dgxlens.incidents.closing import close_incident
from dgxlens.incidents.opening import add_note, enter_incident, open_incident
from dgxlens.records.incident import Closing, Incident, Listing, Note, Opening, Outside
from dgxlens.records.replay import Notice, PinEntry, PinList, PinRequest, Replay, ReplayRequest
from dgxlens.replay import pins
from dgxlens.replay.replaying import replay_here
from dgxlens.web.endpoints import PREFIX, detail_of
from dgxlens.web.local import LocalLog
from dgxlens.web.remote import NoSuchRoute

_T = TypeVar("_T")


class _Actions(Struct):
    actions: list[Action]


class Desk:
    def __init__(self, log: Source) -> None:
        self.log = log
        self._by = local_user()

    def replay(self, order: ReplayRequest) -> Replay:
        return self._do(Replay, "POST", "/replays", order, lambda data: replay_here(data, order))

    def give_notice(self, notice: Notice) -> None:
        """Refused for a read-only token. A backup and an older sidecar keep no action log."""
        if not isinstance(self.log, LocalLog) or self.log.data.is_dir():
            with suppress(NoSuchRoute):
                self._do(Notice, "POST", "/replays/elsewhere", notice, lambda _: notice)

    def pins(self) -> PinList:
        return self._do(PinList, "GET", "/pins", None, pins.pin_list)

    def pin(self, order: PinRequest) -> PinEntry:
        def here(data: Path) -> PinEntry:
            return pins.add_pin(data, order, self._by)

        return self._do(PinEntry, "POST", "/pins", order, here)

    def unpin(self, name: str) -> PinList:
        path = f"/pins/{pins.pin_name(name)}"
        return self._do(PinList, "DELETE", path, None, lambda data: pins.remove_pin(data, name))

    def incidents(self) -> Listing:
        return self._do(Listing, "GET", "/incidents", None, book.listing)

    def incident(self, name: str) -> Incident:
        def here(data: Path) -> Incident:
            return book.incident(data, name)

        return self._do(Incident, "GET", _path_of(name), None, here)

    def open(self, opening: Opening) -> Incident:
        def here(data: Path) -> Incident:
            return open_incident(data, opening, self._by)

        return self._do(Incident, "POST", "/incidents", opening, here)

    def enter(self, outside: Outside) -> Incident:
        def here(data: Path) -> Incident:
            return enter_incident(data, outside, self._by)

        return self._do(Incident, "POST", "/registry", outside, here)

    def note(self, name: str, note: Note) -> Incident:
        def here(data: Path) -> Incident:
            return add_note(data, name, note, self._by)

        return self._do(Incident, "POST", f"{_path_of(name)}/notes", note, here)

    def close(self, name: str, closing: Closing) -> Incident:
        def here(data: Path) -> Incident:
            return close_incident(data, name, closing, self._by)

        return self._do(Incident, "POST", f"{_path_of(name)}/close", closing, here)

    def actions(self, limit: int, by: str | None) -> list[Action]:
        if isinstance(self.log, LocalLog):
            return latest(self.log.data, limit, by)
        asked = {"limit": limit, "by": by}
        return self.log.ask(_Actions, "GET", "/actions", params=asked).actions

    def _do(
        self,
        shape: type[_T],
        method: str,
        path: str,
        body: Struct | None,
        here: Callable[[Path], _T],
    ) -> _T:
        if body is not None:
            _check(body)
        if not isinstance(self.log, LocalLog):
            return self.log.ask(shape, method, path, body=body, slow=method != "GET")
        if not self.log.data.is_dir():
            raise UserError(
                f"{self.log.data} is a backup, which has the log alone. Give the sidecar's data"
                " folder, or replay from the backup with --against URL."
            )
        if method == "GET":
            return here(self.log.data)
        detail = detail_of(msgspec.to_builtins(body or {}))
        with logged(self.log.data, f"{method} {PREFIX}{path}", detail):
            return here(self.log.data)


def of_each(opened: Sources, ask: Callable[[Desk], _T]) -> list[_T]:
    """The answers of the hosts that give one. The others are named, and spoil the exit status."""
    return [answer for _, answer in opened.each(lambda log: ask(Desk(log)))]


def _check(body: Struct) -> None:
    """The API's limits hold for the data folder too."""
    try:
        msgspec.json.decode(msgspec.json.encode(body), type=type(body))
    except (ValueError, OverflowError) as error:
        raise UserError(f"that is out of bounds: {error}") from None


def _path_of(name: str) -> str:
    return "/incidents/" + quote(name.strip().replace("/", "_").replace(".", "_") or "_", safe="")
