"""`DIR/mutes.json`. It is not in the store, so a mute outlives a restore and waits for no lock."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dgxlens.datadir.json_files import sole_writer_of, write_whole
from dgxlens.errors import UserError
from dgxlens.records import Entry, Finding, Mute

FILE_NAME = "mutes.json"
MOST_MUTES = 1000
LONGEST_TEXT = 500

log = logging.getLogger(__name__)


class Mutes:
    def __init__(self, data: Path) -> None:
        self._path = data / FILE_NAME
        self._complaint = ""

    def in_force(self, at: datetime | None = None) -> list[Mute]:
        try:
            text = self._path.read_text(encoding="utf-8-sig")
            mutes = msgspec.json.decode(text, type=list[Mute])
            return [mute for mute in mutes if mute.until > (at or datetime.now(UTC))]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"cannot read {self._path}: {error}. Mend or delete it.") from None

    def heeded(self, at: datetime | None = None) -> list[Mute]:
        """A file that cannot be read mutes nothing."""
        try:
            return self.in_force(at)
        except UserError as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                log.error("nothing is muted: %s", error)
            return []

    def applied_to(self, entry: Entry) -> tuple[Finding, ...]:
        """The entry's findings, with the reason on those that are muted."""
        mutes = self.heeded(entry.started_at) if entry.findings else []
        reasons = {mute.kind: mute.reason for mute in mutes if mute.agent == entry.agent}
        return tuple(replace(each, muted=reasons.get(each.kind)) for each in entry.findings)

    def add(self, mute: Mute) -> list[Mute]:
        """It takes the place of one for the same kind and agent."""
        _check(mute)
        return self._change(lambda mutes: [*_without(mutes, mute.kind, mute.agent), mute])

    def remove(self, kind: str, agent: str) -> list[Mute]:
        return self._change(lambda mutes: _without(mutes, kind, agent))

    def _change(self, change: Callable[[list[Mute]], list[Mute]]) -> list[Mute]:
        try:
            with sole_writer_of(self._path):
                mutes = change(self.in_force())
                if len(mutes) > MOST_MUTES:
                    raise UserError(f"there are {MOST_MUTES:,} mutes already. Remove some.")
                write_whole(self._path, mutes)
        except OSError as error:
            raise UserError(f"cannot write {self._path}: {error.strerror}.") from None
        return mutes


def _without(mutes: list[Mute], kind: str, agent: str) -> list[Mute]:
    return [mute for mute in mutes if (mute.kind, mute.agent) != (kind, agent)]


def _check(mute: Mute) -> None:
    from dgxlens.detect import KINDS  # slow to import, and needed only here

    if mute.kind not in KINDS:
        raise UserError(f"{mute.kind} is no kind of finding. The kinds are: {', '.join(KINDS)}")
    if not all(text.strip() and len(text) <= LONGEST_TEXT for text in (mute.agent, mute.reason)):
        raise UserError(f"a mute needs an agent and a reason, of up to {LONGEST_TEXT} characters.")
    if mute.until.tzinfo is None or mute.until <= datetime.now(UTC):
        raise UserError("a mute must end in the future, at a time with a zone.")
