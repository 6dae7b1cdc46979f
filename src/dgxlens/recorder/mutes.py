"""The mutes, as the recorder and the metrics heed them."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.records import Entry, Finding, Mute

log = logging.getLogger(__name__)


class Mutes:
    def __init__(self, data: Path) -> None:
        self._file = DataDir(data).mutes
        self._complaint = ""

    def heeded(self, at: datetime | None = None) -> list[Mute]:
        """A file that cannot be read mutes nothing."""
        try:
            return [mute for mute in self._file.read() if mute.holds_at(at or datetime.now(UTC))]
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
