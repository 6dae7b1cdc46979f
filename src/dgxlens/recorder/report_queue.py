"""`DIR/reports/`: clients' reports on their way to the store, a file each.

A report often overtakes its exchange, which is still in the spool. So it is the recorder that
matches the two, and a report outlasts a recorder that is away and a store that is locked.
"""

import logging
import re
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dgxlens.datadir import recorder_lock
from dgxlens.datadir.json_files import write_whole
from dgxlens.errors import Conflict, NotFound, UserError
from dgxlens.recorder import metrics
from dgxlens.recorder.reserved import Reserved
from dgxlens.records.report import (
    CHECK_NAME,
    MOST_CHECKS_OF_AN_EXCHANGE,
    Acknowledgement,
    Claim,
    Report,
)
from dgxlens.store import Log, Writer

FOLDER = "reports"
MOST_WAITING = 1000
PATIENCE_SECONDS = 5.0  # for the recorder, before the client is told that its report is queued
OVERTAKING_SECONDS = 1.0  # a client sees a stream's last event before the relay sees its end

log = logging.getLogger(__name__)


class _QueuedReport(Struct, frozen=True):
    claim: Claim
    reporter: str
    client: str | None
    at: datetime


def hand_in(data: Path, claim: Claim, reporter: str, client: str | None = None) -> Acknowledgement:
    """With a `client`, it can only be about one of that client's exchanges."""
    claim = replace(claim, check=claim.check.strip().lower())
    if not re.fullmatch(CHECK_NAME, claim.check):
        raise UserError(
            "a check's name is up to 64 letters, digits, dots, _ and -, such as read-back."
        )
    path = _enqueue(data, _QueuedReport(claim, reporter, client, datetime.now(UTC)))
    give_up = time.monotonic() + PATIENCE_SECONDS
    while path.exists():
        if time.monotonic() > give_up or not recorder_lock.health(data).recorder_alive:
            return Acknowledgement(queued=True)
        time.sleep(0.05)
    with Log(data) as store:
        entry = store.entry_known_as(claim.exchange, client)
    if entry is None:
        raise NotFound(
            f"no exchange{f' of {client}' if client else ''} is known as {claim.exchange!r}. Once"
            " it has ended, give the reply's `id`, the X-Request-Id that was sent, or the log's id."
        )
    for report in entry.reports:
        if report.check == claim.check:
            return Acknowledgement(report=report)
    raise Conflict(f"an exchange takes {MOST_CHECKS_OF_AN_EXCHANGE} different checks at most.")


def _enqueue(data: Path, queued: _QueuedReport) -> Path:
    if len(_waiting(data)) >= MOST_WAITING:
        raise Conflict(f"{MOST_WAITING:,} reports wait for the recorder. See /healthz, and retry.")
    path = data / FOLDER / f"{time.time_ns()}-{secrets.token_hex(4)}.json"
    try:
        write_whole(path, queued)
    except OSError as error:
        with suppress(OSError):
            path.with_suffix(".new").unlink()
        raise UserError(f"cannot write in {path.parent}: {error.strerror}.") from None
    return path


def _waiting(data: Path) -> list[Path]:
    """The oldest first."""
    folder = data / FOLDER
    return sorted(folder.glob("*.json")) if folder.is_dir() else []


class ReportQueue:
    def __init__(self, data: Path, writer: Writer) -> None:
        self._data, self._writer, self._reserved = data, writer, Reserved(data)

    def empty(self, caught_up_at: float) -> None:
        """All that had ended by that time is in the store."""
        if not (waiting := _waiting(self._data)):
            return
        with self._writer.transaction():
            taken = [path for path in waiting if self._take(path, caught_up_at)]
        for path in taken:
            path.unlink(missing_ok=True)

    def _take(self, path: Path, caught_up_at: float) -> bool:
        """False if it must wait. Taking one twice is harmless, as a client may retry too."""
        try:
            queued = msgspec.json.decode(path.read_bytes(), type=_QueuedReport)
        except (OSError, ValueError):
            log.error("%s is not a report, and is dropped", path)
            return True
        if queued.at.timestamp() > caught_up_at:  # an older exchange may have had the same id
            return False
        claim, counters = queued.claim, self._writer.counters
        entry = self._writer.reports.entry_known_as(claim.exchange, queued.client)
        if entry is None:
            if unknown := caught_up_at >= queued.at.timestamp() + OVERTAKING_SECONDS:
                metrics.count_unmatched_report(counters)
            return unknown
        if entry.open:  # it will be stored anew when it ends
            return False
        others = {each.check: each.result for each in entry.reports}
        if others.pop(claim.check, None) is claim.result:
            return True
        if len(others) < MOST_CHECKS_OF_AN_EXCHANGE:
            report = Report(
                exchange=entry.id,
                agent=entry.agent,
                check=claim.check,
                result=claim.result,
                detail=claim.detail,
                reporter=queued.reporter,
                at=queued.at,
            )
            self._writer.reports.put(report)
            metrics.count_report(counters, report, self._reserved.names)
        return True
