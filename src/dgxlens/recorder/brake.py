"""The recorder's side of a pause: it tells the relay who sent what, and obeys the budget."""

import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from dgxlens import spool
from dgxlens.datadir import DataDir
from dgxlens.detect import stuck
from dgxlens.errors import UserError
from dgxlens.recorder.intake import Intake
from dgxlens.recorder.reserved import Reserved
from dgxlens.records import Entry, Query
from dgxlens.records.budget import pause_rule_for
from dgxlens.records.own import is_own
from dgxlens.records.pause import BY_THE_BUDGET, Pause, PauseRule, Target
from dgxlens.relay.brake import SENDERS, Senders
from dgxlens.store import Log, Writer

POLL_SECONDS = 0.04  # while a request may be waiting for us, or a rule for an exchange
_STEP_SECONDS = 0.2

log = logging.getLogger(__name__)


class Brake:
    def __init__(self, data: Path, reader: spool.Reader, writer: Writer, intake: Intake) -> None:
        self.is_armed = False
        self._folder = DataDir(data)
        self._reserved = Reserved(data)
        self._reader = reader
        self._writer = writer
        self._intake = intake
        self._senders: Senders | None = None  # as the file has them
        self._tried: dict[tuple[str, int], int] = {}  # how many records each had then
        self._ended: list[tuple[Entry, PauseRule]] = []
        self._complaint = ""

    def note(self, entry: Entry | None) -> None:
        """Of an exchange that has been stored."""
        if not entry or is_own(entry.agent):
            return
        if rule := pause_rule_for(entry.agent, self._reserved.names.pause_rules):
            self._ended.append((entry, rule))

    def step(self) -> None:
        """Call it after each batch. A file that cannot be used must not stop the recording."""
        try:
            self._obey_the_budget()
            is_asked = any(not pause.client for pause in self._folder.pauses.in_force())
            self.is_armed = is_asked or bool(self._reserved.names.pause_rules)
            self._publish(self._identified() if is_asked else {})
        except (UserError, OSError) as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                log.error("pauses may not hold: %s", error)

    def _identified(self) -> Senders:
        """The newest first, since it is they that wait."""
        senders: Senders = {}
        tried, deadline = {}, time.monotonic() + _STEP_SECONDS
        for pending, _ in reversed(list(self._reader.open_exchanges())):
            name = run, number = pending.run, pending.number
            sender = (self._senders or {}).get(run, {}).get(number)
            tried[name] = self._tried.get(name, 0)
            if not sender and tried[name] < len(pending.records) and time.monotonic() < deadline:
                tried[name] = len(pending.records)
                with self._writer.transaction():
                    sender = self._intake.identify(pending.capture())
            if sender:
                senders.setdefault(run, {})[number] = sender
        self._tried = tried
        return senders

    def _publish(self, senders: Senders) -> None:
        """With no fsync, as it is worth nothing after a power cut."""
        path = self._folder.path / SENDERS
        if senders == self._senders:
            return
        if senders:
            path.with_suffix(".new").write_bytes(msgspec.json.encode(senders))
            path.with_suffix(".new").replace(path)
        elif path.exists():
            path.unlink()
        self._senders = senders

    def _obey_the_budget(self) -> None:
        ended, self._ended = self._ended, []
        for entry, rule in ended:
            self._order(self._for_circling(entry, rule))
        for agent, rule in {entry.agent: rule for entry, rule in ended}.items():
            self._order(self._for_spending(agent, rule))

    def _for_circling(self, entry: Entry, rule: PauseRule) -> Iterator[Pause]:
        is_stuck = any(each.kind == stuck.KIND and each.muted is None for each in entry.findings)
        if rule.when_stuck and is_stuck and entry.conversation:
            last = self._folder.pauses.last_of(Target(conversation=entry.conversation))
            if not (last and last.holds_at(entry.started_at)):
                now = datetime.now(UTC)
                yield Pause(
                    conversation=entry.conversation,
                    reason=f"{entry.agent} is going in circles.",
                    until=now + rule.stuck_for if rule.stuck_for else None,
                    by=BY_THE_BUDGET,
                    since=now,
                )

    def _for_spending(self, agent: str, rule: PauseRule) -> Iterator[Pause]:
        """To resume what the budget has paused is to grant a day's amount again."""
        now, last = datetime.now(UTC), self._folder.pauses.last_of(Target(agent=agent))
        if not (rule.tokens_a_day or rule.dollars_a_day) or (last and last.holds_at(now)):
            return
        since = now.replace(hour=0, minute=0, second=0, microsecond=0)
        midnight = since + timedelta(days=1)
        if last and last.until and last.by == BY_THE_BUDGET:
            since = max(since, last.until)
        with Log(self._folder.path) as reading:
            loads = reading.loads(Query(agent=agent), [since, midnight])
        tokens = sum(load.prompt_tokens + load.completion_tokens for load in loads)
        dollars = sum(load.cost_usd or 0 for load in loads)
        for what, used, most in (
            ("tokens", tokens, rule.tokens_a_day),
            ("dollars", dollars, rule.dollars_a_day),
        ):
            if most and used >= most:
                # Clients read "limit", "quota" or a number like 429 as a reason to try again.
                reason = f"It has used its {what} for the day."
                yield Pause(agent=agent, reason=reason, until=midnight, by=BY_THE_BUDGET, since=now)
                return

    def _order(self, pauses: Iterator[Pause]) -> None:
        for pause in pauses:
            with self._folder.audit.around(pause.by, None, "PUT /api/v1/pauses", pause.subject):
                self._folder.pauses.add(pause)
