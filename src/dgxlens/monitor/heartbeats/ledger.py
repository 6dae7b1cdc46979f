"""`DIR/heartbeats/NAME.json`: what a job's pings have said.

It is not in the store, so a ping waits for no lock, and neither retention nor a restore forgets it.
"""

from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from dgxlens.datadir.json_files import decode_up_to, sole_writer_of, write_whole
from dgxlens.errors import UserError
from dgxlens.monitor.budget.reading import LONGEST_WINDOW
from dgxlens.monitor.heartbeats.schedule import must_end_by
from dgxlens.records.budget import Job
from dgxlens.records.heartbeat import Ping, Signal

FOLDER = "heartbeats"
FORMAT = 1
MOST_OPEN_RUNS = 100


class Ending(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    OVERRUN = "overrun"


class JobHistory(Struct, kw_only=True):
    format: int = FORMAT
    schedule: str = ""
    declared_at: datetime | None = None  # with that schedule
    beat: datetime | None = None
    closed_at: datetime | None = None  # the latest end of a run that had said when it began
    running: dict[str, datetime] = {}  # each open run's start, by its name
    ended: list[str] = []  # the names of the latest runs, as a ping may be sent twice
    latest: Ending | None = None
    exit_status: int | None = None
    last: dict[Ending, datetime] = {}
    runs: dict[Ending, int] = {}
    days: dict[date, dict[Ending, int]] = {}

    def take(self, job: Job, ping: Ping, now: datetime) -> None:
        self.beat = now
        if ping.run in self.ended:
            return
        if ping.signal is not Signal.START:
            self._end(job, ping, now)
        elif ping.run not in self.running or must_end_by(job, self.running[ping.run]) < now:
            # A start within an open run keeps the first one's time, so a crash loop overruns.
            self._give_up(job, now, lambda name: name == ping.run)
            if len(self.running) < MOST_OPEN_RUNS:
                self.running[ping.run] = now

    def runs_since(self, day: date) -> Counter[Ending]:
        return sum((Counter(runs) for when, runs in self.days.items() if when >= day), Counter())

    def _end(self, job: Job, ping: Ping, now: datetime) -> None:
        started = self.running.pop(ping.run, None)
        self.closed_at = now if started else self.closed_at
        self._give_up(job, now, lambda _: True)
        late = started is not None and must_end_by(job, started) < now
        if ping.signal is Signal.SUCCESS:
            self.latest, self.last[Ending.SUCCESS] = Ending.SUCCESS, now
        else:  # one that was killed for taking too long is one fault, not two
            self.latest = Ending.OVERRUN if late else Ending.FAILURE
        self._count(Ending.OVERRUN if late else self.latest, now)
        self.exit_status = ping.exit_status
        self.ended = [*self.ended, *filter(None, [ping.run])][-MOST_OPEN_RUNS:]

    def _give_up(self, job: Job, now: datetime, among: Callable[[str], bool]) -> None:
        """On runs that are past their time, now that another has taken over."""
        for name, started in list(self.running.items()):
            if among(name) and (limit := must_end_by(job, started)) < now:
                del self.running[name]
                self.latest, self.exit_status = Ending.OVERRUN, None
                self._count(Ending.OVERRUN, limit)

    def _count(self, ending: Ending, at: datetime) -> None:
        self.last[ending] = max(at, self.last.get(ending, at))
        for counts in (self.runs, self.days.setdefault(at.date(), {})):
            counts[ending] = counts.get(ending, 0) + 1
        oldest = (at - LONGEST_WINDOW - timedelta(days=1)).date()
        self.days = {day: counts for day, counts in self.days.items() if day >= oldest}


def read_ledger(data: Path, name: str) -> JobHistory:
    path = _path(data, name)
    try:
        text = path.read_bytes()
        return decode_up_to(FORMAT, text, JobHistory, path)
    except (FileNotFoundError, NotADirectoryError):
        return JobHistory()
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}. Mend or delete it.") from None


def change_ledger(data: Path, name: str, change: Callable[[JobHistory], None]) -> JobHistory:
    path = _path(data, name)
    try:
        with sole_writer_of(data / FOLDER):
            ledger = read_ledger(data, name)
            change(ledger)
            write_whole(path, ledger)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}.") from None
    return ledger


def _path(data: Path, name: str) -> Path:
    return data / FOLDER / f"{name}.json"
